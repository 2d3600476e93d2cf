//! The `fieldPath` of a replacement or a var, such as `spec.containers.[name=web].env.0.value`.

use crate::{
    manifest::{Dialect, Place, Reader},
    overlay::{
        budget::Budget,
        fault::{At, Fault, Result},
        field_spec::split,
        leaf::{Leaf, Tag},
        pattern::Pattern,
        tree::{Data, Form, Tree},
    },
};

pub struct Path {
    parts: Vec<String>,
    pub at: At,
}

enum Part<'a> {
    Key(&'a str),
    Index(usize),
    /// `[key=value]`, or `[=value]` in a list of plain values.
    Where(&'a str, &'a str),
    Every,
}

impl Path {
    pub fn new(text: &str, at: At) -> Self {
        let (mut parts, mut pieces) = (Vec::new(), split(text, '.').into_iter());
        while let Some(mut part) = pieces.next() {
            if part.starts_with('[') && !part.ends_with(']') {
                while let Some(piece) = (!part.ends_with(']')).then(|| pieces.next()).flatten() {
                    part.extend([".", &piece]);
                }
                if !part.contains('=') {
                    part = part.trim_matches(['[', ']']).to_owned();
                }
            }
            parts.push(part);
        }
        Self { parts, at }
    }

    /// A var's path may also say `ports[0]`.
    pub fn with_subscripts(self) -> Self {
        let unfold = |part: String| match part.strip_suffix(']').and_then(|rest| rest.rsplit_once('[')) {
            Some((key, index)) if index.parse::<usize>().is_ok() => vec![key.to_owned(), index.to_owned()],
            _ => vec![part],
        };
        Self { parts: self.parts.into_iter().flat_map(unfold).collect(), ..self }
    }

    pub fn missing(&self) -> Fault {
        let help =
            "correct the path, with a key that has dots in brackets; in a target, `options.create` makes the field";
        self.at.invalid("the object has no field at this path", help)
    }

    fn part<'a>(&self, text: &'a str) -> Result<Part<'a>> {
        Ok(match (text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')), text.parse()) {
            (Some(test), _) => {
                test.split_once('=').map(|(key, value)| Part::Where(key, value)).ok_or_else(|| self.missing())?
            }
            (None, Ok(index)) => Part::Index(index),
            _ if text == "*" => Part::Every,
            _ => Part::Key(text),
        })
    }

    /// The one field of a source, in which `[key=value]` must match exactly.
    pub fn get<'a>(&self, mut tree: &'a Tree, budget: &Budget) -> Result<&'a Tree> {
        for text in self.parts.iter().map(|part| part.trim()).filter(|part| !part.is_empty()) {
            budget.steps(1 + tree.items().len())?;
            let found = match self.part(text)? {
                Part::Key("-") => tree.items().last(),
                Part::Key(key) => tree.get(key),
                Part::Index(index) => tree.items().get(index),
                Part::Where("", value) => tree.items().iter().find(|item| item.spelling() == value),
                Part::Where(key, value) => {
                    tree.items().iter().find(|it| it.get(key).is_some_and(|it| it.spelling() == value))
                }
                Part::Every => None,
            };
            tree = found.ok_or_else(|| self.missing())?;
        }
        Ok(tree)
    }
}

/// Finds the fields of a target, in which `[key=value]` is a regular expression that may match anywhere.
pub struct Search<'a> {
    pub path: &'a Path,
    /// What to make a missing field as.
    pub create: Option<Form>,
    pub budget: &'a Budget,
    /// It is told the field's depth, and whether the field is inside a string.
    pub each: &'a mut dyn FnMut(&mut Tree, usize, bool) -> Result,
}

#[derive(Clone, Copy)]
struct Position {
    /// How many parts of the path are behind.
    part: usize,
    /// Whether each of them has had just one meaning.
    is_exact: bool,
    is_in_string: bool,
}

