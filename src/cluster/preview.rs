//! What sending an object would do, found out without writing.

use serde_json::{Value, json};

use super::{ApplyRequest, Shape, apply::despite_races, force::Remedy, update::replacement};
use crate::{
    api::{Sending, hands_off},
    plan::{ApplyError, Drift},
    server::{ApiError, Metadata, Refusal, fields},
};

#[derive(Debug)]
pub enum Preview {
    /// `after` is the manifest, as for `Recreate`. It is not checked, since it may need something that the same revision
    /// brings: [`ApplyRequest::dry_run`] does that.
    Create {
        after: Value,
    },
    /// `before` and `after` leave out status and what the server sets in metadata, and may be equal. Both are null for
    /// a missing object that is never sent.
    Update {
        before: Value,
        after: Value,
    },
    Recreate {
        before: Value,
        after: Value,
        fields: String,
    },
}

impl Preview {
    pub fn differs(&self) -> bool {
        !matches!(self, Self::Update { before, after } if before == after)
    }
}

impl ApplyRequest<'_> {
    pub async fn preview(&self) -> Result<Preview, ApplyError> {
        despite_races(|| async {
            match self.fetch().await? {
                Some(live) => self.preview_update(live).await,
                None => self.preview_creation().await,
            }
        })
        .await
    }

    /// One request for an object that is intact.
    pub async fn drift(&self) -> Result<Drift, ApplyError> {
        despite_races(|| async {
            let Some(live) = self.fetch().await? else { return Ok(Drift::Differs) };
            let once = self.object.directives.sending == Sending::Once;
            if once || self.is_intact(&self.prepare(Some(&live)).await?, &live) {
                let labelled = Metadata::of(&live).owner_label().is_some();
                return Ok(if labelled { Drift::Intact } else { Drift::Differs });
            }
            match self.preview_update(live).await {
                Err(ApplyError::Immutable { .. }) => Ok(Drift::Differs),
                preview => Ok(if preview?.differs() { Drift::Differs } else { Drift::Equal }),
            }
        })
        .await
    }

    async fn preview_creation(&self) -> Result<Preview, ApplyError> {
        if self.object.directives.sending == Sending::Never {
            return Ok(Preview::Update { before: Value::Null, after: Value::Null });
        }
        Ok(Preview::Create { after: self.prepare(None).await?.body })
    }

    async fn preview_update(&self, live: Value) -> Result<Preview, ApplyError> {
        let update = |after: Value| {
            let raced = after["metadata"]["resourceVersion"] != live["metadata"]["resourceVersion"];
            let preview = Preview::Update { before: content(live.clone()), after: content(after) };
            // What someone wrote between the reading and the dry run would pass for our change.
            if raced && preview.differs() { Err(changed_meanwhile().into()) } else { Ok(preview) }
        };
        let metadata = Metadata::of(&live);
        // A marker on an object without our label is not seen before the apply.
        let left_alone = hands_off(&live["metadata"]) && metadata.owner_label().is_some();
        let (client, sending) = (&self.cluster.client, self.object.directives.sending);
        if left_alone || sending != Sending::Always {
            return match self.marking(&metadata).filter(|_| !left_alone && sending == Sending::Once) {
                Some(patch) => update(client.read(patch.dry_run().shape(Shape::Whole)).await?),
                None => update(live.clone()),
            };
        }
        let mut prepared = self.prepare(Some(&live)).await?;
        let recreate = |fields| Ok(Preview::Recreate { before: content(live.clone()), after: self.manifest(), fields });
        if self.edit_needs_recreation(prepared.whole(), &live).await?.is_some() {
            return recreate("spec".into());
        }
        let after = match client.read(self.applying(prepared.whole()).dry_run().shape(Shape::Whole)).await {
            Ok(after) => after,
            // There is no dry run of an apply until its managers have been moved, but there is one of an update.
            Err(error) if let Some(moved) = self.at_present_version(&error).await? => {
                let mut whole = replacement(prepared.whole(), &live);
                whole["metadata"]["managedFields"] = json!(moved.managed_fields);
                return update(client.read(self.replacing(&whole).dry_run().shape(Shape::Whole)).await?);
            }
            Err(error) => match self.diagnose(prepared.whole(), error).await? {
                Remedy::Update { live, refusal } => self.check_update(prepared.whole(), &live, &refusal).await?.after,
                Remedy::Leave { live, foreign } => {
                    prepared = self.prepare_leaving(&live, &foreign.pointers).await?;
                    client.read(self.applying(prepared.whole()).dry_run().shape(Shape::Whole)).await?
                }
                Remedy::Recreate { fields, .. } => return recreate(fields),
            },
        };
        update(self.settled(after, &prepared.ignored).await?)
    }

    /// An object after an apply, less what an earlier tool or a person put there.
    async fn settled(&self, after: Value, ignored: &[fields::Path]) -> Result<Value, ApiError> {
        let doomed = fields::doomed(&Metadata::of(&after).managed_fields, self.takeover(ignored));
        if doomed.is_empty() {
            return Ok(after);
        }
        let mut cleared = after.clone();
        doomed.iter().rev().for_each(|path| remove(&mut cleared, path));
        // The server puts its defaults back, and keeps what cannot be removed.
        let update = self.replacing(&cleared);
        match self.cluster.client.read(update.dry_run().shape(Shape::Whole)).await {
            Err(error) if error.code() == Some(422) => Ok(after),
            // The pallet's account may have leave to patch and none to update.
            Err(error) if error.code() == Some(403) => Ok(cleared),
            result => result,
        }
    }
}

fn changed_meanwhile() -> ApiError {
    let message = "the object keeps changing while it is compared".into();
    ApiError::Refused(Box::new(Refusal { code: 409, reason: "Conflict".into(), message, ..Refusal::default() }))
}

fn remove(value: &mut Value, path: &[String]) {
    let Some((key, rest)) = path.split_first() else { return };
    match (value, key.strip_prefix("f:")) {
        (Value::Object(map), Some(name)) if rest.is_empty() => drop(map.remove(name)),
        (Value::Object(map), Some(name)) => map.get_mut(name).into_iter().for_each(|inner| remove(inner, rest)),
        (Value::Array(list), None) if rest.is_empty() => list.retain(|item| !fields::identifies(key, item)),
        (Value::Array(list), None) => {
            list.iter_mut().filter(|item| fields::identifies(key, item)).for_each(|item| remove(item, rest));
        }
        _ => {}
    }
}

fn content(mut object: Value) -> Value {
    object.as_object_mut().map(|object| object.remove("status"));
    if let Some(metadata) = object["metadata"].as_object_mut() {
        for key in ["managedFields", "resourceVersion", "generation", "uid", "creationTimestamp"] {
            metadata.remove(key);
        }
    }
    object
}
