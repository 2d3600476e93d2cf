//! `lumper bundle`: carries a release to a site with no link.

mod create;
mod load;
mod meter;

use super::Outcome;
use crate::bundle::Role;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a pallet, its dependencies, their images and their signatures to one file
    Create(Box<create::Args>),
    /// Check a bundle, copy it to a site's registry, and write a receipt
    Load(load::Args),
}

pub async fn run(command: Command) -> Outcome {
    match command {
        Command::Create(args) => create::run(*args).await,
        Command::Load(args) => load::run(args).await,
    }
}

fn word(role: Role) -> String {
    format!("{role:?}").to_lowercase()
}
