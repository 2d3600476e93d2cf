//! Packing and rendering give what they gave in the release.

use super::{binary::Binary, fixtures};
use crate::support::stdout_of;

#[test]
fn a_folder_packs_to_the_digest_that_the_release_gave_it() {
    for source in fixtures::sources() {
        let digest = stdout_of(Binary::today().command().arg("pack").arg(fixtures::path("sources").join(&source)));
        assert_eq!(digest.trim(), fixtures::packed(&source)["digest"], "{source}");
    }
}

#[test]
fn a_released_pallet_renders_to_the_same_objects() {
    for render in fixtures::json_lines("renders.jsonl") {
        let (source, flags) = (render["source"].as_str().unwrap(), render["flags"].as_str().unwrap());
        let objects = Binary::today().render(fixtures::layout_of(source).path(), flags);
        assert_eq!(objects, render["objects"], "{source} {flags}");
    }
}
