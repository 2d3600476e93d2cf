//! RFC 6902, as kustomize applies it: `replace` adds a missing key, and a negative index counts from the end.

use crate::{
    manifest::Scalar,
    overlay::{
        budget::Budget,
        fault::{At, Fault, Result},
        leaf::Tag,
        load::Text,
        object::MARK,
        tree::{Data, Form, Tree},
    },
};

pub struct Operations(Tree);

impl Operations {
    pub fn read(list: Tree, text: &Text) -> Result<Self> {
        list.expect(Form::List)?;
        list.items().iter().try_for_each(|operation| operation.expect(Form::Map))?;
        if list.is_void() {
            return Err(text.at.invalid("the patch is empty", "remove it"));
        }
        if text.bytes.starts_with(b"[") && serde_json::from_slice::<serde::de::IgnoredAny>(&text.bytes).is_err() {
            let help = "put every key and string in double quotes, or write each operation after a `- `";
            return Err(text.at.invalid("a patch that starts with `[` must be JSON", help));
        }
        Ok(Self(list))
    }

    pub fn apply(&self, object: &mut Tree, budget: &Budget) -> Result {
        budget.steps(3 * object.size().nodes)?;
        object.settle()?;
        for operation in self.0.items() {
            apply(operation, object, budget).map_err(|fault| fault.or_at(operation.at))?;
        }
        object.each_leaf(&mut |leaf, _| leaf.rewrite());
        Ok(())
    }
}

fn apply(operation: &Tree, object: &mut Tree, budget: &Budget) -> Result {
    let (at, verb) = (operation.at, operation["op"].text());
    let null = Tree::new(at, "null", Tag::Null);
    let (path, value) = (Pointer::read(operation, "path")?, operation.get("value").unwrap_or(&null));
    let is_whole = operation["path"].text().is_empty();
    match verb {
        "add" => path.add(object, budget.copy(value, path.keys.len())?, budget),
        "remove" => path.remove(object, budget).map(drop),
        "replace" if is_whole && value.form() == Form::Map => budget.copy(value, 0).map(|value| *object = value),
        "replace" => {
            let (value, (parent, key)) = (budget.copy(value, path.keys.len())?, path.parent(object, budget)?);
            match &mut parent.data {
                Data::List(items) => path.index(key, items.len()).map(|index| items[index] = value)?,
                _ => parent.insert(key, value),
            }
            Ok(())
        }
        "move" | "copy" => {
            let from = Pointer::read(operation, "from")?;
            let value = budget.copy(from.get(object, budget)?.unwrap_or(&null), path.keys.len())?;
            if value.holds_key(MARK) {
                return Err(at.unsupported("a patch that copies all annotations, which include kustomize's own"));
            } else if verb == "move" {
                from.remove(object, budget)?;
            }
            path.add(object, value, budget)
        }
        "test" => {
            budget.steps(value.size().nodes)?;
            let found = if is_whole { Some(&*object) } else { path.get(object, budget)? };
            let failed = || at.invalid("the patch's `test` fails", "correct the value, or narrow the patch's `target`");
            are_equal(found.unwrap_or(&null), value).then_some(()).ok_or_else(failed)
        }
        _ => Err(at.invalid("this is no operation", "set `op` to add, remove, replace, move, copy or test")),
    }
}

struct Pointer {
    keys: Vec<String>,
    field: &'static str,
    at: At,
}

impl Pointer {
    fn read(operation: &Tree, field: &'static str) -> Result<Self> {
        let Some(text) = operation[field].leaf().filter(|leaf| leaf.is_string()) else {
            return Err(operation
                .at
                .invalid(format!("the operation has no `{field}`"), "add one, such as /spec/replicas"));
        };
        // Whatever stands before the first slash is passed over.
        let keys = text.text.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~")).collect();
        Ok(Self { keys, field, at: operation[field].at })
    }

    fn missing(&self) -> Fault {
        let help =
            "start it with `/`, write `~1` for a `/` in a key, and add a missing map or list before its contents";
        self.at.invalid(format!("the object has nothing at this `{}`", self.field), help)
    }

    fn index(&self, key: &str, length: usize) -> Result<usize> {
        let index = key
            .parse::<isize>()
            .ok()
            .and_then(|it| if it < 0 { length.checked_add_signed(it) } else { Some(it as usize) });
        index.filter(|index| *index < length).ok_or_else(|| self.missing())
    }

    /// The list or the map that the last key is for.
    fn parent<'a>(&self, mut tree: &'a mut Tree, budget: &Budget) -> Result<(&'a mut Tree, &str)> {
        let (last, keys) = self.keys.split_last().ok_or_else(|| self.missing())?;
        for key in keys {
            let child = match tree.form() {
                Form::List => self.index(key, tree.items().len()).ok().map(|index| &mut tree.items_mut()[index]),
                _ => tree.get_mut(key),
            };
            tree = child.filter(|child| child.leaf().is_none()).ok_or_else(|| self.missing())?;
        }
        budget.steps(self.keys.len() + (tree.items().len() + tree.entries().len()) / 16)?;
        Ok((tree, last))
    }

    fn get<'a>(&self, object: &'a mut Tree, budget: &Budget) -> Result<Option<&'a Tree>> {
        let (parent, key) = self.parent(object, budget)?;
        match &parent.data {
            Data::List(items) => Ok(Some(&items[self.index(key, items.len())?])),
            _ => Ok(parent.get(key)),
        }
    }

    fn add(&self, object: &mut Tree, value: Tree, budget: &Budget) -> Result {
        let (parent, key) = self.parent(object, budget)?;
        budget.bytes(key.len())?;
        match &mut parent.data {
            Data::List(items) if key == "-" => items.push(value),
            Data::List(items) => items.insert(self.index(key, items.len() + 1)?, value),
            _ => parent.insert(key, value),
        }
        Ok(())
    }

    fn remove(&self, object: &mut Tree, budget: &Budget) -> Result<Tree> {
        let (parent, key) = self.parent(object, budget)?;
        match &mut parent.data {
            Data::List(items) => Ok(items.remove(self.index(key, items.len())?)),
            _ => parent.remove(key).ok_or_else(|| self.missing()),
        }
    }
}

fn are_equal(a: &Tree, b: &Tree) -> bool {
    fn meaning(tree: &Tree) -> Scalar<'_> {
        match Scalar::resolve(tree.text()) {
            _ if tree.leaf().is_some_and(|leaf| leaf.is_string()) => Scalar::Text(tree.text()),
            Scalar::Float(value) if value == value as i64 as f64 => Scalar::Int(value as i64),
            scalar => scalar,
        }
    }
    match (&a.data, &b.data) {
        (Data::Leaf(_), Data::Leaf(_)) => meaning(a) == meaning(b),
        (Data::List(a), Data::List(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| are_equal(a, b)),
        (Data::Map(a), Data::Map(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.0 == b.0 && are_equal(&a.1, &b.1))
        }
        _ => false,
    }
}
