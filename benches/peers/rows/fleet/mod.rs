//! A fleet of 10,000 sites on the Distribution registry: what it costs headquarters, and what it costs a site.

mod headquarters;
mod site;
mod status;

use crate::{Result, stage::Stage};

const SITES: usize = 10_000;

pub async fn measure(stage: &Stage<'_>) -> Result {
    status::measure(stage, stage.args.scaled(SITES)).await?;
    site::measure(stage, stage.args.scaled(SITES)).await
}
