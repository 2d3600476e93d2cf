//! What an operator does: install, observe, compare, steer and uninstall.

mod commands;
mod crds;
mod diff;
mod election;
mod image;
mod install;
mod lint;
mod manual;
mod offline_diff;
mod overview;
mod sandbox;
mod schemas;
mod slips;

use tempfile::TempDir;

use crate::support::{lumper_offline, running::Ran};

fn in_repository(path: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn read(path: &str) -> String {
    std::fs::read_to_string(in_repository(path)).unwrap()
}

fn folder(files: &[(&str, &str)]) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = dir.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    dir
}

/// Runs `lumper` in `dir` with the words of `line`, and no cluster.
fn offline(dir: &TempDir, line: &str) -> Ran {
    Ran::of(lumper_offline().current_dir(dir).args(line.split_whitespace()))
}
