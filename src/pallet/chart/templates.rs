//! Hints from the text of a chart's templates, about what to try. A hint never decides anything: a render does.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, Read},
    path::Path,
};

use flate2::read::GzDecoder;

use super::values::Slot;
use crate::pallet::{Limits, ParameterType};

/// Charts within charts, and the folders between them.
const DEEPEST: usize = 12;
const MOST_COMPARED: usize = 24;
const COMPARISONS: [&str; 11] =
    ["eq", "ne", "lt", "le", "gt", "ge", "has", "contains", "hasPrefix", "hasSuffix", "regexMatch"];

/// What stands between `{{` and `}}`, in a chart and its subcharts.
pub(super) struct Actions {
    found: BTreeSet<String>,
    /// The bytes that may still be read.
    room: u64,
}

impl Actions {
    /// What cannot be read is left for Helm to report.
    pub fn of(chart: &Path, limits: &Limits) -> Self {
        let mut actions = Self { found: BTreeSet::new(), room: limits.max_unpacked_size.0 };
        let _ = match chart.is_file() {
            true => File::open(chart).and_then(|mut file| actions.archive(&mut file, 0)),
            false => actions.folder(chart, Path::new(""), &mut BTreeSet::new()),
        };
        actions
    }

    fn folder(&mut self, chart: &Path, within: &Path, seen: &mut BTreeSet<std::path::PathBuf>) -> io::Result<()> {
        if !seen.insert(chart.join(within).canonicalize()?) {
            return Ok(());
        }
        let names = fs::read_dir(chart.join(within))?.map(|entry| Ok(within.join(entry?.file_name())));
        for name in names.collect::<io::Result<BTreeSet<_>>>()? {
            let path = chart.join(&name);
            if path.is_dir() && (name.starts_with("templates") || name.starts_with("charts")) {
                self.folder(chart, &name, seen)?;
            } else if path.is_file() {
                self.file(&name, &mut File::open(path)?, 0)?;
            }
        }
        Ok(())
    }

    fn archive(&mut self, content: &mut dyn Read, depth: usize) -> io::Result<()> {
        for entry in tar::Archive::new(GzDecoder::new(content).take(self.room)).entries()? {
            let mut entry = entry?;
            let name = entry.path()?.into_owned();
            self.file(&name, &mut entry, depth + 1)?;
        }
        Ok(())
    }

    fn file(&mut self, name: &Path, content: &mut dyn Read, depth: usize) -> io::Result<()> {
        let is_in = |folder: &str| name.iter().any(|part| part == folder);
        if is_in("charts") && name.extension().is_some_and(|it| it == "tgz") && depth < DEEPEST {
            return self.archive(content, depth);
        }
        if is_in("templates") {
            let mut text = Vec::new();
            self.room -= content.take(self.room).read_to_end(&mut text)? as u64;
            let text = String::from_utf8_lossy(&text);
            self.found.extend(text.split("{{").skip(1).filter_map(|rest| Some(rest.split_once("}}")?.0.to_owned())));
        }
        Ok(())
    }

    pub fn may_read_the_clock(&self) -> bool {
        self.found.iter().any(|action| words(action).any(|word| word == "now"))
    }

    /// The values that a key of this slot seems to be compared with. No probe would hit on `eq .Values.mode "ha"`.
    pub fn compared_with(&self, slot: &Slot) -> Vec<String> {
        let is_ours = |word: &str| word.rsplit_once('.').is_some_and(|(_, key)| slot.keys.contains(key));
        let mut found = BTreeSet::new();
        for action in self.found.iter().filter(|action| words(action).any(|word| COMPARISONS.contains(&word))) {
            if !words(action).any(is_ours) {
                continue;
            }
            match slot.r#type {
                ParameterType::Boolean => {}
                ParameterType::String => {
                    // Any other character might break the YAML around an unquoted value.
                    let is_safe = |text: &&str| {
                        text.starts_with(char::is_alphanumeric)
                            && text.chars().all(|c| c.is_alphanumeric() || "._/-".contains(c))
                    };
                    found.extend(action.split('"').skip(1).step_by(2).filter(is_safe).map(String::from));
                }
                ParameterType::Integer => {
                    let numbers = words(action).filter_map(|word| word.trim_end_matches(".0").parse::<u32>().ok());
                    found.extend(numbers.flat_map(|number| [number.to_string(), (u64::from(number) + 1).to_string()]));
                }
            }
        }
        found.into_iter().take(MOST_COMPARED).collect()
    }
}

fn words(action: &str) -> impl Iterator<Item = &str> {
    action.split(|c: char| !c.is_alphanumeric() && !"._".contains(c))
}