impl Search<'_> {
    pub fn run(&mut self, object: &mut Tree) -> Result {
        self.budget.depth(self.path.parts.len())?;
        match self.down(object, Position { part: 0, is_exact: true, is_in_string: false })? {
            0 => Err(self.path.missing()),
            _ => Ok(()),
        }
    }

    /// Counts the fields that it finds.
    fn down(&mut self, tree: &mut Tree, position: Position) -> Result<usize> {
        let (path, budget) = (self.path, self.budget);
        budget.steps(1 + tree.items().len() + tree.entries().len() / 16)?;
        let Some(text) = path.parts.get(position.part) else {
            return (self.each)(tree, position.part, position.is_in_string).map(|()| 1);
        };
        let (part, next) = (path.part(text)?, Position { part: position.part + 1, ..position });
        let form = match path.parts.get(next.part).map(|text| path.part(text)).transpose()? {
            None => self.create,
            Some(Part::Index(_) | Part::Where(..)) => self.create.and(Some(Form::List)),
            Some(_) => self.create.and(Some(Form::Map)),
        };
        let fresh =
            || form.map(|form| budget.bytes(2 * size_of::<Tree>() + text.len()).map(|()| Tree::empty(path.at, form)));
        match (part, &mut tree.data) {
            (Part::Key(key), Data::Map(_)) if !key.is_empty() => {
                if tree.get(key).is_none() {
                    fresh().transpose()?.into_iter().for_each(|field| tree.insert(key, field));
                }
                match tree.get_mut(key) {
                    Some(field) if field.leaf().is_some() && next.part < path.parts.len() => self.inside(field, next),
                    field => field.map_or(Ok(0), |field| self.down(field, next)),
                }
            }
            (Part::Index(index), Data::List(items)) => {
                if index == items.len() {
                    items.extend(fresh().transpose()?);
                }
                self.down(items.get_mut(index).ok_or_else(|| path.missing())?, next)
            }
            (Part::Every, Data::List(items)) => {
                items.iter_mut().map(|item| self.down(item, Position { is_exact: false, ..next })).sum()
            }
            (Part::Where(key, value), Data::List(items)) => self.matching(items, key, value, next),
            _ => Err(path.missing()),
        }
    }

    fn matching(&mut self, items: &mut Vec<Tree>, key: &str, value: &str, mut next: Position) -> Result<usize> {
        let (at, budget) = (self.path.at, self.budget);
        let pattern = Pattern::new(value, || value.to_owned(), at, budget)?;
        let fits = |item: &Tree| {
            let field = if key.is_empty() { Some(item) } else { item.get(key) };
            field.and_then(Tree::leaf).is_some_and(|leaf| pattern.is_in(&as_yaml(leaf), budget))
        };
        if self.create.is_some() && !items.iter().any(fits) {
            let mut item = Tree::new(at, value, Tag::Open);
            if !key.is_empty() {
                item = Tree { at, data: Data::Map(vec![(key.to_owned(), item)]) };
            }
            items.push(budget.copy(&item, next.part)?);
        }
        if key.is_empty() {
            next.part = self.path.parts.len();
        }
        let mut count = 0;
        for item in items.iter_mut().filter(|item| fits(item)) {
            let is_exact = next.is_exact && count == 0 && item[key].spelling() == value;
            count += self.down(item, Position { is_exact, ..next })?;
        }
        Ok(count)
    }

    /// Goes on in the JSON that a string holds.
    fn inside(&mut self, field: &mut Tree, position: Position) -> Result<usize> {
        let (text, at) = (field.text(), self.path.at);
        if text.is_empty() {
            return Err(self.path.missing());
        }
        let is_json = text.trim_start().starts_with(['{', '[']);
        if !is_json || !position.is_exact || position.is_in_string {
            return Err(at.unsupported("a replacement inside a string, unless that is one string of JSON"));
        }
        self.budget.bytes(text.len())?;
        let mut reader = Reader::new(self.budget.bounds());
        reader.set_dialect(Dialect::Kustomize);
        let root = reader.read_all(&Place::file(""), text.as_bytes()).ok().and_then(|roots| roots.into_iter().next());
        let mut json = Tree::from_node(root.ok_or_else(|| self.path.missing())?, Dialect::Kustomize, &mut |_| at);
        self.budget.bytes(json.size().bytes)?;
        let count = self.down(&mut json, Position { is_in_string: true, ..position })?;
        let text = json.into_json(text.contains('\n') && text.contains("  "))?;
        self.budget.value(text.len())?;
        field.leaf_mut().into_iter().for_each(|leaf| leaf.set_text(text.clone()));
        Ok(count)
    }
}

/// Kustomize matches against a value as it would print it.
fn as_yaml(leaf: &Leaf) -> String {
    let is_quoted = leaf.is_quoted() || leaf.tag == Tag::Text && Tag::of(&leaf.text) != Tag::Text;
    if is_quoted { format!("\"{}\"", leaf.text) } else { leaf.text.clone() }
}
