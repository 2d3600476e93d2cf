//! Clearing what a merge leaves behind, such as `rollingUpdate` beside `type: Recreate`, by one plain update.

use serde_json::Value;

use super::{ApplyRequest, Request, Shape, apply::Prepared};
use crate::{
    plan::Seen,
    server::{ApiError, Refusal, fields::UPDATE_MANAGER},
};

/// An update that the server has accepted in a dry run.
pub(super) struct CheckedUpdate {
    update: Value,
    /// The object as the update would leave it. It has `managedFields` as after an apply, or none.
    pub after: Value,
}

impl ApplyRequest<'_> {
    /// The first try replaces only the parts at fault and merges the rest, which spares what others have set.
    pub(super) async fn check_update(
        &self,
        whole: &Value,
        live: &Value,
        refusal: &Refusal,
    ) -> Result<CheckedUpdate, ApiError> {
        let client = &self.cluster.client;
        let parts: Vec<_> = refusal.fields().map(part_around).collect();
        let attempt = async |mut update: Value| {
            let managers = update["metadata"].as_object_mut().and_then(|metadata| metadata.remove("managedFields"));
            let mut after: Value = client.read(self.replacing(&update).dry_run().shape(Shape::Whole)).await?;
            after["metadata"]["managedFields"] = managers.unwrap_or_default();
            Ok::<_, ApiError>(CheckedUpdate { update, after })
        };
        let narrow = async {
            let mut cautious = whole.clone();
            parts.iter().for_each(|part| graft(&mut cautious, live, part));
            let mut update: Value = client.read(self.applying(&cautious).dry_run().shape(Shape::Whole)).await?;
            parts.iter().for_each(|part| graft(&mut update, whole, part));
            attempt(update).await
        };
        match narrow.await {
            Err(error) if !error.is_transient() => {
                let mut update = replacement(whole, live);
                update["metadata"]["managedFields"] = Value::Null;
                attempt(update).await
            }
            result => result,
        }
    }

    pub(super) async fn update(&self, prepared: &Prepared, live: &Value, refusal: &Refusal) -> Result<Seen, ApiError> {
        let CheckedUpdate { update, .. } = self.check_update(prepared.whole(), live, refusal).await?;
        let updated = self.write(self.replacing(&update)).await?;
        self.apply_at(prepared, &updated.metadata).await
    }

    pub(super) fn replacing(&self, body: &Value) -> Request {
        Request::replace(self.path(), body).by(UPDATE_MANAGER)
    }
}

/// The manifest as a whole update of the object. Finalizers, owners and an autoscaler's replicas are not ours.
pub(super) fn replacement(body: &Value, live: &Value) -> Value {
    let mut whole = body.clone();
    whole["metadata"] = live["metadata"].clone();
    for map in ["labels", "annotations"] {
        for (key, value) in body["metadata"][map].as_object().into_iter().flatten() {
            whole["metadata"][map][key] = value.clone();
        }
    }
    if let (Some(Value::Object(spec)), Some(replicas)) = (whole.get_mut("spec"), live["spec"].get("replicas")) {
        spec.entry("replicas").or_insert(replicas.clone());
    }
    whole
}

/// What holds a field that the server blames, and its rival with it; but never the whole of `spec`.
fn part_around(field: &str) -> Vec<&str> {
    let mut path: Vec<_> = field.split(['.', '[', ']']).filter(|token| !token.is_empty()).collect();
    path.truncate(path.len().saturating_sub(1).max(2));
    path
}

/// Makes the part of `target` at `path` what it is in `source`. The server's index counts in the merged list, which
/// neither is, so it stands for every item that the two have by the same name.
fn graft(target: &mut Value, source: &Value, path: &[&str]) {
    let Some((token, rest)) = path.split_first() else { return *target = source.clone() };
    match (target, token.parse::<usize>()) {
        (Value::Array(list), Ok(index)) => {
            for (at, item) in list.iter_mut().enumerate() {
                let twin = match item.get("name") {
                    Some(name) => source.as_array().and_then(|all| all.iter().find(|it| it["name"] == *name)),
                    None => source.get(index).filter(|_| at == index),
                };
                twin.into_iter().for_each(|twin| graft(item, twin, rest));
            }
        }
        (Value::Object(map), _) if *token != "metadata" => match source.get(token) {
            None => drop(map.remove(*token)),
            Some(part) => graft(map.entry(*token).or_insert_with(|| part.clone()), part, rest),
        },
        _ => {}
    }
}
