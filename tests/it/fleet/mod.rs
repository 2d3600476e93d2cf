//! Fleets: headquarters' commands on a real registry, and Sites on a real API server.

mod folders;
mod gates;
mod keys;
mod previews;
mod rig;
mod schedules;
mod sites;
mod story;
mod writers;
