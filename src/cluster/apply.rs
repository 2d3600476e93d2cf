//! Sending one object: a single apply, unless its annotations or its past call for more.

use serde_json::{Value, json};

use super::{ApiError, Cluster, Kind, Metadata, Request, Seen, force::Remedy};
use crate::{
    api::{Sending, names},
    plan::{
        self, Leave, Refusal, Withheld,
        fields::{self, Located, Manager, Path, Takeover},
    },
    render::Object,
};

/// Steps that name a resourceVersion race with the object's own controller, which is busiest just after an apply.
const TRIES: u32 = 10;

/// One object on its way to the cluster.
pub struct Parcel<'a> {
    pub cluster: &'a Cluster,
    pub kind: Kind,
    pub object: &'a Object,
    /// The value of the owner label.
    pub owner: String,
    pub manager: String,
    /// The object is not known to have been ours.
    pub adopting: bool,
    pub leave: Leave,
}

#[derive(Debug)]
pub struct Delivered {
    pub seen: Seen,
    pub action: Action,
}

#[derive(Debug)]
pub enum Action {
    Applied,
    /// Deleted for the sake of these fields, and created anew.
    Recreated {
        fields: String,
    },
    /// Deleted for the sake of these fields, and not gone yet.
    Deleted {
        fields: String,
    },
}

#[derive(Debug, thiserror::Error)]
pub enum SendError {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error("{fields} cannot be changed in place: {why}. The API server said: {}", refusal.message)]
    Immutable { fields: String, why: Withheld, refusal: Box<Refusal> },
}

impl SendError {
    pub fn api(&self) -> Option<&ApiError> {
        match self {
            Self::Api(error) => Some(error),
            Self::Immutable { .. } => None,
        }
    }
}

/// What to send, with the ignored fields dealt with.
pub(super) struct Prepared {
    pub body: Value,
    pub ignored: Vec<Path>,
    /// The object, if it had to be read for this.
    pub live: Option<Value>,
}

