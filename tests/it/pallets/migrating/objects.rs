//! The pallets hold what Flux would have applied.

use lumper::manifest::read_values;
use serde_json::{Value, json};

use super::{super::command, Migrated, WEB, flux, kustomization, run};
use crate::support::{
    manifests::{config_map, namespace},
    sops::{AgeKey, DATA_ONLY},
    stdout_of, tool,
};

const CHART: [(&str, &str); 3] = [
    ("charts/queue/Chart.yaml", "{apiVersion: v2, name: queue, version: 1.0.0}"),
    ("charts/queue/values.yaml", "{size: 1, host: none, tls: {enabled: false, mode: soft}}"),
    (
        "charts/queue/templates/settings.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n  namespace: {{ .Release.Namespace }}\n\
         data:\n  size: '{{ add .Values.size 1 }}'\n  host: {{ .Values.host | quote }}\n  script: echo ${HOME}\n\
         {{- if .Values.tls.enabled }}\n  tls: {{ .Values.tls.mode }}\n{{- end }}\n",
    ),
];

fn release(name: &str, more: Value) -> String {
    let source = json!({"kind": "GitRepository", "name": "flux-system", "namespace": "flux-system"});
    let spec = json!({"chart": {"spec": {"chart": "./charts/queue", "sourceRef": source}}});
    flux("HelmRelease", name, crate::support::merged(spec, more))
}

/// Without Flux's own objects and labels.
fn parsed(text: &str) -> Vec<Value> {
    let mut objects = read_values("output", text.as_bytes()).unwrap();
    objects.retain(|object| !object["apiVersion"].as_str().unwrap().contains("fluxcd.io"));
    for metadata in objects.iter_mut().map(|object| object["metadata"].as_object_mut().unwrap()) {
        if let Some(labels) = metadata.get_mut("labels").and_then(Value::as_object_mut) {
            labels.retain(|key, _| !key.starts_with("kustomize.toolkit.fluxcd.io/n"));
        }
        metadata.retain(|_, value| *value != json!({}));
    }
    objects.sort_by_key(|item| (item["kind"].to_string(), item["metadata"]["name"].to_string()));
    objects
}

fn flux_build(repo: &Migrated, name: &str, path: &str) -> String {
    let args =
        format!("build kustomization {name} --dry-run --path {path} --kustomization-file clusters/a/{name}.yaml");
    run("flux", repo.dir.path().join("repo"), &args)
}

#[test]
fn overrides_and_variables_give_what_flux_build_gives() {
    let overrides = json!({
        "targetNamespace": "shop",
        "namePrefix": "x-",
        "components": ["../../extra"],
        "images": [{"name": "web", "newTag": "3"}],
        "commonMetadata": {"labels": {"team": "tills"}, "annotations": {"owner": "it"}},
        "patches": [{"target": {"kind": "Deployment"}, "patch": "- {op: add, path: /spec/paused, value: false}"}],
    });
    let variables = json!({"targetNamespace": "shop", "postBuild": {"substitute": {"count": "4", "town": "Leeds"}}});
    let script = config_map("script", "${town} ${town^^} ${other:=x} $${town} $${HOME} $$ $1");
    let repo = Migrated::from(&[
        ("clusters/a/overlay.yaml", &kustomization("overlay", "./apps/live", overrides)),
        ("clusters/a/loose.yaml", &kustomization("loose", "./loose", variables)),
        ("apps/base/kustomization.yaml", "resources: [web.yaml]\nconfigMapGenerator: [{name: a, files: [a.txt]}]"),
        ("apps/base/a.txt", "${left}"),
        ("apps/base/web.yaml", WEB),
        ("apps/live/kustomization.yaml", "resources: [../base]\nnamePrefix: y-\nimages: [{name: web, newName: old}]"),
        (
            "extra/kustomization.yaml",
            "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nreplicas: [{name: web, count: 2}]",
        ),
        ("loose/deep/web.yml", &WEB.replace("spec:\n  selector", "spec:\n  replicas: \"${count}\"\n  selector")),
        ("loose/own/kustomization.yaml", "resources: [script.yaml]"),
        ("loose/own/script.yaml", &script),
        ("loose/own/unlisted.yaml", &config_map("unlisted", "")),
        ("loose/notes.txt", "no manifest"),
    ]);
    assert!(!repo.said.contains("Not carried over"), "{}", repo.said);
    for (name, path, count) in [("overlay", "apps/live", 2), ("loose", "loose", 2)] {
        let ours = repo.rendered(&format!("a/{name}"));
        assert_eq!((ours.len(), &ours), (count, &parsed(&flux_build(&repo, name, path))), "{name}");
    }
    assert!(repo.dir.path().join("out/a/overlay/runtime/source/apps/base/a.txt").is_file());
}

