//! Deleting what has left a pallet, and nothing else.

mod contents;
mod named_by_pods;
mod stale_objects;
