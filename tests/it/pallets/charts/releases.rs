//! A chart's life in a cluster.

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{
    super::{command, run},
    crd, pallet,
};
use crate::support::{Shop, running::Ran, shop, stdout_of};

const WORKLOADS: &str = r#"
{{- range $kind := list "Deployment" "StatefulSet" "DaemonSet" }}
---
apiVersion: apps/v1
kind: {{ $kind }}
metadata:
  name: {{ $.Release.Name }}
spec:
  selector:
    matchLabels: {app: {{ lower $kind }}}
  template:
    metadata:
      labels:
        app: {{ lower $kind }}
        app.kubernetes.io/managed-by: {{ $.Release.Service }}
        helm.sh/chart: {{ $.Chart.Name }}-{{ $.Chart.Version }}
      annotations:
        checksum/settings: {{ toJson $.Values.settings | sha256sum }}
    spec:
      nodeSelector:
      containers:
        - name: main
          image: app:{{ $.Values.tag }}
          resources: {limits: {cpu: 0.5}}
{{- end }}
"#;

/// A Job that makes a certificate, with an account that is a hook too, and that Kubernetes deletes when it ends.
const HOOKS: &str = r#"
apiVersion: v1
kind: ServiceAccount
metadata:
  name: certify
  annotations: {helm.sh/hook: "pre-install,pre-upgrade,post-install,post-upgrade", helm.sh/hook-delete-policy: hook-succeeded}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: certify
  annotations: {helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-delete-policy: hook-succeeded}
spec:
  ttlSecondsAfterFinished: 0
  template:
    spec:
      serviceAccountName: certify
      restartPolicy: OnFailure
      containers: [{name: main, image: "certify:{{ .Values.tag }}"}]
"#;

fn chart(shop: &Shop, namespace: &str) -> TempDir {
    let entry = format!("{{name: web, chart: web, namespace: {namespace}, values: {{tag: '${{tag}}'}}}}");
    let files = [
        ("values.yaml", "settings: {a: b}"),
        ("crds/oven.yaml", &crd(&format!("{}.test", shop.name), "Oven", "Namespaced")),
        ("templates/workloads.yaml", WORKLOADS),
        ("templates/hooks.yaml", HOOKS),
    ];
    pallet(&format!("parameters: {{tag: {{}}}}\ncharts: [{entry}]"), &files)
}

/// The UID of each pod of the workloads, and the generation of each of those.
fn running(shop: &Shop) -> [String; 2] {
    [
        shop.kubectl(&["get", "pods", "-l", "app", "-o", "jsonpath={.items[*].metadata.uid}"]),
        shop.kubectl(&["get", "deploy,sts,ds", "-o", "jsonpath={range .items[*]}{.metadata.uid}{.spec}{end}"]),
    ]
}

#[tokio::test]
async fn a_release_that_helm_installed_is_adopted_with_no_pod_restarted() {
    for way in ["--server-side=true", "--server-side=false"] {
        let shop = shop().await;
        let dir = chart(&shop, &shop.name);
        let mut helm = command("helm", &dir, &format!("install web web {way} -n {} --set tag=1 --wait", shop.name));
        helm.envs(["HELM_CACHE_HOME", "HELM_CONFIG_HOME"].map(|it| (it, dir.path().join(".helm"))));
        stdout_of(helm.arg("--kubeconfig").arg(shop.cluster.kubeconfig()));
        let before = running(&shop);
        assert!(before[0].split(' ').count() >= 3, "{before:?}");

        run("lumper", &dir, &format!("push . {}/till:v1", shop.repo));
        let pallet = shop.unpack("till", json!({"tag": "v1", "parameters": {"tag": "1"}})).await;
        pallet.ready().await;
        shop.kubectl(&["delete", "secret", "-l", "owner=helm,name=web"]);
        pallet.request().await.ready().await;
        assert_eq!(running(&shop), before);
        assert_eq!(
            shop.get("Deployment/web").await["metadata"]["annotations"]["meta.helm.sh/release-name"],
            Value::Null
        );
    }
}

#[tokio::test]
async fn a_chart_installs_upgrades_and_goes_with_the_namespace_that_its_hooks_need() {
    let shop = shop().await;
    let namespace = format!("{}-web", shop.name);
    let dir = chart(&shop, &namespace);
    std::fs::create_dir(dir.path().join("runtime")).unwrap();
    std::fs::write(dir.path().join("runtime/home.yaml"), crate::support::manifests::namespace(&namespace)).unwrap();
    run("lumper", &dir, &format!("push . {}/till:v1", shop.repo));
    let runs =
        || shop.requests().iter().filter(|it| it.resource == "jobs" && it.verb == "patch" && it.code == 201).count();

    let pallet = shop.unpack("till", json!({"tag": "v1", "parameters": {"tag": "1"}})).await;
    pallet.ready().await;
    shop.gone("Job/@shop@-web/certify").await;
    pallet.set(json!({"interval": "1h"})).await.ready().await;
    assert_eq!(runs(), 1);

    pallet.set(json!({"parameters": {"tag": "2"}})).await.ready().await;
    let web = shop.get("Deployment/@shop@-web/web").await;
    assert_eq!((&web["spec"]["template"]["spec"]["containers"][0]["image"], runs()), (&json!("app:2"), 2));

    pallet.delete().await.gone().await;
    shop.gone("Namespace/@shop@-web").await;
    shop.gone("CustomResourceDefinition/ovens.@shop@.test").await;
}

#[tokio::test]
async fn a_release_s_namespace_is_created_and_never_deleted() {
    let shop = shop().await;
    let dir = chart(&shop, &format!("{}-web", shop.name));
    run("lumper", &dir, &format!("push . {}/till:v1", shop.repo));
    let pallet = shop.unpack("till", json!({"tag": "v1", "parameters": {"tag": "1"}})).await;
    pallet.ready().await;

    let diff = |tag: &str| {
        let mut diff = shop.cluster.lumper();
        Ran::of(diff.current_dir(&dir).args(["diff", &shop.fill("@shop@-till"), ".", "--set", tag]))
    };
    diff("tag=1").exits(0);
    diff("tag=2").exits(1).says("app:2");

    pallet.delete().await.gone().await;
    shop.gone("Deployment/@shop@-web/web").await;
    assert_eq!(shop.get("Namespace/@shop@-web").await["status"]["phase"], "Active");
}
