//! The real kustomize, for what Lumper does not build: remote resources, `helmCharts` and plugins.

use std::{
    env, io,
    path::Path,
    process::{Command, Stdio},
};

use crate::manifest::Problem;

/// A plugin is a program of the folder's choosing, so the user has to allow it.
const MORE_FLAGS: &str = "LUMPER_KUSTOMIZE_FLAGS";

/// `folder` is absolute, so that it can be taken neither for a flag nor for a repository to clone. `need` says why
/// Lumper does not build it.
pub(super) fn build(folder: &Path, need: Problem) -> Result<Vec<u8>, Problem> {
    let more = env::var(MORE_FLAGS).unwrap_or_default();
    for (program, verb) in [("kustomize", "build"), ("kubectl", "kustomize")] {
        let mut command = Command::new(program);
        command.args([verb, "--enable-helm", "--load-restrictor=LoadRestrictionsNone"]).args(more.split_whitespace());
        let cause = match command.arg(folder).stdin(Stdio::null()).output() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            Err(error) => error.to_string(),
            Ok(output) if output.status.success() => return Ok(output.stdout),
            Ok(output) => String::from_utf8_lossy(&output.stderr).split_whitespace().collect::<Vec<_>>().join(" "),
        };
        let help = cause
            .contains("plugins disabled")
            .then(|| format!("if you trust the plugin, set {MORE_FLAGS}='--enable-alpha-plugins --enable-exec'"));
        return Err(Problem {
            place: need.place,
            help,
            ..Problem::manifest(format!("`{program} {verb}` failed: {cause}"))
        });
    }
    let cause = format!("{}. Building this needs `kustomize` or `kubectl`, and neither is on the PATH", need.cause);
    Err(Problem { cause, ..need }.help("install one of them"))
}
