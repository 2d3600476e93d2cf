use std::{fs::File, path::Path};

use super::{folder, in_repository, new_repo, refusal, rendered, run};

pub fn flux_push(dir: impl AsRef<Path>) -> String {
    let reference = format!("{}/flux:v1", new_repo());
    run("flux", dir, &format!("push artifact oci://{reference} --path=. --source=local --revision=v1"));
    reference
}

#[test]
fn what_flux_oras_and_crane_publish_renders_as_the_folder_does() {
    let (dir, repo, work) = (in_repository("fixtures/plain"), new_repo(), tempfile::tempdir().unwrap());
    run("oras", &dir, &format!("push --plain-http {repo}/folder:v1 app"));
    run("oras", &dir, &format!("push --plain-http {repo}/files:v1 app/web.yaml app/rbac/account.json app/notes.txt"));
    let mut archive = tar::Builder::new(File::create(work.path().join("layer.tar")).unwrap());
    archive.append_dir_all(".", &dir).and_then(|()| archive.finish()).unwrap();
    run("crane", &work, &format!("append --new_layer layer.tar --new_tag {repo}/crane:v1"));

    let wanted = rendered(&dir, ".");
    assert_eq!(wanted.len(), 3);
    for reference in
        ["folder", "files", "crane"].map(|name| format!("{repo}/{name}:v1")).into_iter().chain([flux_push(&dir)])
    {
        assert_eq!(rendered(&dir, &reference), wanted, "{reference}");
        assert_eq!(rendered(&dir, &format!("{reference} --path app/rbac")), wanted[2..], "{reference}");
    }
}

#[test]
fn a_kustomization_in_a_flux_artifact_is_built() {
    let reference = flux_push(in_repository("fixtures/kustomized"));
    assert_eq!(rendered(".", &format!("{reference} --path runtime"))[0]["metadata"]["name"], "north-till");
    assert_eq!(rendered(".", &format!("{reference} --path base --set store=0042"))[0]["data"]["store"], "0042");
}

#[test]
fn a_real_helm_chart_is_refused_by_name() {
    let (dir, repo) = (folder([("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")]), new_repo());
    run("helm", &dir, "package web");
    run("helm", &dir, &format!("push --plain-http web-1.0.0.tgz oci://{repo}"));
    assert!(refusal(&dir, &format!("render {repo}/web:1.0.0")).contains("this is a Helm chart"));
}
