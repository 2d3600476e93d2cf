//! Today's controller takes over from the release, with the registry down, and nobody can tell.

use serde_json::Value;

use super::{
    binary::Binary,
    objects::{Objects, is_lumpers_own},
    site::{Crds, Site, condition},
};

/// Each pallet that is not suspended, with the ConfigMap whose repair shows that it has made a pass.
const SENTINELS: [(&str, &str); 6] = [
    ("checkout", "ConfigMap/checkout-sentinel"),
    ("store-database", "ConfigMap/database-sentinel"),
    ("store-till", "ConfigMap/till-sentinel"),
    ("reports", "ConfigMap/reports-sentinel"),
    ("kiosk", "ConfigMap/kiosk-sentinel"),
    ("schema", "ConfigMap/schema-sentinel"),
];

#[tokio::test]
async fn an_upgrade_that_keeps_the_released_crds_changes_nothing_and_repairs_drift() {
    changes_nothing_and_repairs_drift(Crds::Released).await;
}

#[tokio::test]
async fn an_upgrade_that_applies_todays_crds_changes_nothing_and_repairs_drift() {
    changes_nothing_and_repairs_drift(Crds::Todays).await;
}

async fn changes_nothing_and_repairs_drift(crds: Crds) {
    let mut site = Site::frozen(Binary::today(), crds).await;
    site.spoil("ConfigMap/signage-sentinel").await;
    let before = site.objects().await;

    site.start_controller();
    for object in ["Shipment/store", "UnpackedPallet/checkout", "UnpackedPallet/reports", "UnpackedPallet/schema"] {
        site.cut_off(object).await;
    }
    every_pallet_makes_passes(&site).await;

    let after = site.objects().await;
    assert_shipped_objects_untouched(&before, &after);
    for (key, object) in before.iter().filter(|(_, object)| is_lumpers_own(object)) {
        assert_same_state(key, object, &after[key]);
    }
    assert_only_repairs(&site).await;

    // A requested pass sends every object, so it shows that today's would be the same as the release's.
    for object in ["UnpackedPallet/checkout", "Shipment/store"] {
        site.request_pass(object).await;
    }
    every_pallet_makes_passes(&site).await;
    assert_shipped_objects_untouched(&before, &site.objects().await);
}

/// The second repair comes in a later pass than the first, so the first pass has ended.
async fn every_pallet_makes_passes(site: &Site) {
    for (_, sentinel) in SENTINELS {
        site.spoil(sentinel).await;
    }
    for (_, sentinel) in SENTINELS {
        site.repaired(sentinel).await;
        site.delete(sentinel).await;
    }
    for (_, sentinel) in SENTINELS {
        site.repaired(sentinel).await;
    }
    for _ in 0..2 {
        site.request_pass("UnpackedPallet/signage").await;
    }
}

/// Nothing has come or gone, and all but the sentinels are equal down to their UIDs and resource versions.
fn assert_shipped_objects_untouched(before: &Objects, after: &Objects) {
    assert_eq!(Vec::from_iter(after.keys()), Vec::from_iter(before.keys()));
    for (key, object) in before.iter().filter(|(_, object)| !is_lumpers_own(object)) {
        if SENTINELS.iter().any(|(_, sentinel)| sentinel == key) {
            for part in ["/data", "/metadata/labels", "/metadata/annotations"] {
                assert_eq!(after[key].pointer(part), object.pointer(part), "{key}: {part}");
            }
        } else {
            assert_eq!(&after[key], object, "{key}");
        }
    }
}

/// A pallet or Shipment stands where it stood. Its status may have gained fields, and its messages may differ.
fn assert_same_state(key: &str, before: &Value, after: &Value) {
    for part in ["uid", "generation", "labels", "finalizers", "ownerReferences"] {
        assert_eq!(after["metadata"][part], before["metadata"][part], "{key}: {part}");
    }
    for part in ["status", "reason", "lastTransitionTime"] {
        assert_eq!(condition(after, "Ready")[part], condition(before, "Ready")[part], "{key}: Ready's {part}");
    }
    assert_eq!(condition(after, "Stalled")["reason"], condition(before, "Stalled")["reason"], "{key}: Stalled");
    for part in ["inProgress", "failedRevision"] {
        assert_eq!(after["status"][part].is_null(), before["status"][part].is_null(), "{key}: {part}");
    }
    let mut status = before["status"].clone();
    status.as_object_mut().unwrap().remove("conditions");
    if let Some(Value::Object(attempt)) = status.get_mut("inProgress") {
        // The timeout starts anew with the controller.
        attempt.remove("since");
    }
    assert_holds(&format!("{key}: status"), &status, &after["status"]);
}

/// `after` is `before`, but for fields that it adds.
fn assert_holds(place: &str, before: &Value, after: &Value) {
    match (before, after) {
        (Value::Object(fields), Value::Object(_)) => {
            fields.iter().for_each(|(name, field)| assert_holds(&format!("{place}.{name}"), field, &after[name]));
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).for_each(|(old, new)| assert_holds(&format!("{place}[]"), old, new));
        }
        _ => assert_eq!(after, before, "{place}"),
    }
}

/// The log of requests and the events also show what was done and then undone.
async fn assert_only_repairs(site: &Site) {
    for write in site.writes() {
        let rewrites_spec = write.uri.starts_with("/apis/warehouse.edge.ncr.com/") && write.subresource != "status";
        assert!(!rewrites_spec && write.resource != "jobs" && !write.verb.starts_with("delete"), "{write:?}");
    }
    for (pallet, _) in SENTINELS {
        site.event(pallet, "DriftRepaired").await;
    }
    for (name, reason) in site.events().await {
        assert!(!["Applied", "Pruned", "Recreated"].contains(&reason.as_str()), "{name} has the event {reason}");
    }
}
