//! Listing in small pages, so that memory does not grow with the cluster.

use serde::{Deserialize, de::DeserializeOwned};

use super::{Client, Request, discovery::CRDS};
use crate::server::ApiError;

#[derive(Deserialize)]
struct Page<T> {
    #[serde(default)]
    metadata: Cursor,
    items: Option<Vec<T>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Cursor {
    resource_version: String,
    r#continue: String,
}

pub struct Pages<'a> {
    client: &'a Client,
    request: Request,
    cursor: Option<Cursor>,
}

impl<'a> Pages<'a> {
    pub fn new(client: &'a Client, request: Request) -> Self {
        // A single CRD can be most of a megabyte.
        let size = if request.is_for_whole(CRDS) { "4" } else { "100" };
        Self { client, request: request.with("limit", size), cursor: None }
    }

    pub async fn next<T: DeserializeOwned>(&mut self) -> Result<Option<Vec<T>>, ApiError> {
        let token = match &self.cursor {
            Some(cursor) if cursor.r#continue.is_empty() => return Ok(None),
            Some(cursor) => &cursor.r#continue,
            None => "",
        };
        let page: Page<T> = self.client.read(self.request.clone().with("continue", token)).await?;
        self.cursor = Some(page.metadata);
        Ok(Some(page.items.unwrap_or_default()))
    }

    /// Where a watch is to start from.
    pub fn resource_version(self) -> String {
        self.cursor.unwrap_or_default().resource_version
    }
}

pub async fn all<T: DeserializeOwned>(client: &Client, request: Request) -> Result<Vec<T>, ApiError> {
    let (mut pages, mut all) = (Pages::new(client, request), Vec::new());
    while let Some(items) = pages.next().await? {
        all.extend(items);
    }
    Ok(all)
}
