//! The second half of a render: namespaces, identities, and which layer's object wins.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Draft, Object, Rendered, Scopes, draft::Unplaced, nulls, object::parse};
use crate::{
    api::ObjectId,
    kinds,
    manifest::Problem,
    pallet::{Layer, Role},
};

/// What an inventory entry takes besides its id.
const ENTRY_SIZE: usize = r#"{"id":"","v":"v1"},"#.len();

/// The draft's ServiceAccounts, by name and then by namespace, each with whether `infraNamespace` moves it from there.
type Accounts = BTreeMap<String, BTreeMap<String, bool>>;

impl Draft {
    /// The draft's own CRDs count before `scopes`. A kind in neither is namespaced if its object names a namespace.
    pub fn place(mut self, scopes: &Scopes) -> Result<Rendered, Problem> {
        let mut rendered = Rendered::default();
        let redactor = std::mem::take(&mut self.redactor);
        self.settle(scopes, &mut rendered).map_err(|problem| redactor.redact_problem(problem))?;
        let warnings = self.warnings.into_vec().into_iter().map(|warning| redactor.redact_problem(warning)).collect();
        Ok(Rendered { redactor, warnings, left: self.left, ..rendered })
    }

    fn settle(&mut self, scopes: &Scopes, rendered: &mut Rendered) -> Result<(), Problem> {
        let objects = std::mem::take(&mut self.objects);
        let mut accounts = Accounts::new();
        for Unplaced { identity, layer, .. } in &objects {
            if identity.kind.pair() == ("", "ServiceAccount") {
                let namespace = identity.namespace.as_ref().unwrap_or(self.fallback());
                let is_moved = accounts.entry(identity.name.clone()).or_default().entry(namespace.clone()).or_default();
                *is_moved |= self.is_moved(layer);
            }
        }
        let mut placed = Vec::with_capacity(objects.len());
        for object in objects {
            let kind = &object.identity.kind;
            let is_namespaced =
                self.own_scopes.is_namespaced(kind).or(scopes.is_namespaced(kind)).unwrap_or_else(|| {
                    rendered.unknown_kinds.insert(kind.clone());
                    object.identity.namespace.is_some()
                });
            placed.push(self.place_one(object, is_namespaced, &accounts)?);
        }
        let winners = winners(&placed)?;
        for (placed, _) in placed.into_iter().zip(0..).filter(|(_, index)| winners.contains(index)) {
            if placed.is_defaulted {
                rendered.default_namespace = Some(self.fallback().clone());
            }
            rendered.objects.push(placed.object);
        }
        nulls::drop_from(&mut rendered.objects);
        let size: usize = rendered.objects.iter().map(|object| object.id.as_str().len() + ENTRY_SIZE).sum();
        if size as u64 > self.limits.max_inventory_size.0 {
            let cause = format!("the inventory would be larger than {}", self.limits.max_inventory_size);
            return Err(Problem::too_large(cause, "--max-inventory-size")
                .help("split the pallet, or raise --max-inventory-size"));
        }
        Ok(())
    }

    /// For an object that names no namespace.
    fn fallback(&self) -> &String {
        self.target_namespace.as_ref().unwrap_or(&self.default_namespace)
    }

    fn is_moved(&self, layer: &Layer) -> bool {
        layer.role == Role::Infra && self.infra_namespace.is_some()
    }

