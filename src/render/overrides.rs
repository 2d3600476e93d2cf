//! A site's overrides as a build takes them, and the warnings for those that match nothing.

use std::collections::BTreeSet;

use crate::{
    api::{Patch, RenderSpec},
    manifest::{Place, Problem, read_values},
    overlay::{Customised, Overrides},
};

/// With no components, since each is for one layer.
pub(super) fn of(spec: &RenderSpec) -> Overrides<'_> {
    Overrides {
        patches: spec.patches.as_deref().unwrap_or_default(),
        images: spec.images.as_deref().unwrap_or_default(),
        components: &[],
        namespace: spec.target_namespace.as_deref().filter(|name| !name.is_empty()),
    }
}

pub(super) fn are_empty(Overrides { patches, images, components, namespace }: &Overrides<'_>) -> bool {
    patches.is_empty() && images.is_empty() && components.is_empty() && namespace.is_none()
}

/// The indices of those that have found an object, in any layer.
#[derive(Debug, Default)]
pub struct Matched {
    patches: BTreeSet<usize>,
    images: BTreeSet<usize>,
}

impl Matched {
    /// Adds those of another render with the same overrides.
    pub fn join(&mut self, other: &Self) {
        self.patches.extend(&other.patches);
        self.images.extend(&other.images);
    }

    pub(super) fn add(&mut self, Customised { matched_patches, matched_images, .. }: &Customised) {
        self.patches.extend((0..matched_patches.len()).filter(|index| matched_patches[*index]));
        self.images.extend((0..matched_images.len()).filter(|index| matched_images[*index]));
    }

    pub fn warnings(&self, spec: &RenderSpec) -> Vec<Problem> {
        let overrides = of(spec);
        let patches = overrides.patches.iter().enumerate().filter(|(index, _)| !self.patches.contains(index));
        let mut warnings = Vec::from_iter(patches.map(|(index, patch)| {
            Problem::manifest(format!("the patch{} matches no object", subject(patch)))
                .at(Place::file(format!("patches[{index}]")))
                .help("give the kind, name and namespace that the artifact has, with its placeholders as they are")
        }));
        // One warning for all, since a Shipment's list is meant for many pallets.
        let images = overrides.images.iter().enumerate().filter(|(index, _)| !self.images.contains(index));
        let names = Vec::from_iter(images.map(|(_, image)| image.name.as_str()));
        warnings.extend((!names.is_empty()).then(|| {
            Problem::manifest(format!("no container has the image {}", names.join(" or ")))
                .at(Place::file("images"))
                .help("write the name as `lumper inspect` lists it, with no tag")
        }));
        warnings
    }
}

/// As in ` for Deployment/web`.
fn subject(Patch { patch, target }: &Patch) -> String {
    let words = match target {
        Some(it) => {
            [&it.kind, &it.namespace, &it.name, &it.label_selector, &it.annotation_selector].map(String::clone).into()
        }
        None => {
            let object = read_values("", patch.as_bytes()).unwrap_or_default().into_iter().next().unwrap_or_default();
            let words = [&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]];
            Vec::from(words.map(|word| word.as_str().unwrap_or_default().to_owned()))
        }
    };
    match Vec::from_iter(words.into_iter().filter(|word| !word.is_empty())).join("/") {
        none if none.is_empty() => none,
        subject => format!(" for {subject}"),
    }
}

/// Whether this is one of [`Matched::warnings`].
pub fn is_unmatched(warning: &Problem) -> bool {
    let is_override =
        |place: &Place| place.line.is_none() && (place.file.starts_with("patches[") || &*place.file == "images");
    warning.place.as_ref().is_some_and(is_override)
}
