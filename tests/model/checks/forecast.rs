//! `diff` foretells what the controller then does.

use std::collections::BTreeSet;

use lumper::{
    health::Health,
    plan::{
        Action, Key, Presence, Reply,
        dry_run::{DryRun, Effect, Forecast, Proposal},
    },
    render::Redactor,
};
use serde_json::Value;

use crate::{
    executor::settings,
    objects::{self, IDS, Manifest, NAMESPACE},
    requests::Call,
    user::Owner,
    world::{World, note},
};

impl World {
    pub fn check_forecast(&mut self, owner: &Owner) {
        self.come_to_rest();
        let changes = self.dice.usize(1..6);
        let order = self.edited(owner, changes);
        note!(self, "USER runs `lumper diff {}`", owner.name);
        let proposal = self.propose(owner, order.clone());
        let mut foretold = BTreeSet::new();
        for Forecast { pallet, effects, .. } in self.forecast(proposal) {
            for (id, effect) in effects {
                let what = match effect {
                    Effect::Create { .. } => "Create foretold",
                    Effect::Prune => "Prune foretold",
                    // Which of its sharers has a Namespace's label depends on who is first.
                    Effect::Update { .. } | Effect::Move(_) if id.is_namespace() => continue,
                    Effect::Update { .. } => "Update foretold",
                    Effect::Move(_) => "Move foretold",
                    Effect::Keep(_) => continue,
                    other => panic!("diff foretells {other:?} for {id} of {pallet}"),
                };
                self.count(what);
                foretold.insert((id, what));
            }
        }
        let before = self.store.clone();
        self.ship(owner, order);
        self.weather.delays = 10;
        self.run_for(crate::history::LULL);
        self.come_to_rest();
        let mut happened = BTreeSet::new();
        for (slot, id) in IDS.iter().enumerate() {
            let (old, new) = (before.objects.get(&slot), self.store.objects.get(&slot));
            let is_same = old.map(|it| it.uid) == new.map(|it| it.uid);
            let kept = old.zip(new).filter(|(_, new)| is_same && slot != NAMESPACE && new.owner.is_some());
            let was_listed = before.pallets.values().any(|it| objects::has(super::inventory(&it.status), slot));
            let all = [
                ("Create foretold", new.is_some() && !is_same),
                ("Prune foretold", old.is_some() && !is_same),
                (
                    "Update foretold",
                    kept.is_some_and(|(old, new)| !old.is_as(new.content) && old != new || old.owner != new.owner),
                ),
                ("Move foretold", kept.is_some_and(|(old, new)| was_listed && old.owner != new.owner)),
            ];
            happened.extend(all.into_iter().filter(|(_, has)| *has).map(|(what, _)| (id.clone(), what)));
        }
        assert_eq!(foretold, happened, "what diff foretold (left) is not what happened (right)");
    }

    /// The executor of a dry run, with no faults.
    fn forecast(&mut self, proposal: Proposal) -> Vec<Forecast> {
        let pallets = self.store.pallets.values().map(|it| (**it).clone()).collect();
        let shipments = self.store.shipments.values().map(|it| (**it).clone()).collect();
        let (now, by) = (self.now(), Key::Pallet("diff".into()));
        let mut run = DryRun::new(settings(), pallets, shipments, proposal, now);
        while let Some(batch) = run.next(now).expect("diff fails") {
            for action in batch.actions {
                let reply = match action {
                    Action::Ask(question) => Reply::Answered(question.clone(), self.registry.answer(&question, false)),
                    Action::Watch { example, .. } => {
                        for id in run.unread(&example.id.group_kind()) {
                            let object = objects::slot(id.as_str()).and_then(|slot| self.store.objects.get(&slot));
                            if let Some(object) = object.filter(|it| it.owner.is_some()) {
                                let live = lumper::plan::Live { health: Health::Ready, ..object.live() };
                                run.facts.ledger.observe(&id, object.version, Presence::Present(live));
                            }
                        }
                        Reply::Watched(example.id.group_kind(), Ok(()))
                    }
                    Action::LookInside(id, _) if id.is_namespace() => {
                        Reply::LookedInside(id, Ok(self.contents(&by, run.deleted())))
                    }
                    Action::Apply(apply) => {
                        let (slot, manifest) = Manifest::of(&apply.object);
                        let effect = match self.store.objects.get(&slot) {
                            None => Some(Effect::Create { after: Value::Null }),
                            Some(it) if it.is_as(manifest.content) && it.owner.as_ref() == Some(&apply.owner) => None,
                            Some(_) => Some(Effect::Update { before: Value::Null, after: Value::Null }),
                        };
                        run.record_preview(apply, effect, now);
                        continue;
                    }
                    read @ (Action::Render(..) | Action::LookUp(_) | Action::LookInside(..)) => {
                        self.serve(Call { by: &by, fault: None }, read).expect("a read has a reply")
                    }
                    _ => panic!("diff asks for a write"),
                };
                run.record(reply, now);
            }
        }
        run.finish(&Redactor::default()).expect("diff fails")
    }
}
