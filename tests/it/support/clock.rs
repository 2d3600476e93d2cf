//! A wall clock that a test can set for one program. Its other clocks, and the machine's, run on undisturbed.

use std::{fs, process::Command};

use tempfile::TempDir;

use super::stdout_of;

pub struct WallClock(TempDir);

impl WallClock {
    /// Compiles the library that is preloaded, with the `cc` that Rust links with.
    pub fn build() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("clock.c"), include_str!("clock.c")).unwrap();
        stdout_of(Command::new("cc").current_dir(&folder).args(["-shared", "-fPIC", "-o", "clock.so", "clock.c"]));
        Self(folder)
    }

    pub fn give_to(&self, command: &mut Command) {
        command.env("LD_PRELOAD", self.0.path().join("clock.so"));
        command.env("CLOCK_OFFSET_FILE", self.0.path().join("offset"));
    }

    /// Puts it this many seconds ahead of the true time.
    pub fn set_offset(&self, seconds: i64) {
        let draft = self.0.path().join("draft");
        fs::write(&draft, seconds.to_string()).unwrap();
        fs::rename(draft, self.0.path().join("offset")).unwrap();

        let mut date = Command::new("date");
        self.give_to(date.arg("+%s"));
        let before = jiff::Timestamp::now().as_second();
        let shown: i64 = stdout_of(&mut date).trim().parse().unwrap();
        let expected = before + seconds..=jiff::Timestamp::now().as_second() + seconds;
        assert!(expected.contains(&shown), "the preloaded library does not move the clock");
    }
}
