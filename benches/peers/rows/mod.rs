//! The measurements. Each prints its lines of the table when it is done.

pub mod chain;
pub mod fleet;
pub mod idle;
pub mod install;
pub mod overlay;
pub mod prometheus;
pub mod repair;
pub mod wire;
