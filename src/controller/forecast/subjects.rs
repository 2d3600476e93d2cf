//! From specs to the renders that a forecast is about.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use super::Forecaster;
use crate::{
    api::{
        DriftPolicy, GroupKind, ObjectId, PalletSpec, PalletStatus, Reason, Recipe, Shipment, SourceKind,
        UnpackedPallet,
    },
    controller::{
        Outcome,
        references::Reader,
        revision::{self, Revision},
        shipment::explain,
        sources::Pulled,
        spec::{self, Referred, Timing},
    },
    plan::{
        PalletName, Wanted,
        shipment::{self, Found, Snag},
    },
    registry::{self, ErrorKind, Login, Repository},
    render::{Object, Redactor},
};

/// A pallet with the render that its spec asks for.
pub struct Subject {
    pub name: PalletName,
    pub spec: PalletSpec,
    pub status: PalletStatus,
    revision: String,
    pub wanted: Vec<Wanted>,
    pub objects: HashMap<ObjectId, Object>,
    unknown: BTreeSet<GroupKind>,
    pub default_namespace: Option<String>,
    pub redactor: Redactor,
}

impl Subject {
    /// Whether this very revision is in already, so that any difference is drift.
    pub fn is_applied(&self) -> bool {
        match &self.status.in_progress {
            Some(attempt) => attempt.applied && attempt.recipe.revision == self.revision,
            None => self.status.last_good.as_ref().is_some_and(|good| good.revision == self.revision),
        }
    }

    pub fn caveat(&self) -> Option<&'static str> {
        if self.spec.suspend {
            Some("it is suspended, so this waits for `lumper resume`")
        } else if self.status.failed_revision.as_ref().is_some_and(|failed| failed.revision == self.revision) {
            Some("this revision was rolled back, so it waits for `lumper reconcile`")
        } else if self.spec.drift == DriftPolicy::Report && self.is_applied() {
            Some("spec.drift is Report, so this drift is left as it is")
        } else {
            None
        }
    }

    /// What is in the inventory and not in the render, with its version.
    pub fn stale(&self) -> Vec<(ObjectId, &str)> {
        let doubtful = |id: &ObjectId| self.unknown.contains(&id.group_kind());
        self.status.objects().filter(|(id, _)| !self.objects.contains_key(id) && !doubtful(id)).collect()
    }
}

impl Forecaster {
    /// The artifact that a spec asks for now.
    pub(super) async fn source(&self, spec: &PalletSpec, reader: &mut Reader) -> Result<Pulled, Outcome> {
        if let Some((_, packed)) = self.stand_in.as_ref().filter(|(name, _)| *name == spec.name) {
            let artifact = packed.artifact()?;
            let definition = artifact.definition(packed)?.map(Arc::new);
            return Ok(Pulled { digest: packed.digest(), artifact: Arc::new(artifact), definition });
        }
        spec::check_names(spec)?;
        let (reference, selection) = (spec::reference(spec)?, spec::options(&spec.render, &self.provider)?.selection);
        let (registry, repository) = (&self.registry, &reference.repository);
        let keys = spec.access.verify.as_ref().map(|verify| &verify.secret_ref);
        let keys = self.referred(reader).access(None, keys).await?.keys;
        let pull = async |login: Login| {
            let digest = registry.resolve(&reference, &login).await?.digest;
            if let Some(keys) = &keys {
                registry.verify(repository, &digest, &login, keys).await?;
            }
            let artifact = registry.fetch(repository, &digest, &login, registry::Wanted::Layers(&selection)).await?;
            Ok::<_, registry::Error>((digest, artifact))
        };
        // Someone who may not read the cluster's Secret can still have credentials of their own.
        let (digest, artifact) = match pull(Login::from_user()).await {
            Err(error)
                if spec.access.creds.is_some() && matches!(error.kind(), ErrorKind::Denied | ErrorKind::NotFound) =>
            {
                pull(self.referred(reader).access(spec.access.creds.as_ref(), None).await?.login).await?
            }
            pulled => pulled?,
        };
        let definition = artifact.definition(registry.cache())?.map(Arc::new);
        Ok(Pulled { digest, artifact: Arc::new(artifact), definition })
    }

