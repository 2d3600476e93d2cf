//! A site with a real node, and the releases that are shipped to it.

mod release;
mod site;

pub use release::{Release, web};
pub use site::{Site, site};

use crate::support::{Cluster, Nodes, Options, own_sandbox};

/// A cluster with a real node, and no Lumper in it.
pub fn real_cluster() -> Cluster {
    own_sandbox(Options { nodes: Nodes::Real, ..Options::default() })
}
