//! YAML to objects, with their positions.

mod problem;

pub use problem::{Place, Problem, ProblemKind};
