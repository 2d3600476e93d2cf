//! The sandbox itself: its simulated nodes, its handles for breaking things, and how it ends.

use std::{
    fs,
    io::{BufRead, BufReader},
    net::{TcpListener, TcpStream},
    os::unix::fs::PermissionsExt,
    path::Path,
    process::{Command, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{
    self, Cluster, Options, SIMULATE, eventually, eventually_blocking, kubectl, running::Ran, sandbox, unique,
};

fn pod(name: &str, image: &str) -> Value {
    let spec = json!({"containers": [{"name": "app", "image": image}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"app": name}}, "spec": spec})
}

fn pod_path(name: &str) -> String {
    format!("/api/v1/namespaces/default/pods/{name}")
}

fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

async fn until(cluster: &Cluster, path: &str, holds: impl Fn(&Value) -> bool) -> Value {
    eventually(path, async || {
        let object = cluster.get(path).await?;
        if holds(&object) { Ok(object) } else { Err(format!("{object:#}")) }
    })
    .await
}

async fn until_gone(path: &str) {
    eventually(path, async || match sandbox().get(path).await {
        Err(error) if error.contains("not found") => Ok(()),
        other => Err(format!("{other:?}")),
    })
    .await;
}

#[tokio::test]
async fn a_daemon_set_runs_on_both_nodes_with_no_addresses_and_can_be_deleted() {
    let name = unique("agent");
    let template = pod(&name, "agent:1");
    sandbox().apply(json!({
        "apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": name},
        "spec": {
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": template["spec"]},
        },
    }));
    let path = format!("/apis/apps/v1/namespaces/default/daemonsets/{name}");
    until(sandbox(), &path, |set| set["status"]["numberAvailable"] == 2).await;

    let columns = "--output=jsonpath={range .items[*]}{.spec.nodeName}{.status.podIP} {end}";
    let nodes = kubectl(&["get", "pods", "--selector", &format!("app={name}"), "--sort-by=.spec.nodeName", columns]);
    assert_eq!(nodes, "node-1 node-2 ");

    kubectl(&["delete", "daemonset", &name]);
    let pods = format!("/api/v1/namespaces/default/pods?labelSelector=app%3D{name}");
    until(sandbox(), &pods, |pods| pods["items"] == json!([])).await;
}

#[tokio::test]
async fn a_job_completes_or_fails_by_its_image() {
    for (image, outcome) in [("migrate:1", "Complete"), ("migrate:crash", "Failed")] {
        let name = unique("job");
        let spec = json!({"restartPolicy": "Never", "containers": [{"name": "app", "image": image}]});
        sandbox().apply(json!({
            "apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name},
            "spec": {"backoffLimit": 0, "template": {"spec": spec}},
        }));
        let path = format!("/apis/batch/v1/namespaces/default/jobs/{name}");
        until(sandbox(), &path, |job| condition(job, outcome)["status"] == "True").await;
    }
}

#[tokio::test]
async fn the_annotation_changes_a_running_pod() {
    let name = unique("moody");
    sandbox().apply(pod(&name, "web:missing"));
    let waiting = |pod: &Value| pod["status"]["containerStatuses"][0]["state"]["waiting"]["reason"].clone();
    until(sandbox(), &pod_path(&name), |pod| waiting(pod) == "ImagePullBackOff").await;

    kubectl(&["annotate", "pod", &name, &format!("{SIMULATE}=succeed")]);
    until(sandbox(), &pod_path(&name), |pod| condition(pod, "Ready")["status"] == "True").await;

    kubectl(&["annotate", "--overwrite", "pod", &name, &format!("{SIMULATE}=crash")]);
    let pod = until(sandbox(), &pod_path(&name), |pod| waiting(pod) == "CrashLoopBackOff").await;
    assert_eq!(condition(&pod, "Ready")["status"], "False");
}

#[tokio::test]
async fn ready_follows_a_gate_and_the_status_follows_an_image_changed_in_place() {
    let name = unique("gated");
    let mut gated = pod(&name, "web:1");
    gated["spec"]["readinessGates"] = json!([{"conditionType": "InPlaceUpdateReady"}]);
    gated["spec"]["initContainers"] = json!([{"name": "setup", "image": "setup:1"}]);
    sandbox().apply(gated);
    let path = pod_path(&name);
    let before = until(sandbox(), &path, |pod| condition(pod, "Ready")["reason"] == "ReadinessGatesNotReady").await;
    assert_eq!(before["status"]["initContainerStatuses"][0]["state"]["terminated"]["reason"], "Completed");

    for status in ["True", "False"] {
        let patch =
            json!({"status": {"conditions": [{"type": "InPlaceUpdateReady", "status": status, "reason": "Ours"}]}});
        kubectl(&["patch", "pod", &name, "--subresource=status", "--patch", &patch.to_string()]);
        until(sandbox(), &path, |pod| condition(pod, "Ready")["status"] == status).await;
    }

    kubectl(&["set", "image", &format!("pod/{name}"), "app=web:2"]);
    let app = |pod: &Value| pod["status"]["containerStatuses"][0].clone();
    let after = until(sandbox(), &path, |pod| app(pod)["image"] == "web:2").await;
    assert_eq!(app(&after)["restartCount"], 1);
    assert_ne!(app(&after)["imageID"], app(&before)["imageID"]);
    assert_eq!(condition(&after, "InPlaceUpdateReady")["reason"], "Ours");
}

