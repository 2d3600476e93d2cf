//! The `target` of a patch, and the `select` and `reject` of a replacement.

use super::{
    budget::Budget,
    fault::{At, Result},
    fields::Fields,
    label_selector::LabelSelector,
    object::{Gvk, Id, Object},
    objects::{Key, Objects},
    pattern::Pattern,
};
use crate::api::PatchTarget;

pub const KEYS: &str = "group version kind name namespace labelSelector annotationSelector";

pub struct Selector {
    group: Option<Pattern>,
    version: Option<Pattern>,
    kind: Option<Pattern>,
    name: Option<Pattern>,
    namespace: Option<Pattern>,
    labels: LabelSelector,
    annotations: LabelSelector,
}

impl Selector {
    pub fn read(fields: &Fields<'_>, budget: &Budget) -> Result<Self> {
        let target = PatchTarget {
            group: fields.text("group")?.into(),
            version: fields.text("version")?.into(),
            kind: fields.text("kind")?.into(),
            name: fields.text("name")?.into(),
            namespace: fields.text("namespace")?.into(),
            label_selector: fields.text("labelSelector")?.into(),
            annotation_selector: fields.text("annotationSelector")?.into(),
        };
        Self::new(&target, fields.at(), budget)
    }

    pub fn new(target: &PatchTarget, at: At, budget: &Budget) -> Result<Self> {
        let pattern = |text: &str| {
            (!text.is_empty()).then(|| Pattern::new(text, || format!("^(?:{text})$"), at, budget)).transpose()
        };
        let selector = |text: &str, field: &str| {
            let help = "write it as for kubectl: `app=web,tier in (front,back),!legacy`";
            LabelSelector::parse(text).ok_or_else(|| at.invalid(format!("the `{field}` is not valid"), help))
        };
        Ok(Self {
            group: pattern(&target.group)?,
            version: pattern(&target.version)?,
            kind: pattern(&target.kind)?,
            name: pattern(&target.name)?,
            namespace: pattern(&target.namespace)?,
            labels: selector(&target.label_selector, "labelSelector")?,
            annotations: selector(&target.annotation_selector, "annotationSelector")?,
        })
    }

    pub fn keys(&self) -> Vec<Key<'_>> {
        let [kind, name, namespace] = [&self.kind, &self.name, &self.namespace].map(|it| it.as_ref()?.literal());
        [kind.map(Key::Kind), name.map(Key::Name), namespace.map(Key::Namespace)].into_iter().flatten().collect()
    }

    /// A patch finds an object by its first and its present name, but by none between.
    pub fn targets(&self, objects: &mut Objects, budget: &Budget) -> Result<Vec<usize>> {
        objects.find(&self.keys(), budget, |object| {
            let ids = [object.id(), object.first_id()];
            self.fits_kind(ids[0].gvk, budget)
                && ids.iter().any(|id| fits(&self.name, id.name, budget))
                && ids.iter().any(|id| fits(&self.namespace, id.namespace, budget))
                && self.fits_metadata(object, budget)
        })
    }

    /// A replacement finds it by any, but takes the present namespace as it is written.
    pub fn fits_any_id(&self, object: &Object, budget: &Budget) -> bool {
        object.earlier_ids().chain([Id { namespace: object.namespace(), ..object.id() }]).any(|id| {
            self.fits_kind(id.gvk, budget)
                && fits(&self.name, id.name, budget)
                && fits(&self.namespace, id.namespace, budget)
        })
    }

    pub fn rejects(&self, object: &Object, budget: &Budget) -> bool {
        let has_id =
            [&self.group, &self.version, &self.kind, &self.name, &self.namespace].iter().any(|it| it.is_some());
        let has_metadata = self.labels.cost() + self.annotations.cost() > 0;
        budget.steps(4).is_err()
            || has_id && self.fits_any_id(object, budget)
            || has_metadata && self.fits_metadata(object, budget)
    }

    fn fits_kind(&self, gvk: Gvk<'_>, budget: &Budget) -> bool {
        fits(&self.kind, gvk.kind, budget)
            && fits(&self.group, gvk.group, budget)
            && fits(&self.version, gvk.version, budget)
    }

    pub fn fits_metadata(&self, object: &Object, budget: &Budget) -> bool {
        let metadata = &object.tree["metadata"];
        budget.steps(self.labels.cost() + self.annotations.cost()).is_ok()
            && self.labels.matches(&metadata["labels"])
            && self.annotations.matches(&metadata["annotations"])
    }
}

fn fits(pattern: &Option<Pattern>, text: &str, budget: &Budget) -> bool {
    pattern.as_ref().is_none_or(|pattern| pattern.matches(text, budget, str::is_empty))
}
