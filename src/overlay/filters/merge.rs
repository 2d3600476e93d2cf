//! A strategic merge patch, as kustomize applies it.
//!
//! It tidies the whole object, also where the patch says nothing: a key with no value goes, and so does the first of two
//! items with one name. What a patch adds is merged with itself, which carries out the directives in it.

use std::{
    collections::{HashMap, HashSet},
    mem,
};

use crate::overlay::{
    fault::Result,
    kinds::{self, Shape},
    leaf::Leaf,
    object::Gvk,
    tree::{Data, Form, Tree},
};

const DIRECTIVE: &str = "$patch";

type Known = Option<&'static Shape>;

/// What the patch has for a value.
enum Change {
    Nothing,
    /// The value is itself from the patch.
    Itself,
    To(Tree),
}

enum Outcome {
    Kept,
    Removed,
    Replaced(Tree),
}

enum Directive {
    Merge,
    Replace,
    Delete,
}

/// False if the patch deletes the object. Kustomize ignores `$patch: replace` at the top.
pub fn merge(object: &mut Tree, patch: Tree) -> Result<bool> {
    Ok(!matches!(value(object, Change::To(patch), None)?, Outcome::Removed))
}

fn value(tree: &mut Tree, mut change: Change, shape: Known) -> Result<Outcome> {
    match change {
        Change::To(patch) if tree.is_null() || patch.is_null() => {
            return Ok(added(patch, shape)?.map_or(Outcome::Removed, Outcome::Replaced));
        }
        Change::Nothing if tree.is_null() && !tree.spelling().is_empty() => return Ok(Outcome::Kept),
        _ if tree.is_null() => return Ok(Outcome::Removed),
        Change::To(patch) if patch.form() != tree.form() => {
            let cause = format!("the patch has {} where the object has {}", patch.form().name(), tree.form().name());
            return Err(patch.at.invalid(cause, "check the indentation, or use a JSON patch"));
        }
        Change::To(patch) if !is_merged(tree, shape) => return Ok(Outcome::Replaced(patch)),
        _ if !is_merged(tree, shape) => return Ok(Outcome::Kept),
        _ => {}
    }
    let (shape, directive) = match &mut change {
        Change::Nothing => (shape.or_else(|| shape_of(tree)), Directive::Merge),
        Change::Itself => (shape.or_else(|| shape_of(tree)), take_directive(tree)?),
        Change::To(patch) => (shape.or_else(|| shape_of(tree)).or_else(|| shape_of(patch)), take_directive(patch)?),
    };
    match (directive, change) {
        (Directive::Delete, _) => Ok(Outcome::Removed),
        (Directive::Replace, Change::To(mut patch)) => {
            contents(&mut patch, Change::Itself, shape).map(|()| Outcome::Replaced(patch))
        }
        (_, change) => contents(tree, change, shape).map(|()| Outcome::Kept),
    }
}

/// A value that the object lacks.
fn added(mut patch: Tree, shape: Known) -> Result<Option<Tree>> {
    if patch.is_null() || patch.form() == Form::Map && matches!(take_directive(&mut patch), Ok(Directive::Delete)) {
        return Ok(None);
    }
    if is_merged(&patch, shape) {
        let shape = shape.or_else(|| shape_of(&patch));
        contents(&mut patch, Change::Itself, shape)?;
    }
    Ok(Some(patch))
}

fn is_merged(tree: &Tree, shape: Known) -> bool {
    tree.form() == Form::Map || tree.form() == Form::List && shape.is_some_and(|shape| shape.keys.is_some())
}

/// A built-in object is known also inside a custom one.
fn shape_of(tree: &Tree) -> Known {
    kinds::shape(Gvk::new(tree.get("apiVersion")?.text(), tree["kind"].text()))
}

