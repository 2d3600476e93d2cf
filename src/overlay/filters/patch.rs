//! `patches` and its two older forms: which sort a patch is, and which objects it is for.

use super::{is_inline, json_patch::Operations, merge};
use crate::{
    api::PatchTarget,
    overlay::{
        budget::Budget,
        fault::{At, Result},
        fields::Fields,
        load::{Loader, Text},
        object::{Object, restring},
        objects::Objects,
        select::{self, Selector},
        tree::{Form, Tree},
    },
};

pub const PATCH_KEYS: &str = "path patch target options";

/// The same patch does slightly different things in each field.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Field {
    Patches,
    /// `patchesStrategicMerge` or `patchesJson6902`.
    Older,
    /// Like `patches`, but it need not match.
    Site,
}

#[derive(Clone, Copy, Default)]
struct Options {
    may_rename: bool,
    may_change_kind: bool,
}

enum Body {
    /// Each is for the object that it names.
    Named(Vec<Object>),
    Merge(Tree, Box<Selector>),
    Operations(Operations, Box<Selector>),
}

pub struct Patch {
    body: Body,
    field: Field,
    options: Options,
}

impl Patch {
    pub fn read(fields: &Fields<'_>, folder: &str, loader: &mut Loader<'_>) -> Result<Self> {
        let options = fields.map("options", "allowNameChange allowKindChange")?;
        let options =
            Options { may_rename: options.flag("allowNameChange")?, may_change_kind: options.flag("allowKindChange")? };
        let (text, target) = (text(fields, "patch", folder, loader)?, target(fields, loader.budget)?);
        let text = if fields.value("path")?.is_some() { text } else { text.trimmed() };
        Ok(Self { body: body(&text, target, loader)?, field: Field::Patches, options })
    }

    pub fn of_site(text: &Text, target: Option<&PatchTarget>, loader: &mut Loader<'_>) -> Result<Self> {
        let target = target.map(|it| Selector::new(it, At { line: 0, ..text.at }, loader.budget)).transpose()?;
        Ok(Self { body: body(&text.trimmed(), target, loader)?, field: Field::Site, options: Options::default() })
    }

    pub fn read_merges(entries: &[&Tree], at: At, folder: &str, loader: &mut Loader<'_>) -> Result<Self> {
        let mut patches = Vec::new();
        for entry in entries.iter().filter(|entry| !entry.text().is_empty()) {
            let text =
                if is_inline(entry) { Text::inline(entry) } else { loader.file(folder, entry.text(), entry.at)? };
            patches.extend(loader.objects(&text)?);
        }
        if patches.is_empty() {
            return Err(at.invalid("these patches are all empty", "remove the field"));
        }
        Ok(Self { body: Body::Named(patches), field: Field::Older, options: Options::default() })
    }

    pub fn read_operations(fields: &Fields<'_>, key: &str, folder: &str, loader: &mut Loader<'_>) -> Result<Self> {
        let is_named = !fields.map("target", select::KEYS)?.text("name")?.is_empty();
        let Some(target) = target(fields, loader.budget)?.filter(|_| is_named) else {
            return Err(fields
                .at()
                .invalid("this patch has no `target.name`", "add it, or move the patch to `patches`"));
        };
        let text = text(fields, key, folder, loader)?;
        let operations = Operations::read(loader.settings(&text)?, &text)?;
        Ok(Self { body: Body::Operations(operations, target.into()), field: Field::Older, options: Options::default() })
    }

    /// Tells whether it found an object.
    pub fn apply(&self, objects: &mut Objects, budget: &Budget) -> Result<bool> {
        let mut found = Vec::new();
        match &self.body {
            Body::Named(patches) => {
                for patch in patches {
                    let Some(position) = self.find(patch, objects, budget)? else { continue };
                    objects.edit(position, |object| self.merge(object, &patch.tree, budget))?;
                    found.push(position);
                }
            }
            Body::Merge(patch, target) => {
                found = target.targets(objects, budget)?;
                found.iter().try_for_each(|position| objects.edit(*position, |it| self.merge(it, patch, budget)))?;
                if self.options.may_rename || self.options.may_change_kind {
                    found.iter().try_for_each(|position| objects.check_alone(*position, budget))?;
                }
            }
            Body::Operations(operations, target) => {
                found = target.targets(objects, budget)?;
                found
                    .iter()
                    .try_for_each(|position| objects.edit(*position, |it| self.operate(it, operations, budget)))?;
            }
        }
        Ok(!found.is_empty())
    }

