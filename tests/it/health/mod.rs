//! When a pallet is Ready, and what waits for that.

mod dependencies;
mod readiness;
mod rules;
