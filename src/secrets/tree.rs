//! A document as SOPS sees it. Its MAC goes by the order of the values, and its comments are encrypted too.

pub(super) enum Value {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// As RFC 3339.
    Time(String),
    /// Any bytes, as in a string of Go.
    Text(Vec<u8>),
    List(Vec<Member>),
    Map(Vec<Member>),
}

pub(super) enum Member {
    /// Without its `#`.
    Comment(String),
    /// One that ends the line of the next entry.
    Remark(String),
    Entry(Entry),
}

pub(super) struct Entry {
    /// A list's items have none.
    pub key: Option<String>,
    pub value: Value,
    pub line: u32,
}

pub(super) type Document = Vec<Member>;

impl Value {
    /// A scalar as the MAC takes it in.
    pub fn bytes(&self) -> Vec<u8> {
        match self {
            Self::Bool(value) => if *value { "True" } else { "False" }.into(),
            Self::Int(value) => value.to_string().into(),
            Self::Float(value) if value.is_infinite() => if *value > 0.0 { "+Inf" } else { "-Inf" }.into(),
            Self::Float(value) => value.to_string().into(),
            Self::Time(text) => text.as_bytes().into(),
            Self::Text(bytes) => bytes.clone(),
            Self::Null | Self::List(_) | Self::Map(_) => Vec::new(),
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(bytes) = self { str::from_utf8(bytes).ok() } else { None }
    }
}

pub(super) fn entries(members: &[Member]) -> impl Iterator<Item = &Entry> {
    members.iter().filter_map(|member| if let Member::Entry(entry) = member { Some(entry) } else { None })
}

pub(super) fn get<'a>(members: &'a [Member], key: &str) -> Option<&'a Value> {
    entries(members).find(|entry| entry.key.as_deref() == Some(key)).map(|entry| &entry.value)
}

/// Whether a document has the keys of a Kubernetes object.
pub(super) fn is_object(document: &[Member]) -> bool {
    ["apiVersion", "kind", "metadata"].iter().all(|key| get(document, key).is_some())
}
