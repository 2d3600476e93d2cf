use std::fs;

use serde_json::{Value, json};

use super::{folder, in_repository, new_repo, refusal, rendered, run};

const EVERY_LAYER: &str = "--infra --capability loyalty,kiosk --provider gke";

#[test]
fn a_pushed_pallet_has_the_digest_and_the_objects_of_its_folder() {
    let (dir, reference) = (in_repository("fixtures/layered"), format!("{}/layered:v1", new_repo()));
    let digest = run("lumper", &dir, &format!("push . {reference}"));
    assert_eq!(digest, run("lumper", &dir, "pack ."));
    assert_eq!(digest, run("crane", &dir, &format!("digest {reference}")));
    for (flags, count) in [("", 3), ("--infra", 1), (EVERY_LAYER, 5)] {
        let objects = rendered(&dir, &format!("{reference} {flags}"));
        assert_eq!((objects.len(), objects), (count, rendered(&dir, &format!(". {flags}"))));
    }
}

#[test]
fn crane_and_oras_copy_a_pallet_and_read_it() {
    let (dir, repo, work) = (in_repository("fixtures/layered"), new_repo(), tempfile::tempdir().unwrap());
    let digest = run("lumper", &dir, &format!("push . {repo}/a:v1"));
    run("crane", &work, &format!("copy {repo}/a:v1 {repo}/b:v1"));
    run("oras", &work, &format!("copy --from-plain-http --to-plain-http {repo}/b:v1 {repo}/c:v1"));
    assert_eq!(
        rendered(&dir, &format!("{repo}/c@{digest} {EVERY_LAYER}")),
        rendered(&dir, &format!(". {EVERY_LAYER}"))
    );

    let config: Value = serde_json::from_str(&run("crane", &work, &format!("config {repo}/c:v1"))).unwrap();
    assert_eq!((&config["name"], &config["version"]), (&json!("layered"), &json!("1.10")));
    run("oras", &work, &format!("pull --plain-http {repo}/c:v1"));
    let layer = flate2::read::GzDecoder::new(fs::File::open(work.path().join("infra.tar.gz")).unwrap());
    tar::Archive::new(layer).unpack(&work).unwrap();
    let file = "infra/settings.yaml";
    assert_eq!(fs::read(work.path().join(file)).unwrap(), fs::read(dir.join(file)).unwrap());
}

#[test]
fn a_layout_can_be_carried_to_a_registry_by_any_tool() {
    let (repo, work) = (new_repo(), tempfile::tempdir().unwrap());
    std::os::unix::fs::symlink(in_repository("fixtures/layered"), work.path().join("source")).unwrap();
    let digest = run("lumper", &work, "pack source -o layout --tag v1");
    assert_eq!(rendered(&work, "layout"), rendered(&work, "source"));
    run("oras", &work, &format!("copy --from-oci-layout --to-plain-http layout:v1 {repo}/oras:v1"));
    run("crane", &work, &format!("push layout {repo}/crane:v1"));
    run("lumper", &work, &format!("push layout {repo}/lumper:v1"));
    for name in ["oras", "crane", "lumper"] {
        assert_eq!(run("crane", &work, &format!("digest {repo}/{name}:v1")), digest);
    }
}

#[test]
fn what_is_pulled_packs_to_the_same_digest_and_overwrites_nothing() {
    let (reference, work) = (format!("{}/layered:v1", new_repo()), tempfile::tempdir().unwrap());
    let digest = run("lumper", in_repository("fixtures/layered"), &format!("push . {reference}"));
    assert_eq!(run("lumper", &work, &format!("pull {reference} -o copy")), digest);
    assert_eq!(run("lumper", &work, "pack copy"), digest);
    assert!(refusal(&work, &format!("pull {reference} -o copy")).contains("not empty"));
}

#[test]
fn a_folder_with_no_definition_comes_back_as_a_runtime_layer() {
    let (dir, reference, work) =
        (in_repository("fixtures/plain"), format!("{}/web", new_repo()), tempfile::tempdir().unwrap());
    run("lumper", &dir, &format!("push . {reference}"));
    run("lumper", &work, &format!("pull {reference}"));
    assert!(work.path().join("web/runtime/app/web.yaml").exists());
    assert_eq!(rendered(&work, "web"), rendered(&dir, "."));
}

#[test]
fn pushing_pins_dependencies_and_inspect_shows_them() {
    let (shop, repo) = (in_repository("examples/shop"), new_repo());
    let push = format!("push inventory {repo}/inventory:v1");
    assert!(refusal(&shop, &push).contains(&format!("the dependency {repo}/postgres:17.6.0 does not exist")));
    let postgres = run("lumper", &shop, &format!("push postgres {repo}/postgres:17.6.0"));
    let digest = run("lumper", &shop, &push);

    let report: Value =
        serde_json::from_str(&run("lumper", &shop, &format!("inspect {repo}/inventory:v1 -o json"))).unwrap();
    assert_eq!(report["digest"], digest);
    assert_eq!(report["dependsOn"], json!([{"name": "postgres", "tag": "17.6.0", "digest": postgres}]));
    assert_eq!(report["images"], json!(["registry.example.com/shop/inventory:1.4.0"]));
    let table = run("lumper", &shop, &format!("inspect {repo}/postgres:17.6.0"));
    assert!(table.contains("capabilities/backup") && table.contains("has a default, secret"), "{table}");
    for shown in [table, run("lumper", &shop, "inspect postgres -o yaml")] {
        assert!(!shown.contains("example-only"), "{shown}");
    }
}

#[test]
fn a_pallet_that_cannot_render_is_not_published() {
    let web = "apiVersion: v1\nkind: Service\nmetadata: {name: web}";
    let (dir, reference) = (folder([("web.yaml", web), ("web - Copy.yaml", web)]), format!("{}/web:v1", new_repo()));
    let problem = refusal(&dir, &format!("push . {reference}"));
    assert!(problem.contains("web.yaml:1: Service/default/web is also defined at web - Copy.yaml:1"), "{problem}");
    assert!(refusal(&dir, &format!("render {reference}")).contains(&reference));
}
