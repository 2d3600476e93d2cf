//! `replacements`.

use super::path::{Path, Search};
use crate::{
    manifest::Style,
    overlay::{
        budget::Budget,
        fault::{At, Result},
        field_spec::Kinds,
        fields::{Fields, Rigour},
        leaf::{Link, Tag},
        load::Loader,
        object::{Id, MARK, Object, or_default},
        objects::{Key, Objects},
        select::{self, Selector},
        tree::{Form, Tree},
    },
};

const KEYS: &str = "source sourceValue targets path";

pub struct Replacement {
    source: Source,
    targets: Vec<Target>,
}

enum Source {
    Value(Tree),
    Field(Box<Origin>),
}

struct Origin {
    kinds: Kinds,
    name: String,
    namespace: String,
    path: Path,
    options: Options,
    at: At,
}

struct Target {
    select: Selector,
    reject: Vec<Selector>,
    paths: Vec<Path>,
    options: Options,
}

struct Options {
    delimiter: String,
    index: i64,
    creates: bool,
}

impl Options {
    fn read(owner: &Fields<'_>) -> Result<Self> {
        let fields = owner.map("options", "delimiter index create encoding")?;
        Ok(Self {
            delimiter: fields.text("delimiter")?.into(),
            index: fields.number("index")?,
            creates: fields.flag("create")?,
        })
    }
}

impl Replacement {
    pub fn read_all(owner: &Fields<'_>, folder: &str, loader: &mut Loader<'_>) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for entry in owner.maps("replacements", KEYS)? {
            let Some(path) = entry.value("path")? else {
                all.push(Self::read(&entry, loader.budget)?);
                continue;
            };
            if entry.has("source") || !entry.get("targets").is_void() {
                return Err(path.at.invalid("a replacement is both in a file and inline", "make two entries of it"));
            }
            let text = loader.file(folder, path.text(), path.at)?;
            let tree = loader.settings(&text)?;
            for item in if tree.form() == Form::List { tree.items() } else { std::slice::from_ref(&tree) } {
                all.push(Self::read(&Fields::new(item, Rigour::Lenient, KEYS)?, loader.budget)?);
            }
        }
        Ok(all)
    }

    fn read(fields: &Fields<'_>, budget: &Budget) -> Result<Self> {
        let path = |text: Option<&Tree>, at| {
            text.map_or_else(|| Path::new("metadata.name", at), |it| Path::new(it.text(), it.at))
        };
        let has_targets =
            if fields.rigour == Rigour::Strict { !fields.get("targets").is_void() } else { fields.has("targets") };
        let source = match (fields.has("source"), fields.has("sourceValue"), has_targets) {
            (false, true, true) => {
                Source::Value(Tree::string(fields.get("sourceValue").at, fields.text("sourceValue")?))
            }
            (true, false, true) => {
                let source = fields.map("source", "group version kind name namespace fieldPath options")?;
                Source::Field(Box::new(Origin {
                    kinds: Kinds::read(&source)?,
                    name: source.text("name")?.into(),
                    namespace: source.text("namespace")?.into(),
                    path: path(source.value("fieldPath")?, source.at()),
                    options: Options::read(&source)?,
                    at: source.at(),
                }))
            }
            _ => {
                let cause = "a replacement needs `targets`, and either `source` or `sourceValue`";
                return Err(fields.at().invalid(cause, "check its keys and their indentation"));
            }
        };
        let target = |target: Fields<'_>| {
            if !target.has("select") {
                return Err(target.at().invalid("a target has no `select`", "add one"));
            }
            let mut paths = Vec::from_iter(target.strings("fieldPaths")?.into_iter().map(|it| path(Some(it), it.at)));
            paths.extend(paths.is_empty().then(|| path(None, target.at())));
            Ok(Target {
                select: Selector::read(&target.map("select", select::KEYS)?, budget)?,
                reject: target
                    .maps("reject", select::KEYS)?
                    .iter()
                    .map(|it| Selector::read(it, budget))
                    .collect::<Result<_>>()?,
                paths,
                options: Options::read(&target)?,
            })
        };
        let targets = fields.maps("targets", "select reject fieldPaths options")?.into_iter().map(target);
        Ok(Self { source, targets: targets.collect::<Result<_>>()? })
    }

    pub fn apply(&self, objects: &mut Objects, budget: &Budget) -> Result {
        let (mut value, live) = match &self.source {
            Source::Value(value) => (value.clone(), None),
            Source::Field(origin) => {
                let position = origin.find(objects, budget)?;
                let object = objects.get(position);
                let value = origin.value(object, budget).map_err(|fault| fault.within(object.id()))?;
                (value, Some((position, origin)).filter(|_| origin.options.delimiter.is_empty()))
            }
        };
        for target in &self.targets {
            let found = objects.find(&target.select.keys(), budget, |object| {
                target.select.fits_any_id(object, budget)
                    && target.select.fits_metadata(object, budget)
                    && !target.reject.iter().any(|reject| reject.rejects(object, budget))
            })?;
            for (position, path) in
                found.iter().flat_map(|position| target.paths.iter().map(move |path| (*position, path)))
            {
                objects.edit(position, |object| write(object, path, &value, &target.options, budget))?;
                // Kustomize holds the source's field, not a copy, so later targets see what was written to it.
                if let Some((_, origin)) = live.filter(|(source, _)| *source == position) {
                    value = origin.value(objects.get(position), budget).unwrap_or(value);
                }
            }
        }
        Ok(())
    }
}

