//! How two plans differ for the sites.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::{Contents, Member, Ring};
use crate::{
    api::{ObjectId, ShipmentSpec, Switch},
    plan::{Outcome, may_hold_data},
    render::Object,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SiteChange {
    Added {
        ring: String,
    },
    Removed,
    Moved {
        from: String,
        to: String,
    },
    /// Its release, or its own parameters, patches or images.
    Updated,
    Rescheduled,
    Rekeyed,
}

/// Sites whose Shipments change alike, so that one render speaks for all. The specs are those of the first.
#[derive(Debug, PartialEq)]
pub struct Group<'a> {
    pub sites: Vec<&'a str>,
    pub before: Option<ShipmentSpec>,
    pub after: ShipmentSpec,
}

type Placed<'a> = (&'a Member, Option<&'a Ring>);

pub fn site_changes<'a>(old: &'a Contents, new: &'a Contents) -> BTreeMap<SiteChange, Vec<&'a str>> {
    let mut changes = BTreeMap::<_, Vec<_>>::new();
    for name in BTreeSet::from_iter(old.members.keys().chain(new.members.keys())) {
        let placed = |contents: &'a Contents| contents.members.get(name).map(|it| (it, contents.plan.ring(&it.ring)));
        let change = match (placed(old), placed(new)) {
            (None, Some((member, _))) => Some(SiteChange::Added { ring: member.ring.clone() }),
            (Some(before), Some(after)) => change(before, after),
            (_, None) => Some(SiteChange::Removed),
        };
        change.into_iter().for_each(|change| changes.entry(change).or_default().push(name.as_str()));
    }
    changes
}

fn change(before: Placed, after: Placed) -> Option<SiteChange> {
    let runs = |(member, ring): Placed| (member.overrides.clone(), ring.and_then(Ring::release).cloned());
    let schedule = |(member, ring): Placed| {
        (member.hold, member.time_zone.clone(), ring.map(|ring| (ring.hold, ring.window.clone())))
    };
    if before.0.ring != after.0.ring {
        Some(SiteChange::Moved { from: before.0.ring.clone(), to: after.0.ring.clone() })
    } else if runs(before) != runs(after) {
        Some(SiteChange::Updated)
    } else if schedule(before) != schedule(after) {
        Some(SiteChange::Rescheduled)
    } else {
        (before.0.keys != after.0.keys).then_some(SiteChange::Rekeyed)
    }
}

/// The sites that would run something else. A value that stays as it is, such as a store's number, divides no group.
pub fn groups<'a>(old: &Contents, new: &'a Contents) -> Result<Vec<Group<'a>>, Outcome> {
    let (mut groups, mut positions) = (Vec::<Group>::new(), BTreeMap::new());
    for site in new.members.keys() {
        let spec = |contents: &Contents| {
            let mut spec = contents.assignment(site)?.map(|assignment| assignment.shipment);
            spec.iter_mut().for_each(|it| (it.settings.window, it.settings.hold) = (None, None));
            Ok::<_, Outcome>(spec)
        };
        let (before, Some(after)) = (spec(old)?, spec(new)?) else { continue };
        if before.as_ref() == Some(&after) {
            continue;
        }
        let stays =
            |name: &String| before.as_ref().is_none_or(|it| it.parameters.get(name) == after.parameters.get(name));
        let shape = |spec: &ShipmentSpec| {
            let mut spec = spec.clone();
            spec.parameters.iter_mut().filter(|(name, _)| stays(name)).for_each(|(_, value)| value.clear());
            spec
        };
        let key = json!([before.as_ref().map(shape), shape(&after)]).to_string();
        match *positions.entry(key).or_insert(groups.len()) {
            known if known < groups.len() => groups[known].sites.push(site),
            _ => groups.push(Group { sites: vec![site], before, after }),
        }
    }
    Ok(groups)
}

/// What a site would lose that no later release can bring back.
pub fn losses<'a>(before: impl Iterator<Item = &'a Object>, after: impl Iterator<Item = &'a Object>) -> Vec<ObjectId> {
    let staying = BTreeSet::from_iter(after.map(|object| &object.id));
    let is_lost = |object: &&Object| {
        let is_stateful = object.id.kind() == "StatefulSet" || may_hold_data(&object.id);
        is_stateful && !staying.contains(&object.id) && object.directives.prune != Switch::Disabled
    };
    before.filter(is_lost).map(|object| object.id.clone()).collect()
}
