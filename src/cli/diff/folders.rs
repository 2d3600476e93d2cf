//! The folders that a comparison with the cluster takes in place of published pallets.

use std::path::Path;

use crate::{
    cli::{check::Checks, source, units},
    manifest::Problem,
    pallet::{self, Limits, Packed},
};

/// Checks a folder as `push` would. The warnings that it prints are added to `told`.
pub fn read(path: &Path, limits: &Limits, told: &mut Vec<Problem>) -> Result<Packed, Problem> {
    let packed = source::read(path, limits, pallet::pack)?;
    if source::layout(path).is_none() {
        told.extend(Checks::lenient().pass(&packed, limits)?);
    }
    Ok(packed)
}

/// The pallets beside `dir` that its pallet depends on, however indirectly, by their names.
pub fn dependencies(dir: &Path, packed: &Packed, limits: &Limits) -> Result<Vec<(String, Packed)>, Problem> {
    let (mut pending, mut found) = (packed.definition()?.depends_on, Vec::<(String, Packed)>::new());
    while let Some(dependency) = pending.pop() {
        let folder = dir.join("..").join(&dependency.name);
        if pallet::is_dns_label(&dependency.name)
            && units::is_pallet(&folder)
            && !found.iter().any(|(name, _)| *name == dependency.name)
        {
            let about =
                |it: Problem| Problem { cause: format!("in the dependency `{}`: {}", dependency.name, it.cause), ..it };
            let packed = pallet::pack(&folder, limits).map_err(about)?;
            pending.extend(packed.definition()?.depends_on);
            found.push((dependency.name, packed));
        }
    }
    Ok(found)
}
