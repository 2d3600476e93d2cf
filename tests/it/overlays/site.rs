//! A site's overrides, as one more kustomization.

use lumper::{
    api::{Image, Patch},
    manifest::{Bounds, Place, Reader, Warnings},
    overlay::{self, Input, Overrides, Resource},
};
use serde_json::json;

use super::{LIMITS, difference, shop, values};

#[test]
fn overrides_give_what_a_kustomization_with_their_fields_gives() {
    let patches = json!([
        {"patch": "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {b: site}}"},
        {"patch": "- {op: add, path: /spec/paused, value: true}", "target": {"kind": "Deployment|Pod"}},
        {"patch": "- {op: remove, path: /spec}", "target": {"name": "nobody"}},
    ]);
    let images = json!([{"name": "nobody", "newTag": "1"}, {"name": "db", "newName": "mirror/db"}]);
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {volumes: [{configMap: {name: settings}}]}}";
    let kustomization = json!({
        "resources": ["base", "pod.yaml"], "components": ["extra"], "namespace": "shop", "patches": patches, "images": images,
    });
    let folder = shop("configMapGenerator: [{name: settings, literals: [a=1]}]")
        .under("")
        .with("kustomization.yaml", &kustomization.to_string())
        .with("pod.yaml", pod)
        .with("extra/kustomization.yaml", "kind: Component\ncommonLabels: {extra: a}");

    let mut patches: Vec<Patch> = serde_json::from_value(patches).unwrap();
    patches.push(Patch { patch: "{apiVersion: v1, kind: Pod, metadata: {name: nobody}}".into(), target: None });
    let images: Vec<Image> = serde_json::from_value(images).unwrap();
    let overrides =
        Overrides { patches: &patches, images: &images, components: &["extra".into()], namespace: Some("shop") };
    let file = Place::file("pod.yaml");
    let node = Reader::new(Bounds::DEFAULT).read_all(&file, pod.as_bytes()).unwrap().remove(0);
    let inputs = vec![Input::Folder("base".into()), Input::Resource(Resource { node, file })];
    let done = overlay::customise(&folder, "", inputs, &overrides, &LIMITS, &mut Warnings::default()).unwrap();

    assert_eq!(difference(&values(&done.resources), &folder.kustomize().unwrap()), None);
    assert_eq!((done.matched_patches, done.matched_images), (vec![true, true, false, false], vec![false, true]));
}
