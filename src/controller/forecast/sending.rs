//! What sending a render's objects would do.

use std::collections::{HashMap, HashSet};

use futures::{StreamExt, stream};
use serde_json::json;

use super::{Effect, Forecaster, subjects::Subject};
use crate::{
    api::{GroupKind, ObjectId},
    cluster::{ApiError, ApplyRequest, Cluster, Kind, Preview, Request, SLOTS_PER_PALLET, Seen, SendError},
    controller::{Outcome, spec},
    plan::{self, ForcePolicy, Ledger, Need, Presence, Wanted},
    render::Redactor,
};

/// What the steps so far would have changed, and the dry runs of later ones cannot see.
#[derive(Default)]
pub struct Earlier {
    /// The groups of CRDs.
    redefined: HashSet<String>,
    namespaces: HashSet<String>,
}

type Kinds = HashMap<(GroupKind, Box<str>), Result<Kind, ApiError>>;

impl Forecaster {
    pub(super) async fn sending(
        &self,
        subject: &Subject,
        ledger: &mut Ledger,
        earlier: &mut Earlier,
    ) -> Result<Vec<(ObjectId, Effect)>, Outcome> {
        let cluster = self.cluster.writing_as(spec::writer(&subject.spec, &self.cluster.home));
        let kinds = self.kinds(&subject.wanted).await;
        let kind_of = |wanted: &Wanted| &kinds[&(wanted.id.group_kind(), wanted.version.clone())];
        let mut effects = Vec::from_iter(self.default_namespace(subject, earlier).await?);
        for step in subject.wanted.chunk_by(|a, b| a.step == b.step) {
            let looks =
                step.iter().map(|wanted| async { look(&cluster, kind_of(wanted).as_ref().ok()?, wanted).await });
            let seen: Vec<_> = stream::iter(looks).buffered(SLOTS_PER_PALLET).collect().await;
            for (wanted, seen) in step.iter().zip(seen) {
                // The controller's watches select by the owner label.
                if let Some(seen) = seen.filter(|seen| seen.metadata.owner_label().is_some()) {
                    ledger.observe(&wanted.id, seen.metadata.version(), Presence::Present(seen.live));
                }
            }
            let (cluster, ledger, so_far) = (&cluster, &*ledger, &*earlier);
            let previews = step.iter().map(|wanted| async move {
                (wanted, effect(cluster, subject, wanted, kind_of(wanted), ledger, so_far).await)
            });
            let previews: Vec<_> = stream::iter(previews).buffered(SLOTS_PER_PALLET).collect().await;
            for (Wanted { id, .. }, effect) in previews {
                let Some(effect) = effect? else { continue };
                if id.is_crd() {
                    earlier.redefined.extend(id.name().split_once('.').map(|(_, group)| group.to_owned()));
                } else if id.is_namespace() {
                    earlier.namespaces.insert(id.name().into());
                }
                effects.push((id.clone(), effect));
            }
        }
        Ok(effects)
    }

    async fn kinds(&self, objects: &[Wanted]) -> Kinds {
        let distinct: HashSet<_> = objects.iter().map(|it| (it.id.group_kind(), it.version.clone())).collect();
        let lookups = distinct.into_iter().map(|(kind, version)| async move {
            let found = match self.cluster.discovery.at(&kind, &version).await {
                Ok(Some(resource)) => Kind::new(&self.cluster.client, resource).await,
                Ok(None) => Err(ApiError::NotServed(format!("{kind} at version {version}"))),
                Err(error) => Err(error),
            };
            ((kind, version), found)
        });
        futures::future::join_all(lookups).await.into_iter().collect()
    }

    async fn default_namespace(
        &self,
        subject: &Subject,
        earlier: &mut Earlier,
    ) -> Result<Option<(ObjectId, Effect)>, Outcome> {
        let Some(name) = &subject.default_namespace else { return Ok(None) };
        let id = ObjectId::of_namespace(name);
        let missing = !subject.objects.contains_key(&id) && self.cluster.look_up(&id, "v1").await?.is_none();
        let after = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        Ok((missing && earlier.namespaces.insert(name.clone())).then_some((id, Effect::Create { after })))
    }
}

/// A look that fails is made again by the preview, which reports it.
async fn look(cluster: &Cluster, kind: &Kind, wanted: &Wanted) -> Option<Seen> {
    let request = Request::get(kind.resource.path(&wanted.id)).shape(kind.shape());
    kind.reduce(&cluster.client.call(request).await.ok()?).ok()
}

async fn effect(
    cluster: &Cluster,
    subject: &Subject,
    wanted: &Wanted,
    kind: &Result<Kind, ApiError>,
    ledger: &Ledger,
    earlier: &Earlier,
) -> Result<Option<Effect>, ApiError> {
    let (id, name, object) = (&wanted.id, &subject.name, &subject.objects[&wanted.id]);
    let tracked = ledger.tracked(name, id);
    let need = plan::need(name, wanted, tracked, subject.is_applied(), &subject.status.jobs);
    let redefined = earlier.redefined.contains(id.pair().0);
    let verdict = |error: SendError, secrets: &Redactor| match error {
        SendError::Api(error) if error.is_transient() => Err(error),
        error if redefined => Ok(Some(Effect::Unchecked(secrets.redact(&error.to_string())))),
        error => Ok(Some(Effect::Refused(secrets.redact(&format!("{}: {error}", object.place))))),
    };
    let kind = match (need, kind) {
        (Need::Nothing, _) => return Ok(None),
        (Need::AwaitDeletion, _) => return Ok(Some(Effect::Create { after: object.value() })),
        (_, Err(ApiError::NotServed(_))) if redefined && !subject.status.objects().any(|(known, _)| known == *id) => {
            return Ok(Some(Effect::Create { after: object.value() }));
        }
        (_, Err(error)) => return verdict(error.clone().into(), &subject.redactor),
        (_, Ok(kind)) => kind.clone(),
    };
    let changing = need == Need::Change;
    let parcel = ApplyRequest {
        cluster,
        kind,
        object,
        owner: ledger.owner_label(name, id),
        manager: plan::manager(name, id),
        adopting: changing && tracked.presence.live().is_none(),
        force: ForcePolicy { force: subject.spec.force, annotation: object.directives.force, changing },
    };
    let error = match parcel.preview().await {
        Ok(preview) if !preview.differs() => return Ok(None),
        Ok(Preview::Update { before, after }) => return Ok(Some(Effect::Update { before, after })),
        Ok(Preview::Recreate { before, after, fields }) => return Ok(Some(Effect::Recreate { before, after, fields })),
        Ok(Preview::Create { after }) => match parcel.dry_run().await {
            Err(error) if !redefined && !earlier.would_have_made(id, &error) => error,
            _ => return Ok(Some(Effect::Create { after })),
        },
        Err(error) => error,
    };
    let (error, secrets) = parcel.secrets_in(error, &subject.redactor).await;
    verdict(error, &secrets)
}

impl Earlier {
    /// Admission wants an object's Namespace, a pod's account or a binding's role, which a dry run has not created.
    fn would_have_made(&self, id: &ObjectId, error: &SendError) -> bool {
        error.api().and_then(ApiError::refusal).is_some_and(|refusal| match refusal.code {
            404 if id.namespace() == Some(&refusal.name) => self.namespaces.contains(&refusal.name),
            code => code == 404 || (code == 403 && refusal.message.contains("not found")),
        })
    }
}