#[test]
fn a_helm_release_gives_what_helm_template_gives_with_the_values_that_flux_merges() {
    tool("helm");
    let variables = json!({"substitute": {"size": "5"}, "substituteFrom": [{"kind": "Secret", "name": "site"}]});
    let spec = json!({
        "targetNamespace": "queues",
        "install": {"createNamespace": true},
        "valuesFrom": [{"kind": "ConfigMap", "name": "values"}],
        "values": {"size": "${size}", "host": "${host}", "tls": {"mode": "soft"}},
    });
    let files = [
        ("clusters/a/apps.yaml", &*kustomization("apps", "./apps", json!({"postBuild": variables}))),
        ("apps/release.yaml", &release("shop/queue", spec)),
        (
            "apps/hard.yaml",
            "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: queue, namespace: shop}, spec: {values: {tls: {mode: hard}}}}",
        ),
        ("apps/values.yaml", "tls: {enabled: true, mode: none}"),
        (
            "apps/kustomization.yaml",
            "namespace: shop\nresources: [release.yaml]\npatches: [{path: hard.yaml}]\n\
             configMapGenerator: [{name: values, files: [values.yaml], options: {disableNameSuffixHash: true}}]",
        ),
    ];
    let repo = Migrated::from(&[&files[..], &CHART].concat());
    let values = "--set size=5,host=q.test,tls.enabled=true,tls.mode=hard";
    let helm =
        run("helm", repo.dir.path().join("repo"), &format!("template queues-queue charts/queue -n queues {values}"));
    let mut ours = repo.rendered("a/apps --set host=q.test");
    assert_eq!(ours.pop().unwrap()["metadata"]["name"], "queues");
    assert_eq!(ours.pop().unwrap()["metadata"]["name"], "values");
    assert_eq!(ours, parsed(&helm));
    let source = json!({"kind": "Secret", "name": "site", "namespace": "flux-system"});
    assert_eq!(
        repo.entries("a"),
        json!([{"name": "apps", "parametersFrom": [source], "prune": true, "timeout": "5m"}])
    );
}

#[test]
fn a_sops_file_is_carried_over_unopened_beside_a_chart() {
    tool("helm");
    let key = AgeKey::generate();
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {password: swordfish}\n";
    let spec = json!({"targetNamespace": "shop", "decryption": {"provider": "sops", "secretRef": {"name": "age"}}});
    let files = [
        ("clusters/a/apps.yaml", &*kustomization("apps", "apps", spec)),
        ("apps/login.yaml", &key.encrypt("login.yaml", secret, &DATA_ONLY)),
        ("apps/.sops.yaml", "creation_rules: []"),
        ("apps/release.yaml", &(release("queue", json!({})) + &namespace("shop"))),
    ];
    let repo = Migrated::from(&[&files[..], &CHART].concat());
    let mut render = command("lumper", &repo.dir, "render out/a/apps");
    let objects = parsed(&stdout_of(render.env("SOPS_AGE_KEY_FILE", key.file())));
    assert_eq!(Vec::from_iter(objects.iter().map(|it| &it["kind"])), ["ConfigMap", "Namespace", "Secret"]);
    assert_eq!(
        (&objects[2]["data"]["password"], &objects[2]["metadata"]["namespace"]),
        (&json!("c3dvcmRmaXNo"), &json!("shop"))
    );
    assert_eq!(repo.entries("a")[0]["decryption"], json!({"secretRef": {"name": "age", "namespace": "flux-system"}}));
}

