//! What the soak ships, and what the cluster must therefore hold.

use serde_json::{Value, json};

use crate::support::{gadgets::*, manifests::*};

/// Two standalone pallets, and the two entries of a Shipment, between which objects move.
pub const PALLETS: [&str; 4] = ["till", "depot", "left", "right"];
pub const SHIPPED: [usize; 2] = [2, 3];
pub const SHARED_NAMESPACE: &str = "@shop@-shared";
/// On each object: which of its lives this is. Within one life its UID must not change.
pub const LIFE: &str = "soak.test/life";
pub const EDIT: &str = "soak.test/edit";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    ConfigMap,
    /// Immutable, so that each life is a forced re-creation.
    Secret,
    /// Headless in every other life, which takes a re-creation too.
    Service,
    Gadget,
    Deployment,
    VolumeClaim,
}

impl Kind {
    pub const ALL: [Self; 6] =
        [Self::ConfigMap, Self::Secret, Self::Service, Self::Gadget, Self::Deployment, Self::VolumeClaim];

    pub fn collection(self) -> String {
        let (root, plural) = match self {
            Self::ConfigMap => ("api/v1", "configmaps"),
            Self::Secret => ("api/v1", "secrets"),
            Self::Service => ("api/v1", "services"),
            Self::Gadget => ("apis/@shop@.test/v1", "gadgets"),
            Self::Deployment => ("apis/apps/v1", "deployments"),
            Self::VolumeClaim => ("api/v1", "persistentvolumeclaims"),
        };
        format!("/{root}/namespaces/{SHARED_NAMESPACE}/{plural}")
    }
}

#[derive(Clone, Debug)]
pub struct Item {
    /// Unique across kinds.
    pub name: String,
    pub kind: Kind,
    pub pallet: usize,
    pub wanted: bool,
    pub life: u32,
    pub edit: u32,
}

impl Item {
    fn manifest(&self) -> String {
        let (name, life) = (&self.name, self.life.to_string());
        let manifest = match self.kind {
            Kind::ConfigMap => config_map(name, &self.edit.to_string()),
            Kind::Secret => document(json!({
                "apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "immutable": true,
                "stringData": {"life": format!("secret of life {life}")},
            })),
            Kind::Service if self.life % 2 == 1 => {
                with(&service(name, 80), json!({"/spec/clusterIP": "None", "/spec/type": "ClusterIP"}))
            }
            Kind::Service => service(name, 80),
            Kind::Gadget => gadget(name, self.edit),
            Kind::Deployment => {
                let labels: Value = json!({"app": name, "life": life});
                let changes = json!({"/spec/selector/matchLabels": labels, "/spec/template/metadata/labels": labels});
                with(&deployment(name, "web:1"), changes)
            }
            Kind::VolumeClaim => volume_claim(name),
        };
        let annotations = json!({LIFE: life, EDIT: self.edit.to_string()});
        with(&manifest, json!({"/metadata/namespace": SHARED_NAMESPACE, "/metadata/annotations": annotations}))
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Changes {
    pub edits: u32,
    pub drops: u32,
    pub forced: u32,
    pub moves: u32,
}

pub struct Stock {
    pub items: Vec<Item>,
    pub changes: Changes,
}

impl Default for Stock {
    /// Only `depot` has kinds that wait for the controller manager, which is slow to find a restarted API server.
    fn default() -> Self {
        use Kind::*;
        let kinds: [&[Kind]; 4] = [
            &[ConfigMap, ConfigMap, Secret, Secret, Service, Service, Gadget, Gadget],
            &[ConfigMap, Secret, Deployment, VolumeClaim],
            &[ConfigMap, Secret, Service],
            &[ConfigMap, ConfigMap, Secret],
        ];
        let placed = kinds.iter().enumerate().flat_map(|(pallet, kinds)| kinds.iter().map(move |kind| (pallet, *kind)));
        let items = placed.enumerate().map(|(n, (pallet, kind))| Item {
            name: format!("item-{n}"),
            kind,
            pallet,
            wanted: true,
            life: 0,
            edit: 0,
        });
        Self { items: items.collect(), changes: Changes::default() }
    }
}

impl Stock {
    /// Changes about half of the objects of these pallets.
    pub fn churn(&mut self, pallets: &[usize], rng: &mut fastrand::Rng) {
        for item in self.items.iter_mut().filter(|item| pallets.contains(&item.pallet)) {
            let immutable = matches!(item.kind, Kind::Secret | Kind::Service | Kind::Deployment);
            match rng.u32(..8) {
                0..4 if !item.wanted => (item.wanted, item.life) = (true, item.life + 1),
                _ if !item.wanted => {}
                0 => (item.wanted, self.changes.drops) = (false, self.changes.drops + 1),
                1 if immutable => (item.life, self.changes.forced) = (item.life + 1, self.changes.forced + 1),
                1 | 2 => (item.edit, self.changes.edits) = (item.edit + 1, self.changes.edits + 1),
                3 if SHIPPED.contains(&item.pallet) => {
                    item.pallet = SHIPPED[0] + SHIPPED[1] - item.pallet;
                    self.changes.moves += 1;
                }
                _ => {}
            }
        }
    }

    /// All pallets share the Namespace, and the first has the CRD.
    pub fn manifests(&self, pallet: usize) -> String {
        let crd = if pallet == 0 { gadget_crd("gadgets", &["v1"]) } else { String::new() };
        let items = self.items.iter().filter(|item| item.wanted && item.pallet == pallet);
        items.map(Item::manifest).chain([namespace(SHARED_NAMESPACE), crd]).collect()
    }
}
