//! What sending an object would do, found out without writing.

use serde_json::Value;

use super::{
    Metadata, Parcel, Request, SendError, Shape,
    force::{Remedy, replacement},
};
use crate::{
    api::{Sending, hands_off},
    plan::fields,
};

#[derive(Debug)]
pub enum Preview {
    Create {
        after: Value,
    },
    /// `before` and `after` leave out status and what the server sets in metadata, and may be equal.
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

impl Parcel<'_> {
    pub async fn preview(&self) -> Result<Preview, SendError> {
        let mut prepared = self.prepare(false).await?;
        // A dry run has nothing to lose in a race.
        prepared.body["metadata"].as_object_mut().map(|metadata| metadata.remove("resourceVersion"));
        let live = if self.object.directives.ignore.is_empty() { self.fetch().await? } else { prepared.live };
        let Some(live) = live else { return Ok(Preview::Create { after: prepared.body }) };
        if self.object.directives.sending != Sending::Always || hands_off(&live["metadata"]) {
            return Ok(Preview::Update { before: content(live.clone()), after: content(live) });
        }
        let client = &self.cluster.client;
        let mut after: Value = match client.read(self.applying(&prepared.body).dry_run().shape(Shape::Whole)).await {
            Ok(after) => after,
            Err(error) => match self.diagnose(&prepared.body, error).await? {
                Remedy::Mend { live, .. } => {
                    let update = Request::replace(self.path(), &replacement(&prepared.body, &live));
                    client.read(update.dry_run().shape(Shape::Whole)).await?
                }
                Remedy::Recreate { live, fields } => {
                    return Ok(Preview::Recreate { before: content(live), after: self.manifest(), fields });
                }
            },
        };
        let managers = Metadata::of(&after).managed_fields;
        let doomed = fields::doomed(&managers, self.takeover(&prepared.ignored));
        if !doomed.is_empty() {
            let mut cleared = after.clone();
            doomed.iter().rev().for_each(|path| remove(&mut cleared, path));
            // The server puts its defaults back, and keeps what cannot be removed.
            cleared["metadata"].as_object_mut().map(|metadata| metadata.remove("resourceVersion"));
            let update = Request::replace(self.path(), &replacement(&cleared, &live));
            let metadata = cleared["metadata"].take();
            if let Ok(defaulted) = client.read(update.dry_run().shape(Shape::Whole)).await {
                after = defaulted;
                after["metadata"] = metadata;
            }
        }
        Ok(Preview::Update { before: content(live), after: content(after) })
    }

    /// Whether the object is other than sending it would leave it.
    pub async fn has_drifted(&self) -> Result<bool, SendError> {
        match self.preview().await {
            Err(SendError::Immutable { .. }) => Ok(true),
            preview => Ok(preview?.differs()),
        }
    }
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
