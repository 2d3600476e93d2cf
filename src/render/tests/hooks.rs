use super::{ids, object, pallet, render, set};
use crate::{api::Switch, pallet::tests::plain};

fn hook(kind: &str, name: &str, events: &str, rest: &str) -> String {
    object(kind, name, &format!("  annotations:\n    helm.sh/hook: {events}\n{rest}"))
}

#[test]
fn only_install_and_upgrade_hooks_are_rendered_from_any_artifact() {
    let dropped = ["pre-delete", "post-delete", "pre-rollback, post-rollback", "test,pre-delete", "pre-delte"];
    let kept = ["pre-install", "post-upgrade,pre-delete", "crd-install"];
    let jobs = dropped.iter().chain(&kept).zip('a'..).map(|(it, name)| hook("batch/v1 Job", &name.to_string(), it, ""));
    let jobs: String = jobs.collect();
    for packed in [plain(&[("a.yaml", &jobs)]), pallet(&[("a.yaml", &jobs)])] {
        let rendered = render(&packed, &set(&[])).unwrap();
        assert_eq!(ids(&rendered), ["Job/default/f", "Job/default/g", "Job/default/h"]);
        assert_eq!(rendered.warnings.len(), dropped.len());
        assert!(rendered.warnings[0].to_string().starts_with("a.yaml:1: left out: Job/a is a Helm `pre-delete` hook"));
    }
}

#[test]
fn a_dropped_hook_needs_no_name_and_no_values() {
    let test = hook("v1 Pod", "", "test", "  generateName: t-\nspec: ${HOME}");
    let rendered = render(&plain(&[("a.yaml", &test)]), &set(&[("v", "x")])).unwrap();
    assert!(rendered.objects.is_empty() && rendered.warnings.len() == 1);
}

#[test]
fn a_parameter_may_say_when_a_hook_runs() {
    let packed = plain(&[("a.yaml", &hook("batch/v1 Job", "a", "${when}", ""))]);
    let count = |when| render(&packed, &set(&[("when", when)])).unwrap().objects.len();
    assert_eq!((count("post-install"), count("post-delete")), (1, 0));
}

#[test]
fn a_test_in_a_list_is_dropped_and_the_other_items_stay() {
    let item = |name, annotations| format!("{{metadata: {{name: {name}, annotations: {{{annotations}}}}}}}");
    let list =
        format!("apiVersion: v1\nkind: PodList\nitems: [{}, {}]", item("a", "helm.sh/hook: test"), item("b", ""));
    assert_eq!(ids(&render(&pallet(&[("a.yaml", &list)]), &set(&[])).unwrap()), ["Pod/default/b"]);
}

#[test]
fn only_a_hook_that_runs_to_an_end_may_be_re_created_unasked() {
    let manifests = [
        hook("batch/v1 Job", "a", "pre-upgrade", ""),
        hook("v1 Pod", "a", "post-install", ""),
        hook("v1 PersistentVolumeClaim", "a", "pre-install", ""),
        hook("batch/v1 Job", "b", "pre-upgrade", "    warehouse.edge.ncr.com/force: disabled"),
        object("batch/v1 Job", "c", ""),
    ];
    let objects = render(&plain(&[("a.yaml", &manifests.concat())]), &set(&[])).unwrap().objects;
    let wanted = [Switch::Enabled, Switch::Enabled, Switch::Unset, Switch::Disabled, Switch::Unset];
    assert_eq!(Vec::from_iter(objects.iter().map(|object| object.directives.force)), wanted);
}
