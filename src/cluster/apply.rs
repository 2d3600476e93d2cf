//! Sending one object: a single apply, unless its annotations or its past call for more.

use serde_json::{Value, json};

use super::{Cluster, Kind, Request, force::Remedy};
use crate::{
    api::{Directives, Hook, ObjectId, Sending, Switch, names},
    kinds::{Recreation, Secret},
    plan::{ApplyError, ForcePolicy, Seen, Written},
    render::{Object, Redactor},
    server::{
        ApiError, Metadata, Refusal,
        fields::{self, Ignoring, Manager, Novelty, Path, Takeover},
    },
};

/// Steps that name a resourceVersion race with the object's own controller, which is busiest just after an apply.
const TRIES: u32 = 10;
/// The server ignores an apply's resourceVersion when it creates, so one that no object has means "only if missing".
const NO_VERSION: &str = "9223372036854775807";

/// One object on its way to the cluster.
pub struct ApplyRequest<'a> {
    pub cluster: &'a Cluster,
    pub kind: Kind,
    pub object: &'a Object,
    /// The value of the owner label.
    pub owner: String,
    pub manager: String,
    /// The object is not known to have been ours.
    pub adopting: bool,
    pub novelty: Novelty,
    pub force: ForcePolicy,
}

/// What to send, with the ignored fields dealt with.
pub(super) struct Prepared {
    pub body: Value,
    pub ignored: Vec<Path>,
    whole: Option<Value>,
    pinned: bool,
}

impl Prepared {
    /// With the present values of the ignored fields, for a request that no hand-off precedes.
    pub fn whole(&self) -> &Value {
        self.whole.as_ref().unwrap_or(&self.body)
    }
}

pub(super) async fn despite_races<T, F>(attempt: impl Fn() -> F) -> Result<T, ApplyError>
where
    F: Future<Output = Result<T, ApplyError>>,
{
    let mut tries = 1;
    loop {
        match attempt().await {
            Err(ApplyError::Api(error)) if error.is_conflict() && tries < TRIES => tries += 1,
            result => return result,
        }
    }
}

