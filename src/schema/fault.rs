//! One way in which an object differs from its schema. It never quotes a value, which may be a secret.

use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Key(String),
    Index(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    UnknownField,
    /// A word that is not in the field's list.
    UnknownValue,
    MissingField,
    /// One kind of scalar for another.
    WrongType,
    /// The right type, with a text or size that the field cannot take.
    BadValue,
    /// A map or a list is missing, misplaced, or holds an item twice.
    WrongStructure,
    /// The server takes it, and nothing reads it.
    NoEffect,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    /// From the root of the object.
    pub path: Vec<Step>,
    pub cause: String,
    pub help: String,
}

impl Fault {
    /// What the object has at the fault's path.
    pub fn value<'a>(&self, object: &'a Value) -> &'a Value {
        self.path.iter().fold(object, |value, step| match step {
            Step::Key(key) => &value[key],
            Step::Index(index) => &value[*index],
        })
    }
}

/// As in `spec.ports[0].port`.
pub(super) fn spell(path: &[Step]) -> String {
    let steps = path.iter().map(|step| match step {
        Step::Key(key) => format!(".{}", &key[..key.floor_char_boundary(100)]),
        Step::Index(index) => format!("[{index}]"),
    });
    let text: String = steps.collect();
    text.strip_prefix('.').unwrap_or(&text).to_owned()
}