    pub(super) async fn subject(
        &self,
        name: &str,
        spec: PalletSpec,
        source: &Pulled,
        all: &[UnpackedPallet],
        reader: &mut Reader,
    ) -> Result<Subject, Outcome> {
        Timing::read(&spec)?;
        spec::check_names(&spec)?;
        let stand_in = self.stand_in.as_ref().filter(|(name, _)| *name == spec.name);
        let repository = Repository::new(if stand_in.is_some() { "localhost" } else { &spec.repo }, &spec.name)?;
        let recipe = revision::recipe(&spec, &repository, source.digest);
        let revision = Revision::new(recipe, source.clone(), &self.provider, &mut self.referred(reader)).await?;
        let (limits, discovery) = (&self.limits, &self.cluster.discovery);
        let mut rendered = match stand_in {
            Some((_, packed)) => revision.render(packed.clone(), limits, discovery).await?,
            None => revision.render(self.registry.cache().clone(), limits, discovery).await?,
        };
        if rendered.objects.is_empty() && !spec.allow_empty {
            let message = "the chosen layers hold no objects, and spec.allowEmpty is not set";
            return Err(Outcome::new(Reason::EmptyRender, message));
        }
        let stored = all.iter().find(|pallet| pallet.name() == name);
        if let Some(stored) = stored {
            self.add_running_secrets(stored, &mut rendered.redactor, reader).await?;
        }
        Ok(Subject {
            name: name.into(),
            // A child may be suspended by hand.
            spec: PalletSpec { suspend: spec.suspend || stored.is_some_and(|it| it.spec.suspend), ..spec },
            status: stored.map(|pallet| pallet.status.clone()).unwrap_or_default(),
            revision: revision.id().into(),
            wanted: Wanted::list(&rendered.objects),
            objects: rendered.objects.into_iter().map(|object| (object.id.clone(), object)).collect(),
            unknown: rendered.unknown_kinds,
            default_namespace: rendered.default_namespace,
            redactor: rendered.redactor,
        })
    }

    /// The live objects hold the secret parameters of the revision that runs, which the new one may not use.
    async fn add_running_secrets(
        &self,
        pallet: &UnpackedPallet,
        redactor: &mut Redactor,
        reader: &mut Reader,
    ) -> Result<(), Outcome> {
        let status = &pallet.status;
        let recipes = status.in_progress.iter().map(|attempt| &attempt.recipe).chain(status.last_good.as_deref());
        for Recipe { withheld, parameters_from, .. } in recipes {
            for value in withheld.iter().filter_map(|name| pallet.spec.parameters.get(name)) {
                redactor.add(value.as_bytes());
            }
            for source in parameters_from.iter().filter(|source| source.kind == SourceKind::Secret) {
                let namespace = if source.namespace.is_empty() { &*self.cluster.home } else { &source.namespace };
                let secret = reader.read(source.kind, namespace, &source.name).await?;
                secret.iter().flat_map(|secret| secret.entries.values()).for_each(|value| redactor.add(value));
            }
        }
        Ok(())
    }

    /// The children that the Shipment asks for, dependencies first.
    pub(super) async fn children(&self, shipment: &Shipment, all: &[UnpackedPallet]) -> Result<Vec<Subject>, Outcome> {
        let mut reader = self.reader();
        let mut sources: Vec<(PalletSpec, Result<Pulled, Outcome>)> = Vec::new();
        let levels = loop {
            let mut open = Vec::new();
            let resolved = shipment::resolve(&shipment.spec, |spec| {
                let answer = sources.iter().find(|(asked, _)| asked == spec).map(|(_, answer)| answer.clone());
                open.extend(answer.is_none().then(|| spec.clone()));
                Some(answer?.map(|pulled| Found { digest: pulled.digest, definition: pulled.definition }))
            });
            match resolved {
                Err(Snag::Pending) => {}
                resolved => break resolved.map_err(explain)?,
            }
            for spec in open {
                let answer = self.source(&spec, &mut reader).await;
                sources.push((spec, answer));
            }
        };
        let mut subjects = Vec::new();
        for member in levels.iter().flatten() {
            let entry = shipment.spec.pallets.iter().find(|entry| entry.name == member.name());
            let own_sources = entry.map(|entry| &entry.parameters_from[..]).unwrap_or_default();
            let sourced: HashSet<_> = self.referred(&mut reader).keys(own_sources).await?.into_iter().collect();
            let (name, spec) =
                (shipment.child_name(member.name()), member.child(shipment, |key| sourced.contains(key)));
            if all.iter().any(|it| it.name() == name && it.shipment().is_some_and(|other| other != shipment.name())) {
                let message = format!("the UnpackedPallet {name} is another Shipment's");
                return Err(Outcome::new(Reason::OwnershipConflict, message));
            }
            let mut answers = sources.iter().filter(|(asked, _)| asked.name == spec.name).flat_map(|(_, it)| it);
            let source = answers.find(|pulled| pulled.digest == member.digest()).expect("a member was looked up");
            let subject = self.subject(&name, spec, source, all, &mut reader).await;
            subjects.push(subject.map_err(|outcome| outcome.about(format_args!("pallet {name}")))?);
        }
        Ok(subjects)
    }

    fn referred<'a>(&'a self, reader: &'a mut Reader) -> Referred<'a> {
        Referred { reader, home: &self.cluster.home }
    }
}