fn take_directive(patch: &mut Tree) -> Result<Directive> {
    // In a list it is an item of its own, unless an earlier item has one.
    let item = patch.items().iter().find(|item| item.get(DIRECTIVE).is_some()).filter(|item| item.entries().len() == 1);
    let Some(word) = item.unwrap_or(patch).get(DIRECTIVE).cloned() else { return Ok(Directive::Merge) };
    let directive = match word.text() {
        "merge" => Directive::Merge,
        "replace" => Directive::Replace,
        "delete" => Directive::Delete,
        _ => return Err(word.at.invalid("kustomize has no such `$patch`", "write `delete`, `replace` or `merge`")),
    };
    match &mut patch.data {
        Data::List(items) => items.retain(|item| !item.is_void() && item[DIRECTIVE].text() != word.text()),
        _ => drop(patch.remove(DIRECTIVE)),
    }
    Ok(directive)
}

fn contents(tree: &mut Tree, change: Change, shape: Known) -> Result {
    let is_own = matches!(change, Change::Itself);
    let patch = if let Change::To(patch) = change { Some(patch.data) } else { None };
    match (&mut tree.data, patch) {
        (Data::Map(entries), Some(Data::Map(patch))) => map(entries, patch, is_own, shape),
        (Data::Map(entries), _) => map(entries, Vec::new(), is_own, shape),
        (Data::List(items), Some(Data::List(patch))) => list(items, patch, is_own, shape),
        (Data::List(items), _) => list(items, Vec::new(), is_own, shape),
        (Data::Leaf(_), _) => Ok(()),
    }
}

fn change(patch: Option<Tree>, is_own: bool) -> Change {
    patch.map_or(if is_own { Change::Itself } else { Change::Nothing }, Change::To)
}

fn map(entries: &mut Vec<(String, Tree)>, patch: Vec<(String, Tree)>, is_own: bool, shape: Known) -> Result {
    let field = |key: &str| shape?.field(key);
    let (mut patch, mut new, mut removed) = (patch.into_iter().peekable(), Vec::new(), Vec::new());
    for (position, (key, tree)) in entries.iter_mut().enumerate() {
        new.extend(std::iter::from_fn(|| patch.next_if(|(other, _)| other < key)));
        let own = patch.next_if(|(other, _)| other == key).map(|(_, value)| value);
        match value(tree, change(own, is_own), field(key))? {
            Outcome::Kept => tree.leaf_mut().into_iter().for_each(Leaf::protect),
            Outcome::Removed => removed.push(position),
            Outcome::Replaced(new) => tree.overwrite(new),
        }
    }
    let mut positions = 0..;
    entries.retain(|_| positions.next().is_some_and(|position| removed.binary_search(&position).is_err()));
    for (key, tree) in new.into_iter().chain(patch) {
        if let Some(mut tree) = added(tree, field(&key))? {
            tree.leaf_mut().into_iter().for_each(Leaf::protect);
            entries.push((key, tree));
        }
    }
    entries.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(())
}

/// An item's one or two keys, such as a port and a protocol. Only the second may be empty.
type Key = (String, String);

fn key(item: &Tree, keys: &[&str]) -> Result<Key> {
    let first = keys.first().map_or(item, |key| &item[key]).text();
    let second = keys.get(1).and_then(|key| item.get(key));
    if !first.is_empty() && second.is_none_or(|second| !second.text().is_empty()) {
        return Ok((first.to_owned(), second.map_or("", Tree::text).to_owned()));
    }
    let lacking = keys.get(usize::from(!first.is_empty())).map_or("value".to_owned(), |key| format!("`{key}`"));
    let help = match item.get(DIRECTIVE) {
        Some(_) if item.entries().len() == 1 => {
            "remove this directive: it only works first, on a list that the object has"
        }
        _ => "add it, or use a JSON patch",
    };
    Err(item
        .at
        .garbled(format!("this item has no {lacking} to merge it by, so kustomize would drop other items"), help))
}

