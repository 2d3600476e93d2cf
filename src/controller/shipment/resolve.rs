//! Resolving a Shipment's whole set against the registries, or from its last resolution while they are away.

use std::collections::BTreeMap;

use super::Pass;
use crate::{
    api::{Entry, NamespacedName, PalletSpec, Reason, Resolution},
    controller::{
        Outcome,
        sources::{self, Query},
        spec::{self, Access, Referred, Timing},
    },
    plan::shipment::{self, Found, Member, Snag, inherit},
};

/// The children that a Shipment should have, in levels with dependencies first.
pub struct Children {
    pub levels: Vec<Vec<(String, PalletSpec)>>,
    pub resolved: Vec<Resolution>,
}

type Terms = (Option<NamespacedName>, Option<NamespacedName>);
type Set = (Vec<Vec<Member>>, Vec<Resolution>);

fn terms(spec: &PalletSpec) -> Terms {
    (spec.access.creds.clone(), spec.access.verify.as_ref().map(|verify| verify.secret_ref.clone()))
}

impl Pass<'_> {
    pub(super) async fn resolve(&mut self) -> Result<Children, Outcome> {
        let accesses = self.check_entries().await?;
        let (members, resolved) = self.latest_or_known(&accesses)?;
        let mut levels = Vec::new();
        for members in members {
            let mut level = Vec::new();
            for member in members {
                let sourced = self.own_keys(member.name()).await?;
                level.push((
                    self.shipment.child_name(member.name()),
                    member.child(self.shipment, |key| sourced.iter().any(|it| it == key)),
                ));
            }
            levels.push(level);
        }
        Ok(Children { levels, resolved })
    }

    /// Reads the credentials and keys of the entries. Pallets that are added as dependencies use the same ones.
    async fn check_entries(&mut self) -> Result<Vec<(Terms, Access)>, Outcome> {
        let mut accesses: Vec<(Terms, Access)> = Vec::new();
        for entry in &self.shipment.spec.pallets {
            let mut spec = inherit(&self.shipment.spec, entry);
            spec.parameters_from.extend(self.shipment.spec.parameters_from.iter().cloned());
            let about = |outcome: Outcome| outcome.about(format_args!("pallet {}", entry.name));
            Timing::read(&spec).and_then(|_| spec::check_names(&spec)).map_err(about)?;
            let terms = terms(&spec);
            if !accesses.iter().any(|(known, _)| *known == terms) {
                let access = self.referred().access(terms.0.as_ref(), terms.1.as_ref()).await.map_err(about)?;
                accesses.push((terms, access));
            }
        }
        Ok(accesses)
    }

    /// The set moves as a whole: if one tag cannot be followed, none is, since half of a release is worse than none.
    fn latest_or_known(&mut self, accesses: &[(Terms, Access)]) -> Result<Set, Outcome> {
        let latest = self.walk(accesses, None);
        let (report, generation) = (&mut self.actor.report, self.shipment.generation());
        let known = report.status.resolved.clone();
        match latest {
            Err(pulling) if pulling.reason == Reason::Pulling => {
                let can_go_on = sources::last_answer_stands(report, self.shipment);
                self.walk(accesses, Some(&known)).ok().filter(|_| can_go_on).ok_or(pulling)
            }
            latest => {
                sources::note_availability(&mut report.status.summary, generation, latest.as_ref().err());
                match latest {
                    Err(outage) if sources::is_outage(outage.reason) => self.walk(accesses, Some(&known)),
                    latest => latest,
                }
            }
        }
    }

    fn walk(&mut self, accesses: &[(Terms, Access)], known: Option<&[Resolution]>) -> Result<Set, Outcome> {
        let (sources, provider) = (&mut self.actor.sources, &self.context.provider);
        let mut resolved = BTreeMap::new();
        let query = |spec: &PalletSpec| {
            let access = accesses.iter().find(|(known, _)| *known == terms(spec)).map(|(_, access)| access.clone());
            let access = access.expect("a dependency is fetched on the terms of an entry");
            Ok(Query {
                reference: spec::reference(spec)?,
                access,
                selection: spec::options(&spec.render, provider)?.selection,
            })
        };
        let members = shipment::resolve(&self.shipment.spec, |spec| {
            let query = match query(spec) {
                Ok(query) => query,
                Err(invalid) => return Some(Err(invalid)),
            };
            let pulled = match known {
                Some(known) => sources.known(&query, known)?,
                None => sources.latest(&query)?,
            };
            Some(pulled.map(|pulled| {
                resolved.insert(query.reference.to_string(), pulled.digest.to_string());
                Found { digest: pulled.digest, definition: pulled.definition }
            }))
        });
        let resolved = resolved.into_iter().map(|(reference, digest)| Resolution { reference, digest });
        Ok((members.map_err(explain)?, resolved.collect()))
    }

    /// The keys of an entry's own `parametersFrom`. If one is missing, the child says so.
    async fn own_keys(&mut self, pallet: &str) -> Result<Vec<String>, Outcome> {
        let spec = &self.shipment.spec;
        let entry = spec.entry(pallet).filter(|_| !spec.parameters.is_empty());
        let Some(Entry { parameters_from, .. }) = entry else { return Ok(Vec::new()) };
        self.referred().keys(parameters_from).await
    }

    fn referred(&mut self) -> Referred<'_> {
        Referred { reader: &mut self.actor.reader, home: &self.context.cluster.home }
    }
}

pub fn explain(snag: Snag<Outcome>) -> Outcome {
    let chain = |path: &[String]| path.join(" → ");
    match snag {
        Snag::Pending => Outcome::new(Reason::Pulling, "pulling the pallets"),
        Snag::Source { path, error } => error.about(format_args!("pallet {}", chain(&path))),
        Snag::Missing(path) => Outcome::new(
            Reason::DependencyMissing,
            format!(
                "{}: the last of these is not in the Shipment. Add it to spec.pallets, or remove it from dependsOn",
                chain(&path)
            ),
        ),
        Snag::Cycle(path) => Outcome::new(
            Reason::DependencyCycle,
            format!("the pallets form a cycle: {}. Remove one of these dependencies", chain(&path)),
        ),
        Snag::Clash([(one, first), (other, second)]) => Outcome::new(
            Reason::VersionConflict,
            format!(
                "{} asks for {first}, but {} asks for {second}. Choose a version by adding that pallet to spec.pallets",
                chain(&one),
                chain(&other)
            ),
        ),
    }
}
