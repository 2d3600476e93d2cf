//! Deleting what has left a pallet, and nothing else.

mod contents;
mod stale_objects;
