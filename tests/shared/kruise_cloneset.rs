//! The CloneSet runs that were recorded from OpenKruise, replayed on our definition and on OpenKruise's own.

use std::collections::BTreeMap;

use futures::future::join_all;
use lumper::kruise::{Served, serve};
use serde_json::{Value, json};

use crate::{
    cloneset_rig::{Rig, STATE, Trail, is_available, is_terminating, name, our_definition, uids},
    kruise_crds::{assert_covers, scenarios, upstream_definition, verdict},
    support::{SIMULATE, eventually, kruise::with_definitions},
};

/// It uses `disablePVCReuse`, which came after the version of the API that is served.
const BEYOND_THE_API: &str = "cloneset-disable-pvc-reuse";
const LATER_FIELDS: [&str; 7] = [
    "spec.scaleStrategy.disablePVCReuse",
    "spec.scaleStrategy.maxUnavailable",
    "spec.lifecycle.preNormal",
    "spec.lifecycle.preDelete.markPodNotReady",
    "spec.lifecycle.inPlaceUpdate.markPodNotReady",
    "status.expectedUpdatedReplicas",
    "status.updatedAvailableReplicas",
];
const REVISIONS: [&str; 2] = ["currentRevision", "updateRevision"];
const COUNTS: [&str; 5] = ["replicas", "readyReplicas", "availableReplicas", "updatedReplicas", "updatedReadyReplicas"];

#[tokio::test]
async fn recorded_runs_end_alike_on_our_definition() {
    replay_all(our_definition(), true).await;
}

#[tokio::test]
async fn recorded_runs_end_alike_on_openkruises_definition() {
    replay_all(upstream_definition("clonesets"), false).await;
}

#[test]
fn our_definition_has_every_name_column_and_field_of_openkruises_but_the_later_ones() {
    let mut theirs = upstream_definition("clonesets");
    let version = &mut theirs["spec"]["versions"][0];
    // Theirs gives these two no type at all.
    for unlike in LATER_FIELDS.into_iter().chain(["spec.template", "spec.volumeClaimTemplates"]) {
        let (parent, field) = unlike.rsplit_once('.').unwrap();
        let pointer = format!("/schema/openAPIV3Schema.{parent}").replace('.', "/properties/") + "/properties";
        version.pointer_mut(&pointer).unwrap().as_object_mut().unwrap().remove(field).unwrap();
    }
    assert_covers(&our_definition(), &theirs);
}

