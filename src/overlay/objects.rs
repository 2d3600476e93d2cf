//! The objects that a kustomization has gathered, with an index of all the names that they have had.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, RandomState},
};

use super::{
    budget::Budget,
    fault::{Fault, Result},
    field_spec::Kinds,
    object::{Id, Object},
};

#[derive(Clone, Copy, Hash)]
pub enum Key<'a> {
    Kind(&'a str),
    Name(&'a str),
    Namespace(&'a str),
}

#[derive(Default)]
pub struct Objects {
    /// A deleted object keeps its position until the index is dropped.
    list: Vec<Object>,
    /// By the hash of a `Key`. It may name objects that do not fit, but misses none before `indexed`.
    index: HashMap<u64, Vec<usize>>,
    indexed: usize,
    hasher: RandomState,
}

impl Objects {
    pub fn get(&self, position: usize) -> &Object {
        &self.list[position]
    }

    pub fn into_vec(mut self) -> Vec<Object> {
        self.list.retain(|object| !object.tree.is_null());
        self.list
    }

    /// Changes every object.
    pub fn each(&mut self, budget: &Budget, mut change: impl FnMut(&mut Object) -> Result) -> Result {
        budget.steps(self.list.len() * 8)?;
        self.list.retain(|object| !object.tree.is_null());
        self.index.clear();
        self.indexed = 0;
        self.list.iter_mut().try_for_each(|object| change(object).map_err(|fault| fault.within(object.id())))
    }

    pub fn edit(&mut self, position: usize, change: impl FnOnce(&mut Object) -> Result) -> Result {
        let object = &mut self.list[position];
        let fingerprint = |object: &Object| self.hasher.hash_one((object.id(), object.namespace()));
        let before = fingerprint(object);
        change(object).map_err(|fault| fault.within(object.id()))?;
        if fingerprint(object) != before {
            self.add_to_index(position);
        }
        Ok(())
    }

    fn add_to_index(&mut self, position: usize) {
        let object = &self.list[position];
        let keys =
            object.ids().flat_map(|id| [Key::Kind(id.gvk.kind), Key::Name(id.name), Key::Namespace(id.namespace)]);
        for key in keys.chain([Key::Namespace(object.namespace())]) {
            let positions = self.index.entry(self.hasher.hash_one(key)).or_default();
            if positions.last() != Some(&position) {
                positions.push(position);
            }
        }
    }

    /// The positions, in order, of those that pass the test. Only an object that has had all the keys can pass it.
    pub fn find(&mut self, keys: &[Key<'_>], budget: &Budget, test: impl Fn(&Object) -> bool) -> Result<Vec<usize>> {
        (self.indexed..self.list.len()).for_each(|position| self.add_to_index(position));
        self.indexed = self.list.len();
        let having = |key| self.index.get(&self.hasher.hash_one(key)).map_or(&[][..], Vec::as_slice);
        let fewest = keys.iter().map(having).min_by_key(|positions| positions.len());
        let mut found = fewest.map_or_else(|| (0..self.list.len()).collect(), <[usize]>::to_vec);
        budget.steps(found.iter().map(|position| 4 + self.list[*position].earlier_ids().size_hint().0).sum())?;
        found.retain(|position| !self.list[*position].tree.is_null() && test(&self.list[*position]));
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }

    /// Those that have the id, or have had it.
    pub fn known_as(&mut self, id: Id<'_>, budget: &Budget) -> Result<Vec<usize>> {
        let keys = [Key::Name(id.name), Key::Namespace(id.namespace), Key::Kind(id.gvk.kind)];
        self.find(&keys, budget, |object| object.ids().any(|other| other == id))
    }

    pub fn push(&mut self, object: Object, budget: &Budget) -> Result {
        let id = object.id();
        if self.known_as(id, budget)?.into_iter().any(|position| self.list[position].id() == id) {
            return Err(twice(&object));
        }
        self.list.push(object);
        Ok(())
    }

    pub fn append(&mut self, other: Self, budget: &Budget) -> Result {
        if self.list.is_empty() {
            *self = other;
            return self.check_unique(budget);
        }
        other.into_vec().into_iter().try_for_each(|object| self.push(object, budget))
    }

    /// That no other object has this one's id.
    pub fn check_alone(&mut self, position: usize, budget: &Budget) -> Result {
        let id = self.list[position].id();
        let (kinds, name, namespace) = (Kinds::from(id.gvk), id.name.to_owned(), id.namespace.to_owned());
        let id = Id { gvk: kinds.gvk(), name: &name, namespace: &namespace };
        let is_other = |other: &usize| *other != position;
        let others = self.known_as(id, budget)?.into_iter().filter(is_other);
        others.map(|other| &self.list[other]).find(|other| other.id() == id).map_or(Ok(()), |other| Err(twice(other)))
    }

    pub fn check_unique(&self, budget: &Budget) -> Result {
        budget.steps(self.list.len() * 8)?;
        check_unique(&self.list)
    }
}

pub fn check_unique(objects: &[Object]) -> Result {
    let mut seen = HashSet::new();
    let repeated = objects.iter().find(|object| !object.tree.is_null() && !seen.insert(object.id()));
    repeated.map_or(Ok(()), |object| Err(twice(object)))
}

fn twice(object: &Object) -> Fault {
    let help = "include it once, and change it with a patch; or give each copy its own name or namespace";
    object.tree.at.invalid(format!("{} is in the build twice", object.id()), help)
}
