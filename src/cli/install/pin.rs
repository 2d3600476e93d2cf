//! Naming the controller's image by its digest, so that every pod runs the same one whatever becomes of the tag.

use super::super::{Failure, output};
use crate::{
    pallet::Limits,
    registry::{self, Cache, ErrorKind, Login, Reference, Registry, Version},
};

/// The image as it was written, with its digest after it. The nodes may reach a registry that this machine cannot, so
/// only one that answers "not found" is an error.
pub async fn pin(image: &str, options: &registry::Options) -> Result<String, Failure> {
    let reference: Reference = image.parse()?;
    let unpinned = |why: &dyn std::fmt::Display| {
        output::note(format_args!("warning: the image is not pinned to a digest: {why}"));
        Ok(image.into())
    };
    let names_registry =
        image.split_once('/').is_some_and(|(host, _)| host.contains(['.', ':']) || host == "localhost");
    match reference.version {
        _ if image.contains("://") => {
            return Err(format!("{image}: a node takes no scheme\n  help: leave it out").into());
        }
        Version::Semver(_) => return Err(format!("{image}: a node follows no range\n  help: name a tag").into()),
        Version::Digest(_) => return Ok(image.into()),
        // It may have been loaded into the nodes, or their runtime has its own idea of where to look.
        Version::Tag(_) if !names_registry => return unpinned(&format_args!("{image} names no registry")),
        Version::Tag(_) => {}
    }
    let registry = Registry::new(options, Cache::temporary()?, Limits::default())?;
    match registry.resolve(&reference, &Login::from_user()).await {
        Ok(resolved) => {
            output::note(format_args!("pinned {image} to {}", resolved.digest));
            Ok(format!("{image}@{}", resolved.digest))
        }
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let help = format!("run `lumper image push {image}`; or give --no-pin, if the nodes get it some other way");
            Err(format!("the image {reference} does not exist\n  help: {help}").into())
        }
        Err(error) => unpinned(&error),
    }
}