async fn replay_all(definition: Value, schema_refuses: bool) {
    let mut scenarios = scenarios("cloneset-");
    scenarios.retain(|scenario| scenario["name"] != BEYOND_THE_API);
    assert_eq!(scenarios.len(), 16);

    let cluster = with_definitions(true, &[definition]);
    tokio::spawn(serve(cluster.client().await, vec![Served::CloneSet]));
    join_all(scenarios.iter().map(async |scenario| {
        let rig = Rig::new(&cluster).await;
        Replay {
            rig,
            schema_refuses,
            revisions: Vec::new(),
            pods: Vec::new(),
            claims: Vec::new(),
            names: <_>::default(),
        }
        .run(scenario)
        .await;
    }))
    .await;
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

struct Replay {
    rig: Rig,
    schema_refuses: bool,
    /// In the order in which they appeared.
    revisions: Vec<Value>,
    /// As of the last observation.
    pods: Vec<Value>,
    claims: Vec<Value>,
    /// From the recorded names of pods to ours.
    names: BTreeMap<String, String>,
}

impl Replay {
    async fn run(mut self, scenario: &Value) {
        for (number, step) in (1..).zip(items(&scenario["steps"])) {
            let place = format!("{} step {number}", scenario["name"]);
            let recorded = items(&scenario["observed"]).iter().find(|it| it["afterStep"] == number);
            let answer = self.act(step).await;
            match recorded {
                Some(recorded) if recorded["httpStatus"] == 422 => self.expect_harmless(step, answer, &place).await,
                Some(recorded) => {
                    answer.unwrap();
                    self.expect(step, recorded, summary(recorded, scenario), &place).await;
                }
                None => answer.unwrap(),
            }
        }
    }

    async fn act(&self, step: &Value) -> Result<(), String> {
        let rig = &self.rig;
        let pod = step["pod"].as_str().map(|recorded| format!("pods/{}", self.names[recorded]));
        let simulate = |word: &str| json!({"metadata": {"annotations": {SIMULATE: word}}});
        let mut patch = step["mergePatch"].clone();
        for named in
            patch.pointer_mut("/spec/scaleStrategy/podsToDelete").and_then(Value::as_array_mut).into_iter().flatten()
        {
            *named = self.names.get(named.as_str().unwrap()).map_or(named.clone(), |ours| json!(ours));
        }
        match (step["do"].as_str().unwrap(), pod) {
            ("apply", _) => {
                let mut manifest = step["manifest"].clone();
                manifest["metadata"]["namespace"] = json!(rig.namespace);
                rig.create("clonesets", &manifest).await?;
            }
            ("delete the CloneSet", _) => rig.delete("clonesets/web").await,
            ("delete a pod by hand", Some(pod)) => rig.delete(&pod).await,
            ("the kubelet reports one pod not ready", Some(pod)) => _ = rig.patch(&pod, &simulate("unready")).await?,
            ("change the image; the kubelet keeps new pods not ready", _) => {
                patch["spec"]["template"]["spec"]["containers"][0]["image"] = "registry.example/app:unready".into();
                rig.patch("clonesets/web", &patch).await?;
            }
            (_, pod) => _ = rig.patch(pod.as_deref().unwrap_or("clonesets/web"), &patch).await?,
        }
        Ok(())
    }

    /// OpenKruise's webhook refused the step. Here a schema or a condition does, and an unknown name is dropped.
    async fn expect_harmless(&self, step: &Value, answer: Result<(), String>, place: &str) {
        if step["mergePatch"]["spec"]["scaleStrategy"].is_object() {
            answer.unwrap();
            self.rig.until(place, |set| set["spec"]["scaleStrategy"] == json!({})).await;
        } else if self.schema_refuses {
            assert!(answer.unwrap_err().contains("partition"), "{place}");
        } else {
            assert!(self.rig.complaint("InvalidSpec").await.contains("partition"), "{place}");
        }
        assert_eq!(self.rig.trail().await.versions.len(), 0, "{place}");
    }

    async fn expect(&mut self, step: &Value, recorded: &Value, expected: Value, place: &str) {
        let (pods, claims) = (self.pods.clone(), self.claims.clone());
        // The recording's kubelet had been told to hold back every pod of this image, and was now told to stop.
        let releases = place.contains("paused") && recorded["afterStep"].as_u64() > Some(2);
        eventually(place, async || {
            if releases {
                self.rig.until(place, |_| true).await;
                for pod in self.rig.pods().await.iter().filter(|pod| !is_available(pod)) {
                    let ready = json!({"metadata": {"annotations": {SIMULATE: "succeed"}}});
                    self.rig.patch(&format!("pods/{}", name(pod)), &ready).await?;
                }
            }
            let seen = self.observe(recorded, &pods, &claims).await;
            if seen == expected { Ok(()) } else { Err(format!("\n  expected {expected}\n  seen     {seen}")) }
        })
        .await;

        let trail = self.rig.trail().await;
        assert!(trail.peak as u64 <= recorded["peakPods"].as_u64().unwrap(), "{place}: {} pods", trail.peak);
        let least = trail.least_available;
        assert!(least as u64 >= recorded["minAvailable"].as_u64().unwrap(), "{place}: {least} available");
        if let Some(order) = recorded.get("updateOrderByLabels") {
            assert_eq!(update_order(&trail), *order, "{place}");
        }
        let survives = |ours: &String| self.pods.iter().any(|pod| name(pod) == ours);
        if recorded["namedPodGone"] == true {
            let named = step.get("pod").unwrap_or(&step["mergePatch"]["spec"]["scaleStrategy"]["podsToDelete"][0]);
            assert!(!survives(&self.names[named.as_str().unwrap()]), "{place}");
        }
        self.match_names(recorded);
    }

    /// The cluster, in the terms of [`summary`]. The status is read first: the writes that it reports precede it.
    async fn observe(&mut self, recorded: &Value, pods_before: &[Value], claims_before: &[Value]) -> Value {
        let set = self.rig.list("clonesets").await.pop().unwrap_or_default();
        let status = &set["status"];
        if status["observedGeneration"] != set["metadata"]["generation"] {
            return "a status of an older spec".into();
        }
        if !self.revisions.contains(&status["updateRevision"]) {
            self.revisions.push(status["updateRevision"].clone());
        }
        (self.pods, self.claims) = (self.rig.pods().await, self.rig.list("persistentvolumeclaims").await);
        let same = |object: &Value, before: &[Value]| uids(before).contains(&&object["metadata"]["uid"]);
        let pod = |pod: &Value| json!([self.revision_of(pod), is_available(pod), same(pod, pods_before)]);
        let claim = |claim: &Value| json!([same(claim, claims_before), is_terminating(claim)]);
        let history = self.rig.list("controllerrevisions").await;
        let history = history.iter().map(|it| json!([it["revision"], self.alias(&it["metadata"]["name"])]));
        json!({
            "pods": sorted(self.pods.iter().map(pod)),
            "claims": sorted(self.claims.iter().map(claim)),
            "history": recorded.get("controllerRevisions").map(|_| sorted(history)),
            "counts": COUNTS.map(|count| &status[count]),
            "revisions": REVISIONS.map(|field| self.alias(&status[field])),
            "verdict": (!set.is_null()).then(|| verdict(&set)),
            "scaleStrategy": recorded.get("scaleStrategy").map(|_| &set["spec"]["scaleStrategy"]),
        })
    }

    fn alias(&self, revision: &Value) -> Option<String> {
        let at = self.revisions.iter().position(|known| known == revision && !known.is_null())?;
        Some(format!("r{}", at + 1))
    }

    fn revision_of(&self, pod: &Value) -> Option<String> {
        self.alias(&pod["metadata"]["labels"]["controller-revision-hash"])
    }

    /// Pairs each recorded pod with one of ours in the same state, for the steps that name a pod.
    fn match_names(&mut self, recorded: &Value) {
        let mut ours: Vec<_> =
            self.pods.iter().map(|pod| (self.revision_of(pod), is_available(pod), name(pod))).collect();
        let state = |pod: &Value| (pod["revision"].as_str().map(String::from), pod["available"] == true);
        let mut theirs: Vec<_> =
            items(&recorded["pods"]).iter().map(|pod| (state(pod), pod["name"].as_str())).collect();
        ours.sort();
        theirs.sort();
        self.names =
            theirs.iter().zip(ours).map(|((_, theirs), (.., ours))| (theirs.unwrap().into(), ours.into())).collect();
    }
}

/// What must be alike: all of an observation but names, times and the order of events.
fn summary(recorded: &Value, scenario: &Value) -> Value {
    let alias = |revision: &Value| {
        let mut aliases = items(&scenario["observed"]).iter().filter_map(|it| it["revisions"].as_object()).flatten();
        aliases.find(|(_, name)| *name == revision).map(|(alias, _)| alias)
    };
    let pods = items(&recorded["pods"]).iter().map(|pod| json!([pod["revision"], pod["available"], pod["sameUid"]]));
    json!({
        "pods": sorted(pods),
        "claims": sorted(items(&recorded["pvcs"]).iter().map(|claim| json!([claim["sameUid"], claim["terminating"]]))),
        "history": recorded.get("controllerRevisions").map(|all| sorted(items(all).iter().map(|it| json!([it[0], alias(&it[1])])))),
        "counts": COUNTS.map(|count| &recorded["status"][count]),
        "revisions": REVISIONS.map(|field| alias(&recorded["status"][field])),
        "verdict": recorded["verdict"],
        "scaleStrategy": recorded["scaleStrategy"],
    })
}

fn sorted(values: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut values: Vec<_> = values.collect();
    values.sort_by_key(Value::to_string);
    values
}

/// The labels that were put on the pods by hand, in the order in which the pods began to update.
fn update_order(trail: &Trail) -> Value {
    let mut updating: Vec<_> =
        trail.versions.iter().filter(|pod| pod["metadata"]["labels"][STATE] == "Updating").collect();
    updating.dedup_by_key(|pod| name(pod).to_owned());
    let by_hand = |pod: &&Value| {
        let mut labels = pod["metadata"]["labels"].as_object().unwrap().clone();
        labels.retain(|key, _| key == "slot" || key == "rank");
        Value::Object(labels)
    };
    updating.iter().map(by_hand).collect()
}