impl Origin {
    fn find(&self, objects: &mut Objects, budget: &Budget) -> Result<usize> {
        let (name, namespace, gvk) = (&*self.name, &*self.namespace, self.kinds.gvk());
        let keys = [(name, Key::Name(name)), (namespace, Key::Namespace(namespace)), (gvk.kind, Key::Kind(gvk.kind))];
        let mut keys = Vec::from_iter(keys.into_iter().filter(|(text, _)| !text.is_empty()).map(|(_, key)| key));
        // Here even a cluster-scoped object is in `default`.
        keys.retain(|key| !matches!(key, Key::Namespace("default")));
        let found = objects.find(&keys, budget, |object| {
            object.earlier_ids().chain([Id { namespace: or_default(object.namespace()), ..object.id() }]).any(|id| {
                id.gvk.is(gvk)
                    && (name.is_empty() || name == id.name)
                    && (namespace.is_empty() || namespace == id.namespace)
            })
        })?;
        match found[..] {
            [position] => Ok(position),
            [] => Err(self.at.invalid("no object fits this source", "correct its kind, name and namespace")),
            _ => Err(self
                .at
                .invalid(format!("{} objects fit this source", found.len()), "add its kind, name or namespace")),
        }
    }

    fn value(&self, object: &Object, budget: &Budget) -> Result<Tree> {
        let field = Some(self.path.get(&object.tree, budget)?).filter(|field| !field.is_void());
        let mut value = budget.copy(field.ok_or_else(|| self.path.missing())?, 0)?;
        if value.holds_key(MARK) {
            return Err(self
                .path
                .at
                .unsupported("a replacement that copies all annotations, which include kustomize's own"));
        }
        value.each_leaf(&mut |leaf, _| leaf.link = Link::Alone);
        if !self.options.delimiter.is_empty() {
            value.expect(Form::Leaf)?;
            let part = usize::try_from(self.options.index)
                .ok()
                .and_then(|it| value.text().split(&self.options.delimiter).nth(it));
            let part = part.ok_or_else(|| self.at.invalid("the value has no part at this `index`", "count from 0"))?;
            value.set(part.to_owned(), Tag::Text);
        }
        Ok(value)
    }
}

fn write(object: &mut Object, path: &Path, value: &Tree, options: &Options, budget: &Budget) -> Result {
    let mut each = |field: &mut Tree, depth: usize, is_in_string: bool| {
        let delimiter = if is_in_string { "" } else { &*options.delimiter };
        if !delimiter.is_empty() {
            field.expect(Form::Leaf)?;
        }
        let Some(leaf) = field.leaf_mut() else { return budget.copy(value, depth).map(|value| *field = value) };
        let mut parts = if delimiter.is_empty() { Vec::new() } else { Vec::from_iter(leaf.text.split(delimiter)) };
        match usize::try_from(options.index) {
            Err(_) => parts.insert(0, value.text()),
            Ok(index) if index < parts.len() => parts[index] = value.text(),
            Ok(_) => parts.push(value.text()),
        }
        // Only the text changes: the field keeps its type, and a new one takes the type that the text suggests.
        let text = parts.join(delimiter);
        budget.value(text.len())?;
        leaf.set_text(text);
        if delimiter.is_empty() {
            let style = value.leaf().map_or(Style::Quoted, |source| source.style);
            leaf.style = if style == Style::Plain && leaf.is_quoted() { Style::Quoted } else { style };
            field.at = value.at;
        }
        Ok(())
    };
    let create = options.creates.then(|| value.form());
    Search { path, create, budget, each: &mut each }.run(&mut object.tree).map_err(|fault| fault.or_at(path.at))?;
    object.forget_if_unmarked();
    object.follow_links(budget)
}
