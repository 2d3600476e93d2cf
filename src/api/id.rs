//! The identity of a Kubernetes object. The API version is no part of it.

use std::{fmt, str::FromStr, sync::Arc};

/// A kind within its API group. The core group is the empty string.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupKind {
    pub group: String,
    pub kind: String,
}

impl GroupKind {
    pub fn new(group: &str, kind: &str) -> Self {
        Self { group: group.into(), kind: kind.into() }
    }

    /// The group and the kind, to match on.
    pub fn pair(&self) -> (&str, &str) {
        (&self.group, &self.kind)
    }
}

impl fmt::Display for GroupKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pair() {
            ("", kind) => f.write_str(kind),
            (group, kind) => write!(f, "{kind}.{group}"),
        }
    }
}

/// Splits `apps/v1` into its group and version; `v1` is in the core group.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// An object's identity, held as its inventory id `<namespace>_<name>_<group>_<kind>` and cheap to clone.
///
/// Only the name may hold `_`, so the other three parts are found from the two ends.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId(Arc<str>);

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not an inventory id of the form <namespace>_<name>_<group>_<kind>")]
pub struct InvalidId(String);

impl ObjectId {
    /// A cluster-scoped object has the empty namespace. The namespace, group and kind must not hold `_`.
    pub fn new(namespace: &str, name: &str, group: &str, kind: &str) -> Self {
        Self(format!("{namespace}_{name}_{group}_{kind}").into())
    }

    pub fn of_namespace(name: &str) -> Self {
        Self::new("", name, "", "Namespace")
    }

    /// The inventory form.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn namespace(&self) -> Option<&str> {
        self.0.split('_').next().filter(|namespace| !namespace.is_empty())
    }

    pub fn name(&self) -> &str {
        let rest = self.0.split_once('_').map_or("", |(_, rest)| rest);
        rest.rsplitn(3, '_').nth(2).unwrap_or_default()
    }

    /// The group and the kind, to match on.
    pub fn pair(&self) -> (&str, &str) {
        let mut parts = self.0.rsplit('_');
        let kind = parts.next().unwrap_or_default();
        (parts.next().unwrap_or_default(), kind)
    }

    pub fn kind(&self) -> &str {
        self.pair().1
    }

    pub fn group_kind(&self) -> GroupKind {
        let (group, kind) = self.pair();
        GroupKind::new(group, kind)
    }

    pub fn is_namespace(&self) -> bool {
        self.pair() == ("", "Namespace")
    }

    pub fn is_crd(&self) -> bool {
        self.pair() == ("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    /// For a CRD, the group of the kind that it defines.
    pub fn defined_group(&self) -> Option<&str> {
        self.is_crd().then(|| self.name().split_once('.').map_or("", |(_, group)| group))
    }
}

impl FromStr for ObjectId {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        let id = Self(text.into());
        if id.name().is_empty() || id.kind().is_empty() { Err(InvalidId(text.into())) } else { Ok(id) }
    }
}

/// As people write it: `Deployment/shop/web`, `Namespace/shop`.
impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace() {
            Some(namespace) => write!(f, "{}/{namespace}/{}", self.kind(), self.name()),
            None => write!(f, "{}/{}", self.kind(), self.name()),
        }
    }
}

impl fmt::Debug for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_with_underscores_and_colons_survives_the_inventory() {
        let id = ObjectId::new("", "system:a_b__c", "rbac.authorization.k8s.io", "ClusterRole");
        let read: ObjectId = id.as_str().parse().unwrap();
        assert_eq!((read.namespace(), read.name()), (None, "system:a_b__c"));
        assert_eq!(read.pair(), ("rbac.authorization.k8s.io", "ClusterRole"));
    }

    #[test]
    fn the_core_group_is_empty() {
        let id = ObjectId::new("shop", "web", "", "Service");
        assert_eq!((id.as_str(), id.to_string().as_str()), ("shop_web__Service", "Service/shop/web"));
    }

    #[test]
    fn an_id_with_a_part_missing_is_refused() {
        for text in ["", "web", "shop_web_Service", "shop___Service", "shop_web__"] {
            assert!(text.parse::<ObjectId>().is_err(), "{text}");
        }
    }
}
