//! Which pallets wait for which. A Kustomization that only holds others has no pallet, and hands its waiting on.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{
    object::{Id, Object, items, text},
    walk::Walk,
};
use crate::{graph, manifest::Problem};

/// Each pallet's dependencies.
#[derive(Default)]
pub struct Order {
    pub edges: BTreeMap<String, BTreeSet<String>>,
    pub notes: Vec<Problem>,
}

struct Family<'a> {
    walk: &'a Walk<'a>,
    /// Each unit's pallet.
    names: &'a [Option<String>],
    units: HashMap<Id, usize>,
    children: HashMap<usize, Vec<usize>>,
}

fn dependencies(object: &Object) -> impl Iterator<Item = Id> {
    items(&object.spec()["dependsOn"]).iter().map(|reference| object.id().follow(reference))
}

impl<'a> Family<'a> {
    fn parent(&self, unit: usize) -> Option<usize> {
        Some(self.walk.units[unit].position?.0)
    }

    /// The pallets that are Ready when this Kustomization would have been.
    fn awaited(&self, unit: usize) -> Vec<&'a str> {
        let (mut pending, mut seen, mut found) = (vec![unit], BTreeSet::new(), Vec::new());
        while let Some(unit) = pending.pop() {
            if !seen.insert(unit) {
                continue;
            }
            let (kustomization, name) = (&self.walk.units[unit].kustomization, self.names[unit].as_deref());
            found.extend(name);
            if name.is_none() {
                pending.extend(dependencies(kustomization).filter_map(|id| self.units.get(&id)));
            }
            if kustomization.spec()["wait"] == true {
                pending.extend(self.children.get(&unit).into_iter().flatten());
            }
        }
        found
    }
}

impl Order {
    /// `releases` are the HelmReleases that became charts, each with its unit.
    pub fn of<'a>(walk: &'a Walk<'a>, names: &'a [Option<String>], releases: &[(usize, &Object)]) -> Self {
        let units = walk.units.iter().enumerate().map(|(number, unit)| (unit.kustomization.id(), number)).collect();
        let (mut family, mut order) = (Family { walk, names, units, children: HashMap::new() }, Self::default());
        for (number, parent) in Vec::from_iter((0..names.len()).filter_map(|it| Some((it, family.parent(it)?)))) {
            family.children.entry(parent).or_default().push(number);
        }
        let named = || names.iter().enumerate().filter_map(|(number, name)| Some((number, name.as_deref()?)));
        let lineage = |unit| std::iter::successors(Some(unit), |unit| family.parent(*unit));
        for (unit, name) in named() {
            // It did not even exist until its parent's dependencies were Ready.
            for holder in lineage(unit).map(|unit| &walk.units[unit].kustomization) {
                for id in dependencies(holder) {
                    order.wait(name, family.units.get(&id).map(|unit| family.awaited(*unit)), holder, &id);
                }
            }
        }
        let holders: HashMap<_, _> = releases.iter().map(|(unit, release)| (release.id(), *unit)).collect();
        for (name, release) in releases.iter().filter_map(|(unit, it)| Some((names[*unit].as_deref()?, it))) {
            for id in dependencies(release) {
                order.wait(name, holders.get(&id).and_then(|unit| Some(vec![names[*unit].as_deref()?])), release, &id);
            }
        }
        for (unit, name) in named() {
            let has_namespaces =
                |it: &usize| walk.units[*it].objects().iter().any(|it| text(&it.value["kind"]) == "Namespace");
            for parent in lineage(unit).skip(1).filter(has_namespaces).filter_map(|it| names[it].as_deref()) {
                order.add(name, parent);
            }
        }
        order
    }

    fn wait(&mut self, name: &str, pallets: Option<Vec<&str>>, asker: &Object, asked: &Id) {
        if pallets.is_none_or(|pallets| pallets.into_iter().filter(|other| !self.add(name, other)).count() > 0) {
            let cause = format!("its `dependsOn` on {asked} is not carried over");
            self.notes.push(
                asker.note(
                    cause,
                    "what fails is tried again; if the order matters, give each a pallet, with `dependsOn`",
                ),
            );
        }
    }

    /// Unless that would make a cycle.
    fn add(&mut self, name: &str, other: &str) -> bool {
        let is_free = name != other && graph::path(other, name, |it| self.of_pallet(it)).is_none();
        if is_free {
            self.edges.entry(name.into()).or_default().insert(other.into());
        }
        is_free
    }

    pub fn of_pallet<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.edges.get(name).into_iter().flatten().map(String::as_str)
    }
}
