//! The few objects that pallets ship, and what a manifest can say of each.

use std::{collections::BTreeMap, sync::LazyLock};

use lumper::{
    api::{ObjectId, names},
    pallet::{Definition, Layer, Limits, Packed, archive},
    render::{self, Options, Rendered, Scopes},
};
use serde_json::{Value, json};

/// One of [`IDS`], by its place.
pub type Slot = usize;
/// Slots, as bits.
pub type Set = u16;

pub const NAMESPACE: Slot = 0;
const LATE: Slot = 3;

pub static IDS: LazyLock<[ObjectId; 9]> = LazyLock::new(|| {
    [
        "_shop__Namespace",
        "shop_prices__ConfigMap",
        "default_hours__ConfigMap",
        "default_late__ConfigMap",
        "shop_web_apps_Deployment",
        "default_till_apps_Deployment",
        "default_scale_apps_Deployment",
        "shop_red_example.com_Widget",
        "default_blue_example.com_Widget",
    ]
    .map(|id| id.parse().unwrap())
});

pub fn slot(id: &str) -> Option<Slot> {
    IDS.iter().position(|it| it.as_str() == id)
}

pub fn set(slots: impl IntoIterator<Item = Slot>) -> Set {
    slots.into_iter().fold(0, |set, slot| set | 1 << slot)
}

pub fn has(set: Set, slot: Slot) -> bool {
    set & 1 << slot != 0
}

pub fn is_in_namespace(slot: Slot) -> bool {
    IDS[slot].as_str().starts_with("shop_")
}

/// It takes a while to become healthy.
pub fn is_workload(slot: Slot) -> bool {
    IDS[slot].as_str().ends_with("Deployment")
}

/// It is served at two versions, may hold data, and has a finalizer.
pub fn is_custom(slot: Slot) -> bool {
    IDS[slot].as_str().ends_with("Widget")
}

pub fn annotations(slot: Slot) -> Value {
    if slot == LATE { json!({names::WAVE: "1"}) } else { json!({}) }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Content {
    Good(u8),
    /// A workload that never becomes healthy.
    Stuck,
    /// The server refuses it.
    Invalid,
}

pub const GOOD_CONTENTS: u8 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Manifest {
    pub content: Content,
    pub version: &'static str,
}

impl Manifest {
    pub const PLAIN: Self = Self { content: Content::Good(0), version: "v1" };

    pub fn is_good(&self) -> bool {
        matches!(self.content, Content::Good(_))
    }

    /// What the real renderer makes of it, with or without an answer from discovery.
    pub fn rendered(self, slot: Slot, is_discovered: bool) -> &'static Rendered {
        &RENDERS[&(slot, self, is_discovered)]
    }

    pub fn of(object: &render::Object) -> (Slot, Self) {
        let found = RENDERS.iter().find(|(_, it)| it.objects[0].hash == object.hash && it.objects[0].id == object.id);
        found.map(|((slot, manifest, _), _)| (*slot, *manifest)).expect("only what was rendered is sent")
    }
}

static RENDERS: LazyLock<BTreeMap<(Slot, Manifest, bool), Rendered>> = LazyLock::new(|| {
    let mut renders = BTreeMap::new();
    for (slot, id) in IDS.iter().enumerate() {
        for content in (0..GOOD_CONTENTS).map(Content::Good).chain([Content::Stuck, Content::Invalid]) {
            for version in ["v1", "v2"].into_iter().take(if is_custom(slot) { 2 } else { 1 }) {
                let (manifest, mut known) = (Manifest { content, version }, Scopes::default());
                known.insert(id.group_kind(), id.namespace().is_some());
                renders.insert((slot, manifest, true), render(slot, manifest, &known));
                renders.insert((slot, manifest, false), render(slot, manifest, &Scopes::default()));
            }
        }
    }
    renders
});

/// The namespace `default` is left out, so that only discovery can tell the object's id.
fn render(slot: Slot, Manifest { content, version }: Manifest, scopes: &Scopes) -> Rendered {
    let (id, (group, kind)) = (&IDS[slot], IDS[slot].pair());
    let mut object = json!({
        "apiVersion": format!("{group}/{version}").trim_start_matches('/'), "kind": kind,
        "metadata": {"name": id.name(), "annotations": annotations(slot), "labels": {"content": format!("{content:?}")}},
    });
    if is_in_namespace(slot) {
        object["metadata"]["namespace"] = "shop".into();
    }
    let layer = archive([("object.json", object.to_string().as_bytes())]).unwrap();
    let packed = Packed::new(&Definition { name: "model".into(), ..<_>::default() }, [(Layer::default(), layer)]);
    let draft = render::read(&packed.artifact().unwrap(), &packed, &Options::default(), &Limits::default());
    draft.unwrap().place(scopes).unwrap()
}
