//! What differs between two renders, and between two definitions.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::report::{Action, Item, item};
use crate::{
    api::{ObjectId, Sending, ShipmentSpec, Spec, Switch, names},
    manifest::Problem,
    pallet::{DEFINITION_FILE, Definition, Dependency},
    plan::{Keep, dry_run::Effect, is_essential, may_hold_data},
    render::{Object, Redactor},
    schema::StandIns,
};

/// An object that is new, gone or different.
pub struct Change {
    pallet: String,
    /// What a site must unpack to see it; empty if any site does.
    condition: String,
    id: ObjectId,
    before: Option<Object>,
    after: Option<Object>,
}

impl Change {
    /// The same for the same change in another selection.
    pub fn key(&self) -> (ObjectId, [Option<u64>; 2]) {
        (self.id.clone(), [&self.before, &self.after].map(|side| side.as_ref().map(|object| object.hash)))
    }
}

pub fn between(pallet: &str, condition: &str, old: Vec<Object>, new: Vec<Object>) -> Vec<Change> {
    let mut pairs = BTreeMap::<ObjectId, [Option<Object>; 2]>::new();
    for (side, objects) in [old, new].into_iter().enumerate() {
        for object in objects {
            let pair = pairs.entry(object.id.clone()).or_default();
            pair[side] = Some(object);
        }
    }
    pairs.retain(|_, [before, after]| before.as_ref().map(Object::json) != after.as_ref().map(Object::json));
    let change = |(id, [before, after]): (ObjectId, [Option<Object>; 2])| Change {
        pallet: pallet.into(),
        condition: condition.into(),
        id,
        before,
        after,
    };
    pairs.into_iter().map(change).collect()
}

/// The changes of all pallets, with no secret in them. An object that leaves one pallet and enters another moves.
pub fn items(changes: Vec<Change>, secrets: &Redactor, stand_ins: &StandIns) -> Vec<Item> {
    let mut by_id = BTreeMap::<_, Vec<_>>::new();
    changes.iter().for_each(|change| by_id.entry(&change.id).or_default().push(change));
    let mut items = Vec::new();
    for change in &changes {
        let Change { pallet, condition, id, before, after } = change;
        let mut elsewhere = by_id[id].iter().filter(|it| it.pallet != *pallet && it.condition == *condition);
        let effect = match (before, after) {
            (Some(old), None) => match elsewhere.find(|it| it.before.is_none()) {
                Some(heir) => Effect::Move(heir.pallet.as_str().into()),
                None => removal(old),
            },
            (before, Some(new)) => {
                let moved = || elsewhere.find(|it| it.after.is_none()).and_then(|it| it.before.as_ref());
                let before = before.as_ref().or_else(moved);
                if before.is_some_and(|old| old.json() == new.json()) {
                    continue;
                }
                let (mut before, mut after) = (before.map(Object::value), new.value());
                items.extend(before.iter().flat_map(|before| dropped_entries(pallet, id, before, &after)));
                secrets.mask_change(before.as_mut(), &mut after);
                let after = stand_ins.restore_value(after);
                match before {
                    Some(before) => Effect::Update { before: stand_ins.restore_value(before), after },
                    None => Effect::Create { after },
                }
            }
            (None, None) => continue,
        };
        let mut item = item(pallet, stand_ins.restore(&id.to_string()), effect);
        let only = (!condition.is_empty()).then(|| format!("with {condition}"));
        let risk = (item.action == Action::Prune && may_hold_data(id)).then(|| "it may hold data".to_owned());
        let details = [Some(item.detail).filter(|it| !it.is_empty()), only, risk];
        item.detail = details.into_iter().flatten().collect::<Vec<_>>().join("; ");
        items.push(item);
    }
    items
}

/// Each takes a whole pallet with it.
fn dropped_entries(pallet: &str, id: &ObjectId, before: &Value, after: &Value) -> Vec<Item> {
    let [before, after] = [before, after].map(|object| {
        let entries = object["spec"]["pallets"].as_array().filter(|_| id.pair() == (names::GROUP, ShipmentSpec::KIND));
        BTreeSet::from_iter(entries.into_iter().flatten().filter_map(|entry| entry["name"].as_str()))
    });
    let dropped = |name| Item {
        detail: format!("{id} no longer lists it"),
        ..item(pallet, format!("pallet/{name}"), Effect::Prune)
    };
    before.difference(&after).map(dropped).collect()
}

fn removal(old: &Object) -> Effect {
    if old.directives.prune == Switch::Disabled || old.directives.sending == Sending::Never {
        Effect::Keep(Keep::OptedOut)
    } else if is_essential(&old.id, &old.value()["metadata"], names::SYSTEM_NAMESPACE) {
        Effect::Keep(Keep::Essential)
    } else {
        Effect::Prune
    }
}

/// What acts on a site and shows in no object. A dependency that is dropped takes a whole pallet with it.
pub fn of_definitions(pallet: &str, old: &Definition, new: &Definition) -> Vec<Item> {
    let dependencies = || old.depends_on.iter().chain(&new.depends_on);
    let mut items = Vec::new();
    for name in dependencies().map(|it| &it.name).collect::<BTreeSet<_>>() {
        let (effect, detail) = match [old, new].map(|side| side.depends_on.iter().find(|it| it.name == *name)) {
            [Some(_), None] => (Effect::Prune, "it is no longer a dependency, and goes unless something else names it"),
            [None, Some(new)] => (Effect::Create { after: json!(new) }, "it is a new dependency"),
            [Some(old), Some(new)] if differ(old, new) => {
                (Effect::Update { before: json!(old), after: json!(new) }, "")
            }
            _ => continue,
        };
        items.push(Item { detail: detail.into(), ..item(pallet, format!("pallet/{name}"), effect) });
    }
    let [before, after] = [old, new].map(|definition| {
        const SHOWN_OTHERWISE_OR_IDLE: [&str; 7] =
            ["dependsOn", "namespace", "parameters", "placeholders", "name", "version", "description"];
        let mut rest = json!(definition).as_object().cloned().unwrap_or_default();
        rest.retain(|key, _| !SHOWN_OTHERWISE_OR_IDLE.contains(&key.as_str()));
        Value::Object(rest)
    });
    items.extend((before != after).then(|| item(pallet, DEFINITION_FILE.into(), Effect::Update { before, after })));
    items
}

/// `push` adds the digest, so a folder has none to compare.
fn differ(old: &Dependency, new: &Dependency) -> bool {
    old.tag != new.tag || old.digest.zip(new.digest).is_some_and(|(old, new)| old != new)
}

/// The parameters that sites have not needed until now.
pub fn demands(old: &Definition, new: &Definition) -> Vec<Problem> {
    let was_required = |name: &String| old.parameters.get(name).is_some_and(|it| it.default.is_none());
    let newly = new.parameters.iter().filter(|(name, it)| it.default.is_none() && !was_required(name));
    let warning = |name| {
        Problem::parameter(format!("pallet {}: parameter `{name}` is newly required", new.name))
            .help("give every site a value first, or give it a default")
    };
    newly.map(|(name, _)| warning(name)).collect()
}

/// Removals come first, since they are what a reviewer must not miss.
pub fn rank(item: &Item) -> (u8, String) {
    let rank = match item.action {
        Action::Prune => 0,
        Action::Keep | Action::Move => 1,
        _ => 2,
    };
    (rank, item.pallet.clone())
}
