//! References to what `targetNamespace` moves. kustomize mends those that it can see, but it is given one layer at a
//! time, and does not know the namespace of an object that leaves that to the default.

use std::collections::BTreeSet;

use crate::manifest::Node;

#[derive(Default)]
pub(super) struct Moves<'a> {
    to: &'a str,
    /// Each as its kind, former namespace and name.
    objects: BTreeSet<[String; 3]>,
}

impl<'a> Moves<'a> {
    pub fn new(to: &'a str) -> Self {
        Self { to, objects: BTreeSet::new() }
    }

    /// Takes in an object as the artifact has it.
    pub fn note(&mut self, object: &Node, default_namespace: &str) {
        let metadata = &object["metadata"];
        if let (Some("v1"), Some(kind @ ("ServiceAccount" | "Service")), Some(name)) =
            (object["apiVersion"].as_str(), object["kind"].as_str(), metadata["name"].spelling())
        {
            let namespace = metadata["namespace"].spelling().filter(|it| !it.is_empty()).unwrap_or(default_namespace);
            self.objects.insert([kind, namespace, name].map(String::from));
        }
    }

    pub fn follow(&self, object: &mut Node) {
        let (list, within, kind): (_, &[&str], _) = match object["kind"].as_str() {
            _ if self.objects.is_empty() => return,
            Some("RoleBinding" | "ClusterRoleBinding") => ("subjects", &[], "ServiceAccount"),
            Some("MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration") => {
                ("webhooks", &["clientConfig", "service"], "Service")
            }
            _ => return,
        };
        let items = object.at_mut(&[list]).map(Node::items_mut).unwrap_or_default();
        for reference in items.iter_mut().filter_map(|item| item.at_mut(within)) {
            let [namespace, name] = ["namespace", "name"].map(|key| reference[key].spelling().unwrap_or_default());
            let is_moved = self.objects.contains(&[kind, namespace, name].map(String::from));
            if is_moved && reference["kind"].as_str().is_none_or(|named| named == kind) {
                reference.insert("namespace", Node::string(reference.line, self.to));
            }
        }
    }
}
