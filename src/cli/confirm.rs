//! Asking before something that cannot be undone.

use std::io::{self, IsTerminal};

use super::{Failure, output};

/// Goes on only after a yes from a terminal. A pipe's input was not meant as an answer.
pub fn confirm(consequence: &str) -> Result<(), Failure> {
    if !io::stdin().is_terminal() {
        return Err(format!("nothing is done: this {consequence}\n  help: give --yes to go ahead").into());
    }
    output::note(format_args!("This {consequence}. Go ahead? [y/N]"));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    if matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") { Ok(()) } else { Err("nothing is done".into()) }
}
