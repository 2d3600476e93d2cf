//! A row of a table of fields: a path, in the objects of some kinds.

use std::{collections::HashMap, rc::Rc};

use super::{
    budget::Budget,
    fault::{At, Result},
    fields::Fields,
    object::{Gvk, Object},
    tree::{Data, Form, Tree},
};

/// An empty part stands for any.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Kinds {
    group: String,
    version: String,
    kind: String,
}

impl Kinds {
    pub fn read(fields: &Fields<'_>) -> Result<Self> {
        Ok(Gvk { group: fields.text("group")?, version: fields.text("version")?, kind: fields.text("kind")? }.into())
    }

    pub fn gvk(&self) -> Gvk<'_> {
        Gvk { group: &self.group, version: &self.version, kind: &self.kind }
    }
}

impl From<Gvk<'_>> for Kinds {
    fn from(gvk: Gvk<'_>) -> Self {
        Self { group: gvk.group.into(), version: gvk.version.into(), kind: gvk.kind.into() }
    }
}

#[derive(Debug)]
pub struct FieldSpec {
    pub kinds: Kinds,
    /// Keys with `/` between them. Lists on the way are passed through.
    pub path: String,
    creates: bool,
    keys: Vec<String>,
    at: At,
}

pub type Table = Vec<Rc<FieldSpec>>;

type Visitor<'a> = dyn FnMut(&mut Tree) -> Result + 'a;

impl FieldSpec {
    pub fn new(kinds: Kinds, path: &str, creates: bool, at: At) -> Rc<Self> {
        Rc::new(Self { kinds, path: path.into(), creates, keys: split(path, '/'), at })
    }

    pub fn table(fields: &Fields<'_>, key: &str) -> Result<Table> {
        let row = |it: Fields<'_>| Ok(Self::new(Kinds::read(&it)?, it.text("path")?, it.flag("create")?, it.at()));
        fields.maps(key, "group version kind path create")?.into_iter().map(row).collect()
    }

    /// Calls `each` with the fields of an object of the right kind. A missing one is made as `form`, if the row says so.
    pub fn visit(&self, object: &mut Object, form: Option<Form>, budget: &Budget, each: &mut Visitor<'_>) -> Result {
        budget.steps(1)?;
        if object.gvk().is(self.kinds.gvk()) { self.visit_any(&mut object.tree, form, budget, each) } else { Ok(()) }
    }

    pub fn visit_any(&self, tree: &mut Tree, form: Option<Form>, budget: &Budget, each: &mut Visitor<'_>) -> Result {
        Walk { spec: self, form: form.filter(|_| self.creates), budget, each }.down(tree, &self.keys, 1)
    }
}

struct Walk<'a, 'b> {
    spec: &'a FieldSpec,
    form: Option<Form>,
    budget: &'a Budget,
    each: &'a mut Visitor<'b>,
}

impl Walk<'_, '_> {
    fn down(&mut self, tree: &mut Tree, keys: &[String], depth: usize) -> Result {
        self.budget.steps(1)?;
        let Some((key, rest)) = keys.split_first() else { return (self.each)(tree) };
        match &mut tree.data {
            Data::List(items) => return items.iter_mut().try_for_each(|item| self.down(item, keys, depth + 1)),
            Data::Leaf(_) => return tree.expect(Form::Map),
            Data::Map(_) => {}
        }
        let (key, is_list) = key.strip_suffix("[]").map_or((key.as_str(), false), |key| (key, true));
        if matches!(key, "" | "-" | "*") || key.parse::<i64>().is_ok() || key.starts_with('[') && key.ends_with(']') {
            let help = "write only keys, with `/` between them: every item of a list is visited";
            return Err(self.spec.at.invalid("this path has an index or an empty key", help));
        }
        let form = match self.form {
            _ if is_list => tree.get(key).map(|_| Form::List),
            Some(_) if !rest.is_empty() => Some(Form::Map),
            form => form,
        };
        let field = match form {
            Some(form) if tree[key].is_null() => {
                self.budget.depth(depth + 1)?;
                self.budget.bytes(2 * size_of::<Tree>() + key.len())?;
                tree.ensure(key, form)
            }
            _ => tree.get_mut(key),
        };
        field.map_or(Ok(()), |field| self.down(field, rest, depth + 1))
    }
}

/// A backslash before the separator makes it part of the key.
pub fn split(path: &str, separator: char) -> Vec<String> {
    let mut keys: Vec<String> = Vec::new();
    for part in path.strip_prefix(separator).unwrap_or(path).split(separator) {
        match keys.last_mut().filter(|last| last.ends_with('\\')) {
            Some(last) => {
                last.pop();
                last.push(separator);
                last.push_str(part);
            }
            None => keys.push(part.to_owned()),
        }
    }
    keys
}

/// Adds rows. Kustomize leaves one out if the table has its path for the same kinds, or even for just some of them.
pub fn extend(table: &mut Table, rows: &[Rc<FieldSpec>], budget: &Budget) -> Result {
    budget.steps(4 * (table.len() + rows.len()))?;
    let mut by_path = HashMap::<&str, Vec<&FieldSpec>>::new();
    table.iter().for_each(|row| by_path.entry(&row.path).or_default().push(row));
    let mut added = Vec::new();
    for row in rows {
        let others = by_path.entry(&row.path).or_default();
        budget.steps(others.len())?;
        match others.iter().find(|other| other.kinds.gvk().is(row.kinds.gvk())) {
            Some(other) if other.creates != row.creates => {
                let at = if row.at == At::default() { other.at } else { row.at };
                let cause = format!("another entry for `{}`, perhaps a built-in one, differs in `create`", row.path);
                return Err(at.invalid(cause, "change `create`, or remove this entry"));
            }
            Some(_) => {}
            None => {
                others.push(row);
                added.push(row.clone());
            }
        }
    }
    table.extend(added);
    Ok(())
}
