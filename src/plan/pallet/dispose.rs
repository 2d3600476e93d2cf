//! Finding out what becomes of one stale object, and seeing it done.

use std::sync::Arc;

use super::Planner;
use crate::{
    api::{Directives, ObjectId, Switch, names},
    kinds,
    plan::{self, Action, Contents, Disposal, Evidence, Keep, Label, Occasion, Stale, Subject, Terms, source},
    server::{ApiError, Metadata, mark},
};

/// A busy object's resourceVersion can change between the look and the write.
const TRIES: u32 = 5;

pub struct Candidate {
    pub subject: Subject,
    tries: u32,
}

impl Candidate {
    pub fn new(subject: Subject) -> Self {
        Self { subject, tries: 1 }
    }
}

/// A candidate whose write is under way.
pub struct Acting {
    candidate: Candidate,
    disposal: Disposal,
    uid: u64,
    then: Option<Box<Action>>,
}

pub enum Judgement {
    /// It is to be judged again, after this look if there is one.
    Open(Candidate, Option<Action>),
    Write(Acting, Action),
    Ended(Subject, Result<Ending, ApiError>),
}

/// What came of one stale object.
pub enum Ending {
    Gone,
    /// It is deleted and not gone yet. With the mark of its UID.
    Leaving(u64),
    Decided(Disposal),
}

impl Ending {
    pub fn leaves_inventory(&self) -> bool {
        use Disposal::{Forget, HandOver, Reclaim, Release};
        matches!(self, Self::Gone | Self::Decided(Forget | Reclaim | Release(_) | HandOver(_)))
    }
}

