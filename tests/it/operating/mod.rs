//! What an operator does: install, observe, compare, steer and uninstall.

mod commands;
mod crds;
mod diff;
mod election;
mod image;
mod install;
mod manual;
mod overview;
mod sandbox;

fn in_repository(path: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn read(path: &str) -> String {
    std::fs::read_to_string(in_repository(path)).unwrap()
}
