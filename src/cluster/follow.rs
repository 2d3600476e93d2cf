//! List and then watch one collection, for as long as it is served.

use std::{future::Future, time::Duration};

use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::task::JoinHandle;

use super::{ApiError, Client, Request, Shape, decode, list::Pages};

const LONGEST_PAUSE: Duration = Duration::from_secs(15);

/// A background task that ends with its handle.
pub struct Task(JoinHandle<()>);

impl Task {
    pub fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(tokio::spawn(work))
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

pub enum Change<'a> {
    /// Every object is about to be `Put`; any that is not by `Listed` is gone.
    Listing,
    Listed,
    Put(&'a [u8]),
    Removed(&'a [u8]),
    /// A list failed, and will be tried again.
    Failing(&'a ApiError),
}

pub struct Follow {
    pub client: Client,
    pub collection: String,
    pub selector: String,
    pub whole: bool,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Versioned {
    metadata: Version,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    resource_version: String,
}

impl Follow {
    /// Reports changes until the collection is no longer served. Any other failure is retried.
    pub async fn run(self, mut sink: impl FnMut(Change) + Send) -> ApiError {
        let mut version = None;
        let mut pause = Duration::ZERO;
        loop {
            let began = tokio::time::Instant::now();
            let result = match &mut version {
                Some(version) => self.watch(version, &mut sink).await,
                None => match self.list(&mut sink).await {
                    Ok(listed) => {
                        version = Some(listed);
                        continue;
                    }
                    Err(error) => Err(error),
                },
            };
            match result {
                Err(error) if error.code() == Some(404) => return error,
                Err(error) if version.is_none() => sink(Change::Failing(&error)),
                // The version is too old, or too new for a server that was restored.
                Err(error) if matches!(error.code(), Some(410 | 504)) => version = None,
                _ => {}
            }
            let lasted = began.elapsed() > LONGEST_PAUSE;
            pause =
                if lasted { Duration::ZERO } else { (pause * 3 / 2 + Duration::from_millis(50)).min(LONGEST_PAUSE) };
            tokio::time::sleep(pause.mul_f32(0.5 + fastrand::f32() / 2.0)).await;
        }
    }

    fn request(&self, partial: Shape) -> Request {
        let shape = if self.whole { Shape::Whole } else { partial };
        Request::get(self.collection.clone()).with("labelSelector", &self.selector).shape(shape)
    }

    async fn list(&self, sink: &mut impl FnMut(Change)) -> Result<String, ApiError> {
        sink(Change::Listing);
        let mut pages = Pages::new(&self.client, self.request(Shape::MetadataList));
        while let Some(items) = pages.next::<Box<RawValue>>().await? {
            items.iter().for_each(|item| sink(Change::Put(item.get().as_bytes())));
        }
        sink(Change::Listed);
        Ok(pages.resource_version())
    }

    async fn watch(&self, version: &mut String, sink: &mut impl FnMut(Change)) -> Result<(), ApiError> {
        let seconds = fastrand::u64(600..1200);
        let request = self.request(Shape::Metadata).with("watch", "true").with("allowWatchBookmarks", "true");
        let request = request.with("resourceVersion", version).with("timeoutSeconds", &seconds.to_string());
        let stream = async {
            let mut body = self.client.open(&request).await?;
            let mut line = Vec::new();
            while let Some(frame) = body.frame().await {
                let data = frame.map_err(|error| ApiError::broken(&error))?.into_data().unwrap_or_default();
                for piece in data.split_inclusive(|byte| *byte == b'\n') {
                    line.extend_from_slice(piece);
                    if piece.ends_with(b"\n") {
                        *version = deliver(&std::mem::take(&mut line), sink)?;
                    }
                }
            }
            Ok(())
        };
        // A connection that died without a word never delivers the server's own timeout.
        tokio::time::timeout(Duration::from_secs(seconds + 30), stream).await.unwrap_or(Ok(()))
    }
}

/// Passes one event on, and returns its resourceVersion.
fn deliver(line: &[u8], sink: &mut impl FnMut(Change)) -> Result<String, ApiError> {
    let event: Event = serde_json::from_slice(line).map_err(|_| ApiError::from_body(410, b""))?;
    let object = event.object.get().as_bytes();
    match event.r#type {
        "ERROR" => return Err(ApiError::from_body(500, object)),
        "DELETED" => sink(Change::Removed(object)),
        "BOOKMARK" => {}
        _ => sink(Change::Put(object)),
    }
    Ok(decode::<Versioned>(object)?.metadata.resource_version)
}
