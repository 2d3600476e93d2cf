//! `replicas`.

use crate::overlay::{
    budget::Budget,
    fault::Result,
    field_spec::Table,
    fields::Fields,
    leaf::Tag,
    objects::{Key, Objects},
    tree::{Form, Tree},
};

pub struct Replicas {
    name: String,
    count: Tree,
    table: Table,
}

impl Replicas {
    pub fn read(fields: &Fields<'_>, table: Table) -> Result<Self> {
        let count = Tree::new(fields.at(), fields.number("count")?.to_string(), Tag::Int);
        Ok(Self { name: fields.text("name")?.to_owned(), count, table })
    }

    pub fn apply(&self, objects: &mut Objects, budget: &Budget) -> Result {
        let mut is_found = false;
        for row in &self.table {
            let keys = [Key::Name(&self.name)];
            let found = objects
                .find(&keys, budget, |it| it.ids().any(|id| id.name == self.name && id.gvk.is(row.kinds.gvk())))?;
            is_found |= !found.is_empty();
            for position in found {
                objects.edit(position, |object| {
                    row.visit(object, Some(Form::Leaf), budget, &mut |field| {
                        field.expect(Form::Leaf).map(|()| field.overwrite(self.count.clone()))
                    })
                })?;
            }
        }
        let help = "correct the name; a custom kind needs a patch, or an entry in `configurations`";
        let missing = || self.count.at.invalid(format!("no workload is named `{}`", self.name), help);
        is_found.then_some(()).ok_or_else(missing)
    }
}
