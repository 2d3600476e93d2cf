//! Real applications' manifests have no false error, and a real one is still found among them.

use std::fs;

use crate::{
    corpus_rendering::APPLICATIONS,
    shared,
    support::{lumper_offline, running::Ran},
};

#[test]
fn every_application_lints_with_no_error_and_no_kind_unchecked() {
    for (name, _) in APPLICATIONS {
        let ran = Ran::of(lumper_offline().arg("lint").arg(shared("corpus").join(name))).exits(0).says("no errors");
        assert!(!ran.err.contains("no schema"), "{name}: {}", ran.err);
    }
}

#[test]
fn a_slip_in_a_custom_resource_is_found_by_its_real_crd() {
    let (corpus, dir) = (shared("corpus").join("kube-prometheus"), tempfile::tempdir().unwrap());
    let text = fs::read_to_string(corpus.join("prometheus-prometheus.yaml")).unwrap();
    let line = text.lines().position(|line| line.starts_with("  replicas:")).unwrap() + 1;
    fs::write(dir.path().join("a.yaml"), text.replace("  replicas:", "  replica:")).unwrap();
    let ran = Ran::of(lumper_offline().current_dir(&dir).args(["lint", "a.yaml", "--crds"]).arg(corpus));
    ran.exits(1).says(&format!("error: a.yaml:{line}: ")).says("did you mean `replicas`?");
}
