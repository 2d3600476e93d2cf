//! Builds a kustomization with the real program, since any imitation would differ from it somewhere.

use std::{
    io,
    path::Path,
    process::{Command, Stdio},
};

use crate::manifest::Problem;

/// `folder` is absolute, so that it can be taken neither for a flag nor for a repository to clone.
pub(super) fn build(folder: &Path) -> Result<Vec<u8>, Problem> {
    for (program, verb) in [("kustomize", "build"), ("kubectl", "kustomize")] {
        let cause = match Command::new(program).arg(verb).arg(folder).stdin(Stdio::null()).output() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            Err(error) => error.to_string(),
            Ok(output) if output.status.success() => return Ok(output.stdout),
            Ok(output) => String::from_utf8_lossy(&output.stderr).split_whitespace().collect::<Vec<_>>().join(" "),
        };
        return Err(Problem::manifest(format!("`{program} {verb}` failed: {cause}")));
    }
    Err(Problem::manifest("building this needs `kustomize` or `kubectl`, and neither is on the PATH")
        .help("install one of them"))
}