impl ApplyRequest<'_> {
    pub async fn send(&self) -> Result<(Seen, Written), ApplyError> {
        if self.adopting && self.needs_reading() {
            let mut body = self.prepare(None).await?.body;
            body["metadata"]["resourceVersion"] = NO_VERSION.into();
            // Whatever the refusal, the long way will meet it again or get round it.
            if let Ok(seen) = self.write(self.applying(&body)).await {
                return Ok((seen, Written::Applied));
            }
        }
        despite_races(|| self.try_send()).await
    }

    /// Fails as `send` would, but writes nothing.
    pub async fn dry_run(&self) -> Result<(), ApplyError> {
        despite_races(|| async {
            let live = if self.needs_reading() { self.fetch().await? } else { None };
            if live.is_some() && self.object.directives.sending == Sending::Once {
                return Ok(());
            }
            let prepared = self.prepare(live.as_ref()).await?;
            if let Some(live) = &live
                && self.edit_needs_recreation(prepared.whole(), live).await?.is_some()
            {
                return Ok(());
            }
            match self.cluster.client.call(self.applying(prepared.whole()).dry_run()).await {
                // Another object of the same step may be about to give the port up.
                Err(error) if error.refusal().is_some_and(Refusal::is_only_allocation) => Ok(()),
                // The write will move its managers to the present version, and there is no dry run without that.
                Err(error) if self.at_present_version(&error).await?.is_some() => Ok(()),
                Err(error) => self.diagnose(prepared.whole(), error).await.map(drop),
                Ok(_) => Ok(()),
            }
        })
        .await
    }

    /// A refusal can quote the object as it is, with the secrets of an earlier revision, which `known` lacks. Returns
    /// the error with all that must be masked in it; or, if the object cannot be read, that error in its place.
    pub async fn secrets_in(&self, error: ApplyError, known: &Redactor) -> (ApplyError, Redactor) {
        let (is_secret, json) = (self.kind.row.secret == Secret::Itself, String::from_utf8_lossy(self.object.json()));
        let mut secrets = Redactor::default();
        if error.api().is_some_and(ApiError::is_transient) || (!is_secret && known.redact(&json) == json) {
            return (error, secrets);
        }
        secrets.absorb(known);
        match self.fetch().await {
            Ok(Some(live)) if is_secret => secrets.add_secret(&live),
            Ok(Some(live)) => secrets.add_counterparts(&self.object.value(), &live),
            Ok(None) => {}
            Err(unread) => return (unread.into(), secrets),
        }
        (error, secrets)
    }

    /// What is to be sent depends on what is there.
    fn needs_reading(&self) -> bool {
        self.object.directives.sending == Sending::Once
            || !self.object.directives.ignore.is_empty()
            || self.ignores_edits()
    }

    async fn try_send(&self) -> Result<(Seen, Written), ApplyError> {
        let live = if self.needs_reading() { self.fetch().await? } else { None };
        let mut prepared = self.prepare(live.as_ref()).await?;
        let (mut before, mut expanded_to) = (Metadata::default(), None);
        if let Some(live) = &live {
            before = Metadata::of(live);
            let once = self.object.directives.sending == Sending::Once;
            if let Some(patch) = self.marking(&before).filter(|_| once) {
                return Ok((self.write(patch).await?, Written::Applied));
            }
            if once || (!self.force.changing && self.is_intact(&prepared, live)) {
                return Ok((self.kind.reduce(live.to_string().as_bytes())?, Written::Unchanged));
            }
            if let Some(delete) = self.edit_needs_recreation(prepared.whole(), live).await? {
                return self.recreate(delete, live, "spec".into()).await;
            }
            before = self.hand_off(before, &prepared).await?;
        }
        let mut applied = self.apply_at(&prepared, &before).await;
        if let Err(error) = &applied
            && let Some(moved) = self.at_present_version(error).await?
        {
            applied = self.apply_at(&prepared, &self.reassign(&moved, &moved.managed_fields).await?.metadata).await;
        }
        let seen = match applied {
            Ok(seen) => seen,
            Err(error) => match self.diagnose(prepared.whole(), error).await? {
                Remedy::Update { live, refusal } => self.update(&prepared, &live, &refusal).await?,
                Remedy::Leave { live, foreign } => {
                    (prepared, expanded_to) =
                        (self.prepare_leaving(&live, &foreign.pointers).await?, foreign.expanded_to);
                    self.apply_at(&prepared, &self.hand_off(Metadata::of(&live), &prepared).await?).await?
                }
                Remedy::Recreate { delete, live, fields } => return self.recreate(delete, &live, fields).await,
            },
        };
        let seen = self.settle(seen, &prepared).await?;
        // Taking back a list in which someone has changed an ignored field writes only `managedFields`.
        let edition = |it: &Metadata| (it.generation, it.markers());
        let same = before.generation > 0 && edition(&before) == edition(&seen.metadata);
        let how = if same { Written::Unchanged } else { Written::Applied };
        Ok((seen, expanded_to.map_or(how, |size| Written::Expanded { size })))
    }

    /// The server deletes a field that only we own when we stop sending it.
    async fn hand_off(&self, live: Metadata, prepared: &Prepared) -> Result<Metadata, ApiError> {
        match fields::hand_off(&live.managed_fields, &self.manager, &prepared.ignored) {
            Some(managers) => Ok(self.reassign(&live, &managers).await?.metadata),
            None => Ok(live),
        }
    }

    /// Creates an object that is known to be gone.
    pub(super) async fn create(&self) -> Result<Seen, ApiError> {
        self.write(self.applying(&self.prepare(None).await?.body)).await
    }

    /// The manifest is new, and the object's controller would do nothing about a change to it.
    pub(super) fn ignores_edits(&self) -> bool {
        // A pod takes a new image in place, but one that has ended does not run it.
        let is_hook_pod = self.object.directives.hook != Hook::None && self.object.id.pair() == ("", "Pod");
        self.force.changing && (self.kind.row.recreation == Recreation::OnEveryEdit || is_hook_pod)
    }

    /// The manifest with the owner label.
    pub(super) fn manifest(&self) -> Value {
        let mut body = self.object.value();
        body["metadata"]["labels"][names::OWNER_LABEL] = self.owner.as_str().into();
        body
    }

    pub(super) fn path(&self) -> String {
        self.kind.resource.path(&self.object.id)
    }

    pub(super) fn applying(&self, body: &Value) -> Request {
        Request::apply(self.path(), &self.manager, body)
    }

    /// Where the body repeats present values, it holds only for the object as `at` shows it.
    pub(super) async fn apply_at(&self, prepared: &Prepared, at: &Metadata) -> Result<Seen, ApiError> {
        if !prepared.pinned {
            return self.write(self.applying(&prepared.body)).await;
        }
        let mut body = prepared.body.clone();
        body["metadata"]["resourceVersion"] = at.resource_version.as_str().into();
        self.write(self.applying(&body)).await
    }

    pub(super) async fn write(&self, request: Request) -> Result<Seen, ApiError> {
        self.kind.reduce(&self.cluster.client.call(request.shape(self.kind.shape())).await?)
    }

    pub(super) async fn fetch(&self) -> Result<Option<Value>, ApiError> {
        self.cluster.client.find(Request::get(self.path()), self.object.id.name()).await
    }

    /// An object that is applied only once still has to carry our label and the marker that protects it, and must lose
    /// the labels by which Flux would prune it. `None` if all that is so.
    pub(super) fn marking(&self, live: &Metadata) -> Option<Request> {
        let mut patch = json!({});
        if live.owner_label() != Some(&self.owner) {
            patch["labels"][names::OWNER_LABEL] = self.owner.as_str().into();
        }
        for label in ["name", "namespace"].map(|key| format!("{}{key}", names::FLUX_PREFIX)) {
            if live.labels.get(&label).is_some() {
                patch["labels"][label] = Value::Null;
            }
        }
        let wanted = self.object.directives.prune;
        if wanted != Switch::Unset && !Directives::read(&live.markers()).is_ok_and(|it| it.prune == wanted) {
            patch["annotations"][names::PRUNE] = if wanted == Switch::Enabled { "enabled" } else { "disabled" }.into();
        }
        (patch != json!({})).then(|| {
            patch["uid"] = live.uid.as_str().into();
            Request::merge(self.path(), &json!({"metadata": patch})).by(names::FIELD_MANAGER)
        })
    }

    /// What to send to an object that stands as `live` does, or to create one.
    pub(super) async fn prepare(&self, live: Option<&Value>) -> Result<Prepared, ApiError> {
        self.prepare_leaving(live.unwrap_or(&Value::Null), &[]).await
    }

    /// The same, with these fields ignored too.
    pub(super) async fn prepare_leaving(&self, live: &Value, more: &[String]) -> Result<Prepared, ApiError> {
        let mut body = self.manifest();
        self.forget_deleted_pods(&mut body).await?;
        let pointers = &[&self.object.directives.ignore, more].concat();
        if live.is_null() || pointers.is_empty() {
            return Ok(Prepared { body, ignored: Vec::new(), whole: None, pinned: false });
        }
        let Ignoring { mut body, mut whole, paths, pinned } =
            fields::ignoring(&Metadata::of(live).managed_fields, &body, live, pointers);
        for body in [&mut body, &mut whole] {
            body["metadata"]["labels"][names::OWNER_LABEL] = self.owner.as_str().into();
        }
        Ok(Prepared { body, ignored: paths, whole: Some(whole), pinned })
    }

    pub(super) fn is_intact(&self, prepared: &Prepared, live: &Value) -> bool {
        fields::is_intact(&Metadata::of(live).managed_fields, self.takeover(&prepared.ignored), &prepared.body, live)
    }

    /// The controller clears the list when it has acted on it, and refuses a name that no longer exists.
    async fn forget_deleted_pods(&self, body: &mut Value) -> Result<(), ApiError> {
        let Some([parents @ .., list]) = self.kind.row.pods_to_delete else { return Ok(()) };
        let holder = parents.iter().try_fold(body, |value, key| value.get_mut(key));
        let Some(Value::Object(holder)) = holder else { return Ok(()) };
        let Some(Value::Array(names)) = holder.remove(*list) else { return Ok(()) };
        let mut left = Vec::new();
        for name in names.iter().filter_map(Value::as_str).filter(|_| self.force.changing) {
            let pod = ObjectId::new(self.object.id.namespace().unwrap_or_default(), name, "", "Pod");
            left.extend(self.cluster.look_up(&pod, "v1").await?.map(|_| name));
        }
        if !left.is_empty() {
            holder.insert((*list).into(), left.into());
        }
        Ok(())
    }

    pub(super) fn takeover<'a>(&'a self, ignored: &'a [Path]) -> Takeover<'a> {
        Takeover { ours: &self.manager, adopting: self.adopting, merge: self.object.directives.merge, ignored }
    }

    /// After an apply: removes what an earlier tool or a person put there and the manifest lacks.
    async fn settle(&self, mut seen: Seen, prepared: &Prepared) -> Result<Seen, ApiError> {
        let (terms, mut tries) = (self.takeover(&prepared.ignored), 1);
        while let Some(managers) = fields::take_over(&seen.metadata.managed_fields, terms) {
            let taken = match self.reassign(&seen.metadata, &managers).await {
                // Present values that were read before the race may be stale, so such a body starts over.
                Err(error) if error.is_conflict() && !prepared.pinned && tries < TRIES => {
                    (seen, tries) = (self.write(Request::get(self.path())).await?, tries + 1);
                    continue;
                }
                result => result?,
            };
            return match self.apply_at(prepared, &taken.metadata).await {
                // Some of those fields cannot be removed. Left as ours, they would make the next apply look like a
                // change to an immutable field.
                Err(error) if error.code() == Some(422) => {
                    let before = seen.metadata.managed_fields;
                    let managers = fields::take_shared(&before, terms).unwrap_or(before);
                    self.write(Request::merge(self.path(), &json!({"metadata": {"managedFields": managers}}))).await
                }
                result => result,
            };
        }
        Ok(seen)
    }

    async fn reassign(&self, at: &Metadata, managers: &[Manager]) -> Result<Seen, ApiError> {
        let patch = json!({"metadata": {"resourceVersion": at.resource_version, "managedFields": managers}});
        self.write(Request::merge(self.path(), &patch)).await
    }
}