#[test]
fn what_cannot_be_carried_over_exactly_stays_for_flux_with_its_source_and_is_listed() {
    let from = |kind: &str, name: &str| json!({"kind": kind, "name": name});
    let chart =
        |name: &str| json!({"spec": {"chart": "db", "version": "1.x", "sourceRef": from("HelmRepository", name)}});
    let apps = [
        flux("HelmRepository", "kept", json!({"url": "https://kept.test"})),
        flux("HelmRelease", "secret", json!({"chart": chart("kept"), "valuesFrom": [from("Secret", "db")]})),
        flux("HelmRelease", "patched", json!({"chart": chart("kept"), "postRenderers": [{"kustomize": {}}]})),
        flux("HelmRelease", "lost", json!({"chart": chart("nowhere")})),
        flux("GitRepository", "other", json!({"url": "https://git.test/other"})),
        kustomization("foreign", "./", json!({"sourceRef": from("GitRepository", "other")})),
        kustomization("remote", "./remote", json!({})),
        kustomization("typo", "./aps", json!({})),
        flux("Alert", "chat", json!({})),
    ];
    let charts = flux("HelmRepository", "gone", json!({"url": "https://gone.test"}))
        + &flux("HelmRelease", "db", json!({"chart": chart("gone")}));
    let roots = kustomization("apps", "apps", json!({"ignore": [{}]})) + &kustomization("db", "db", json!({}));
    let repo = Migrated::from(&[
        ("clusters/a/all.yaml", &roots),
        ("apps/all.yaml", &apps.concat()),
        ("db/all.yaml", &charts),
        ("remote/kustomization.yaml", "resources: ['https://git.test/base']"),
    ]);
    let kept = "GitRepository/other HelmRelease/lost HelmRelease/patched HelmRelease/secret HelmRepository/kept \
                Kustomization/foreign Kustomization/remote Kustomization/typo";
    assert_eq!(repo.names("a/apps").join(" "), kept);
    assert!(
        repo.rendered("a/apps").iter().all(|it| it["metadata"]["annotations"][lumper::api::names::PRUNE] == "disabled")
    );
    let chart =
        json!({"name": "db", "chart": "db", "repo": "https://gone.test", "version": "1.x", "namespace": "flux-system"});
    assert_eq!(repo.documents("a/db/pallet.yaml"), [json!({"name": "db", "charts": [chart]})]);
    let replaced = repo.documents("a/replaced.yaml");
    let replaced = replaced.iter().map(|it| format!("{} {}", it["kind"], it["metadata"]["name"]).replace('"', ""));
    assert_eq!(Vec::from_iter(replaced), ["Kustomization apps", "Kustomization db", "HelmRelease db"]);
    for words in [
        "apps/all.yaml:10: HelmRelease flux-system/secret: it is left to Flux: it takes values from Secret flux-system/db",
        "`postRenderers`",
        "HelmRepository flux-system/nowhere, is not in the repository",
        "GitRepository flux-system/other, is another repository",
        "left to Flux: remote/kustomization.yaml:1: ",
        "no folder \"./aps\"",
        "Alert chat is left out",
        "`ignore` is not carried over",
        "version is a range",
    ] {
        assert!(repo.said.contains(words), "no {words:?} in:\n{}", repo.said);
    }
}

#[test]
fn charts_in_folders_of_one_name_stay_apart() {
    tool("helm");
    let from = |name: &str| release(name, json!({})).replace("./charts/queue", &format!("{name}/chart"));
    let repo = Migrated::from(&[
        ("clusters/a/all.yaml", &(from("web") + &from("db") + &kustomization("none", "none", json!({})))),
        ("none/kustomization.yaml", "resources: []"),
        ("web/chart/Chart.yaml", CHART[0].1),
        ("web/chart/templates/all.yaml", &config_map("of-web", "")),
        ("db/chart/Chart.yaml", CHART[0].1),
        ("db/chart/templates/all.yaml", &config_map("of-db", "")),
    ]);
    assert_eq!(repo.names("a/cluster"), ["ConfigMap/of-db", "ConfigMap/of-web"]);
}
