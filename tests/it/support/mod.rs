//! What the integration tests share. A helper panics where a test could do nothing but fail.

pub mod admission;
pub mod api_proxy;
pub mod clock;
mod cluster;
pub mod cosign;
pub mod distribution;
pub mod gadgets;
pub mod kruise;
pub mod manifests;
pub mod meter;
pub mod objects;
mod programs;
pub mod proxy;
pub mod running;
mod shop;
pub mod sigstore;
pub mod soak;
pub mod sops;
mod waiting;

pub use cluster::{Cluster, own_sandbox, requests, sandbox, unique};
pub use lumper::sandbox::{Nodes, Options, Request, SIMULATE};
pub use programs::{kubectl, lumper, lumper_offline, stdout_of, tool};
pub use shop::{Handle, Shop, merged, shop, shop_behind_proxy};
pub use waiting::{eventually, eventually_blocking, within};
