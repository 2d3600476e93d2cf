//! How the controller tells `lumper install`, and `kubectl describe pod`, that it cannot write its cache.

use jiff::Timestamp;
use serde_json::json;

use crate::{
    api::{Moment, names},
    cluster::{Client, Request, Shape, escape},
    server::{ApiError, Head},
};

pub const REASON: &str = "CacheNotWritable";

/// Puts a warning on this process's own pod, if it runs in one.
pub async fn publish(client: &Client, namespace: &str, message: &str) -> Result<(), ApiError> {
    let Ok(name) = std::env::var("HOSTNAME") else { return Ok(()) };
    let home = format!("/api/v1/namespaces/{}", escape(namespace));
    let request = Request::get(format!("{home}/pods/{}", escape(&name))).shape(Shape::Metadata);
    let Some(Head { metadata }) = client.find(request, &name).await? else { return Ok(()) };
    let now = Moment::new(0, Timestamp::now()).time;
    let event = json!({
        "metadata": {"generateName": format!("{name}.")},
        "involvedObject": {"apiVersion": "v1", "kind": "Pod", "namespace": namespace, "name": name, "uid": metadata.uid},
        "type": "Warning",
        "reason": REASON,
        "message": message,
        "source": {"component": names::FIELD_MANAGER},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    });
    client.call(Request::create(format!("{home}/events"), &event)).await.map(drop)
}
