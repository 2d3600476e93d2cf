//! Answering a refused apply: gathering the evidence, and re-creating the object if it suffices.

use serde_json::{Value, json};

use super::{
    Action, ApiError, ApplyRequest, Delivered, Head, Metadata, Propagation, Request, SendError, Shape, escape, list,
    update::replacement,
};
use crate::{
    api::Switch,
    plan::{self, Contents, Refusal, Withheld},
};

pub(super) enum Remedy {
    /// The manifest is a valid update, and only what a merge leaves behind is in the way.
    Update {
        live: Value,
        refusal: Refusal,
    },
    Recreate {
        live: Value,
        fields: String,
    },
}

/// What a deleted StatefulSet leaves behind, each with its path.
type Strays = Vec<(String, Metadata)>;

impl ApplyRequest<'_> {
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
                Ok(_) => return Ok(Remedy::Update { live, refusal }),
                Err(again) if again.refusal().is_some_and(Refusal::blames_a_field) => break live,
                Err(again) if again.is_conflict() && tries < 5 => {}
                Err(again) => return Err(if again.is_transient() { again } else { error }.into()),
            }
        };
        self.check_replacement(&live).await?;
        self.check_for_freeze(&live).await?;

        let mut fields: Vec<_> = refusal.fields().collect();
        fields.sort_unstable();
        fields.dedup();
        let fields = if fields.is_empty() { "spec".into() } else { fields.join(", ") };
        let metadata = Metadata::of(&live);
        let mut withheld = plan::withhold(&self.object.id, &refusal, self.leave, self.is_essential(&metadata));
        if withheld.is_none() && self.leave.annotation != Switch::Enabled && !self.is_stateful_set() {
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

    /// The server validates before it asks policies and webhooks, so an immutable field hides a freeze on updates, which
    /// a delete and a create would get round. An update that changes nothing shows it.
    async fn check_for_freeze(&self, live: &Value) -> Result<(), ApiError> {
        match self.cluster.client.call(self.replacing(live).dry_run()).await {
            Err(error) if !error.refusal().is_some_and(Refusal::blames_a_field) => Err(error),
            _ => Ok(()),
        }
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
        if self.object.id.pair() == ("apps.kruise.io", "CloneSet") {
            self.check_pod_template(&body["spec"]).await?;
        }
        Ok(())
    }

    /// A CloneSet that has no webhook is accepted with any template, so the server judges it as a ReplicaSet's.
    async fn check_pod_template(&self, spec: &Value) -> Result<(), ApiError> {
        let mut template = spec["template"].clone();
        if let Some(pod) = template.get_mut("spec").and_then(Value::as_object_mut) {
            let claims: Vec<_> = items(&spec["volumeClaimTemplates"]).map(|it| &it["metadata"]["name"]).collect();
            let own = items(&spec["template"]["spec"]["volumes"]).filter(|it| !claims.contains(&&it["name"])).cloned();
            let claimed = claims.iter().map(|name| json!({"name": name, "emptyDir": {}}));
            pod.insert("volumes".into(), own.chain(claimed).collect());
        }
        let spec = json!({"replicas": 0, "selector": spec["selector"], "template": template});
        let stand_in = json!({"metadata": {"generateName": "cloneset-template-"}, "spec": spec});
        let namespace = escape(self.object.id.namespace().unwrap_or_default());
        let request = Request::create(format!("/apis/apps/v1/namespaces/{namespace}/replicasets"), &stand_in);
        self.cluster.client.call(request.dry_run()).await.map(drop)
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

    fn is_stateful_set(&self) -> bool {
        self.object.id.pair() == ("apps", "StatefulSet")
    }

    /// A StatefulSet leaves its pods to its successor, and must not take its PersistentVolumeClaims with it. Under a new
    /// selector the pods have to go: with it if no claim is at stake, which no crash can interrupt, or else one by one.
    async fn manner(&self, old: &Metadata, live: Option<&Value>) -> Result<(Propagation, Strays), ApiError> {
        let Some(spec) = live.filter(|_| self.is_stateful_set()).map(|live| &live["spec"]) else {
            return Ok((Propagation::Background, Vec::new()));
        };
        if spec["selector"] == self.manifest()["spec"]["selector"] {
            return Ok((Propagation::Orphan, Vec::new()));
        }
        if spec["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] != "Delete"
            && self.cluster.inspector().owned_claims(&self.object.id, old).await? == Contents::Nothing
        {
            return Ok((Propagation::Background, Vec::new()));
        }
        Ok((Propagation::Orphan, self.pods_and_revisions(old).await?))
    }

    pub(super) async fn recreate(
        &self,
        old: &Metadata,
        live: Option<&Value>,
        fields: String,
    ) -> Result<Delivered, SendError> {
        let (propagation, strays) = self.manner(old, live).await?;
        self.cluster.delete(self.path(), old, propagation).await?;
        match self.succeed(old, strays, fields.clone()).await {
            Err(error) => Err(SendError::Halfway { fields, error }),
            Ok(delivered) => Ok(delivered),
        }
    }

    /// The rest of a re-creation, after the delete.
    async fn succeed(&self, old: &Metadata, strays: Strays, fields: String) -> Result<Delivered, ApiError> {
        // The new StatefulSet would not adopt these, and they hold the names of its pods.
        for (path, stray) in strays {
            let options = json!({"preconditions": {"uid": stray.uid}});
            match self.cluster.client.call(Request::delete(path, &options)).await {
                Err(error) if !error.says_gone(&stray.name) && !error.is_conflict() => return Err(error),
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

    async fn pods_and_revisions(&self, owner: &Metadata) -> Result<Strays, ApiError> {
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
