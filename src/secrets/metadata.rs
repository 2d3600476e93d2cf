//! What SOPS records in a file: the wrapped data key, the MAC, and which values are encrypted.

use std::collections::BTreeMap;

use regex_lite::{Regex, RegexBuilder};

use super::{
    Format,
    tree::{Document, Entry, Member, Value, entries},
};
use crate::manifest::{Place, Problem};

/// By the names that a dotenv file gives them, as in `age__list_0__map_enc`.
pub(super) struct Metadata(BTreeMap<String, String>);

/// Which values are encrypted. A key's match counts for all that is below it.
pub(super) enum Rule {
    Only(Matcher),
    AllBut(Matcher),
    /// Those that look it. Comments have chosen them, or a pattern that only Go can read; the MAC covers them as ever.
    AsWritten,
}

pub(super) enum Matcher {
    Nothing,
    Suffix(String),
    Pattern(Regex),
}

impl Matcher {
    pub fn matches(&self, key: &str) -> bool {
        match self {
            Self::Nothing => false,
            Self::Suffix(suffix) => key.ends_with(suffix),
            Self::Pattern(pattern) => pattern.is_match(key),
        }
    }
}

impl Metadata {
    /// Takes it out of every document. There is none if the first has none.
    pub fn take(documents: &mut [Document], format: Format, file: &Place) -> Result<Option<Self>, Problem> {
        let mut all = documents.iter_mut().map(|document| {
            let line = entries(document).next().map(|it| it.line);
            (line, Self::of(document, format))
        });
        let Some((_, first)) = all.next().filter(|(_, first)| !first.0.is_empty()) else { return Ok(None) };
        match all.find_map(|(line, other)| line.filter(|_| other.get("mac") != first.get("mac"))) {
            Some(line) => Err(Problem::manifest("this document was not encrypted together with the first of the file")
                .at(file.on(line))
                .help("move it to a file of its own, or encrypt the whole file at once")),
            None => Ok(Some(first)),
        }
    }

    fn of(document: &mut Document, format: Format) -> Self {
        let mut metadata = Self(BTreeMap::new());
        document.retain(|member| {
            let Member::Entry(Entry { key: Some(key), value, .. }) = member else { return true };
            match (key.strip_prefix("sops_"), value) {
                (Some(name), _) if format == Format::Dotenv => metadata.add(name.into(), value),
                (None, Value::Map(members)) if key == "sops" => {
                    entries(members).for_each(|it| metadata.add(it.key.clone().unwrap_or_default(), &it.value));
                }
                _ => return true,
            }
            false
        });
        metadata
    }

    fn add(&mut self, name: String, value: &Value) {
        match value {
            // No name of SOPS's own is so long, and each value below would hold a copy of it.
            _ if name.len() > 200 => {}
            Value::Map(members) | Value::List(members) => {
                for (index, Entry { key, value, .. }) in entries(members).enumerate() {
                    let step = key.as_ref().map_or_else(|| format!("list_{index}"), |key| format!("map_{key}"));
                    self.add(format!("{name}__{step}"), value);
                }
            }
            _ => drop(self.0.insert(name, String::from_utf8_lossy(&value.bytes()).into())),
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// This field of each age recipient.
    pub fn age(&self, field: &str) -> impl Iterator<Item = &str> {
        let end = format!("__map_{field}");
        let is_wanted = move |name: &str| {
            name.trim_start_matches("key_groups__list_0__map_").starts_with("age__") && name.ends_with(&end)
        };
        self.0.iter().filter(move |(name, _)| is_wanted(name)).map(|(_, value)| value.as_str())
    }

    /// Why no age key would open the file.
    pub fn unsupported(&self) -> Option<Problem> {
        if self.0.keys().any(|name| name.starts_with("key_groups__list_1__")) {
            return Some(
                Problem::manifest("the file's key is split among several key groups, which Lumper does not join")
                    .help("list the recipients in one group in .sops.yaml, and run `sops updatekeys`"),
            );
        }
        let is_used = |service: &&str| self.0.keys().any(|name| name.contains(&format!("{service}__list_")));
        let service = ["pgp", "gcp_kms", "hckms", "kms", "azure_kv", "hc_vault"].into_iter().find(is_used);
        self.age("enc").next().is_none().then(|| {
            let whom = service.map_or("nobody".into(), |service| format!("`{service}` alone"));
            Problem::manifest(format!("the file is encrypted for {whom}, and Lumper has only age keys"))
                .help("add an age recipient in .sops.yaml, and run `sops updatekeys`")
        })
    }

    pub fn is_mac_only_of_encrypted(&self) -> bool {
        self.get("mac_only_encrypted").is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn rule(&self) -> Rule {
        let pattern = |text: &str, rule: fn(Matcher) -> Rule| {
            let compiled = RegexBuilder::new(text).size_limit(64 << 10).build();
            compiled.map_or(Rule::AsWritten, |pattern| rule(Matcher::Pattern(pattern)))
        };
        if self.get("encrypted_comment_regex").or(self.get("unencrypted_comment_regex")).is_some() {
            Rule::AsWritten
        } else if let Some(text) = self.get("encrypted_regex") {
            pattern(text, Rule::Only)
        } else if let Some(text) = self.get("unencrypted_regex") {
            pattern(text, Rule::AllBut)
        } else if let Some(suffix) = self.get("encrypted_suffix") {
            Rule::Only(Matcher::Suffix(suffix.into()))
        } else {
            Rule::AllBut(self.get("unencrypted_suffix").map_or(Matcher::Nothing, |it| Matcher::Suffix(it.into())))
        }
    }
}
