//! The values of one render: what was supplied, checked against what the pallet declares.

use std::collections::{BTreeMap, BTreeSet};

use super::{Options, expand::Variables};
use crate::{
    api::{RenderSpec, Substitute},
    manifest::{Problem, Warnings, nearest},
    pallet::{Definition, ParameterType, Placeholders},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Inline,
    ConfigMap,
    /// Redacted even if the pallet does not declare it secret.
    Secret,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Supplied {
    pub value: String,
    pub origin: Origin,
}

impl Supplied {
    pub fn inline(value: impl Into<String>) -> Self {
        Self { value: value.into(), origin: Origin::Inline }
    }
}

pub(super) struct Slot {
    pub value: Option<String>,
    /// Only a declared parameter has one.
    pub r#type: Option<ParameterType>,
    pub declared_secret: bool,
    pub secret: bool,
}

/// Which placeholders a render replaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Those that the pallet declares.
    Declared,
    /// Every one, and a name with no value is an error.
    All,
    /// As `All` once any value is given, and until then none.
    Plain,
}

impl Mode {
    pub fn of(spec: &RenderSpec, definition: Option<&Definition>) -> Self {
        match (spec.substitute, definition.map(|definition| definition.placeholders)) {
            (Some(Substitute::All), _) => Self::All,
            (Some(Substitute::Declared), _) | (None, Some(Placeholders::Declared)) => Self::Declared,
            (None, Some(Placeholders::Plain) | None) => Self::Plain,
        }
    }
}

/// Whether two names differ in their letter case or their separators, and in nothing else.
pub fn is_respelling(one: &str, other: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase)
    }
    one != other && letters(one).eq(letters(other))
}

pub(super) struct Parameters {
    pub slots: BTreeMap<String, Slot>,
    mode: Mode,
}

impl Parameters {
    pub fn new(definition: Option<&Definition>, options: &Options, warnings: &mut Warnings) -> Result<Self, Problem> {
        let (mode, supplied, none) = (Mode::of(&options.spec, definition), &options.parameters, BTreeMap::new());
        let declared = definition.map_or(&none, |definition| &definition.parameters);
        let mut slots = BTreeMap::new();
        for (name, given) in supplied.iter().filter(|(name, _)| !declared.contains_key(*name)) {
            if mode != Mode::Declared {
                let (value, secret) = (Some(given.value.clone()), given.origin == Origin::Secret);
                slots.insert(name.clone(), Slot { value, r#type: None, declared_secret: false, secret });
            }
            let help = match (nearest(name, declared.keys().map(String::as_str)), mode) {
                (Some(near), Mode::Declared) => format!("did you mean `{near}`?"),
                (Some(near), _) if !supplied.contains_key(near) => format!("did you mean `{near}`?"),
                (None, Mode::Declared) => "remove it, or declare it under `parameters` in pallet.yaml".into(),
                _ => continue,
            };
            warnings.push(Problem::parameter(format!("the pallet declares no parameter `{name}`")).help(help));
        }
        for (name, parameter) in declared {
            let (given, r#type) = (supplied.get(name), parameter.r#type);
            let origin = given.map(|given| given.origin);
            if parameter.secret && origin.is_some_and(|origin| origin != Origin::Secret) {
                let how = if origin == Some(Origin::Inline) { "inline" } else { "in a ConfigMap" };
                let cause = format!("the secret parameter `{name}` is given {how}, where it can be read");
                warnings
                    .push(Problem::parameter(cause).help("put it in a Secret, and name that in spec.parametersFrom"));
            }
            let secret = parameter.secret || origin == Some(Origin::Secret);
            let value = given.map(|given| &given.value).or(parameter.default.as_ref()).map(|value| {
                r#type.canonical(value).ok_or_else(|| {
                    let shown = if secret || value.len() > 100 { String::new() } else { format!(", not {value:?}") };
                    Problem::parameter(format!("parameter `{name}` must be {}{shown}", r#type.expected()))
                        .help("change its value, or its type in pallet.yaml")
                })
            });
            let slot =
                Slot { value: value.transpose()?, r#type: Some(r#type), declared_secret: parameter.secret, secret };
            slots.insert(name.clone(), slot);
        }
        Ok(Self { slots, mode })
    }

    /// The name that was given in place of this one, if that has no value of its own.
    pub fn given_instead(&self, name: &str) -> Option<&str> {
        if self.has(name) {
            return None;
        }
        let mut undeclared = self.slots.iter().filter(|(_, slot)| slot.r#type.is_none());
        undeclared.find(|(given, _)| is_respelling(given, name)).map(|(given, _)| given.as_str())
    }

    /// A warning for each value that no placeholder has used, while one of a similar name has taken its default.
    pub fn misspelt(&self, used: &BTreeSet<String>) -> impl Iterator<Item = Problem> {
        let unused = self.slots.iter().filter(|(name, slot)| slot.r#type.is_none() && !used.contains(*name));
        unused.filter_map(|(name, _)| {
            let near = nearest(name, used.iter().map(String::as_str).filter(|used| !self.has(used)))?;
            (!is_respelling(name, near)).then(|| unused_value(name, Some(near)))
        })
    }

    /// The error that lists every required parameter with no value, if there is one.
    pub fn missing(&self, supplied: &BTreeMap<String, Supplied>) -> Option<Problem> {
        let names: Vec<_> =
            self.slots.iter().filter(|(_, slot)| slot.value.is_none()).map(|(name, _)| &**name).collect();
        let (cause, them) = match names[..] {
            [] => return None,
            [name] => (format!("parameter `{name}` has no value"), "it"),
            _ => (format!("parameters `{}` have no value", names.join("`, `")), "each"),
        };
        let mut undeclared =
            supplied.keys().filter(|name| self.slots.get(*name).is_none_or(|slot| slot.r#type.is_none()));
        let help = match undeclared.find_map(|name| Some((name, nearest(name, names.iter().copied())?))) {
            Some((name, near)) => format!("`{name}` is given: did you mean `{near}`?"),
            None => format!("set {them} in spec.parameters (or with --set), or give {them} a default in pallet.yaml"),
        };
        Some(Problem::parameter(cause).help(help))
    }
}

/// `near` is a placeholder of a similar name.
pub fn unused_value(name: &str, near: Option<&str>) -> Problem {
    let help = near.map_or("compare it with `lumper inspect`".into(), |near| format!("did you mean `{near}`?"));
    Problem::parameter(format!("no placeholder uses the value of `{name}`")).help(help)
}

impl Variables for Parameters {
    fn is_strict(&self) -> bool {
        self.mode == Mode::All || self.mode == Mode::Plain && !self.slots.is_empty()
    }

    fn has(&self, name: &str) -> bool {
        self.slots.contains_key(name)
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.slots.get(name)?.value.as_deref()
    }
}
