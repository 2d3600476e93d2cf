//! Coming through failures: of a revision, the link, the API server, the disk or the controller itself.

mod offline;
mod rollback;
mod soak;
