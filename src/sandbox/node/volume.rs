//! A provisioner whose volumes hold nothing. The real controller manager binds and releases them.

use serde_json::{Value, json};

use super::Step;

/// The default StorageClass.
pub const STORAGE_CLASS: &str = "standard";
/// Any StorageClass that names this provisioner gets simulated volumes.
pub const PROVISIONER: &str = "sandbox.warehouse.edge.ncr.com";

const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";

pub(super) fn class() -> Value {
    json!({
        "metadata": {"name": STORAGE_CLASS, "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
        "provisioner": PROVISIONER,
        "volumeBindingMode": "WaitForFirstConsumer",
    })
}

pub(super) fn provision(claim: &Value) -> Option<Step> {
    let (meta, spec) = (&claim["metadata"], &claim["spec"]);
    // The controller manager sets this annotation only when the volume is due, so after a consumer is scheduled.
    let due = meta["annotations"]["volume.kubernetes.io/storage-provisioner"] == PROVISIONER;
    if !due || !spec["volumeName"].is_null() || !meta["deletionTimestamp"].is_null() {
        return None;
    }
    let name = format!("pvc-{}", meta["uid"].as_str()?);
    Some(Step::Provision(json!({
        "metadata": {"name": name, "annotations": {PROVISIONED_BY: PROVISIONER}},
        "spec": {
            "capacity": {"storage": spec["resources"]["requests"]["storage"]},
            "accessModes": spec["accessModes"],
            "volumeMode": spec["volumeMode"],
            "storageClassName": spec["storageClassName"],
            "persistentVolumeReclaimPolicy": "Delete",
            "csi": {"driver": PROVISIONER, "volumeHandle": name},
            "claimRef": {
                "apiVersion": "v1", "kind": "PersistentVolumeClaim",
                "namespace": meta["namespace"], "name": meta["name"], "uid": meta["uid"],
            },
        },
    })))
}

pub(super) fn reclaim(volume: &Value) -> Option<Step> {
    let spent = volume["metadata"]["annotations"][PROVISIONED_BY] == PROVISIONER
        && volume["metadata"]["deletionTimestamp"].is_null()
        && volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
        && volume["status"]["phase"] == "Released";
    spent.then_some(Step::Delete)
}
