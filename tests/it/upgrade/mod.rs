//! Today's program, against what the last release wrote and promised.
//!
//! `record` has the released `binary` write the `fixtures`. A `site` is a sandbox into which their `objects` and cache
//! are put back, for today's controller to take over.

mod binary;
mod fixtures;
mod objects;
mod record;
mod site;

mod carrying_on;
mod contract;
mod pallets;
mod taking_over;
