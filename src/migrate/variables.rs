//! A Kustomization's `postBuild`. Flux replaces every placeholder, and a pallet only those that it declares.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex_lite::{Captures, Regex};
use serde::Serialize;
use serde_json::{Value, json};

use super::object::{Id, Object, items, text};
use crate::{
    manifest::{Problem, read_values},
    render::expand_with,
};

pub type Values = BTreeMap<String, String>;

/// A run of `$`; if a placeholder follows, its name; and if that has a default, its text, with a `}` unless that
/// holds another placeholder.
static DOLLARS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\$+)(?:\{#?([A-Za-z_]\w*)(?:(?::[-=+?]|=)([^}$]*)(\})?)?)?").expect("it is valid"));

#[derive(Clone, Default)]
pub struct Variables {
    pub inline: Values,
    /// As in `parametersFrom`.
    pub sources: Vec<Value>,
}

/// An entry of `parameters` in `pallet.yaml`.
#[derive(Debug, PartialEq, Serialize)]
pub struct Parameter {
    #[serde(skip_serializing_if = "Option::is_none")]
    r#type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
}

/// What a placeholder that stands alone becomes, since Flux reads the YAML again after it has substituted.
fn typed(text: &str) -> Value {
    let is_marked = text.starts_with(['[', '{', '"', '\'']);
    let read = read_values("", text.as_bytes()).ok().and_then(|mut documents| documents.pop());
    let is_meant = |value: &Value| is_marked || !value.is_null() && value.to_string().as_str().eq(text);
    read.filter(is_meant).unwrap_or_else(|| text.into())
}

/// Its type, if a parameter can stand for it.
fn type_of(text: &str) -> Option<&'static str> {
    match typed(text) {
        Value::Bool(_) => Some("boolean"),
        Value::String(read) if read == text => Some("string"),
        value => value.is_i64().then_some("integer"),
    }
}

/// Rewrites each string and each key.
fn rewrite(value: &mut Value, change: &mut impl FnMut(&str) -> Value) {
    match value {
        Value::String(text) if text.contains('$') => *value = change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| rewrite(item, change)),
        Value::Object(map) => {
            for (key, mut value) in std::mem::take(map) {
                rewrite(&mut value, change);
                let key = if key.contains('$') { change(&key) } else { key.into() };
                map.insert(key.as_str().map_or_else(|| key.to_string(), String::from), value);
            }
        }
        _ => {}
    }
}

/// With `is_complete`, a name that has no value takes its default. Otherwise its placeholder stays.
fn fill(value: &mut Value, values: &Values, is_complete: bool) {
    rewrite(value, &mut |text| match expand_with(text, values, is_complete) {
        Some(filled) if text.starts_with("${") => typed(&filled),
        filled => filled.unwrap_or_else(|| text.into()).into(),
    });
}

/// Fills in some names, and leaves text that Flux would read as it would have read the rest.
fn fill_early(value: &mut Value, values: &Values) {
    let keep_escapes = |found: &Captures| match found.get(2).filter(|name| values.contains_key(name.as_str())) {
        Some(_) => "$".repeat(found[1].len() / 2 * 2) + &found[0],
        None => found[0].to_owned(),
    };
    rewrite(value, &mut |text| DOLLARS.replace_all(text, keep_escapes).into());
    fill(value, &values.iter().map(|(name, value)| (name.clone(), value.replace('$', "$$"))).collect(), false);
}

/// Each name in a placeholder, with the default of each of its uses.
#[derive(Default)]
pub struct Uses(BTreeMap<String, BTreeSet<Option<String>>>);

impl Uses {
    pub fn add(&mut self, value: &Value) {
        rewrite(&mut value.clone(), &mut |text| {
            for found in DOLLARS.captures_iter(text).filter(|found| found[1].len() % 2 == 1) {
                let Some(name) = found.get(2) else { continue };
                let default = found.get(3).map(|it| if found.get(4).is_some() { it.as_str() } else { "" });
                self.0.entry(name.as_str().into()).or_default().insert(default.map(String::from));
            }
            text.into()
        });
    }