/// The keys to merge by, the patch's first, each with whether it came up twice. A port with no protocol counts as one
/// with a protocol if the lists have such a one, though no item is then found for it.
fn distinct<'a>(keys: impl Iterator<Item = &'a Key>) -> Vec<(&'a Key, bool)> {
    let (mut seen, mut groups) = (HashSet::new(), HashMap::<&str, Vec<&Key>>::new());
    let keys = Vec::from_iter(keys.filter(|key| seen.insert(*key)));
    keys.iter().for_each(|key| groups.entry(&key.0).or_default().push(key));
    let (mut distinct, mut positions) = (Vec::<(&Key, bool)>::new(), HashMap::new());
    for key in keys {
        let group = &groups[key.0.as_str()];
        let key = if !key.1.is_empty() {
            key
        } else if group[0] == key {
            group[group.len() - 1]
        } else {
            group[0]
        };
        match *positions.entry(key).or_insert(distinct.len()) {
            position if position < distinct.len() => distinct[position].1 = true,
            _ => distinct.push((key, false)),
        }
    }
    distinct
}

fn list(items: &mut Vec<Tree>, mut patch: Vec<Tree>, is_own: bool, shape: Known) -> Result {
    let names = shape.and_then(|shape| shape.keys).unwrap_or_default();
    let keys = |items: &[Tree]| items.iter().map(|item| key(item, names)).collect::<Result<Vec<_>>>();
    let (own_keys, patch_keys) = (keys(items)?, keys(&patch)?);
    let first = |keys| HashMap::<&Key, usize>::from_iter(<[Key]>::iter(keys).zip(0..keys.len()).rev());
    let (first_own, first_patch) = (first(&own_keys[..]), first(&patch_keys[..]));
    let has_two_keys = own_keys.iter().chain(&patch_keys).any(|key| !key.1.is_empty());

    // The keys that stay, each with its item if that is new.
    let (mut merged, mut deleted) = (Vec::new(), HashSet::new());
    for (key, is_twice) in distinct(patch_keys.iter().chain(&own_keys)) {
        let (own, patch) =
            (first_own.get(key).map(|it| &mut items[*it]), first_patch.get(key).map(|it| patch[*it].take()));
        if let Some(patch) =
            patch.as_ref().or(own.as_deref().filter(|_| is_own)).filter(|it| is_twice && it.holds_key(DIRECTIVE))
        {
            let cause = format!("kustomize garbles a `$patch` when only some such items have a `{}`", names[1]);
            return Err(patch.at.garbled(cause, "write it in both the object and the patch"));
        }
        match (own, patch) {
            (None, patch) => {
                merged.extend(patch.map(|it| added(it, shape)).transpose()?.flatten().map(|it| (key, Some(it))))
            }
            // The old item stays even if the patch says `$patch: replace`.
            (Some(own), patch) => match value(own, change(patch, is_own), shape)? {
                Outcome::Removed if !(has_two_keys && key.1.is_empty()) => drop(deleted.insert(key)),
                _ => merged.push((key, None)),
            },
        }
    }

    let old = own_keys.iter().zip(mem::take(items)).filter(|(key, _)| !deleted.contains(key));
    if !has_two_keys {
        let mut last: HashMap<_, _> = old.collect();
        items.extend(merged.into_iter().filter_map(|(key, new)| new.or_else(|| last.remove(key))));
        return Ok(());
    }
    // Here the new items come first. Each old one ousts those before it that agree in the keys that it has.
    let (mut later, mut later_bare) = (HashSet::new(), HashSet::new());
    let new = merged.into_iter().filter_map(|(key, new)| Some((key, new?, false)));
    for (key, item, is_old) in new.chain(old.map(|(key, item)| (key, item, true))).rev() {
        if !later_bare.contains(&key.0) && later.insert(key) {
            items.push(item);
        }
        if is_old && key.1.is_empty() {
            later_bare.insert(&key.0);
        }
    }
    items.reverse();
    Ok(())
}
