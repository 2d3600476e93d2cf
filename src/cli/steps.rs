//! Showing progress.

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use indicatif::ProgressBar;

use super::output;

/// The step in progress: a spinner on a terminal, and a line per step elsewhere.
#[derive(Clone)]
pub struct Steps(Option<ProgressBar>);

impl Steps {
    pub fn new() -> Self {
        let animated = io::stderr().is_terminal().then(ProgressBar::new_spinner);
        // indicatif draws nothing on a terminal that cannot move its cursor.
        Self(animated.filter(|spinner| !spinner.is_hidden()).map(|spinner| {
            let style = indicatif::ProgressStyle::with_template("{spinner} {msg} ({elapsed})");
            spinner.with_style(style.unwrap_or_else(|_| indicatif::ProgressStyle::default_spinner()))
        }))
    }

    pub fn begin(&self, step: &str) {
        let Some(spinner) = &self.0 else { return output::note(step) };
        spinner.reset();
        spinner.set_message(step.to_owned());
        spinner.enable_steady_tick(Duration::from_millis(120));
    }

    /// Details that change too often to be worth a line each.
    pub fn detail(&self, detail: &str) {
        if let Some(spinner) = &self.0 {
            // A spinner that wraps cannot be redrawn in place.
            spinner.set_message(crate::plan::shorten(detail, 64));
            spinner.enable_steady_tick(Duration::from_millis(120));
        }
    }

    /// A line that stays, above the spinner.
    pub fn note(&self, line: impl std::fmt::Display) {
        match &self.0 {
            Some(spinner) => spinner.suspend(|| output::note(line)),
            None => output::note(line),
        }
    }

    pub fn finish(&self) {
        if let Some(spinner) = &self.0 {
            spinner.finish_and_clear();
        }
    }
}