    /// Flux reads any `$$` as `$`. A pallet does so only before a name that it declares.
    pub fn unescape(&self, value: &mut Value) {
        rewrite(value, &mut |text| {
            let halve = |found: &Captures| match found.get(2) {
                Some(name) if self.0.contains_key(name.as_str()) => found[0].to_owned(),
                _ => found[0][found[1].len() / 2..].to_owned(),
            };
            DOLLARS.replace_all(text, halve).into()
        });
    }
}

impl Variables {
    pub fn of(kustomization: &Object) -> Self {
        let (build, namespace) = (&kustomization.spec()["postBuild"], kustomization.id().namespace);
        let source = |it: &Value| {
            let optional = it["optional"] == true;
            json!({"kind": it["kind"], "name": it["name"], "namespace": namespace, "optional": optional})
        };
        Self {
            inline: strings(&build["substitute"]),
            sources: items(&build["substituteFrom"]).iter().map(source).collect(),
        }
    }

    pub fn reach(&self, object: &Value) -> bool {
        let is_marked = |key: &str| object["metadata"][key]["kustomize.toolkit.fluxcd.io/substitute"] == "disabled";
        self.are_on() && !is_marked("labels") && !is_marked("annotations")
    }

    pub fn are_on(&self) -> bool {
        !self.inline.is_empty() || !self.sources.is_empty()
    }

