//! Every decision to write, delete or keep, as a function of plain data.
//!
//! The [`Ledger`] holds the facts. [`need`] says what an object of a render needs, [`fate`] what becomes of one that
//! left it, and [`withhold`] whether a refused one may be re-created. Nothing here makes a request or reads a clock.

pub mod fields;
mod fight;
mod force;
pub mod graph;
pub mod inventory;
mod ledger;
mod live;
mod need;
mod order;
mod prune;
pub mod pulls;
pub mod shipment;
#[cfg(test)]
mod tests;

pub use fight::Fight;
pub use force::{ForcePolicy, Obstacle, Refusal, Withheld, withhold};
pub use ledger::{Conflict, Ledger, PalletName, Successor, Tracked};
pub use live::{Live, Presence, Sent, mark};
pub use need::{Need, Wanted, has_job_record, job_record, manager, need, standing};
pub use order::{Rank, Step, goes_early, is_webhook, may_hold_data};
pub use prune::{Contents, Disposal, Keep, Occasion, Stale, Terms, fate, is_essential};

pub use crate::kinds::Stage;
