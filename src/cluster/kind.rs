//! A served kind, and how its objects are reduced for the ledger.

use std::sync::Arc;

use serde_json::Value;

use super::{Client, Request, Resource, Shape, decode, discovery::CRDS};
use crate::{
    api::{Directives, ObjectId, Switch, hands_off},
    health::{self, Health, Rule},
    kinds::{self, Row},
    plan::{Live, Seen},
    server::{ApiError, Head, Metadata, fields, mark},
};

#[derive(Clone, Debug)]
pub struct Kind {
    pub resource: Arc<Resource>,
    pub row: &'static Row,
    /// What judges its objects, where the user has no rule.
    pub rule: Rule,
    promises_status: bool,
}

impl Kind {
    pub async fn new(client: &Client, resource: Arc<Resource>) -> Result<Self, ApiError> {
        let (row, rule) = (kinds::of(resource.kind.pair()), kinds::health_rule(&resource.kind));
        let mut promises_status = false;
        if matches!(rule, Rule::Conventions) {
            let name = format!("{}.{}", resource.plural, resource.kind.group);
            let crd: Option<Value> = client.find(Request::get(format!("{CRDS}/{name}")), &name).await?;
            promises_status = crd.is_some_and(|crd| health::promises_status(&crd, &resource.version));
        }
        Ok(Self { resource, row, rule, promises_status })
    }

    /// The same kind, to be written at another of its versions.
    pub fn at(&self, resource: Arc<Resource>) -> Self {
        Self { resource, ..*self }
    }

    /// As much of an object as judging its health takes.
    pub fn shape(&self) -> Shape {
        if matches!(self.rule, Rule::Exists) { Shape::Metadata } else { Shape::Whole }
    }

    pub async fn read(&self, client: &Client, id: &ObjectId) -> Result<Option<Seen>, ApiError> {
        match client.call(Request::get(self.resource.path(id)).shape(self.shape())).await {
            Err(error) if error.says_gone(id.name()) => Ok(None),
            json => self.reduce(&json?).map(Some),
        }
    }

    pub fn reduce(&self, json: &[u8]) -> Result<Seen, ApiError> {
        Ok(self.reduce_with(decode::<Head>(json)?.metadata, json))
    }

    pub(super) fn reduce_with(&self, metadata: Metadata, json: &[u8]) -> Seen {
        let (health, finished) = match self.shape() {
            Shape::Whole => self.judge(json),
            _ => (Health::Ready, false),
        };
        let markers = metadata.markers();
        let directives = Directives::read(&markers).unwrap_or_default();
        let signatures = fields::signatures(self.row, &metadata.managed_fields, &directives.ignore, directives.merge);
        // Where a kind counts generations, writes of its status are left out.
        let version = (metadata.generation == 0).then_some(&metadata.resource_version);
        let others = fields::signature_of_others(&metadata.managed_fields, &(metadata.generation, &markers, version));
        let live = Live {
            uid: mark(metadata.uid.as_str()),
            owner: mark(metadata.owner_label().unwrap_or_default()),
            signatures: signatures.into_iter().chain(others).collect(),
            health,
            terminating: metadata.is_terminating(),
            finished,
            hands_off: hands_off(&markers),
            prunable: directives.prune == Switch::Enabled,
        };
        Seen { metadata, live }
    }

    /// The health that the object would have if it were not being deleted, which is a removed Job's verdict, and
    /// whether it has finished.
    fn judge(&self, json: &[u8]) -> (Health, bool) {
        let Ok(mut object) = decode::<Value>(json) else {
            return (Health::InProgress("it is nested too deeply to be read".into()), false);
        };
        if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.remove("deletionTimestamp");
        }
        let health = self.rule.assess(&object, self.promises_status);
        let ended = object["status"]["completionTime"].is_string() || matches!(health, Health::Failed(_));
        (health, ended && self.row.ttl_field.is_some())
    }
}
