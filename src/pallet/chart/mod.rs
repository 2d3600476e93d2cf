//! Renders the `charts` of `pallet.yaml` into manifests, with the real Helm.
//!
//! An `entry` names a chart, which `helm` fetches and renders with its `values`. `probe` renders it several times and
//! compares the `output`s, with hints from the `templates`. That gives a `pattern`: the objects, and the spots in them
//! where a `placeholder` belongs.

mod entry;
mod helm;
mod output;
mod pattern;
mod placeholder;
mod probe;
mod templates;
mod values;

use std::path::{Path, PathBuf};

pub(super) use entry::Chart;
use entry::Source;

use super::{Definition, Limits};
use crate::{
    api::ObjectId,
    manifest::{Problem, Warnings},
};

const SUFFIX: &str = ".chart.yaml";

/// By its path from its layer's folder.
pub(super) fn is_chart_output(path: &str) -> bool {
    !path.contains('/') && path.strip_suffix(SUFFIX).is_some_and(|release| release.contains('.'))
}

/// The object's namespace, if `file` is a chart's and that is its release's. A chart does not ship its own namespace.
pub fn release_namespace<'a>(file: &str, object: &'a ObjectId) -> Option<&'a str> {
    let (_, release) = file.strip_suffix(SUFFIX)?.rsplit_once('.')?;
    object.namespace().filter(|namespace| *namespace == release)
}

impl Chart {
    /// The path of its objects in the pallet.
    pub fn file(&self) -> String {
        format!("{}/{}.{}{SUFFIX}", self.layer, self.name, self.namespace)
    }

    /// The real paths of its folder and its values files, which hold no manifests.
    pub fn inputs(&self, dir: &Path) -> Vec<PathBuf> {
        let own = if let Source::Path(path) = &self.source { Some(path) } else { None };
        self.values_files.iter().chain(own).filter_map(|path| dir.join(path).canonicalize().ok()).collect()
    }

    /// `dir` is the pallet's folder.
    pub fn render(
        &self,
        dir: &Path,
        definition: &Definition,
        limits: &Limits,
        warnings: &mut Warnings,
    ) -> Result<Vec<u8>, Problem> {
        let placed = |problem: Problem| Problem { place: problem.place.or(Some(self.place.clone())), ..problem };
        let values = values::Values::read(self, dir, &definition.parameters, limits).map_err(placed)?;
        let helm = helm::Helm::open(self, dir, limits, warnings).map_err(placed)?;
        let (pattern, dropped) =
            probe::Prober { chart: self, helm: &helm, values: &values, limits }.run().map_err(placed)?;
        if pattern.objects.is_empty() {
            let cause = format!("the chart of `{}` makes no objects, so those that it made would be pruned", self.name);
            return Err(placed(Problem::manifest(cause).help("check its values, or remove the entry")));
        }
        // What else such a hook has only serves its Job.
        for hook in dropped.iter().filter(|it| matches!(it.node["kind"].as_str(), Some("Job" | "Pod"))) {
            let cause = format!("not packed: {} is a `{}` hook, which Lumper never runs", hook.name(), hook.events());
            warnings
                .push(placed(Problem::manifest(cause).help("if you need its work done, do it by hand at that time")));
        }
        let text = pattern.write(&values.slots, &definition.parameters).map_err(|index| {
            let slot = &values.slots[index];
            let cause = format!("the chart of `{}` puts `{}` where nothing is substituted", self.name, slot.name);
            let help = "it is in a CRD's description, or in an object with `substitute: disabled`; give a fixed value";
            Problem::parameter(cause).at(slot.place.clone()).help(help)
        })?;
        Ok(text.into_bytes())
    }
}
