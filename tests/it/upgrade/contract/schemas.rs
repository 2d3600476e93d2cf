//! The CRDs' names, versions, columns and fields.

use serde_json::Value;

use super::{DEMANDS, Facts};

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

pub fn of(crds: &[Value]) -> Facts {
    let mut facts = Facts::new();
    for spec in crds.iter().map(|crd| &crd["spec"]) {
        let kind = spec["names"]["kind"].as_str().unwrap();
        facts.insert(format!("{kind} is {} in {}", spec["scope"], spec["group"]));
        for (form, names) in entries(&spec["names"]) {
            let names = items(names).chain(names.is_string().then_some(names));
            facts.extend(names.map(|name| format!("{kind} {form} {name}")));
        }
        for version in items(&spec["versions"]).filter(|version| version["served"] == true) {
            let root = format!("{kind}/{}", version["name"].as_str().unwrap());
            facts.extend(entries(&version["subresources"]).map(|(name, it)| format!("{root} subresource {name} {it}")));
            facts.extend(items(&version["additionalPrinterColumns"]).map(|it| format!("{root} column {}", it["name"])));
            note_field(root, &version["schema"]["openAPIV3Schema"], &mut facts);
        }
    }
    facts
}

/// A keyword that is not known here is taken for a restriction, such as `pattern` or `maxLength`.
fn note_field(path: String, schema: &Value, facts: &mut Facts) {
    for (keyword, value) in entries(schema) {
        match keyword.as_str() {
            "description" | "title" => {}
            "properties" => entries(value).for_each(|(name, field)| note_field(format!("{path}.{name}"), field, facts)),
            "items" => note_field(format!("{path}[]"), value, facts),
            "additionalProperties" => note_field(format!("{path}.*"), value, facts),
            "required" => facts.extend(items(value).map(|name| format!("{path}{DEMANDS}the field {name}"))),
            "enum" => {
                facts.insert(format!("{path}{DEMANDS}one of an enum"));
                facts.extend(items(value).map(|value| format!("{path} accepts {value}")));
            }
            "type"
            | "default"
            | "nullable"
            | "x-kubernetes-int-or-string"
            | "x-kubernetes-preserve-unknown-fields"
            | "x-kubernetes-list-type"
            | "x-kubernetes-list-map-keys" => drop(facts.insert(format!("{path} {keyword} {value}"))),
            _ => drop(facts.insert(format!("{path}{DEMANDS}{keyword} {value}"))),
        }
    }
    // A default on a field that had none would change every stored spec.
    facts.extend(schema.get("default").is_none().then(|| format!("{path} has no default")));
    facts.insert(path);
}
