use serde_json::{Value, json};

use super::config_map;
use lumper::{
    api::{ObjectId, names},
    plan::{Contents, Disposal, Keep, Occasion, Stale, Successor, Terms, disposal},
};

const UPDATE: Terms = Terms { pallet: "a", prune: true, occasion: Occasion::Update, home: "home" };
const REMOVAL: Terms = Terms { occasion: Occasion::Removal, ..UPDATE };
const ROLLBACK: Terms = Terms { occasion: Occasion::Rollback, ..UPDATE };

fn ours(annotations: Value) -> Value {
    json!({"labels": {names::OWNER_LABEL: "a"}, "annotations": annotations})
}

fn empty<'a>(id: &'a ObjectId, markers: &'a Value) -> Stale<'a> {
    Stale {
        id,
        markers,
        terminating: false,
        predates_failure: false,
        may_be_needed: false,
        has_orphaned_label: false,
        successor: None,
        contents: Some(Contents::Nothing),
        naming_pod: None,
    }
}

#[test]
fn markers_decide_before_anything_is_looked_into() {
    let opted_out = Disposal::Release(Keep::OptedOut);
    for (markers, expected) in [
        (ours(json!({})), Disposal::LookInside),
        (json!({}), Disposal::Forget),
        (json!({"labels": {names::OWNER_LABEL: "b"}, "annotations": {names::PRUNE: "enabled"}}), Disposal::Forget),
        (ours(json!({names::PRUNE: "Enabled"})), Disposal::Delete),
        (ours(json!({names::PRUNE: "DISABLED"})), opted_out.clone()),
        (ours(json!({names::PRUNE: "disable"})), opted_out.clone()),
        (ours(json!({"kustomize.toolkit.fluxcd.io/prune": "disabled"})), opted_out.clone()),
        (ours(json!({"kustomize.toolkit.fluxcd.io/prune": "enabled"})), Disposal::LookInside),
        (ours(json!({"kustomize.toolkit.fluxcd.io/reconcile": "disabled"})), opted_out.clone()),
        (ours(json!({"kustomize.toolkit.fluxcd.io/ssa": "Ignore"})), opted_out),
        (
            json!({"labels": {names::OWNER_LABEL: "a", "app.kubernetes.io/name": "lumper"}}),
            Disposal::Release(Keep::Essential),
        ),
    ] {
        assert_eq!(
            disposal(&Stale { contents: None, ..empty(&config_map("x"), &markers) }, UPDATE),
            expected,
            "{markers}"
        );
    }
}

#[test]
fn no_annotation_overrides_the_pallet_or_frees_an_essential() {
    let enabled = ours(json!({names::PRUNE: "enabled"}));
    let off = Terms { prune: false, ..REMOVAL };
    assert_eq!(disposal(&empty(&config_map("x"), &enabled), off), Disposal::Release(Keep::PruneIsOff));
    let crd = |name| ObjectId::new("", name, "apiextensions.k8s.io", "CustomResourceDefinition");
    let crds = ["shipments.warehouse.edge.ncr.com", "unpackedpallets.warehouse.edge.ncr.com"].map(crd);
    for id in ["default", "kube-system", "kube-anything", "home"].map(ObjectId::of_namespace).iter().chain(&crds) {
        assert_eq!(disposal(&empty(id, &enabled), REMOVAL), Disposal::Release(Keep::Essential), "{id}");
    }
    assert_eq!(disposal(&empty(&ObjectId::of_namespace("kubeflow"), &enabled), REMOVAL), Disposal::Delete);
}

#[test]
fn contents_keep_an_object_in_the_inventory_for_as_long_as_there_is_one() {
    let (id, markers) = (ObjectId::of_namespace("shop"), ours(json!({})));
    let judge = |contents: &Contents, terms| {
        disposal(&Stale { contents: Some(contents.clone()), ..empty(&id, &markers) }, terms)
    };
    assert_eq!(judge(&Contents::Nothing, UPDATE), Disposal::Delete);
    for (contents, why) in [
        (Contents::Holds(config_map("x")), Keep::Holds(config_map("x"))),
        (Contents::Unknown("503".into()), Keep::LookFailed("503".into())),
    ] {
        assert_eq!(judge(&contents, UPDATE), Disposal::Retain(why.clone()));
        assert_eq!(judge(&contents, REMOVAL), Disposal::Release(why));
    }
    assert_eq!(disposal(&Stale { terminating: true, ..empty(&id, &markers) }, UPDATE), Disposal::AwaitDeletion);
}

#[test]
fn what_another_pallet_wants_is_never_deleted() {
    let (map, namespace, markers) =
        (config_map("x"), ObjectId::of_namespace("shop"), ours(json!({names::PRUNE: "enabled"})));
    let (wait, give) = (Disposal::AwaitSuccessor("b".into()), Disposal::HandOver("b".into()));
    for (id, recorded, terms, expected) in [
        (&map, false, UPDATE, &wait),
        (&map, true, UPDATE, &wait),
        (&map, false, REMOVAL, &wait),
        (&map, true, REMOVAL, &give),
        (&namespace, false, UPDATE, &wait),
        (&namespace, true, UPDATE, &give),
    ] {
        let successor = Some(Successor { pallet: "b".into(), recorded });
        assert_eq!(
            &disposal(&Stale { successor, ..empty(id, &markers) }, terms),
            expected,
            "{id} {recorded} {terms:?}"
        );
    }
}

#[test]
fn a_rollback_deletes_nothing_that_may_hold_data() {
    let markers = ours(json!({names::PRUNE: "enabled"}));
    for id in ["shop_data__PersistentVolumeClaim", "_shop__Namespace", "shop_db_example.com_Database"] {
        assert_eq!(
            disposal(&empty(&id.parse().unwrap(), &markers), ROLLBACK),
            Disposal::Retain(Keep::RolledBack),
            "{id}"
        );
    }
    assert_eq!(disposal(&empty(&config_map("x"), &markers), ROLLBACK), Disposal::Delete);
}
