//! `configMapGenerator` and `secretGenerator`.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::{
    manifest::Style,
    overlay::{
        budget::Budget,
        fault::{At, Result},
        fields::Fields,
        leaf::{Quoting, Tag},
        load::{Loader, Text},
        object::{MARK, Object, restring},
        objects::Objects,
        tree::{Data, Form, Tree},
    },
};

pub const OPTIONS: &str = "labels annotations disableNameSuffixHash immutable";

/// Kustomize stops reading an env file at a longer line, and says nothing.
const LONGEST_LINE: usize = (64 << 10) - 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    ConfigMap,
    Secret,
}

impl Kind {
    pub fn keys(self) -> &'static str {
        match self {
            Self::ConfigMap => "name namespace behavior literals files envs env options",
            Self::Secret => "name namespace behavior literals files envs env options type",
        }
    }
}

#[derive(Clone, Copy)]
pub enum Context<'a> {
    /// In a kustomization, with its `generatorOptions`.
    Listed(Fields<'a>),
    /// As an object of its own.
    Alone,
}

#[derive(PartialEq, Eq)]
enum Behaviour {
    Create,
    Merge,
    Replace,
}

pub struct Generated {
    object: Object,
    behaviour: Behaviour,
}

type Pairs = BTreeMap<String, (Vec<u8>, At, Style)>;

pub fn read(
    kind: Kind,
    fields: &Fields<'_>,
    context: Context<'_>,
    folder: &str,
    loader: &mut Loader<'_>,
) -> Result<Generated> {
    let (at, budget) = (fields.at(), loader.budget);
    budget.object().map_err(|fault| fault.or_at(at))?;
    let (mut options, mut envs) = (vec![fields.map("options", OPTIONS)?], fields.strings("envs")?);
    if let Context::Listed(shared) = context {
        options.insert(0, shared);
        envs.extend(fields.value("env")?);
    }
    let mut tree = Tree::empty(at, Form::Map);
    tree.insert("apiVersion", Tree::string(at, "v1"));
    tree.insert("kind", Tree::string(at, if kind == Kind::Secret { "Secret" } else { "ConfigMap" }));
    tree.insert("metadata", metadata(fields, &options, budget)?);
    if kind == Kind::Secret {
        tree.put("type", Tree::string(at, fields.value("type")?.map_or("Opaque", Tree::text)));
        tree.insert("data", Tree::empty(at, Form::Map));
    }
    for (key, (bytes, at, style)) in pairs(fields, &envs, folder, loader)? {
        let (field, mut value) = match (kind, str::from_utf8(&bytes)) {
            (Kind::ConfigMap, Ok(text)) => ("data", Tree::string(at, text)),
            (Kind::ConfigMap, Err(_)) => ("binaryData", Tree::string(at, encode(&bytes))),
            (Kind::Secret, _) => ("data", Tree::string(at, encode(&bytes))),
        };
        value
            .leaf_mut()
            .into_iter()
            .for_each(|leaf| (leaf.style, leaf.quoting) = (style, Quoting::when(leaf.text.contains('\n'))));
        budget.value(2 * size_of::<Tree>() + value.text().len()).map_err(|fault| fault.or_at(at))?;
        tree.ensure(field, Form::Map).into_iter().for_each(|data| data.put(&key, value.take()));
    }
    let is_set = |key| options.iter().try_fold(false, |is_set, options| options.flag(key).map(|flag| is_set || flag));
    if is_set("immutable")? {
        tree.insert("immutable", Tree::new(at, "true", Tag::Bool));
    }
    let mut object = Object::new(tree);
    object.history.wants_hash = !is_set("disableNameSuffixHash")?;
    object.mark()?;
    let behaviour = match fields.text("behavior")? {
        "merge" => Behaviour::Merge,
        "replace" => Behaviour::Replace,
        _ => Behaviour::Create,
    };
    Ok(Generated { object, behaviour })
}

fn metadata(fields: &Fields<'_>, options: &[Fields<'_>], budget: &Budget) -> Result<Tree> {
    let (mut metadata, own) = (Tree::empty(fields.at(), Form::Map), fields.map("metadata", "name namespace")?);
    for key in ["name", "namespace"] {
        if let Some(value) = fields.value(key)?.or(own.value(key)?) {
            metadata.put(key, Tree::string(value.at, value.text()));
        }
    }
    if metadata.get("name").is_none() {
        return Err(fields.at().invalid("the generator has no `name`", "add one"));
    }
    for key in ["labels", "annotations"] {
        let mut pairs = BTreeMap::new();
        for options in options {
            pairs.extend(options.pairs(key)?);
        }
        if !pairs.is_empty() {
            let mut map = Tree { at: fields.at(), data: Data::Map(pairs.into_iter().collect()) };
            map.each_leaf(&mut |leaf, _| leaf.quoting = Quoting::Quoted);
            budget.bytes(map.size().bytes)?;
            metadata.insert(key, map);
        }
    }
    Ok(metadata)
}

