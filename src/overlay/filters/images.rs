//! `images`.

use crate::{
    api,
    overlay::{
        budget::Budget,
        fault::{At, Result},
        field_spec::Table,
        fields::Fields,
        leaf::Tag,
        object::Object,
        objects::Objects,
        pattern::Pattern,
        tree::{Data, Form, Tree},
    },
};

pub const IMAGE_KEYS: &str = "name newName newTag digest tagSuffix";

pub struct Image {
    pattern: Pattern,
    new: api::Image,
    tag_suffix: String,
    at: At,
}

impl Image {
    pub fn read(fields: &Fields<'_>, budget: &Budget) -> Result<Self> {
        let new = api::Image {
            name: fields.text("name")?.into(),
            new_name: fields.text("newName")?.into(),
            new_tag: fields.text("newTag")?.into(),
            digest: fields.text("digest")?.into(),
        };
        Ok(Self { tag_suffix: fields.text("tagSuffix")?.into(), ..Self::of_site(&new, fields.at(), budget)? })
    }

    pub fn of_site(new: &api::Image, at: At, budget: &Budget) -> Result<Self> {
        let whole = || format!(r"^{}(:[\w.{{}}-]*)?(@sha256:[\w.{{}}-]*)?$", new.name);
        Ok(Self {
            pattern: Pattern::new(&new.name, whole, at, budget)?,
            new: new.clone(),
            tag_suffix: String::new(),
            at,
        })
    }

    fn matches(&self, image: &str, budget: &Budget) -> bool {
        self.pattern.matches(image, budget, |rest| {
            let is_word = |text: &str| text.chars().all(|it| it.is_ascii_alphanumeric() || "_.{}-".contains(it));
            let (tag, digest) = rest.split_once("@sha256:").unwrap_or((rest, ""));
            is_word(digest) && (tag.is_empty() || tag.strip_prefix(':').is_some_and(is_word))
        })
    }

    fn change(&self, field: &mut Tree, budget: &Budget) -> Result {
        let old = field.spelling();
        if !self.matches(old, budget) {
            return Ok(());
        }
        // A colon before the first slash starts a port.
        let path = old.find('/').unwrap_or(0);
        let (named, digest) = old[path..].find('@').map_or((old, ""), |at| (&old[..path + at], &old[path + at + 1..]));
        let (name, tag) =
            named[path..].find(':').map_or((named, ""), |at| (&named[..path + at], &named[path + at + 1..]));
        let (tag, digest) = match (&*self.new.new_tag, &*self.new.digest, &*self.tag_suffix) {
            ("", "", "") => (tag.to_owned(), digest),
            ("", "", suffix) => ([tag, suffix].concat(), ""),
            (tag, digest, _) => (tag.to_owned(), digest),
        };
        let mut new = if self.new.new_name.is_empty() { name } else { &self.new.new_name }.to_owned();
        for (separator, part) in [(":", &*tag), ("@", digest)].into_iter().filter(|(_, part)| !part.is_empty()) {
            new.extend([separator, part]);
        }
        budget.value(new.len())?;
        field.set(new, Tag::Open);
        field.at = self.at;
        Ok(())
    }
}

/// Tells for each entry whether it matched.
pub fn set_images(images: &[Image], table: &Table, objects: &mut Objects, budget: &Budget) -> Result<Vec<bool>> {
    let mut matched = vec![false; images.len()];
    if images.is_empty() {
        return Ok(matched);
    }
    objects.each(budget, |object| {
        if object.gvk().kind == "CustomResourceDefinition" {
            return Ok(());
        }
        let mut used = used_by(object, table, budget)?;
        for (image, matched) in images.iter().zip(&mut matched) {
            budget.steps(used.len())?;
            if used.iter().any(|it| image.matches(it, budget)) {
                *matched = true;
                each_image(object, table, budget, &mut |field| image.change(field, budget))?;
                used = used_by(object, table, budget)?;
            }
        }
        Ok(())
    })?;
    Ok(matched)
}

fn used_by(object: &mut Object, table: &Table, budget: &Budget) -> Result<Vec<String>> {
    let mut used = Vec::new();
    each_image(object, table, budget, &mut |field| {
        used.push(field.spelling().to_owned());
        budget.steps(field.spelling().len() / 16)
    })?;
    used.sort_unstable();
    used.dedup();
    Ok(used)
}

/// Most fields come twice, once as a container's and once by the table, so kustomize adds a `tagSuffix` twice.
fn each_image(
    object: &mut Object,
    table: &Table,
    budget: &Budget,
    each: &mut dyn FnMut(&mut Tree) -> Result,
) -> Result {
    let mut each = |field: &mut Tree| field.expect(Form::Leaf).and_then(|()| each(field));
    in_containers(&mut object.tree, budget, &mut each)?;
    table.iter().try_for_each(|row| row.visit(object, None, budget, &mut each))
}

fn in_containers(tree: &mut Tree, budget: &Budget, each: &mut dyn FnMut(&mut Tree) -> Result) -> Result {
    budget.steps(1)?;
    match &mut tree.data {
        Data::Leaf(_) => Ok(()),
        Data::List(items) => items.iter_mut().try_for_each(|item| in_containers(item, budget, each)),
        Data::Map(entries) => entries.iter_mut().try_for_each(|(key, value)| {
            in_containers(value, budget, each)?;
            for container in if key == "containers" || key == "initContainers" { value.items_mut() } else { &mut [] } {
                container.expect(Form::Map)?;
                container.get_mut("image").map_or(Ok(()), &mut *each)?;
            }
            Ok(())
        }),
    }
}
