//! Our definitions of ResourceDistribution and ImageListPullJob, against OpenKruise's own.

use std::collections::BTreeMap;

use lumper::{
    api::{GroupKind, split_api_version},
    health::Health,
    kinds::assess,
    kruise::definitions,
};
use serde_json::{Value, json};

use crate::support::kruise::{KINDS, Rest, collection, kruise};

/// OpenKruise's definitions, in the order of `KINDS`.
pub fn upstream() -> Vec<Value> {
    ["resourcedistributions", "imagelistpulljobs"].map(upstream_definition).into()
}

pub fn upstream_definition(plural: &str) -> Value {
    let file = std::fs::read(crate::shared(&format!("cases/kruise/crds/apps.kruise.io_{plural}.yaml"))).unwrap();
    lumper::manifest::read_values(plural, &file).unwrap().remove(0)
}

/// The recorded scenarios whose names start so.
pub fn scenarios(prefix: &str) -> Vec<Value> {
    let all: Vec<Value> =
        serde_json::from_slice(&std::fs::read(crate::shared("cases/kruise/scenarios.json")).unwrap()).unwrap();
    let chosen: Vec<_> = all.into_iter().filter(|it| it["name"].as_str().unwrap().starts_with(prefix)).collect();
    assert!(!chosen.is_empty());
    chosen
}

/// An object's health, as the recordings spell it.
pub fn verdict(object: &Value) -> &'static str {
    let (group, _) = split_api_version(object["apiVersion"].as_str().unwrap());
    match assess(&GroupKind::new(group, object["kind"].as_str().unwrap()), object, false) {
        Health::Ready => "Ready",
        Health::InProgress(_) => "InProgress",
        Health::Failed(_) => "Failed",
    }
}

fn fields(schema: &Value, path: &str, found: &mut BTreeMap<String, Value>) {
    let facts = [
        "type",
        "format",
        "required",
        "x-kubernetes-int-or-string",
        "x-kubernetes-embedded-resource",
        "x-kubernetes-map-type",
    ];
    found.insert(path.to_owned(), facts.iter().map(|fact| schema[fact].clone()).collect());
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        fields(field, &format!("{path}.{name}"), found);
    }
    for nested in ["items", "additionalProperties"].into_iter().filter_map(|nested| schema.get(nested)) {
        fields(nested, &format!("{path}[]"), found);
    }
}

pub fn assert_covers(ours: &Value, theirs: &Value) {
    let outline = |definition: &Value| {
        let (spec, version) = (&definition["spec"], &definition["spec"]["versions"][0]);
        let columns = version["additionalPrinterColumns"].as_array().unwrap().iter();
        let columns: Value = columns.map(|it| json!([it["name"], it["type"], it["jsonPath"]])).collect();
        let names = json!([spec["group"], spec["names"], spec["scope"], version["name"], version["subresources"]]);
        let mut found = BTreeMap::from([("names".to_owned(), names), ("columns".to_owned(), columns)]);
        for part in ["spec", "status"] {
            fields(&version["schema"]["openAPIV3Schema"]["properties"][part], part, &mut found);
        }
        found
    };
    let ours = outline(ours);
    for (path, theirs) in outline(theirs) {
        assert_eq!(ours.get(&path), Some(&theirs), "{path}");
    }
}

#[test]
fn our_definitions_have_every_name_column_and_field_of_openkruises() {
    definitions(&KINDS).iter().zip(upstream()).for_each(|(ours, theirs)| assert_covers(ours, &theirs));
}

#[tokio::test]
async fn the_schema_gives_the_defaults_that_the_webhook_gives() {
    let (rest, scenario) = (Rest::of(kruise()).await, scenarios("webhook-defaults").remove(0));
    rest.namespace("defaults", json!({})).await;
    for step in 2..5 {
        let manifest = &scenario["steps"][step]["manifest"];
        let reply = rest.send("POST", &format!("{}?dryRun=All", collection(manifest)), manifest).await.unwrap();
        assert_eq!(reply["spec"], scenario["observed"][step]["reply"]["spec"]);
    }
}
