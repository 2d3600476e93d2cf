//! Values to YAML that reads back the same, here and in kubectl.

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::DoubleQuoted;

use super::Scalar;

/// One document with sorted keys, no `---`, and a final line end.
///
/// # Panics
/// If `value` is no JSON value, as a map whose keys are not strings is not.
pub fn to_yaml(value: &impl Serialize) -> String {
    let value = serde_json::to_value(value).expect("only JSON values are written as YAML");
    // kubectl takes any line that begins so for a separator, and serde-saphyr would not quote the key. JSON is YAML too.
    if value.as_object().is_some_and(|map| map.keys().any(|key| key.starts_with("---"))) {
        return format!("{value}\n");
    }
    // A folded line is harder to search for, and to diff.
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
    serde_saphyr::to_string_with_options(&Guarded(&value), options).expect("YAML can hold any JSON value")
}

struct Guarded<'a>(&'a Value);

impl Serialize for Guarded<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) => Text(text).serialize(serializer),
            Value::Array(items) => serializer.collect_seq(items.iter().map(Guarded)),
            Value::Object(map) => serializer.collect_map(map.iter().map(|(key, value)| (Text(key), Guarded(value)))),
            other => other.serialize(serializer),
        }
    }
}

/// A string, quoted also where only kubectl would take it for something else.
struct Text<'a>(&'a str);

impl Serialize for Text<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match Scalar::resolve(self.0) {
            Scalar::Text(text) => serializer.serialize_str(text),
            _ => DoubleQuoted(self.0).serialize(serializer),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::{super::read_values, *};

    #[test]
    fn the_layout_is_kubectl_s() {
        let value = json!({"spec": {"args": ["on", "007", "run"], "script": "a\nb\n", "none": {}}});
        let yaml = "spec:\n  args:\n  - \"on\"\n  - \"007\"\n  - run\n  none: {}\n  script: |\n    a\n    b\n";
        assert_eq!(to_yaml(&value), yaml);
    }

    #[test]
    fn a_key_that_looks_like_a_separator_reads_back() {
        let value = json!({"---#a": "b"});
        assert_eq!(read_values("a.yaml", to_yaml(&value).as_bytes()), Ok(vec![value]));
    }

    fn text() -> impl Strategy<Value = String> {
        prop_oneof![
            "[-+._0-9exXoOb]{0,5}",
            "(y|n|on|~|null|=|<<|---|\\.\\.\\.|\\.inf)",
            "[-a \t\r\n:#'\"\\\\|>?&*!%@`{\\[,\u{85}\u{a0}\u{2028}\u{feff}\u{fffe}\u{7f}\0é]{0,6}",
            "[a \n\t#-]{0,10}",
            any::<String>(),
        ]
    }

    fn value() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            6 => text().prop_map(Value::from),
            1 => any::<i64>().prop_map(Value::from),
            1 => any::<Option<bool>>().prop_map(Value::from),
            1 => (any::<i32>(), 1..30).prop_map(|(n, scale)| json!((f64::from(n) + 0.5) / 2f64.powi(scale))),
        ];
        leaf.prop_recursive(4, 24, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn what_is_written_reads_back_the_same(value in value()) {
            let value = json!({"v": value});
            let yaml = to_yaml(&value);
            prop_assert_eq!(read_values("a.yaml", yaml.as_bytes()), Ok(vec![value]), "{:?}", yaml);
        }
    }
}
