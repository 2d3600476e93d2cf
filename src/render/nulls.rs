//! Drops the keys whose value is null, as `kubectl apply` does. A server-side apply does not: it refuses one in a custom
//! resource, and stores the zero of its type in a built-in kind.
//!
//! kubectl also drops the nulls that mean something, such as one that removes a default from a chart's values. Those stay.

use std::{
    cell::LazyCell,
    collections::{BTreeSet, HashMap},
};

use memchr::memmem;
use serde_json::Value;

use super::Object;
use crate::{api::GroupKind, kinds};

/// How the keys end under which operators take a chart's values, or a patch.
const FREE_FORM: [&str; 6] = ["values", "valuesinline", "valuesobject", "patch", "patches", "strategicmerge"];

/// What is known of the field at some place in an object.
#[derive(Clone, Copy)]
enum Shape<'a> {
    /// A null means nothing in it, as in every built-in kind.
    Typed,
    /// It is in a custom resource whose CRD is not in the render, so only its name can tell.
    Unknown,
    Schema(&'a Value),
    /// The server stores whatever it is given.
    FreeForm,
}

impl Shape<'_> {
    fn under(self, key: &str) -> Self {
        match self {
            Self::Unknown if FREE_FORM.iter().any(|end| key.to_ascii_lowercase().ends_with(end)) => Self::FreeForm,
            Self::Schema(schema) => match schema["properties"].get(key).or(schema.get("additionalProperties")) {
                Some(field) if field.is_object() => Self::Schema(field),
                Some(_) => Self::FreeForm,
                None => Self::unspecified(schema),
            },
            same => same,
        }
    }

    fn item(self) -> Self {
        match self {
            Self::Schema(schema) => schema.get("items").map_or_else(|| Self::unspecified(schema), Self::Schema),
            same => same,
        }
    }

    fn unspecified(parent: &Value) -> Self {
        if parent["x-kubernetes-preserve-unknown-fields"] == true { Self::FreeForm } else { Self::Typed }
    }

    fn keeps_null_at(self, key: &str) -> bool {
        match (self, self.under(key)) {
            (Self::Unknown, _) | (_, Self::Typed | Self::Unknown) => false,
            (_, Self::Schema(field)) => field["nullable"] == true,
            (_, Self::FreeForm) => true,
        }
    }
}

/// A null in a list stays, as with kubectl.
fn drop_nulls(value: &mut Value, shape: Shape) {
    match value {
        Value::Object(map) => map.retain(|key, value| {
            drop_nulls(value, shape.under(key));
            !value.is_null() || shape.keeps_null_at(key)
        }),
        Value::Array(items) => items.iter_mut().for_each(|item| drop_nulls(item, shape.item())),
        _ => {}
    }
}

pub(super) fn drop_from(objects: &mut [Object]) {
    let (mut schemas, named_keys) = (HashMap::new(), LazyCell::new(|| named_keys(objects)));
    let mut changed = Vec::new();
    for (index, object) in objects.iter().enumerate().filter(|(_, it)| memmem::find(it.json(), b":null").is_some()) {
        let (kind, mut value) = (kinds::of(object.id.pair()), object.value());
        // kubectl sends these as empty.
        empty_nulls(value.pointer_mut("/metadata/annotations"), |_| true);
        if kind.has_text_data {
            // Without the key, a pod that names it would not start.
            empty_nulls(value.get_mut("data"), |key| named_keys.contains(key));
        }
        // The server has its own schema for this, whatever the CRD says.
        value.get_mut("metadata").into_iter().for_each(|metadata| drop_nulls(metadata, Shape::Typed));
        let shape = if kind.is_custom {
            let schema = schemas.entry((object.id.group_kind(), &object.version));
            let schema = schema.or_insert_with_key(|(kind, version)| schema_of(kind, version, objects));
            schema.as_ref().map_or(Shape::Unknown, Shape::Schema)
        } else {
            Shape::Typed
        };
        drop_nulls(&mut value, shape);
        changed.push((index, object.with_json(value.to_string())));
    }
    drop((schemas, named_keys));
    changed.into_iter().for_each(|(index, object)| objects[index] = object);
}

fn empty_nulls(map: Option<&mut Value>, is_meant: impl Fn(&str) -> bool) {
    let entries = map.and_then(Value::as_object_mut).into_iter().flatten();
    entries.filter(|(key, value)| value.is_null() && is_meant(key)).for_each(|(_, value)| *value = "".into());
}

fn schema_of(kind: &GroupKind, version: &str, objects: &[Object]) -> Option<Value> {
    let name = format!(r#""kind":"{}""#, kind.kind);
    let may_define = |crd: &&Object| {
        crd.id.defined_group() == Some(&kind.group) && memmem::find(crd.json(), name.as_bytes()).is_some()
    };
    let mut crds = objects.iter().filter(may_define).map(Object::value);
    let mut crd = crds.find(|crd| crd["spec"]["names"]["kind"] == kind.kind)?;
    let versions = crd.pointer_mut("/spec/versions")?.as_array_mut()?;
    Some(versions.iter_mut().find(|it| it["name"] == version)?.pointer_mut("/schema/openAPIV3Schema")?.take())
}

/// The words with which these objects may refer to a key of a ConfigMap or a Secret.
fn named_keys(objects: &[Object]) -> BTreeSet<String> {
    let mut keys = BTreeSet::new();
    for json in objects.iter().map(Object::json) {
        for field in [r#""key":""#, r#""subPath":""#] {
            let values = memmem::find_iter(json, field).map(|at| &json[at + field.len()..]);
            let words = values.filter_map(|rest| rest.split(|byte| *byte == b'"').next());
            keys.extend(words.map(|word| String::from_utf8_lossy(word).into_owned()));
        }
    }
    keys
}