impl Planner<'_> {
    pub(super) fn judge(&mut self, candidate: Candidate, occasion: Occasion, prune: bool) -> Judgement {
        let subject = candidate.subject.clone();
        let live = match self.notes.found.get(&subject.id).cloned() {
            None => return Judgement::Open(candidate, Some(Action::LookUp(subject))),
            Some(Ok(Some(live))) => live,
            Some(Ok(None)) => return Judgement::Ended(subject, Ok(Ending::Gone)),
            Some(Err(error)) if prune || error.is_outage() => return Judgement::Ended(subject, Err(error)),
            Some(Err(_)) if candidate.tries == 1 => return self.try_again(candidate),
            // It was to stay in any case, so a broken API need not hold the pallet up.
            Some(Err(_)) => return Judgement::Ended(subject, Ok(Ending::Decided(Disposal::Release(Keep::PruneIsOff)))),
        };
        let (id, markers, home) = (&subject.id, live.markers(), self.facts.settings.home.clone());
        let terms = Terms { pallet: &self.name.clone(), prune, occasion, home: &home };
        let mut stale = Stale {
            id,
            markers: &markers,
            terminating: live.is_terminating(),
            predates_failure: self.rollout().failed().is_some_and(|failed| live.predates(failed.began, self.now.wall)),
            may_be_needed: self.state.pruning.awaits_finalizers,
            has_orphaned_label: self.has_orphaned_label(id, &live),
            successor: self.facts.successor(&self.name, id),
            contents: None,
            naming_pod: None,
        };
        if plan::disposal(&stale, terms) == Disposal::LookInside {
            let intended = id.is_namespace().then(|| self.facts.ledger.wanted_in(id.name())).flatten();
            stale.contents = match (intended, self.notes.contents.get(id)) {
                (Some(example), _) => Some(Contents::Holds(example.clone())),
                (None, Some(Ok(contents))) => Some(contents.clone()),
                (None, Some(Err(error))) => return Judgement::Ended(subject.clone(), Err(error.clone())),
                (None, None) => return Judgement::Open(candidate, Some(Action::LookInside(id.clone(), live))),
            };
        }
        // Whoever deletes a pallet wants all of it gone.
        if stale.contents == Some(Contents::Nothing)
            && occasion != Occasion::Removal
            && kinds::of(id.pair()).is_named_by_pods
        {
            stale.naming_pod = match self.notes.naming_pods.get(id) {
                Some(Ok(pod)) => pod.clone(),
                Some(Err(error)) => return Judgement::Ended(subject.clone(), Err(error.clone())),
                None => return Judgement::Open(candidate, Some(Action::FindPod(id.clone()))),
            };
        }
        let (disposal, uid) = (plan::disposal(&stale, terms), mark(live.uid.as_str()));
        self.state.pruning.awaits_finalizers |= disposal == Disposal::Retain(Keep::OnProbation)
            && kinds::of(id.pair()).is_custom
            && !live.finalizers.is_empty();
        let relabel = |label| Some(Action::Relabel(subject.clone(), live.clone(), label));
        let first = match &disposal {
            Disposal::Release(why) => relabel(Label::Remove(why.clone())),
            Disposal::HandOver(heir) => {
                self.facts.take_turn(&self.name, &[id]);
                let writer = self.facts.pallets.get(heir).and_then(|heir| source::writer(&heir.spec, &home));
                relabel(Label::Give { heir: heir.clone(), writer })
            }
            Disposal::Reclaim => {
                relabel(Label::Give { heir: self.name.clone(), writer: source::writer(&self.pallet.spec, &home) })
            }
            _ => plan::delete(subject.clone(), &live, Evidence::Stale(&stale, terms))
                .ok()
                .map(|it| Action::Delete(Box::new(it))),
        };
        let leaves_to_others =
            stale.successor.is_some() && matches!(disposal, Disposal::Forget | Disposal::HandOver(_));
        let second = self.withdrawal(&subject, &live).filter(|_| leaves_to_others && prune);
        let mut writes = first.into_iter().chain(second);
        match writes.next() {
            Some(write) => {
                Judgement::Write(Acting { candidate, disposal, uid, then: writes.next().map(Box::new) }, write)
            }
            None if disposal == Disposal::AwaitDeletion => Judgement::Ended(subject, Ok(Ending::Leaving(uid))),
            None => Judgement::Ended(subject, Ok(Ending::Decided(disposal))),
        }
    }

    /// Sharers of a Namespace send the label that it has, and its pallet may leave while such a write is on its way.
    fn has_orphaned_label(&self, id: &ObjectId, live: &Metadata) -> bool {
        let manager = plan::manager(&self.name, id);
        id.is_namespace()
            && live.managed_fields.iter().any(|it| it.manager == manager && it.has_owner_label())
            && live.owner_label().is_some_and(|label| !self.facts.ledger.is_listed_by(label, id))
    }

    /// The write that takes this pallet's fields off a Namespace, unless what protects it may be among them.
    fn withdrawal(&self, subject: &Subject, live: &Arc<Metadata>) -> Option<Action> {
        let manager = plan::manager(&self.name, &subject.id);
        // Another sharer's label would go with these fields, if only this pallet has sent it.
        let label_stays = live.owner_label().is_none_or(|label| label == names::label_value(&self.name))
            || live.managed_fields.iter().any(|it| it.manager != manager && it.has_owner_label());
        let is_due = subject.id.is_namespace()
            && label_stays
            && live.managed_fields.iter().any(|it| it.manager == manager)
            && Directives::read(&live.markers()).is_ok_and(|it| it.prune != Switch::Disabled);
        is_due.then(|| Action::Withdraw(subject.clone(), live.clone(), manager))
    }

    /// Takes in the reply to a write.
    pub(super) fn follow_up(&mut self, Acting { candidate, disposal, uid, then }: Acting) -> Judgement {
        let is_delete = disposal == Disposal::Delete;
        let ending = match self.notes.changed.get(&candidate.subject.id).cloned() {
            None => return self.try_again(candidate),
            Some(Err(error)) if error.is_conflict() && candidate.tries < TRIES => return self.try_again(candidate),
            Some(Err(error)) if is_delete || error.is_transient() => Err(error),
            Some(Err(_)) if candidate.tries == 1 => return self.try_again(candidate),
            Some(Ok(_)) if disposal == Disposal::Reclaim && candidate.tries < TRIES => {
                return self.try_again(candidate);
            }
            Some(Ok(true)) if is_delete => Ok(Ending::Gone),
            Some(Ok(false)) => Ok(Ending::Leaving(uid)),
            // A label that cannot be taken off does no harm: only an inventory makes an object ours.
            Some(_) => match then {
                Some(write) => return Judgement::Write(Acting { candidate, disposal, uid, then: None }, *write),
                None => Ok(Ending::Decided(disposal)),
            },
        };
        Judgement::Ended(candidate.subject, ending)
    }

    fn try_again(&mut self, Candidate { subject, tries }: Candidate) -> Judgement {
        self.notes.found.remove(&subject.id);
        self.notes.contents.remove(&subject.id);
        self.notes.changed.remove(&subject.id);
        Judgement::Open(Candidate { subject, tries: tries + 1 }, None)
    }
}