    /// The values that the repository shows, and whether those are all.
    fn known<'a>(&self, find: impl Fn(&Id) -> Option<&'a Object>) -> (Values, bool) {
        let (mut values, mut is_complete) = (Values::new(), true);
        for source in &self.sources {
            let id = Id::new(text(&source["kind"]), text(&source["namespace"]), text(&source["name"]));
            match find(&id).filter(|it| id.kind == "ConfigMap" && it.value["sops"].is_null()) {
                Some(found) => values.extend(strings(&found.value["data"])),
                None => is_complete = false,
            }
        }
        values.extend(self.inline.clone());
        (values, is_complete)
    }

    /// A Flux object as the cluster has it, but for a chart's values.
    pub fn settle<'a>(&self, object: &Object, find: impl Fn(&Id) -> Option<&'a Object>) -> Result<Object, Problem> {
        let mut object = object.clone();
        if !self.reach(&object.value) {
            return Ok(object);
        }
        let chart_values = object.value.pointer_mut("/spec/values").map(Value::take);
        let ((values, is_complete), mut uses) = (self.known(find), Uses::default());
        uses.add(&object.value);
        let is_open = |(name, defaults): &(&String, &BTreeSet<_>)| {
            !values.contains_key(*name) && (!is_complete || defaults.contains(&None))
        };
        if let Some((name, _)) = uses.0.iter().find(is_open) {
            return Err(Problem::parameter(format!("it uses `${{{name}}}`, whose value is not in the repository")));
        }
        fill(&mut object.value, &values, true);
        if let Some((slot, values)) = object.value.pointer_mut("/spec/values").zip(chart_values) {
            *slot = values;
        }
        Ok(object)
    }

    /// A chart may branch on a value or encode it, which a parameter does not survive. So those that are fixed go in now.
    pub fn fill_chart_values(&self, values: &mut Value) {
        let mut uses = Uses::default();
        uses.add(values);
        let is_defaulted =
            |(_, defaults): &(&String, &BTreeSet<_>)| self.sources.is_empty() && !defaults.contains(&None);
        let mut fixed =
            Values::from_iter(uses.0.iter().filter(is_defaulted).map(|(name, _)| (name.clone(), String::new())));
        fixed.extend(self.inline.clone());
        fill_early(values, &fixed);
    }

    /// Fills in the values that no parameter can stand for, such as a list or a fraction.
    pub fn fill_object(&self, object: &mut Value) {
        fill_early(object, &self.inline.clone().into_iter().filter(|(_, value)| type_of(value).is_none()).collect());
    }

    /// The names whose values, and so whose types, the repository does not show.
    pub fn unseen<'a, 'b>(&self, uses: &'b Uses, find: impl Fn(&Id) -> Option<&'a Object>) -> Vec<&'b str> {
        let (known, _) = self.known(find);
        let is_unseen =
            |(name, defaults): &(&String, &BTreeSet<_>)| !known.contains_key(*name) && defaults.contains(&None);
        uses.0.iter().filter(is_unseen).map(|(name, _)| name.as_str()).collect()
    }

    pub fn declare<'a>(&self, uses: &Uses, find: impl Fn(&Id) -> Option<&'a Object>) -> BTreeMap<String, Parameter> {
        let (known, _) = self.known(find);
        let declare = |(name, defaults): (&String, &BTreeSet<Option<String>>)| {
            // An empty value leaves each placeholder to its own default.
            let agreed = match Vec::from_iter(defaults)[..] {
                [only] => only.clone(),
                _ => (!defaults.contains(&None)).then(String::new),
            };
            let default = self.inline.get(name).cloned().or(agreed);
            let kinds = [known.get(name), default.as_ref()].into_iter().flatten().map(|text| type_of(text));
            let r#type = kinds.reduce(|a, b| a.filter(|_| a == b)).flatten().filter(|it| *it != "string");
            let default = default.map(|text| if r#type.is_some() { typed(&text) } else { text.into() });
            (name.clone(), Parameter { r#type, default })
        };
        uses.0.iter().map(declare).collect()
    }
}

fn strings(map: &Value) -> Values {
    let spell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    map.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), spell(value))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inline(name: &str, value: &str) -> Variables {
        Variables { inline: [(name.into(), value.into())].into(), sources: Vec::new() }
    }

    #[test]
    fn each_name_is_declared_with_the_type_and_the_default_that_flux_would_give_it() {
        let mut uses = Uses::default();
        uses.add(&json!(["${n}", "${id:=007}", {"${on:-true}": "${two:=a} ${two:=b} ${must} ${must:=1} $${not}"}]));
        uses.add(&json!("${host:=api-${n}.test}"));
        let expected = json!({
            "n": {"type": "integer", "default": 3},
            "id": {"default": "007"},
            "on": {"type": "boolean", "default": true},
            "two": {"default": ""},
            "must": {},
            "host": {"default": ""},
        });
        assert_eq!(json!(inline("n", "3").declare(&uses, |_| None)), expected);
    }

    #[test]
    fn a_value_that_no_parameter_can_stand_for_is_filled_in_and_an_escape_is_kept() {
        for (value, expected) in
            [("0.5", json!(0.5)), ("[a, b]", json!(["a", "b"])), ("'1'", json!("1")), ("3", json!("${n}"))]
        {
            let mut object = json!(["${n}", "$${n}"]);
            inline("n", value).fill_object(&mut object);
            assert_eq!(object, json!([expected, "$${n}"]));
        }
    }

    #[test]
    fn an_escape_stays_only_before_a_declared_name() {
        let (mut uses, mut script) = (Uses::default(), json!("${a} $${a} $${b} $$ $$$$c $d"));
        uses.add(&script);
        uses.unescape(&mut script);
        assert_eq!(script, "${a} $${a} ${b} $ $$c $d");
    }

    #[test]
    fn a_chart_gets_the_fixed_values_and_keeps_the_placeholders_of_the_rest() {
        let written = json!(["${n}", "x${n}", "${size:=2}", "${host}"]);
        let (mut variables, mut values) = (inline("n", "3"), [written.clone(), written]);
        variables.fill_chart_values(&mut values[0]);
        variables.sources.push(json!({"kind": "Secret"}));
        variables.fill_chart_values(&mut values[1]);
        assert_eq!(values, [json!([3, "x3", 2, "${host}"]), json!([3, "x3", "${size:=2}", "${host}"])]);
    }
}
