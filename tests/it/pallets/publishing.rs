use std::fs;

use serde_json::{Value, json};

use super::{command, folder, in_repository, new_repo, refusal, rendered, run};
use crate::support::{
    manifests::{config_map, service},
    running::Ran,
};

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

#[test]
fn of_a_layouts_pallets_the_one_that_is_meant_is_published_or_none() {
    let (a, b) = (config_map("a", "x"), config_map("b", "x"));
    let work = folder([
        ("a/pallet.yaml", "name: a"),
        ("a/runtime/a.yaml", &a),
        ("b/pallet.yaml", "name: b"),
        ("b/runtime/b.yaml", &b),
    ]);
    let (repo, digest) = (new_repo(), run("lumper", &work, "pack a -o l --tag a"));
    run("lumper", &work, "pack b -o l --tag b");
    assert_eq!(run("lumper", &work, &format!("push l {repo}/a:a")), digest);
    assert_eq!(run("lumper", &work, &format!("push l:a {repo}/a:v1")), digest);
    assert_eq!(rendered(&work, "l:a"), rendered(&work, "a"));
    for args in [&format!("push l {repo}/a:v2"), &format!("push l {repo}/a:b"), "render l", "inspect l", "render l:c"] {
        assert!(refusal(&work, args).contains("name one of l:a, l:b"), "{args}");
    }

    for source in ["b", "l:b"] {
        let push = format!("push {source} {repo}/a:v3");
        assert!(refusal(&work, &format!("{push} --strict")).contains("the pallet `b` is published as `a`"));
        Ran::of(&mut command("lumper", &work, &push)).exits(0).says("warning: the pallet `b` is published as `a`");
    }
    Ran::of(&mut command("lumper", &work, "pack b -o l --tag a")).exits(0).says("takes the place of the pallet `a`");
}

#[test]
fn an_emptied_file_is_published_only_on_request_and_then_renders() {
    let (web, push) = (config_map("web", "x"), format!("push . {}/web:v1", new_repo()));
    let with = |text: &str| folder([("web.yaml", web.as_str()), ("db.yaml", text)]);
    for text in ["", "\u{feff}\r\n", "---\n", "{apiVersion: v1, kind: List, items: []}"] {
        for args in [&push, "pack .", "lint"] {
            assert!(refusal(with(text), args).starts_with("error: db.yaml: the file is empty"), "{args}: {text:?}");
        }
        run("lumper", with(text), &format!("{push} --strict --allow-empty-files"));
        assert_eq!(rendered(".", &push.replace("push . ", "")).len(), 1);
    }
    run("lumper", with("# The database has moved.\n"), &format!("{push} --strict"));
}

#[test]
fn a_wrong_type_stops_a_push_and_an_unknown_field_only_a_strict_one() {
    let (repo, web) = (new_repo(), service("web", 80));
    let newer = folder([("app/a.yaml", web.replace("ports:", "fromTheFuture: 1, ports:"))]);
    assert!(refusal(&newer, &format!("push app {repo}/web --strict")).starts_with("error: a.yaml:2: "));
    Ran::of(&mut command("lumper", &newer, &format!("push app {repo}/web"))).exits(0).says("warning: a.yaml:2: ");
    run("lumper", &newer, "pack app -o layout");
    assert!(refusal(&newer, &format!("push layout {repo}/web --strict")).contains("unknown field"));

    let wrong = folder([("a.yaml", web.replace("80", "'80'"))]);
    assert!(refusal(&wrong, &format!("push . {repo}/wrong")).contains("must be a whole number"));
    assert!(refusal(&wrong, &format!("render {repo}/wrong")).contains(&repo));
}

#[test]
fn a_layer_is_not_published_in_place_of_its_pallet() {
    let (fixtures, reference) = (in_repository("fixtures"), format!("{}/layered:v1", new_repo()));
    for part in ["layered/runtime", "layered/capabilities/kiosk/"] {
        assert!(refusal(&fixtures, &format!("push {part} {reference}")).ends_with("the pallet's folder, layered\n"));
    }
    assert!(refusal(fixtures.join("layered/infra"), &format!("push . {reference}")).contains("only a part"));
}
