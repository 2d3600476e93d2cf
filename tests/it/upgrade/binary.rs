//! A `lumper` binary of either age, so that the recorder and the tests ask the same questions in the same way.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;

use crate::support::stdout_of;

#[derive(Clone)]
pub struct Binary(pub PathBuf);

impl Binary {
    pub fn today() -> Self {
        Self(env!("CARGO_BIN_EXE_lumper").into())
    }

    /// With no cluster, and none of the developer's own settings.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.0);
        command.env_clear().env("KUBECONFIG", "/dev/null").env("TMPDIR", env::temp_dir());
        command
    }

    /// Runs the words of `line`, which must succeed, and returns the standard output.
    pub fn run(&self, line: &str) -> String {
        stdout_of(self.command().args(line.split_whitespace()))
    }

    /// Every CRD that it can install.
    pub fn crds(&self) -> Vec<Value> {
        let export = self.run("install --export --serve ResourceDistribution,ImageListPullJob,CloneSet");
        let mut objects = lumper::manifest::read_values("export", export.as_bytes()).unwrap();
        objects.retain(|object| object["kind"] == "CustomResourceDefinition");
        objects
    }

    pub fn render(&self, layout: &Path, flags: &str) -> Value {
        let mut render = self.command();
        render.arg("render").arg(layout).arg("--output=json").args(flags.split_whitespace());
        serde_json::from_str::<Value>(&stdout_of(&mut render)).unwrap()["items"].take()
    }
}
