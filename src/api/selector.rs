//! A label selector, as a manifest holds it.

use std::collections::BTreeMap;

use kube::core::{Expression, Selector};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Labels {
    /// Labels that must all be there, with these values.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
    /// Requirements that must all hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<Requirement>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Requirement {
    /// The label to look at.
    pub key: String,
    /// How the label relates to the values.
    #[schemars(extend("enum" = ["In", "NotIn", "Exists", "DoesNotExist"]))]
    pub operator: String,
    /// At least one for In and NotIn; none for the other operators.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

impl Labels {
    /// The selector, or what is wrong with it.
    pub fn selector(&self) -> Result<Selector, String> {
        let equal = self.match_labels.iter().map(|(key, value)| {
            check_label(key, [value])?;
            Ok(Expression::Equal(key.clone(), value.clone()))
        });
        equal.chain(self.match_expressions.iter().map(Requirement::expression)).collect()
    }
}

impl Requirement {
    fn expression(&self) -> Result<Expression, String> {
        check_label(&self.key, &self.values)?;
        let (key, values) = (self.key.clone(), self.values.iter().cloned().collect());
        match (self.operator.as_str(), self.values.is_empty()) {
            ("In", false) => Ok(Expression::In(key, values)),
            ("NotIn", false) => Ok(Expression::NotIn(key, values)),
            ("Exists", true) => Ok(Expression::Exists(key)),
            ("DoesNotExist", true) => Ok(Expression::DoesNotExist(key)),
            ("In" | "NotIn", true) => Err(format!("`{key} {}` needs at least one value", self.operator)),
            ("Exists" | "DoesNotExist", false) => Err(format!("`{key} {}` takes no values", self.operator)),
            (other, _) => Err(format!("the operator {other:?} is not one of In, NotIn, Exists and DoesNotExist")),
        }
    }
}

/// A selector is also sent as a query, where a comma or a bracket in a label would change its meaning.
pub fn check_label<'a>(key: &str, values: impl IntoIterator<Item = &'a String>) -> Result<(), String> {
    let word = |text: &str, limit: usize| {
        text.len() <= limit
            && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
            && text.starts_with(|letter: char| letter.is_ascii_alphanumeric())
            && text.ends_with(|letter: char| letter.is_ascii_alphanumeric())
    };
    if !key.split_once('/').map_or_else(|| word(key, 63), |(prefix, name)| word(prefix, 253) && word(name, 63)) {
        return Err(format!("{key:?} is not a label's name"));
    }
    let bad = values.into_iter().find(|value| !value.is_empty() && !word(value, 63));
    bad.map_or(Ok(()), |value| Err(format!("{value:?} is not a label's value")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_selector_is_a_query_or_says_what_is_wrong() {
        let one =
            |operator, values| json!({"matchExpressions": [{"key": "a", "operator": operator, "values": values}]});
        for (labels, expected) in [
            (json!({"matchLabels": {"example.com/a": "b", "c": ""}}), Ok("c=,example.com/a=b")),
            (one("NotIn", vec!["x", "y"]), Ok("a notin (x,y)")),
            (one("DoesNotExist", vec![]), Ok("!a")),
            (one("In", vec![]), Err("`a In` needs at least one value")),
            (one("Exists", vec!["x"]), Err("`a Exists` takes no values")),
            (one("in", vec!["x"]), Err(r#"the operator "in" is not one of In, NotIn, Exists and DoesNotExist"#)),
            (json!({"matchLabels": {"a": "b,c"}}), Err(r#""b,c" is not a label's value"#)),
            (json!({"matchLabels": {"!a": "b"}}), Err(r#""!a" is not a label's name"#)),
        ] {
            let query = serde_json::from_value::<Labels>(labels).unwrap().selector().map(|it| it.to_string());
            assert_eq!(query, expected.map(str::to_owned).map_err(str::to_owned));
        }
    }
}
