//! Objects that a rule of the user's judges.
//!
//! A watch serves all pallets, so it cannot run one pallet's rule. Such an object is read and judged for this pallet
//! alone, once for each change that the watch shows.

use std::{collections::HashMap, sync::Arc};

use super::{Planner, target::Release};
use crate::{
    api::{GroupKind, HealthRule, ObjectId, Reason, split_api_version},
    health::{CelRule, Health, Rules},
    plan::{
        Action, Outcome, Subject, Wanted,
        pass::{Flow, need_all},
    },
    server::{ApiError, mark},
};

/// The rules of the revision that was last brought in, and what they have said.
pub struct OwnRules {
    source: u64,
    /// The spec's, and then the pallet's.
    compiled: Result<[Rules; 2], Outcome>,
    /// Each with the resourceVersion that the ledger had when it was asked for. `None` while it is awaited.
    verdicts: HashMap<ObjectId, (u64, Option<Health>)>,
}

impl OwnRules {
    fn find(&self, id: &ObjectId) -> Option<&Arc<CelRule>> {
        self.compiled.iter().flatten().find_map(|rules| rules.find(id.pair().0, id.kind()))
    }

    /// `None` unless one of the rules is for this object.
    pub fn verdict(&self, id: &ObjectId) -> Option<Health> {
        let known = || self.verdicts.get(id).and_then(|(_, health)| health.clone());
        self.find(id).map(|_| known().unwrap_or_else(|| Health::InProgress("its health rule has yet to run".into())))
    }
}

impl Release {
    pub(super) fn health_rules(&self) -> &[HealthRule] {
        self.revision.pulled.definition.as_ref().map_or(&[], |definition| &definition.health_rules)
    }
}

impl Planner<'_> {
    pub(super) fn compile_rules(&self, release: &Release) -> Result<[Rules; 2], Outcome> {
        let compile = |place: &str, rules| {
            Rules::compile(rules)
                .map_err(|it| Outcome::new(Reason::InvalidSpec, format!("{place}[{}]: {it}", it.index)))
        };
        let of_spec = compile("spec.healthRules", &self.pallet.spec.health_rules)?;
        Ok([of_spec, compile("pallet.yaml: healthRules", release.health_rules())?])
    }

    /// A warning for each rule that judges nothing, and only just misses a kind of the revision.
    pub(super) fn misspelt_rules(&self, release: &Release) -> Vec<String> {
        let kinds = || release.target.wanted.iter().map(|wanted| wanted.id.pair());
        let warning = |rule: &HealthRule| {
            let meant = GroupKind::new(split_api_version(&rule.api_version).0, &rule.kind);
            let singular = |kind: &str| kind.to_lowercase().trim_end_matches('s').to_owned();
            let (group, kind) = kinds().find(|(_, kind)| singular(kind) == singular(&meant.kind))?;
            let near = GroupKind::new(group, kind);
            kinds()
                .all(|kind| kind != meant.pair())
                .then(|| format!("the health rule for {meant} judges nothing: did you mean {near}?"))
        };
        self.pallet.spec.health_rules.iter().chain(release.health_rules()).filter_map(warning).collect()
    }

    pub(super) fn choose_rules(&mut self, release: &Release) {
        let lists = [&self.pallet.spec.health_rules, release.health_rules()];
        let source = lists.iter().any(|rules| !rules.is_empty()).then(|| mark(&lists));
        if self.state.own_rules.as_ref().map(|rules| rules.source) != source {
            let new = |source| OwnRules { source, compiled: self.compile_rules(release), verdicts: HashMap::new() };
            self.state.own_rules = source.map(new).map(Box::new);
            self.notes.judged.clear();
        }
    }

    /// Goes on once each of these objects that has a rule has its verdict.
    pub(super) fn judge_by_rules(&mut self, objects: &[Wanted]) -> Flow {
        let (is_overdue, may_give_up) = (self.is_overdue(), self.fallback().is_some());
        let Some(rules) = self.state.own_rules.as_deref_mut() else { return Ok(()) };
        rules.compiled.as_ref().map_err(Outcome::clone)?;
        let mut asks = Vec::new();
        for Wanted { id, .. } in objects.iter().filter(|it| !it.skip_health) {
            let is_there = self.facts.ledger.tracked(&self.name, id).presence.live().is_some();
            let Some(rule) = rules.find(id).filter(|_| is_there).cloned() else { continue };
            if let Some(asked) = self.notes.judged.get(id) {
                asked.clone()?;
                continue;
            }
            let version = self.facts.ledger.follow(id);
            // A watch can fall silent, so a revision is given up only on a fresh verdict.
            let stands = rules.verdicts.get(id).is_some_and(|(then, health)| match health {
                None => false,
                Some(Health::Failed(_)) if may_give_up => false,
                Some(Health::InProgress(_)) if may_give_up && is_overdue => false,
                Some(_) => *then == version,
            });
            if !stands {
                rules.verdicts.insert(id.clone(), (version, None));
                asks.push(Action::Judge(Subject::new(id, rule.version()), rule));
            }
        }
        need_all(asks)
    }

    pub(super) fn record_verdict(&mut self, id: ObjectId, verdict: Result<Health, ApiError>) {
        let awaited = self.state.own_rules.as_mut().and_then(|rules| rules.verdicts.get_mut(&id));
        awaited.into_iter().for_each(|(_, health)| *health = verdict.clone().ok());
        self.notes.judged.insert(id, verdict.map(drop));
    }
}
