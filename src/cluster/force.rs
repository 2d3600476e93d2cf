//! Answering a refused apply: gathering the evidence, then mending in place or re-creating.

use serde_json::{Value, json};

use super::{
    Action, ApiError, Delivered, Head, Metadata, Parcel, Propagation, Request, Seen, SendError, Shape, escape, list,
};
use crate::{
    api::Switch,
    plan::{self, Contents, Refusal, Withheld, fields::MENDING_MANAGER},
};

pub(super) enum Remedy {
    /// The manifest is a valid update, and only what a merge leaves behind is in the way.
    Mend {
        live: Value,
        refusal: Refusal,
    },
    Recreate {
        live: Value,
        fields: String,
    },
}

impl Parcel<'_> {
    /// Finds out, by dry runs alone, what would get the manifest in. Whatever is not evidence leaves `error` standing.
    pub(super) async fn diagnose(&self, body: &Value, error: ApiError) -> Result<Remedy, SendError> {
        let Some(refusal) = error.refusal().filter(|refusal| refusal.blames_a_field()).cloned() else {
            return Err(error.into());
        };
        let mut tries = 0;
        let live = loop {
            let Some(live) = self.fetch().await? else { return Err(error.into()) };
            tries += 1;
            match self.cluster.client.call(self.replacing(&replacement(body, &live)).dry_run()).await {
                Ok(_) => return Ok(Remedy::Mend { live, refusal }),
                Err(again) if again.refusal().is_some_and(Refusal::blames_a_field) => break live,
                Err(again) if again.is_conflict() && tries < 5 => {}
                Err(again) => return Err(if again.is_transient() { again } else { error }.into()),
            }
        };
        self.check_replacement(&live).await?;

        let mut fields: Vec<_> = refusal.fields().collect();
        fields.dedup();
        let fields = if fields.is_empty() { "spec".into() } else { fields.join(", ") };
        let metadata = Metadata::of(&live);
        let mut withheld = plan::withhold(&self.object.id, &refusal, self.leave, self.is_essential(&metadata));
        if withheld.is_none() && self.leave.annotation != Switch::Enabled && self.propagation() != Propagation::Orphan {
            let claims = self.cluster.inspector().owned_claims(&self.object.id, &metadata).await?;
            if let Contents::Holds(claim) = claims {
                withheld = Some(Withheld::WouldTake(claim));
            }
        }
        match withheld {
            Some(why) => Err(SendError::Immutable { fields, why, refusal: Box::new(refusal) }),
            None => Ok(Remedy::Recreate { live, fields }),
        }
    }

    fn replacing(&self, body: &Value) -> Request {
        Request::replace(self.path(), body).by(MENDING_MANAGER)
    }

    /// Passes only if the manifest could be created, were the name free.
    async fn check_replacement(&self, live: &Value) -> Result<(), ApiError> {
        let mut body = self.manifest();
        if self.object.id.pair() == ("", "Service") {
            leave_out_allocations(&mut body, live);
        }
        let collection = self.kind.resource.collection(self.object.id.namespace());
        let create = |body: &Value| {
            let request = Request::create(collection.clone(), body).with("fieldValidation", "Strict");
            self.cluster.client.call(request.dry_run())
        };
        match create(&body).await {
            Err(error) if error.refusal().is_none_or(|refusal| refusal.reason != "AlreadyExists") => return Err(error),
            _ => {}
        }
        // A webhook may wave through the creation of what exists. Some kinds' names are not free to choose.
        if !self.object.id.is_crd() && self.object.id.kind() != "APIService" && self.has_webhook().await? {
            let stem: String = self.object.id.name().chars().take(40).collect();
            body["metadata"]["name"] = format!("{stem}{:05x}", fastrand::u32(..1 << 20)).into();
            create(&body).await?;
        }
        Ok(())
    }

    async fn has_webhook(&self) -> Result<bool, ApiError> {
        let resource = &self.kind.resource;
        let has = |list: &Value, word: &str| items(list).any(|item| item == word || item == "*" || item == "*/*");
        for plural in ["validatingwebhookconfigurations", "mutatingwebhookconfigurations"] {
            let request = Request::get(format!("/apis/admissionregistration.k8s.io/v1/{plural}"));
            let configurations: Vec<Value> = list::all(&self.cluster.client, request).await?;
            let mut rules =
                configurations.iter().flat_map(|it| items(&it["webhooks"])).flat_map(|it| items(&it["rules"]));
            if rules.any(|rule| {
                has(&rule["operations"], "CREATE")
                    && has(&rule["apiGroups"], &resource.kind.group)
                    && has(&rule["resources"], &resource.plural)
            }) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Clears the leftovers by a plain update and applies again. The first try replaces only the parts at fault, which
    /// spares what others have set, such as an autoscaler's replicas.
    pub(super) async fn mend(&self, body: &Value, live: &Value, refusal: &Refusal) -> Result<Seen, ApiError> {
        let mut body = body.clone();
        body["metadata"].as_object_mut().map(|metadata| metadata.remove("resourceVersion"));
        let mut grafted = live.clone();
        for field in refusal.fields() {
            let path: Vec<_> = field.split(['.', '[', ']']).filter(|token| !token.is_empty()).collect();
            graft(&mut grafted, &body, &path[..path.len().saturating_sub(1).max(path.len().min(2))]);
        }
        let attempt = async |update: Value| {
            self.cluster.client.call(self.replacing(&update)).await?;
            self.apply(&body).await
        };
        match attempt(grafted).await {
            Err(error) if error.code() == Some(422) => {
                attempt(replacement(&body, &self.fetch().await?.ok_or(error)?)).await
            }
            result => result,
        }
    }

    /// Deleting a StatefulSet any other way can take its PersistentVolumeClaims.
    fn propagation(&self) -> Propagation {
        if self.object.id.pair() == ("apps", "StatefulSet") { Propagation::Orphan } else { Propagation::Background }
    }

    pub(super) async fn recreate(
        &self,
        old: &Metadata,
        live: Option<&Value>,
        fields: String,
    ) -> Result<Delivered, SendError> {
        let reselected = live.is_some_and(|live| live["spec"]["selector"] != self.manifest()["spec"]["selector"]);
        let orphans = self.propagation() == Propagation::Orphan && reselected;
        let strays = if orphans { self.pods_and_revisions(old).await? } else { Vec::new() };
        self.cluster.delete(self.path(), old, self.propagation()).await?;
        // The new StatefulSet would not adopt these, and they hold the names of its pods.
        for (path, stray) in strays {
            let options = json!({"preconditions": {"uid": stray.uid}});
            match self.cluster.client.call(Request::delete(path, &options)).await {
                Err(error) if !error.says_gone(&stray.name) && !error.is_conflict() => return Err(error.into()),
                _ => {}
            }
        }
        match self.fetch().await?.filter(|now| now["metadata"]["uid"] == old.uid) {
            Some(now) => Ok(Delivered {
                seen: self.kind.reduce(now.to_string().as_bytes())?,
                action: Action::Deleted { fields },
            }),
            None => Ok(Delivered { seen: self.create().await?, action: Action::Recreated { fields } }),
        }
    }

    async fn pods_and_revisions(&self, owner: &Metadata) -> Result<Vec<(String, Metadata)>, ApiError> {
        let mut owned = Vec::new();
        for (root, plural) in [("/api/v1", "pods"), ("/apis/apps/v1", "controllerrevisions")] {
            let collection = format!("{root}/namespaces/{}/{plural}", escape(&owner.namespace));
            let all = list::all(&self.cluster.client, Request::get(collection.clone()).shape(Shape::MetadataList));
            for Head { metadata } in all.await? {
                if metadata.owner_references.iter().any(|it| it.uid == owner.uid) {
                    owned.push((format!("{collection}/{}", escape(&metadata.name)), metadata));
                }
            }
        }
        Ok(owned)
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The manifest as a whole update of the object, keeping the object's metadata: finalizers and owners are not ours.
pub(super) fn replacement(body: &Value, live: &Value) -> Value {
    let mut whole = body.clone();
    whole["metadata"] = live["metadata"].clone();
    for map in ["labels", "annotations"] {
        for (key, value) in body["metadata"][map].as_object().into_iter().flatten() {
            whole["metadata"][map][key] = value.clone();
        }
    }
    whole
}

/// Makes the part of `live` at `path` what it is in the manifest. Items of lists are matched by name.
fn graft(live: &mut Value, manifest: &Value, path: &[&str]) {
    let Some((token, rest)) = path.split_first() else { return *live = manifest.clone() };
    match (live, token.parse::<usize>()) {
        (Value::Array(list), Ok(index)) if !manifest[index].is_null() => {
            let name = &manifest[index]["name"];
            let at = list.iter().position(|item| name.is_string() && item["name"] == *name).unwrap_or(index);
            list.get_mut(at).into_iter().for_each(|item| graft(item, &manifest[index], rest));
        }
        (Value::Object(map), _) if *token != "metadata" => {
            graft(map.entry(*token).or_insert(Value::Null), &manifest[token], rest)
        }
        _ => {}
    }
}

/// A dry run would find the old Service's own ports and address taken.
fn leave_out_allocations(body: &mut Value, live: &Value) {
    let Some(spec) = body.get_mut("spec").and_then(Value::as_object_mut) else { return };
    let held: Vec<_> = items(&live["spec"]["ports"]).map(|port| &port["nodePort"]).collect();
    let ports = spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten();
    for port in ports.filter_map(Value::as_object_mut) {
        port.retain(|key, value| key != "nodePort" || !held.contains(&&*value));
    }
    let allocated = |key: &str| ["clusterIP", "clusterIPs", "healthCheckNodePort"].contains(&key);
    let headless = live["spec"]["clusterIP"] == "None";
    spec.retain(|key, value| headless || !allocated(key) || live["spec"][key] != *value);
}