#[tokio::test]
async fn a_claim_gets_a_volume_with_its_first_pod_and_loses_it_when_deleted() {
    let name = unique("data");
    sandbox().apply(json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    }));
    let mut user = pod(&name, "db:1");
    user["spec"]["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": name}}]);
    sandbox().apply(user);
    until(sandbox(), &pod_path(&name), |pod| pod["status"]["phase"] == "Running").await;

    let claim = format!("/api/v1/namespaces/default/persistentvolumeclaims/{name}");
    let volume = sandbox().get(&claim).await.unwrap()["spec"]["volumeName"].as_str().unwrap().to_owned();
    kubectl(&["delete", "pod,pvc", &name, "--wait=false"]);
    until_gone(&claim).await;
    until_gone(&format!("/api/v1/persistentvolumes/{volume}")).await;
}

#[tokio::test]
async fn a_load_balancer_gets_a_loopback_address() {
    let name = unique("front");
    kubectl(&["create", "service", "loadbalancer", &name, "--tcp=80"]);
    let path = format!("/api/v1/namespaces/default/services/{name}");
    until(sandbox(), &path, |service| service["status"]["loadBalancer"]["ingress"][0]["ip"] == "127.0.0.1").await;
}

#[test]
fn a_service_account_token_is_accepted_and_bound_by_rbac() {
    let token = kubectl(&["create", "token", "default"]);
    let mut config: Value = serde_json::from_slice(&fs::read(sandbox().kubeconfig()).unwrap()).unwrap();
    config["users"][0]["user"] = json!({"token": token.trim()});
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, config.to_string()).unwrap();

    let output = sandbox().kubectl_command().env("KUBECONFIG", file.path()).args(["get", "secrets"]).output().unwrap();
    let error = String::from_utf8_lossy(&output.stderr);
    assert!(error.contains(r#""system:serviceaccount:default:default" cannot list"#), "{error}");
}

#[test]
fn the_audit_log_holds_each_request_of_a_user_once() {
    let user = unique("auditor");
    let kubeconfig = sandbox().kubeconfig_for(&user).unwrap();
    let watch = "get --raw /api/v1/namespaces/default/limitranges?watch=true&timeoutSeconds=1";
    for args in [watch, &format!("create configmap {user} --dry-run=server"), &format!("create configmap {user}")] {
        support::stdout_of(sandbox().kubectl_command().env("KUBECONFIG", &kubeconfig).args(args.split(' ')));
    }
    let requests = eventually_blocking("the write to be logged", || {
        let requests = support::requests(&user);
        if requests.iter().any(|request| request.is_write()) { Ok(requests) } else { Err(format!("{requests:?}")) }
    });
    let seen = requests.iter().filter(|request| !request.resource.is_empty());
    let seen: Vec<_> = seen.map(|request| (request.verb.as_str(), request.code, request.is_write())).collect();
    assert_eq!(seen, [("watch", 200, false), ("create", 201, false), ("create", 201, true)]);
    assert!(support::requests("kubectl").iter().any(|request| request.user == user));
}

#[test]
fn the_api_server_dials_only_plain_loopback_addresses() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || listener.incoming().for_each(drop));

    // Both spellings lead to the listener above, so the test reaches nothing else even if the guard is broken.
    for (host, refused) in [("127.0.0.1", false), ("[::ffff:127.0.0.1]", true)] {
        let name = unique("hook");
        sandbox().apply(json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": name},
            "webhooks": [{
                "name": "hook.sandbox.test", "admissionReviewVersions": ["v1"], "sideEffects": "None",
                "clientConfig": {"url": format!("https://{host}:{port}/")},
                "objectSelector": {"matchLabels": {"app": name}},
                "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["services"]}],
            }],
        }));
        let error = eventually_blocking("the webhook to be called", || {
            let create = ["create", "service", "clusterip", &name, "--tcp=80", "--dry-run=server"];
            let error = String::from_utf8(sandbox().kubectl_command().args(create).output().unwrap().stderr).unwrap();
            if error.contains("failed calling webhook") { Ok(error) } else { Err(error) }
        });
        assert_eq!(error.contains("the sandbox dials only loopback"), refused, "{error}");
        kubectl(&["delete", "validatingwebhookconfiguration", &name]);
    }
}

