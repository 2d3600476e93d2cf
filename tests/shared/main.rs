//! Tests that read recorded cases and real manifests, which are not in the repository: `cargo test --test shared`.

#[path = "../it/kruise/cloneset_rig.rs"]
pub mod cloneset_rig;
#[path = "../it/support/mod.rs"]
pub mod support;

mod corpus_applying;
mod corpus_linting;
mod corpus_rendering;
mod crd_contract;
mod kruise_cloneset;
mod kruise_crds;
mod kruise_distribution;
mod kruise_health;
mod kruise_pulljob;
mod kruise_refusals;
mod yaml_cases;

use std::path::{Path, PathBuf};

/// A file or folder of the test data, which is at `LUMPER_SHARED` or else beside the crate.
fn shared(path: &str) -> PathBuf {
    let beside = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared");
    let path = std::env::var_os("LUMPER_SHARED").map_or_else(beside, PathBuf::from).join(path);
    assert!(path.exists(), "{} is missing; set LUMPER_SHARED to the folder of test data", path.display());
    path
}
