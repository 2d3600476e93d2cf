//! Writing, publishing and reading pallets beside the real tools that people use with them, and what their manifests
//! become in a cluster.

mod as_applied;
mod as_saved;
mod authoring;
mod charts;
mod helm;
mod kiosk_example;
mod limits;
mod migrating;
mod plain;
mod publishing;
mod substitution;
mod yardsticks;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{lumper_offline, sandbox, stdout_of, tool, unique};

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn folder(files: impl IntoIterator<Item = (impl AsRef<Path>, impl AsRef<[u8]>)>) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    for (path, content) in files {
        let path = dir.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    dir
}

/// A repo in the sandbox's registry that no other test uses.
fn new_repo() -> String {
    format!("{}/{}", sandbox().registry(), unique("pallets"))
}

/// `program` in `dir`, with the words of `args`.
fn command(program: &str, dir: impl AsRef<Path>, args: &str) -> Command {
    let mut command = if program == "lumper" { lumper_offline() } else { Command::new(tool(program)) };
    command.current_dir(dir).args(args.split_whitespace());
    command
}

/// The standard output of a command that must succeed, trimmed.
fn run(program: &str, dir: impl AsRef<Path>, args: &str) -> String {
    stdout_of(&mut command(program, &dir, args)).trim().to_owned()
}

/// The standard error of a command that must fail, and not by a panic or a signal.
fn failure_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(output.status.code(), Some(1), "{command:?}: {stderr}");
    stderr
}

fn refusal(dir: impl AsRef<Path>, args: &str) -> String {
    failure_of(&mut command("lumper", &dir, args))
}

/// What `lumper render` prints, in an order that does not depend on the files'.
fn rendered(dir: impl AsRef<Path>, args: &str) -> Vec<Value> {
    let list: Value = serde_json::from_str(&run("lumper", dir, &format!("render -o json {args}"))).unwrap();
    let mut items = list["items"].as_array().unwrap().clone();
    items.sort_by_key(|item| (item["kind"].to_string(), item["metadata"]["name"].to_string()));
    items
}
