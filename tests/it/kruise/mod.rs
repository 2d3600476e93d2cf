//! The OpenKruise kinds: Lumper's controllers for them, and pallets that ship them.

mod check;
mod cloneset;
mod cloneset_faults;
mod cloneset_pallet;
pub mod cloneset_rig;
mod distribution;
mod pallets;
mod prepull;
mod pulljob;