    fn find(&self, patch: &Object, objects: &mut Objects, budget: &Budget) -> Result<Option<usize>> {
        let (id, at) = (patch.id(), patch.tree.at);
        match objects.known_as(id, budget)?[..] {
            [position] => Ok(Some(position)),
            [] if self.field == Field::Site => Ok(None),
            [] => Err(at.invalid(
                format!("there is no {id} to patch"),
                "give the patch the object's apiVersion, kind, name and namespace, or give it a `target`",
            )),
            _ => Err(at.invalid(format!("several objects have been {id}"), "give the patch a `target`")),
        }
    }

    fn merge(&self, object: &mut Object, patch: &Tree, budget: &Budget) -> Result {
        let size = patch.size();
        budget.bytes(size.bytes)?;
        budget.steps(object.tree.size().nodes + size.nodes)?;
        let mut patch = patch.clone();
        if self.field == Field::Older || matches!(self.body, Body::Merge(..)) {
            ["labels", "annotations"].into_iter().for_each(|key| restring(&mut patch, key));
            patch.insert("apiVersion", object.tree["apiVersion"].clone());
        }
        if self.options.may_rename || self.options.may_change_kind {
            restring(&mut patch, "annotations");
            object.remember(budget)?;
        }
        let (kind, name) = (object.tree["kind"].clone(), object.tree["metadata"]["name"].clone());
        let namespace = object.tree["metadata"]["namespace"].clone();
        if !merge::merge(&mut object.tree, patch)? {
            object.tree.take();
            return Ok(());
        }
        if !self.options.may_change_kind {
            object.tree.insert("kind", kind);
        }
        for (key, old) in [("name", name), ("namespace", namespace)] {
            if key == "namespace" || !self.options.may_rename {
                object.set_metadata(key, old.text());
                object
                    .tree
                    .get_mut("metadata")
                    .and_then(|it| it.get_mut(key))
                    .into_iter()
                    .for_each(|it| it.at = old.at);
            }
        }
        object.forget_if_unmarked();
        object.follow_links(budget)
    }

    fn operate(&self, object: &mut Object, operations: &Operations, budget: &Budget) -> Result {
        if self.field != Field::Older {
            object.remember(budget)?;
        }
        let was_marked = object.is_marked();
        operations.apply(&mut object.tree, budget)?;
        restring(&mut object.tree, "annotations");
        if was_marked { object.mark() } else { Ok(()) }
    }
}

fn text(fields: &Fields<'_>, key: &str, folder: &str, loader: &mut Loader<'_>) -> Result<Text> {
    match (fields.value("path")?, fields.value(key)?.filter(|inline| !inline.text().trim().is_empty())) {
        (Some(path), None) => loader.file(folder, path.text(), path.at),
        (None, Some(inline)) => Ok(Text::inline(inline)),
        _ => Err(fields.at().invalid(format!("a patch needs either `path` or `{key}`"), "give it exactly one of them")),
    }
}

fn target(fields: &Fields<'_>, budget: &Budget) -> Result<Option<Selector>> {
    fields.has("target").then(|| Selector::read(&fields.map("target", select::KEYS)?, budget)).transpose()
}

fn body(text: &Text, target: Option<Selector>, loader: &mut Loader<'_>) -> Result<Body> {
    let first = loader.settings(text)?;
    if first.form() == Form::List && !first.is_void() {
        let target =
            target.ok_or_else(|| first.at.invalid("a JSON patch has no `target`", "add one beside the patch"))?;
        return Ok(Body::Operations(Operations::read(first, text)?, target.into()));
    }
    let mut patches = loader.objects(text)?;
    match (target, patches.len()) {
        (None, _) | (_, 0) => Ok(Body::Named(patches)),
        (Some(target), 1) => Ok(Body::Merge(patches.remove(0).tree, target.into())),
        _ => Err(patches[1]
            .tree
            .at
            .invalid("a patch with a `target` has a second document", "make it a patch of its own")),
    }
}