    fn place_one(&self, object: Unplaced, is_namespaced: bool, accounts: &Accounts) -> Result<Placed, Problem> {
        let Unplaced { identity, layer, place, directives, mut json } = object;
        let home = identity.namespace.as_ref().unwrap_or(self.fallback());
        let forced = self.infra_namespace.as_ref().filter(|_| self.is_moved(&layer));
        let namespace = is_namespaced.then(|| forced.unwrap_or(home));
        let is_binding = kinds::of(identity.kind.pair()).has_subjects;
        if namespace != identity.namespace.as_ref() || is_binding {
            let mut value = parse(&json);
            if let Some(metadata) = value["metadata"].as_object_mut() {
                match namespace {
                    Some(namespace) => metadata.insert("namespace".into(), namespace.as_str().into()),
                    None => metadata.remove("namespace"),
                };
            }
            let subjects = value.get_mut("subjects").and_then(Value::as_array_mut).filter(|_| is_binding);
            for subject in subjects.into_iter().flatten().filter(|subject| subject["kind"] == "ServiceAccount") {
                self.place_subject(subject, home, is_namespaced, accounts)
                    .map_err(|problem| problem.at(place.clone()))?;
            }
            json = value.to_string().into();
        }
        let (group, kind) = identity.kind.pair();
        let id = ObjectId::new(namespace.map_or("", String::as_str), &identity.name, group, kind);
        let is_own = identity.namespace.is_some() && identity.namespace != self.target_namespace;
        let is_defaulted = is_namespaced && forced.is_none() && !is_own;
        Ok(Placed { object: Object::new(id, identity.version, place, directives, json), layer, is_defaulted })
    }

    /// To the server, a RoleBinding's subject with no namespace is in the binding's own. A ClusterRoleBinding's needs one.
    fn place_subject(
        &self,
        subject: &mut Value,
        home: &str,
        in_role_binding: bool,
        accounts: &Accounts,
    ) -> Result<(), Problem> {
        let name = subject["name"].as_str().unwrap_or_default();
        let shipped = accounts.get(name);
        let namespace = match subject["namespace"].as_str().filter(|namespace| !namespace.is_empty()) {
            Some(namespace) => namespace,
            None if in_role_binding => home,
            None => match Vec::from_iter(shipped.into_iter().flat_map(BTreeMap::keys).map(String::as_str))[..] {
                [only] => only,
                ref all if all.is_empty() || all.contains(&home) => home,
                ref all => {
                    let cause = format!("the subject `{name}` has no namespace, and may be in {}", all.join(" or "));
                    return Err(Problem::manifest(cause).help("add `namespace` to the subject"));
                }
            },
        };
        if shipped.and_then(|namespaces| namespaces.get(namespace)) == Some(&true) {
            subject["namespace"] = self.infra_namespace.clone().into();
        } else if !in_role_binding {
            subject["namespace"] = namespace.to_owned().into();
        }
        Ok(())
    }
}

struct Placed {
    object: Object,
    layer: Layer,
    is_defaulted: bool,
}

/// The index of the one object to keep of each identity.
fn winners(placed: &[Placed]) -> Result<BTreeSet<usize>, Problem> {
    let mut rivals: BTreeMap<&ObjectId, Vec<(usize, &Placed)>> = BTreeMap::new();
    for (index, new) in placed.iter().enumerate() {
        let earlier = rivals.entry(&new.object.id).or_default();
        if let Some((_, old)) = earlier.iter().find(|(_, old)| old.layer == new.layer) {
            return Err(twice(old, new).help("remove or rename one"));
        }
        earlier.push((index, new));
    }
    let winner = |rivals: Vec<(usize, &Placed)>| {
        let top = rivals.iter().map(|(_, rival)| rival.layer.rank()).max();
        let mut best = rivals.into_iter().filter(|(_, rival)| Some(rival.layer.rank()) == top);
        let (index, first) = best.next()?;
        let help = "neither layer outranks the other: make the two the same, or keep one";
        let differing = best.find(|(_, other)| other.object.json() != first.object.json());
        Some(differing.map_or(Ok(index), |(_, other)| Err(twice(first, other).help(help))))
    };
    rivals.into_values().filter_map(winner).collect()
}

fn twice(first: &Placed, second: &Placed) -> Problem {
    Problem::manifest(format!("{} is also defined at {}", second.object.id, first.object.place))
        .at(second.object.place.clone())
}