#[tokio::test]
async fn the_api_server_and_the_registry_come_back_with_their_content() {
    let cluster = support::own_sandbox(Options { controller_manager: false, scheduler: false, ..Options::default() });
    let crane = |args: &[&str]| support::stdout_of(Command::new(support::tool("crane")).args(args));
    let (image, layer) = (format!("{}/shop:v1", cluster.registry()), cluster.folder().join("empty.tar"));
    fs::write(&layer, [0; 1024]).unwrap();
    let pushed = crane(&["append", "--new_layer", layer.to_str().unwrap(), "--new_tag", &image]);
    cluster.kubectl(&["create", "configmap", "kept"]);

    cluster.stop_registry().unwrap();
    assert!(TcpStream::connect(cluster.registry()).is_err());
    cluster.start_registry().unwrap();
    assert!(pushed.ends_with(&crane(&["digest", &image])));

    // Starting a sandbox tries another port when it sees these words.
    cluster.stop_api_server();
    let config: Value = serde_json::from_slice(&fs::read(cluster.kubeconfig()).unwrap()).unwrap();
    let address = config["clusters"][0]["cluster"]["server"].as_str().unwrap().trim_start_matches("https://");
    let squatter = eventually_blocking("the port", || TcpListener::bind(address).map_err(|error| error.to_string()));
    let error = cluster.start_api_server().unwrap_err().to_string();
    assert!(error.contains("address already in use"), "{error}");
    drop(squatter);

    cluster.restart_api_server().unwrap();
    cluster.get("/api/v1/namespaces/default/configmaps/kept").await.unwrap();
    let mut placed = pod("web", "web:1");
    placed["spec"]["nodeName"] = "node-1".into();
    cluster.apply(placed);
    until(&cluster, &pod_path("web"), |pod| pod["status"]["phase"] == "Running").await;

    let sleeper =
        cluster.spawn("sleeper", Command::new("sh").args(["-c", "echo $KUBECONFIG; exec sleep 600"])).unwrap();
    let kubeconfig = format!("{}\n", cluster.kubeconfig().display());
    eventually_blocking("its log", || if sleeper.log() == kubeconfig { Ok(()) } else { Err(sleeper.log()) });
    let folder = cluster.folder().to_owned();
    drop(cluster);
    assert!(!folder.exists());
    let mut sleeper = sleeper;
    eventually_blocking("it to end with the sandbox", || sleeper.check().err().ok_or("it runs".into()));
}

/// The id and the parent's id of every process that has not ended.
fn processes() -> Vec<(u32, u32)> {
    let table = support::stdout_of(Command::new("ps").args(["-A", "-o", "pid=", "-o", "ppid=", "-o", "stat="]));
    let rows = table.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
    rows.filter(|row| !row[2].starts_with('Z')).map(|row| (row[0].parse().unwrap(), row[1].parse().unwrap())).collect()
}

#[test]
fn the_command_says_how_to_connect_and_leaves_nothing_behind_however_it_ends() {
    for signal in [Signal::INT, Signal::KILL] {
        let mut command = support::lumper_offline();
        let mut lumper = command.arg("sandbox").stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(lumper.stdout.take().unwrap()).lines().map(Result::unwrap);
        let said: Vec<_> = lines.by_ref().take_while(|line| !line.starts_with("Logs:")).collect();
        let children: Vec<_> = processes().into_iter().filter(|(_, parent)| *parent == lumper.id()).collect();
        let kubeconfig = said.iter().find_map(|line| line.strip_prefix("  export KUBECONFIG=")).unwrap_or_default();
        let nodes = Command::new(support::tool("kubectl"))
            .args([
                "get",
                "nodes",
                "--cache-dir=",
                "--kubeconfig",
                if kubeconfig.is_empty() { "/" } else { kubeconfig },
            ])
            .output();

        kill_process(Pid::from_child(&lumper), signal).unwrap();
        assert_eq!(lumper.wait().unwrap().success(), signal == Signal::INT);
        assert!(said.iter().any(|line| line.contains("The node is simulated")), "{said:?}");
        assert!(String::from_utf8_lossy(&nodes.unwrap().stdout).contains("node-1   Ready"));
        assert!(children.len() >= 5, "{children:?}");
        eventually_blocking("every process and file to go", || {
            let left: Vec<_> = processes().into_iter().filter(|(id, _)| children.iter().any(|c| c.0 == *id)).collect();
            let folder = Path::new(kubeconfig).parent().unwrap();
            if left.is_empty() && !folder.exists() { Ok(()) } else { Err(format!("{left:?} in {folder:?}")) }
        });
    }
}

