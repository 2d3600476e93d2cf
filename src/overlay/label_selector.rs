//! A selector of labels or annotations, as kubectl takes it.

use super::tree::Tree;

enum Test {
    Exists,
    Among(Vec<String>),
    Above(i64),
    Below(i64),
}

struct Requirement {
    key: String,
    test: Test,
    is_negated: bool,
}

pub struct LabelSelector(Vec<Requirement>);

impl LabelSelector {
    pub fn parse(text: &str) -> Option<Self> {
        if text.trim().is_empty() {
            return Some(Self(Vec::new()));
        }
        let mut is_in_set = false;
        let parts = text.split(|letter| {
            is_in_set = letter == '(' || is_in_set && letter != ')';
            letter == ',' && !is_in_set
        });
        parts.map(|part| requirement(part.trim())).collect::<Option<_>>().map(Self)
    }

    /// The number of comparisons that a match may take.
    pub fn cost(&self) -> usize {
        self.0.iter().map(|it| if let Test::Among(values) = &it.test { values.len() } else { 1 }).sum()
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|requirement| requirement.key.as_str())
    }

    pub(super) fn matches(&self, map: &Tree) -> bool {
        self.holds_for(|key| map.get(key).map(Tree::spelling))
    }

    pub fn holds_for<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|Requirement { key, test, is_negated }| {
            let holds = label(key).is_some_and(|value| match test {
                Test::Exists => true,
                Test::Among(values) => values.iter().any(|other| other == value),
                Test::Above(bound) => value.parse().is_ok_and(|value: i64| value > *bound),
                Test::Below(bound) => value.parse().is_ok_and(|value: i64| value < *bound),
            });
            holds != *is_negated
        })
    }
}

fn requirement(text: &str) -> Option<Requirement> {
    let (text, is_absent) = text.strip_prefix('!').map_or((text, false), |rest| (rest.trim_start(), true));
    let (key, rest) =
        text.split_at(text.find(|it: char| it.is_whitespace() || "=!<>(".contains(it)).unwrap_or(text.len()));
    let (prefix, name) = key.split_once('/').unwrap_or(("a", key));
    let is_domain = prefix.split('.').all(is_word) && !prefix.contains(|it: char| it == '_' || it.is_uppercase());
    if !is_domain || !is_word(name) || is_absent && !rest.is_empty() {
        return None;
    }
    let rest = rest.trim_start();
    let operator = ["==", "=", "!=", ">", "<", "in", "notin", ""].into_iter().find(|it| rest.starts_with(it))?;
    let operand = rest[operator.len()..].trim_start();
    let value = |text: &str| Some(text.trim().to_owned()).filter(|text| text.is_empty() || is_word(text));
    let test = match operator {
        "" if operand.is_empty() => Test::Exists,
        "" => return None,
        ">" => Test::Above(value(operand)?.parse().ok()?),
        "<" => Test::Below(value(operand)?.parse().ok()?),
        "in" | "notin" => {
            Test::Among(operand.strip_prefix('(')?.strip_suffix(')')?.split(',').map(value).collect::<Option<_>>()?)
        }
        _ => Test::Among(vec![value(operand)?]),
    };
    Some(Requirement { key: key.to_owned(), test, is_negated: is_absent || matches!(operator, "!=" | "notin") })
}

fn is_word(text: &str) -> bool {
    let is_edge = |letter: char| letter.is_ascii_alphanumeric();
    text.len() <= 63
        && text.starts_with(is_edge)
        && text.ends_with(is_edge)
        && text.chars().all(|letter| is_edge(letter) || "-_.".contains(letter))
}
