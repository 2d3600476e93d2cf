//! Finding the revision that the spec asks for, or the last known one while the registry is away.

use std::time::Instant;

use super::Pass;
use crate::{
    api::{ConditionType, Reason, Recipe, Resolution},
    controller::{
        Outcome,
        revision::{self, Revision},
        sources::{self, Pulled, Query},
        spec::{self, Referred, Timing},
    },
    registry::Reference,
};

impl Pass<'_> {
    pub(super) async fn revision(&mut self) -> Result<Revision, Outcome> {
        let (spec, context) = (&self.pallet.spec, self.context);
        Timing::read(spec)?;
        spec::check_names(spec)?;
        let (reference, selection) =
            (spec::reference(spec)?, spec::options(&spec.render, &context.provider)?.selection);
        let keys = spec.access.verify.as_ref().map(|verify| &verify.secret_ref);
        let access = self.referred().access(spec.access.creds.as_ref(), keys).await?;
        let query = Query { reference, access, selection };

        let pulled = self.pull(&query)?;
        self.take_request();
        let digest = pulled.digest.to_string();
        self.status_mut().resolved = Some(Resolution { reference: query.reference.to_string(), digest });
        let recipe = revision::recipe(spec, &query.reference.repository, pulled.digest);
        let revision = Revision::new(recipe, pulled, &context.provider, &mut self.referred()).await?;
        if self.actor.sought.as_ref().is_none_or(|(id, _)| id != revision.id()) {
            self.actor.sought = Some((revision.id().into(), Instant::now()));
            (self.actor.setbacks, self.actor.pruning) = Default::default();
        }
        Ok(revision)
    }

    fn pull(&mut self, query: &Query) -> Result<Pulled, Outcome> {
        let (sources, report) = (&mut self.actor.sources, &mut self.actor.report);
        let pulling = || Outcome::new(Reason::Pulling, format!("pulling {}", query.reference));
        let known: Vec<_> = report.status.resolved.iter().cloned().collect();
        let Some(latest) = sources.latest(query) else {
            let can_go_on = sources::last_answer_stands(report, self.pallet);
            return sources.known(query, &known).filter(|_| can_go_on).and_then(Result::ok).ok_or_else(pulling);
        };
        sources::note_availability(&mut report.status.summary, self.pallet.generation(), latest.as_ref().err());
        let newest = sources.resolve(query).and_then(Result::ok);
        report.status.last_attempted = newest.map(|digest| digest.to_string()).or(report.status.last_attempted.take());
        // With a newer digest known but out of reach, dependants must not take this pallet to be up to date.
        if latest.is_ok() || newest.is_none() {
            self.as_of = Some(sources.round());
        }
        match latest {
            Err(outage) if sources::is_outage(outage.reason) => sources.known(query, &known).ok_or_else(pulling)?,
            latest => latest,
        }
    }

    /// A revision from the status, rendered with the parameters that it had. Its artifact is pinned in the cache.
    pub(super) async fn recall(&mut self, stored: &Recipe) -> Result<Revision, Outcome> {
        let (reference, provider): (Reference, _) =
            (format!("{}@{}", stored.repository, stored.digest).parse()?, &self.context.provider);
        let selection = spec::options(&stored.render, provider)?.selection;
        let query = Query { reference, access: self.referred().past_access(stored.creds.as_ref()).await, selection };
        let pulled = self.actor.sources.latest(&query);
        let pulled = pulled.ok_or_else(|| Outcome::new(Reason::Pulling, format!("reading {}", query.reference)))??;
        Revision::new(revision::restore(stored, &self.pallet.spec), pulled, provider, &mut self.referred()).await
    }

    /// A suspended pallet stays Ready only as long as its spec still asks for what is in the cluster.
    pub(super) fn suspended(&mut self) -> Outcome {
        self.as_of = Some(self.actor.sources.round());
        let (spec, status) = (&self.pallet.spec, self.status());
        let unchanged = || {
            let (reference, good) = (spec::reference(spec).ok()?, status.last_good.as_ref()?);
            let resolved = status.resolved.as_ref().filter(|it| it.reference == reference.to_string())?;
            let asked = revision::recipe(spec, &reference.repository, spec::stored_digest(&resolved.digest)?);
            Some(Recipe { revision: good.revision.clone(), ..asked } == revision::restore(good, spec))
        };
        match status.summary.conditions.get(ConditionType::Ready) {
            Some(ready) if ready.reason == Reason::Applied.as_str() && unchanged() == Some(true) => {
                Outcome::new(Reason::Applied, &ready.message)
            }
            _ => {
                let message = "suspended before it was Ready at this spec: set spec.suspend to false to go on";
                Outcome::new(Reason::Suspended, message)
            }
        }
    }

    fn referred(&mut self) -> Referred<'_> {
        Referred { reader: &mut self.actor.reader, home: &self.context.cluster.home }
    }
}