#[test]
fn a_failed_install_says_why_and_keeps_nothing() {
    let (tools, path) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let start = || {
        let mut lumper = support::lumper_offline();
        let output = lumper.arg("sandbox").env("LUMPER_TOOLS_DIR", tools.path()).env("PATH", path.path()).output();
        let output = output.unwrap();
        assert_eq!(output.status.code(), Some(1));
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(start().contains("needs micromamba or python3"));

    let micromamba = path.path().join("micromamba");
    fs::write(&micromamba, "#!/bin/sh\necho 'the channel does not answer' >&2\nexit 1\n").unwrap();
    fs::set_permissions(&micromamba, fs::Permissions::from_mode(0o755)).unwrap();
    let error = start();
    assert!(error.contains("the channel does not answer") && error.contains("help:"), "{error}");
    let kept = fs::read_dir(tools.path()).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(kept.filter(|name| name != "bin" && !name.to_string_lossy().ends_with(".lock")).count(), 0);
}

#[test]
fn the_example_shop_is_shipped_and_becomes_ready() {
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/shop");
    let result = crate::support::stdout_of(crate::support::lumper_offline().args(["sandbox", "--once", example]));
    assert_eq!(result, "Shipment store is Ready: 3 pallets ready\n");
}

#[test]
fn where_a_real_node_cannot_run_all_that_is_missing_is_named_before_anything_is_installed() {
    let (tools, path) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    // A program that needs libraries, which an image would not have.
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_lumper"), path.path().join("busybox")).unwrap();
    let start = |flags: &[&str]| {
        let mut lumper = support::lumper_offline();
        lumper.env("LUMPER_TOOLS_DIR", tools.path()).env("PATH", path.path());
        Ran::of(lumper.args(["sandbox", "--node=real"]).args(flags)).exits(1)
    };
    start(&[]).says("the program containerd (").says("containerd-shim-runc-v2").says("a static busybox");
    start(&["--nodes=2"]).says("only one real node");
    assert_eq!(fs::read_dir(tools.path()).unwrap().count(), 0);
}

/// Waits for an event of the pod with this reason, and returns its message.
async fn event(pod: &str, reason: &str) -> Value {
    let path = format!("/api/v1/namespaces/default/events?fieldSelector=involvedObject.name={pod},reason={reason}");
    until(sandbox(), &path, |events| events["items"] != json!([])).await["items"][0]["message"].take()
}

#[tokio::test]
async fn a_pod_waits_for_its_config_map_and_then_for_its_image_and_only_events_say_which() {
    let name = unique("waiting");
    let mut waiting = pod(&name, "web:slow");
    waiting["spec"]["volumes"] = json!([{"name": "settings", "configMap": {"name": name}}]);
    waiting["spec"]["containers"][0]["volumeMounts"] = json!([{"name": "settings", "mountPath": "/settings"}]);
    sandbox().apply(waiting);
    let failure = format!(r#"MountVolume.SetUp failed for volume "settings" : configmap "{name}" not found"#);
    assert_eq!(event(&name, "FailedMount").await, failure);
    let stuck = until(sandbox(), &pod_path(&name), |pod| pod["status"]["containerStatuses"].is_array()).await;
    assert!(!kubectl(&["events", "--for", &format!("pod/{name}")]).contains("Pulling"));

    kubectl(&["create", "configmap", &name]);
    assert_eq!(event(&name, "Pulling").await, r#"Pulling image "web:slow""#);
    assert_eq!(sandbox().get(&pod_path(&name)).await.unwrap()["status"], stuck["status"]);

    kubectl(&["annotate", "pod", &name, &format!("{SIMULATE}=succeed")]);
    event(&name, "Pulled").await;
    until(sandbox(), &pod_path(&name), |pod| condition(pod, "Ready")["status"] == "True").await;
}

#[tokio::test]
async fn a_short_lived_pod_completes_its_rollout_and_then_ends_in_a_crash_loop() {
    let name = unique("web");
    sandbox().apply(support::manifests::deployment(&name, "web:shortlived"));
    let path = format!("/apis/apps/v1/namespaces/default/deployments/{name}");
    until(sandbox(), &path, |it| condition(it, "Progressing")["reason"] == "NewReplicaSetAvailable").await;

    let pods = format!("/api/v1/namespaces/default/pods?labelSelector=app%3D{name}");
    let waiting = |pods: &Value| pods["items"][0]["status"]["containerStatuses"][0]["state"]["waiting"].clone();
    until(sandbox(), &pods, |pods| waiting(pods)["reason"] == "CrashLoopBackOff").await;
    kubectl(&["delete", "deployment", &name]);
}
