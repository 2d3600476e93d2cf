//! The health rules, on what the real controllers write.

use lumper::{
    api::GroupKind,
    health::{Cause, Health, pod_trouble},
    kinds::{self, assess},
};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::support::{eventually, kubectl, sandbox, unique};

struct Workload {
    kind: GroupKind,
    name: String,
}

impl Workload {
    /// `spec` needs neither a selector nor a template.
    fn create(kind: &str, image: &str, mut spec: Value) -> Self {
        let name = unique("judged");
        spec["selector"] = json!({"matchExpressions": [{"key": "app", "operator": "In", "values": [name]}]});
        spec["template"]["metadata"] = json!({"labels": {"app": name}});
        spec["template"]["spec"]["containers"] = json!([{"name": "app", "image": image}]);
        sandbox().apply(json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}));
        Self { kind: GroupKind::new("apps", kind), name }
    }

    async fn becomes(&self, expected: Health) -> Value {
        let path = format!("/apis/apps/v1/namespaces/default/{}s/{}", self.kind.kind.to_lowercase(), self.name);
        eventually(&format!("{} to be {expected:?}", self.kind), async || {
            let object = sandbox().get(&path).await?;
            let health = assess(&self.kind, &object, false);
            if health == expected { Ok(object) } else { Err(format!("{health:?}")) }
        })
        .await
    }

    fn patch(&self, spec: Value) {
        kubectl(&["patch", &self.kind.kind, &self.name, "--patch", &json!({"spec": spec}).to_string()]);
    }
}

fn image(image: &str) -> Value {
    json!({"template": {"spec": {"containers": [{"name": "app", "image": image}]}}})
}

#[tokio::test]
async fn a_deadline_fails_only_the_generation_that_missed_it() {
    let web = Workload::create("Deployment", "web:missing", json!({"progressDeadlineSeconds": 2}));
    let object = web.becomes(Health::Failed("ProgressDeadlineExceeded: 0 of 1 pods available".into())).await;

    let selector = kinds::of(web.kind.pair()).pods.selector(&object).unwrap();
    let pods = format!("/api/v1/pods?labelSelector={}", utf8_percent_encode(&selector, NON_ALPHANUMERIC));
    eventually("its pod to say why", async || {
        let trouble = pod_trouble(&sandbox().get(&pods).await?["items"][0], None);
        let refused = trouble.as_ref().is_some_and(|t| t.cause == Cause::PullRefused && t.message.contains(&web.name));
        if refused { Ok(()) } else { Err(format!("{trouble:?}")) }
    })
    .await;

    web.patch(json!({"progressDeadlineSeconds": 600}));
    let object = web.becomes(Health::InProgress("0 of 1 pods available".into())).await;
    assert!(object["status"].to_string().contains("ProgressDeadlineExceeded"), "the stale condition is the trap");

    web.patch(image("web:2"));
    web.becomes(Health::Ready).await;
}

#[tokio::test]
async fn a_stateful_set_is_ready_at_its_partition() {
    let spec = json!({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": 2}}});
    let db = Workload::create("StatefulSet", "db:1", spec);
    db.becomes(Health::Ready).await;
    db.patch(image("db:2"));
    assert_eq!(db.becomes(Health::Ready).await["status"]["updatedReplicas"], 1);
}

#[tokio::test]
async fn a_daemon_set_that_selects_no_node_is_ready() {
    let spec = json!({"template": {"spec": {"nodeSelector": {"kubernetes.io/os": "windows"}}}});
    Workload::create("DaemonSet", "agent:crash", spec).becomes(Health::Ready).await;
}
