//! A refusal whose place is still a file's number. None quotes a value, since a file may have been decrypted.

use super::Error;
use crate::manifest::{Place, Problem};

pub type Result<T = ()> = std::result::Result<T, Fault>;

/// Where a value was written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct At {
    pub file: u32,
    /// 0 for the file as a whole.
    pub line: u32,
}

impl At {
    pub fn invalid(self, cause: impl Into<String>, help: impl Into<String>) -> Fault {
        self.problem(Problem::manifest(cause).help(help))
    }

    pub fn problem(self, problem: Problem) -> Fault {
        Fault(Box::new((Some(self), Error::Invalid(problem))))
    }

    /// `what` completes "Lumper does not build".
    pub fn unsupported(self, what: impl std::fmt::Display) -> Fault {
        let problem = Problem::artifact(format!("Lumper does not build {what}"))
            .help("publish the folder with `lumper push`, which runs the real kustomize for this");
        Fault(Box::new((Some(self), Error::NeedsKustomize(problem))))
    }

    /// Kustomize goes on from here, but loses or garbles something.
    pub fn garbled(self, cause: impl Into<String>, help: impl Into<String>) -> Fault {
        Fault(Box::new((Some(self), Error::NeedsKustomize(Problem::manifest(cause).help(help)))))
    }
}

#[derive(Debug)]
pub struct Fault(Box<(Option<At>, Error)>);

impl From<Problem> for Fault {
    fn from(problem: Problem) -> Self {
        Self(Box::new((None, Error::Invalid(problem))))
    }
}

impl Fault {
    /// Gives a place to a fault that has none, such as a limit's.
    pub fn or_at(mut self, at: At) -> Self {
        self.0.0.get_or_insert(at);
        self
    }

    /// Names the object that was being changed.
    pub fn within(mut self, object: impl std::fmt::Display) -> Self {
        let (Error::Invalid(problem) | Error::NeedsKustomize(problem)) = &mut self.0.1;
        problem.cause = format!("{object}: {}", problem.cause);
        self
    }

    pub fn placed(self, place: impl Fn(At) -> Place) -> Error {
        let (at, mut error) = *self.0;
        let (Error::Invalid(problem) | Error::NeedsKustomize(problem)) = &mut error;
        problem.place = problem.place.take().or(at.map(place));
        error
    }
}
