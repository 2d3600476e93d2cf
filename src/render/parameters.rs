//! The values of one render: what was supplied, checked against what the pallet declares.

use std::collections::BTreeMap;

use super::expand::Variables;
use crate::{
    manifest::{Problem, Warnings, nearest},
    pallet::{Definition, ParameterType},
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
    /// A plain artifact declares none.
    pub r#type: Option<ParameterType>,
    pub declared_secret: bool,
    pub secret: bool,
}

pub(super) struct Parameters {
    pub slots: BTreeMap<String, Slot>,
    is_pallet: bool,
}

impl Parameters {
    pub fn new(
        definition: Option<&Definition>,
        supplied: &BTreeMap<String, Supplied>,
        warnings: &mut Warnings,
    ) -> Result<Self, Problem> {
        let Some(Definition { parameters: declared, .. }) = definition else {
            let slot = |given: &Supplied| Slot {
                value: Some(given.value.clone()),
                r#type: None,
                declared_secret: false,
                secret: given.origin == Origin::Secret,
            };
            return Ok(Self {
                slots: supplied.iter().map(|(name, given)| (name.clone(), slot(given))).collect(),
                is_pallet: false,
            });
        };
        for name in supplied.keys().filter(|name| !declared.contains_key(*name)) {
            let help = match nearest(name, declared.keys().map(String::as_str)) {
                Some(near) => format!("did you mean `{near}`?"),
                None => "remove it, or declare it under `parameters` in pallet.yaml".into(),
            };
            warnings.push(Problem::parameter(format!("the pallet declares no parameter `{name}`")).help(help));
        }
        let mut slots = BTreeMap::new();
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
        Ok(Self { slots, is_pallet: true })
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
        let mut undeclared = supplied.keys().filter(|name| !self.has(name));
        let help = match undeclared.find_map(|name| Some((name, nearest(name, names.iter().copied())?))) {
            Some((name, near)) => format!("`{name}` is given: did you mean `{near}`?"),
            None => format!("set {them} in spec.parameters (or with --set), or give {them} a default in pallet.yaml"),
        };
        Some(Problem::parameter(cause).help(help))
    }
}

impl Variables for Parameters {
    fn is_strict(&self) -> bool {
        !self.is_pallet
    }

    fn has(&self, name: &str) -> bool {
        self.slots.contains_key(name)
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.slots.get(name)?.value.as_deref()
    }
}
