//! Objects whose `managedFields` name a version that their CRD has dropped. The server then fails every apply.

use super::ApplyRequest;
use crate::server::{ApiError, Metadata};

impl ApplyRequest<'_> {
    /// If that is the cause of this error: the object's metadata, with the present version in place of the dropped ones.
    pub(super) async fn at_present_version(&self, error: &ApiError) -> Result<Option<Metadata>, ApiError> {
        if error.code() != Some(500) || !self.kind.row.is_custom {
            return Ok(None);
        }
        let (resource, discovery) = (&self.kind.resource, &self.cluster.discovery);
        let Some(mut live) = self.fetch().await?.as_ref().map(Metadata::of) else { return Ok(None) };
        let (present, mut has_moved) = (format!("{}/{}", resource.kind.group, resource.version), false);
        for manager in live.managed_fields.iter_mut().filter(|it| it.api_version != present) {
            discovery.forget(&resource.kind.group);
            if discovery.at(&resource.kind, crate::api::split_api_version(&manager.api_version).1).await?.is_none() {
                (manager.api_version, has_moved) = (present.clone(), true);
            }
        }
        Ok(has_moved.then_some(live))
    }
}