impl Parcel<'_> {
    pub async fn send(&self) -> Result<Delivered, SendError> {
        let mut tries = 1;
        loop {
            match self.try_send().await {
                Err(SendError::Api(error)) if error.is_conflict() && tries < TRIES => tries += 1,
                result => return result,
            }
        }
    }

    /// Fails as `send` would, but writes nothing.
    pub async fn rehearse(&self) -> Result<(), SendError> {
        if self.object.directives.sending == Sending::Once && self.fetch().await?.is_some() {
            return Ok(());
        }
        let prepared = self.prepare(false).await?;
        match self.cluster.client.call(self.applying(&prepared.body).dry_run()).await {
            // Another object of the same step may be about to give the port up.
            Err(error) if error.is_conflict() || error.refusal().is_some_and(Refusal::is_only_allocation) => Ok(()),
            Err(error) => self.diagnose(&prepared.body, error).await.map(drop),
            Ok(_) => Ok(()),
        }
    }

    async fn try_send(&self) -> Result<Delivered, SendError> {
        if self.object.directives.sending == Sending::Once
            && let Some(live) = self.fetch().await?
        {
            return Ok(Delivered { seen: self.mark(&live).await?, action: Action::Applied });
        }
        let prepared = self.prepare(true).await?;
        let seen = match self.apply(&prepared.body).await {
            Ok(seen) if self.ignores_edits(&seen) => return self.recreate(&seen.metadata, None, "spec".into()).await,
            Ok(seen) => seen,
            Err(error) => match self.diagnose(&prepared.body, error).await? {
                Remedy::Mend { live, refusal } => self.mend(&prepared.body, &live, &refusal).await?,
                Remedy::Recreate { live, fields } => {
                    return self.recreate(&Metadata::of(&live), Some(&live), fields).await;
                }
            },
        };
        Ok(Delivered { seen: self.settle(seen, prepared).await?, action: Action::Applied })
    }

    /// Creates an object that is known to be gone.
    pub(super) async fn create(&self) -> Result<Seen, ApiError> {
        let prepared = self.prepare(true).await?;
        self.settle(self.apply(&prepared.body).await?, prepared).await
    }

    /// A pull job that has finished accepts edits and does nothing about them.
    fn ignores_edits(&self, seen: &Seen) -> bool {
        let edited = self.leave.changing && seen.metadata.generation > 1;
        edited && self.object.id.pair() == ("apps.kruise.io", "ImageListPullJob")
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

    pub(super) async fn apply(&self, body: &Value) -> Result<Seen, ApiError> {
        self.write(self.applying(body)).await
    }

    async fn write(&self, request: Request) -> Result<Seen, ApiError> {
        self.kind.reduce(&self.cluster.client.call(request.shape(self.kind.shape())).await?)
    }

    pub(super) async fn fetch(&self) -> Result<Option<Value>, ApiError> {
        self.cluster.client.find(Request::get(self.path()), self.object.id.name()).await
    }

    /// An object that is applied only once still has to carry our label, and the marker that protects it.
    async fn mark(&self, live: &Value) -> Result<Seen, ApiError> {
        let (manifest, metadata) = (self.manifest(), Metadata::of(live));
        let protection = &manifest["metadata"]["annotations"][names::PRUNE];
        let mut patch = json!({"metadata": {"uid": metadata.uid, "labels": {names::OWNER_LABEL: self.owner}}});
        if !protection.is_null() && metadata.annotations[names::PRUNE] != *protection {
            patch["metadata"]["annotations"] = json!({names::PRUNE: protection});
        } else if metadata.owner_label() == Some(&self.owner) {
            return self.kind.reduce(live.to_string().as_bytes());
        }
        self.write(Request::merge(self.path(), &patch)).await
    }

    /// Takes the ignored fields out of the manifest of an object that exists. The server deletes a field that only we
    /// own when we stop sending it, so they go to another manager first; without `hand_off`, or where a field cannot be
    /// owned by itself, its present value is sent instead.
    pub(super) async fn prepare(&self, hand_off: bool) -> Result<Prepared, ApiError> {
        let mut body = self.manifest();
        self.forget_deleted_pods(&mut body).await?;
        let pointers = &self.object.directives.ignore;
        let live = if pointers.is_empty() { None } else { self.fetch().await? };
        let Some(object) = &live else { return Ok(Prepared { body, ignored: Vec::new(), live }) };
        let mut metadata = Metadata::of(object);
        let mut places: Vec<_> =
            pointers.iter().map(|it| (it, fields::locate(&metadata.managed_fields, &body, it))).collect();
        let paths = places
            .iter()
            .filter_map(|(_, place)| if let Located::At(path) = place { Some(path.clone()) } else { None });
        let ignored: Vec<_> = paths.collect();
        if hand_off && let Some(managers) = fields::hand_off(&metadata.managed_fields, &self.manager, &ignored) {
            metadata = self.reassign(&metadata, &managers).await?.metadata;
        }
        // Later items of a list go first, so that removing one does not move the others.
        places.sort_by_key(|(pointer, _)| std::cmp::Reverse((pointer.len(), *pointer)));
        for (pointer, place) in places {
            let Ok(path) = jsonptr::Pointer::parse(pointer) else { continue };
            match object.pointer(pointer).filter(|_| place == Located::InsideAtom || !hand_off) {
                Some(value) if path.assign(&mut body, value.clone()).is_ok() => {
                    body["metadata"]["resourceVersion"] = metadata.resource_version.as_str().into();
                }
                _ if body.pointer(pointer).is_some() => drop(path.delete(&mut body)),
                _ => {}
            }
        }
        body["metadata"]["labels"][names::OWNER_LABEL] = self.owner.as_str().into();
        Ok(Prepared { body, ignored, live })
    }

    /// OpenKruise clears `podsToDelete` when it has acted on it, and refuses a name that no longer exists.
    async fn forget_deleted_pods(&self, body: &mut Value) -> Result<(), ApiError> {
        let id = &self.object.id;
        let strategy = body.pointer_mut("/spec/scaleStrategy").filter(|_| id.pair() == ("apps.kruise.io", "CloneSet"));
        let Some(Value::Object(strategy)) = strategy else { return Ok(()) };
        let Some(Value::Array(names)) = strategy.remove("podsToDelete") else { return Ok(()) };
        let mut left = Vec::new();
        for name in names.iter().filter_map(Value::as_str).filter(|_| self.leave.changing) {
            let pod = crate::api::ObjectId::new(id.namespace().unwrap_or_default(), name, "", "Pod");
            left.extend(self.cluster.look_up(&pod, "v1").await?.map(|_| name));
        }
        if !left.is_empty() {
            strategy.insert("podsToDelete".into(), left.into());
        }
        Ok(())
    }

    pub(super) fn takeover<'a>(&'a self, ignored: &'a [Path]) -> Takeover<'a> {
        Takeover { ours: &self.manager, adopting: self.adopting, merge: self.object.directives.merge, ignored }
    }

    /// After an apply: removes what an earlier tool or a person put there and the manifest lacks.
    async fn settle(&self, mut seen: Seen, prepared: Prepared) -> Result<Seen, ApiError> {
        let Prepared { mut body, ignored, .. } = prepared;
        for _ in 0..TRIES {
            let before = seen.metadata.managed_fields.clone();
            let Some(managers) = fields::take_over(&before, self.takeover(&ignored)) else { break };
            let taken = match self.reassign(&seen.metadata, &managers).await {
                Err(error) if error.is_conflict() => {
                    seen = self.write(Request::get(self.path())).await?;
                    continue;
                }
                result => result?,
            };
            if let Some(version) = body["metadata"].get_mut("resourceVersion") {
                *version = taken.metadata.resource_version.as_str().into();
            }
            return match self.apply(&body).await {
                // Some of those fields cannot be removed. Left as ours, they would make the next apply look like a
                // change to an immutable field.
                Err(error) if error.code() == Some(422) => {
                    self.write(Request::merge(self.path(), &json!({"metadata": {"managedFields": before}}))).await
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

    pub(super) fn is_essential(&self, live: &Metadata) -> bool {
        plan::is_essential(&self.object.id, &live.markers(), &self.cluster.home)
    }
}
