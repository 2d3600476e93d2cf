//! Coming through failures: of a revision, the link, the API server, the disk or the controller itself.

mod cache_folder;
mod checks;
mod jobs;
mod mirrors;
mod offline;
mod probation;
mod render_budget;
mod restores;
mod rollback;
mod single_faults;
mod soak;
mod stuck_pods;
mod timeouts;
mod wanted_objects;
mod watches;