fn pairs(fields: &Fields<'_>, envs: &[&Tree], folder: &str, loader: &mut Loader<'_>) -> Result<Pairs> {
    let mut pairs = Pairs::new();
    // The key is not shown: in a broken file it may be part of a secret.
    let mut add = |key: &str, value: Vec<u8>, at: At, style| match pairs.insert(key.to_owned(), (value, at, style)) {
        Some(_) => {
            Err(at.invalid("the generator has this key twice", "remove one, or give a file a key with `key=path`"))
        }
        None => Ok(()),
    };
    for name in envs {
        let text = loader.file(folder, name.text(), name.at)?;
        each_variable(&text, |key, value, at| add(key, value.into(), at, Style::Quoted))?;
    }
    for literal in fields.strings("literals")? {
        let Some((key, value)) = literal.text().split_once('=').filter(|(key, _)| !key.is_empty()) else {
            return Err(literal.at.invalid("a literal is not `key=value`", "put `=` after the key"));
        };
        let unquoted = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
        add(key, unquoted.unwrap_or(value).into(), literal.at, Style::Quoted)?;
    }
    for entry in fields.strings("files")? {
        let whole = entry.text();
        let (key, name) = whole.split_once('=').unwrap_or_else(|| (whole.rsplit('/').next().unwrap_or(whole), whole));
        if key.is_empty() || name.contains('=') {
            return Err(entry.at.invalid("a file is neither `path` nor `key=path`", "write one of them"));
        }
        let text = loader.file(folder, name, entry.at)?;
        add(key, text.bytes, text.at, Style::Literal)?;
    }
    Ok(pairs)
}

fn each_variable(text: &Text, mut each: impl FnMut(&str, &str, At) -> Result) -> Result {
    let bytes = text.bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&text.bytes);
    for (line, number) in bytes.split(|byte| *byte == b'\n').zip(1..) {
        let at = text.line(number);
        if line.len() > LONGEST_LINE {
            return Err(
                at.invalid("kustomize would silently stop at this line, which is over 64 KiB", "list it under `files`")
            );
        }
        let line = str::from_utf8(line).map_err(|_| at.invalid("this line is not UTF-8", "save the file as UTF-8"))?;
        let line = line.strip_suffix('\r').unwrap_or(line).trim_start();
        let (key, value) = line.split_once('=').unwrap_or((line, ""));
        if !key.is_empty() && !key.starts_with('#') {
            each(key, value, at)?;
        }
    }
    Ok(())
}

/// The line breaks are part of the value, and so of the hash.
fn encode(bytes: &[u8]) -> String {
    const WIDTH: usize = 70;
    let text = BASE64_STANDARD.encode(bytes);
    if text.len() < WIDTH {
        return text;
    }
    (0..text.len()).step_by(WIDTH).flat_map(|start| [&text[start..text.len().min(start + WIDTH)], "\n"]).collect()
}

impl Generated {
    pub fn add_to(self, objects: &mut Objects, budget: &Budget) -> Result {
        let (at, id) = (self.object.tree.at, self.object.id());
        match (&objects.known_as(id, budget)?[..], &self.behaviour) {
            ([], Behaviour::Create) => objects.push(self.object, budget),
            ([], _) => {
                let help = "give it the name and namespace that it has in the base, or remove `behavior`";
                Err(at.invalid(format!("there is no {id} to merge with or replace"), help))
            }
            ([_], Behaviour::Create) => {
                Err(at.invalid(format!("{id} exists already"), "add `behavior: merge` or `behavior: replace`"))
            }
            ([position], _) => objects.edit(*position, |old| self.succeed(old, budget)),
            _ => Err(at.invalid(format!("several objects have been {id}"), "use the name that one of them has now")),
        }
    }

    fn succeed(self, old: &mut Object, budget: &Budget) -> Result {
        let Self { object: mut new, behaviour } = self;
        budget.steps(old.tree.size().nodes)?;
        new.set_metadata("name", old.name());
        new.set_metadata("namespace", old.namespace());
        if new.id() != old.id() {
            return Err(new.tree.at.invalid("a patch has changed its kind", "generate it under another name"));
        }
        let was_marked = old.is_marked();
        if let (Some(from), Some(to)) = (old.tree.get_mut("metadata"), new.tree.get_mut("metadata")) {
            ["labels", "annotations"].into_iter().for_each(|key| underlay(to, key, from, Tree::spelling));
            if let Some(annotations) = to.get_mut("annotations").filter(|_| !was_marked) {
                annotations.remove(MARK);
            }
        }
        ["labels", "annotations"].into_iter().for_each(|key| restring(&mut new.tree, key));
        if behaviour == Behaviour::Merge {
            ["data", "binaryData"].into_iter().for_each(|key| underlay(&mut new.tree, key, &old.tree, Tree::text));
        }
        old.history.wants_hash &= new.history.wants_hash;
        old.tree = new.tree;
        Ok(())
    }
}

/// Adds as strings the entries of `from[key]` that `to[key]` lacks, and removes a map that stays empty.
fn underlay(to: &mut Tree, key: &str, from: &Tree, text: fn(&Tree) -> &str) {
    let old = from[key].entries().iter().map(|(name, value)| {
        let mut string = Tree::string(value.at, text(value));
        if let (Some(new), Some(old)) = (string.leaf_mut(), value.leaf()) {
            (new.style, new.quoting) = (old.style, Quoting::when(new.text.contains('\n')));
            new.protect();
        }
        (name.clone(), string)
    });
    let all = BTreeMap::from_iter(old.chain(to[key].entries().iter().cloned()));
    to.remove(key);
    if !all.is_empty() {
        to.insert(key, Tree { at: to.at, data: Data::Map(all.into_iter().collect()) });
    }
}
