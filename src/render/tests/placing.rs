use super::{ids, object, pallet, render, set};
use crate::{
    api::{GroupKind, RenderSpec, Unpack},
    pallet::{Limits, Selection, preview, tests::plain},
    render::{Options, Scopes, read},
};

fn selecting(infra: bool, capabilities: &[&str], provider: &str) -> Options {
    let capabilities = capabilities.iter().map(|name| (*name).to_owned()).collect();
    Options { selection: Selection { runtime: true, infra, capabilities, provider: provider.into() }, ..set(&[]) }
}

#[test]
fn a_provider_replaces_the_general_layer_and_a_capability_the_base() {
    let packed =
        preview(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/layered").as_ref(), &Limits::default()).unwrap();
    let mut infra_only = selecting(true, &[], "generic");
    infra_only.selection.runtime = false;
    for (options, wanted) in [
        (set(&[]), "door:runtime scale:runtime till:runtime"),
        (infra_only, "network:infra"),
        (
            selecting(false, &["loyalty", "kiosk", "lacking"], "eks"),
            "door:runtime kiosk:kiosk scale:loyalty till:loyalty",
        ),
        (selecting(true, &["loyalty"], "gke"), "door:gke network:gke-infra scale:loyalty till:gke-loyalty"),
    ] {
        let objects = render(&packed, &options).unwrap().objects;
        let origins = objects
            .iter()
            .map(|object| format!("{}:{}", object.id.name(), object.value()["data"]["from"].as_str().unwrap()));
        let mut origins = origins.collect::<Vec<_>>();
        origins.sort();
        assert_eq!(origins.join(" "), wanted);
    }
}

#[test]
fn twice_in_one_layer_names_both_files() {
    let (v1, v2) = (
        object("autoscaling/v1 HorizontalPodAutoscaler", "a", ""),
        object("autoscaling/v2 HorizontalPodAutoscaler", "a", "  namespace: default"),
    );
    let problem = render(&plain(&[("a.yaml", &v1), ("b.yaml", &v2)]), &set(&[])).unwrap_err();
    assert!(
        problem.starts_with("b.yaml:1: HorizontalPodAutoscaler/default/a is also defined at a.yaml:1"),
        "{problem}"
    );
}

#[test]
fn layers_of_one_rank_may_share_an_object_only_if_they_agree() {
    let with = |rest| {
        let (runtime, infra) = (object("v1 Namespace", "shop", ""), object("v1 Namespace", "shop", rest));
        render(
            &pallet(&[("pallet.yaml", "name: a"), ("runtime/a.yaml", &runtime), ("infra/a.yaml", &infra)]),
            &selecting(true, &[], "generic"),
        )
    };
    assert_eq!(ids(&with("").unwrap()), ["Namespace/shop"]);
    assert!(with("  labels: {a: b}").unwrap_err().contains("neither layer outranks"));
}

#[test]
fn a_pallet_runs_only_where_it_says() {
    let packed = pallet(&[("pallet.yaml", "name: a\nproviders: [gke]"), ("runtime/a.yaml", "")]);
    assert!(render(&packed, &set(&[])).unwrap_err().contains("runs on gke, not on `generic`"));
    assert!(render(&packed, &selecting(false, &[], "gke")).is_ok());
}

#[test]
fn the_default_namespace_is_the_option_s_then_the_pallet_s() {
    let packed =
        |rest| pallet(&[("pallet.yaml", "name: a\nnamespace: shop"), ("runtime/a.yaml", &object("v1 Pod", "a", rest))]);
    let place = |rest, default: Option<&str>| {
        let spec = RenderSpec { default_namespace: default.map(String::from), ..RenderSpec::default() };
        let rendered = render(&packed(rest), &Options { spec, ..set(&[]) })?;
        assert_eq!(rendered.objects[0].value()["metadata"]["namespace"].as_str(), rendered.objects[0].id.namespace());
        Ok::<_, String>((ids(&rendered).concat(), rendered.default_namespace))
    };
    assert_eq!(place("", None), Ok(("Pod/shop/a".into(), Some("shop".into()))));
    assert_eq!(place("", Some("north")), Ok(("Pod/north/a".into(), Some("north".into()))));
    assert_eq!(place("  namespace: own", Some("north")), Ok(("Pod/own/a".into(), None)));
    assert!(place("", Some("../x")).unwrap_err().contains("`defaultNamespace`"));
}

#[test]
fn the_scope_comes_from_the_pallet_s_crd_then_the_cluster_then_a_guess() {
    let crd = "spec: {group: a.io, scope: Cluster, names: {kind: Own}}";
    let manifests = [
        object("a.io/v1 Own", "a", "  namespace: stray"),
        object("a.io/v1 Known", "a", ""),
        object("a.io/v1 New", "a", ""),
        object("a.io/v1 New", "b", "  namespace: shop"),
        object("apiextensions.k8s.io/v1 CustomResourceDefinition", "owns.a.io", crd),
    ];
    let packed = plain(&[("a.yaml", &manifests.concat())]);
    let draft = read(&packed.artifact().unwrap(), &packed, &set(&[]), &Limits::default()).unwrap();
    assert_eq!(
        Vec::from_iter(draft.kinds().into_iter().map(|(kind, _)| kind.kind)),
        ["Known", "New", "CustomResourceDefinition"]
    );
    let mut scopes = Scopes::builtin();
    scopes.insert(GroupKind::new("a.io", "Own"), true);
    scopes.insert(GroupKind::new("a.io", "Known"), true);
    let rendered = draft.place(&scopes).unwrap();
    assert_eq!(ids(&rendered)[..4], ["Own/a", "Known/default/a", "New/a", "New/shop/b"]);
    assert_eq!(rendered.objects[0].value()["metadata"].get("namespace"), None);
    assert_eq!(rendered.unknown_kinds, [GroupKind::new("a.io", "New")].into());
}

#[test]
fn the_infra_namespace_moves_infra_objects_and_the_subjects_that_point_at_them() {
    let subjects = "subjects:\n- {kind: ServiceAccount, name: agent, namespace: old}\n\
                    - {kind: ServiceAccount, name: web, namespace: old}\n- {kind: User, name: agent}";
    let infra = object("v1 ServiceAccount", "agent", "  namespace: old")
        + &object("rbac.authorization.k8s.io/v1 ClusterRoleBinding", "b", subjects);
    let runtime = object("v1 ServiceAccount", "web", "  namespace: old");
    let packed = pallet(&[("pallet.yaml", "name: a"), ("runtime/a.yaml", &runtime), ("infra/a.yaml", &infra)]);
    let unpack = Unpack { infra: true, infra_namespace: Some("new".into()), ..Unpack::base() };
    let spec = RenderSpec { unpack: Some(unpack), ..RenderSpec::default() };
    let rendered = render(&packed, &Options::new(&spec, "generic").unwrap()).unwrap();
    assert_eq!(ids(&rendered), ["ServiceAccount/old/web", "ServiceAccount/new/agent", "ClusterRoleBinding/b"]);
    let binding = rendered.objects[2].value();
    assert_eq!([0, 1, 2].map(|at| binding["subjects"][at]["namespace"].as_str()), [Some("new"), Some("old"), None]);
}

#[test]
fn a_cluster_binding_s_subject_with_no_namespace_is_the_pallet_s_account_or_else_in_the_default() {
    let subject_among = |binding: &str, namespaces: &[&str]| {
        let accounts = namespaces.iter().map(|it| object("v1 ServiceAccount", "web", &format!("  namespace: '{it}'")));
        let subjects = "subjects: [{kind: ServiceAccount, name: web}, {kind: Group, name: web}]";
        let manifests = object(&format!("rbac.authorization.k8s.io/v1 {binding}"), "b", subjects);
        let spec = RenderSpec { default_namespace: Some("media".into()), ..RenderSpec::default() };
        let packed = plain(&[("a.yaml", &(manifests + &accounts.collect::<String>()))]);
        let binding = render(&packed, &Options { spec, ..set(&[]) })?.objects[0].value();
        assert_eq!(binding["subjects"][1].get("namespace"), None);
        Ok::<_, String>(binding["subjects"][0]["namespace"].as_str().map(String::from))
    };
    for (namespaces, wanted) in [(&[][..], "media"), (&[""], "media"), (&["own"], "own"), (&["own", ""], "media")] {
        assert_eq!(subject_among("ClusterRoleBinding", namespaces), Ok(Some(wanted.into())));
    }
    let problem = subject_among("ClusterRoleBinding", &["east", "west"]).unwrap_err();
    assert!(problem.starts_with("a.yaml:1: the subject `web` has no namespace, and may be in east or west"));
    assert_eq!(subject_among("RoleBinding", &["own"]), Ok(None));
}
