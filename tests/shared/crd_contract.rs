//! The UnpackedPallet CRD against its published form: numbered lines whose indentation is lost, with the keys in order.

use std::{collections::VecDeque, fs};

use serde_json::Value;

fn scalar(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
}

/// Takes from the front of `lines` all that belongs to `ours`. A key that `ours` lacks is left for the parent, so one
/// that is missing from our CRD stops the whole walk.
fn consume(ours: &Value, lines: &mut VecDeque<String>, path: &str) {
    if let Value::Array(items) = ours {
        for (index, item) in items.iter().enumerate() {
            let line = lines.pop_front().unwrap();
            let line = line.strip_prefix("- ").unwrap_or_else(|| panic!("{path} has an item too many: {item}"));
            if item.is_object() {
                lines.push_front(line.into());
                consume(item, lines, &format!("{path}/{index}"));
            } else {
                assert_eq!(*item, scalar(line), "{path}/{index}");
            }
        }
        return;
    }
    let mut seen = Vec::new();
    while let Some((key, value)) =
        lines.front().and_then(|line| line.split_once(':')).map(|(k, v)| (k.to_owned(), v.trim().to_owned()))
    {
        let Some(own) = ours.get(&key).filter(|_| !seen.contains(&key)) else { break };
        lines.pop_front();
        if value.is_empty() {
            consume(own, lines, &format!("{path}/{key}"));
        } else {
            assert_eq!(*own, scalar(&value), "{path}/{key}");
        }
        seen.push(key);
    }
    let constraints = ["default", "required", "enum", "pattern", "minLength", "maxLength", "minimum", "format"];
    let added: Vec<_> =
        constraints.iter().filter(|key| ours.get(key).is_some() && !seen.iter().any(|it| it == *key)).collect();
    assert!(added.is_empty(), "{path} adds {added:?}");
}

#[test]
fn every_field_default_constraint_and_column_is_as_published() {
    let text = fs::read_to_string(super::shared("spec/unpackedpallet.txt")).unwrap();
    let numbered = text.lines().zip(1..).filter_map(|(line, number): (_, u32)| line.strip_prefix(&number.to_string()));
    let no_contract =
        |line: &&str| ["annotations:", "controller-gen", "description:"].iter().any(|it| line.starts_with(it));
    let mut lines: VecDeque<_> = numbered.map(str::trim).filter(|line| !no_contract(line)).map(String::from).collect();
    assert!(lines.len() > 200);
    consume(&lumper::api::definitions()[0], &mut lines, "");
    assert_eq!(lines.front(), None, "our CRD lacks this");
}
