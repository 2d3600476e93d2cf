//! `namePrefix` and `nameSuffix`.

use crate::overlay::{
    budget::Budget,
    fault::Result,
    field_spec::Table,
    leaf::Tag,
    object::Object,
    tree::{Form, Tree},
};

#[derive(Clone, Copy)]
pub enum Affix {
    Prefix,
    Suffix,
}

pub fn rename(object: &mut Object, affix: Affix, text: &Tree, table: &Table, budget: &Budget) -> Result {
    let (text, first) = (text.text(), object.first_id().gvk);
    if let (_, "CustomResourceDefinition" | "Namespace") | ("apiregistration.k8s.io", "APIService") =
        (first.group, first.kind)
    {
        return Ok(());
    }
    budget.steps(table.len())?;
    for row in Vec::from_iter(table.iter().filter(|row| first.is(row.kinds.gvk()))) {
        if row.path == "metadata/name" && !text.is_empty() {
            object.remember(budget)?;
            match affix {
                Affix::Prefix => object.history.prefixes.push(text.to_owned()),
                Affix::Suffix => object.history.suffixes.push(text.to_owned()),
            }
        }
        row.visit(object, Some(Form::Leaf), budget, &mut |field| {
            field.expect(Form::Leaf)?;
            budget.value(field.spelling().len() + text.len())?;
            let name = match affix {
                Affix::Prefix => [text, field.spelling()].concat(),
                Affix::Suffix => [field.spelling(), text].concat(),
            };
            field.set(name, Tag::Open);
            Ok(())
        })?;
        if row.path != "metadata/name" {
            object.follow_links(budget)?;
        }
    }
    Ok(())
}
