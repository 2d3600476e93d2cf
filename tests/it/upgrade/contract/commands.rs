//! The commands, arguments and flags, as the help gives them.

use super::{Binary, DEMANDS, Facts};

pub fn of(binary: &Binary) -> Facts {
    let mut facts = Facts::new();
    note_command(binary, "", &mut facts);
    facts
}

fn note_command(binary: &Binary, words: &str, facts: &mut Facts) {
    let (command, help) = (format!("lumper{words}"), binary.run(&format!("{words} -h")));
    facts.insert(command.clone());
    let usage = help.lines().find(|line| line.starts_with("Usage:")).unwrap();
    for flag in usage.split(' ').filter(|word| word.starts_with('-')) {
        facts.insert(format!("{command}{DEMANDS}{flag}"));
    }
    for (heading, entries) in help.split("\n\n").filter_map(|section| section.split_once(":\n")) {
        for (index, entry) in unwrapped(entries).iter().enumerate() {
            let (name, description) = entry.split_once("  ").unwrap_or((entry, ""));
            match heading {
                "Commands" if name == "help" => {}
                "Commands" => note_command(binary, &format!("{words} {name}"), facts),
                "Arguments" => {
                    let argument = format!("argument {}", index + 1);
                    facts.extend(name.starts_with('<').then(|| format!("{command}{DEMANDS}{argument}")));
                    note_description(format!("{command} {argument}"), description, facts);
                }
                _ => note_flag(&command, name, description, facts),
            }
        }
    }
}

/// One line for each entry, with two spaces between its name and its description.
fn unwrapped(section: &str) -> Vec<String> {
    let mut entries: Vec<String> = Vec::new();
    for line in section.lines() {
        let indent = line.len() - line.trim_start().len();
        match entries.last_mut() {
            Some(entry) if indent > "  -x, ".len() => *entry += &format!("  {}", line.trim()),
            _ => entries.push(line.trim().into()),
        }
    }
    entries
}

/// `spelling` is as in `-o, --output <FORMAT>` or `--prune[=<BOOL>]`.
fn note_flag(command: &str, spelling: &str, description: &str, facts: &mut Facts) {
    let (short, long) = spelling.split_once(", ").map_or((None, spelling), |(short, long)| (Some(short), long));
    let (name, value) = long.split_at(long.find([' ', '[']).unwrap_or(long.len()));
    let flag = format!("{command} {name}");
    facts.extend(short.map(|short| format!("{flag} short {short}")));
    if !value.starts_with(" <") {
        facts.insert(format!("{flag} stands alone"));
    }
    if !value.is_empty() {
        facts.insert(format!("{flag} takes a value"));
    }
    note_description(flag, description, facts);
}

fn note_description(thing: String, description: &str, facts: &mut Facts) {
    let description = description.split_whitespace().collect::<Vec<_>>().join(" ");
    let bracket = |label| description.split_once(&format!("[{label}: "))?.1.split(']').next();
    facts.extend(bracket("env").map(|variable| format!("{thing} variable {}", variable.trim_end_matches('='))));
    // A default of several words is prose, which may be reworded.
    facts.extend(bracket("default").filter(|it| !it.contains(' ')).map(|it| format!("{thing} default {it}")));
    let values = bracket("possible values").into_iter().flat_map(|values| values.split(", "));
    facts.extend(values.map(|value| format!("{thing} accepts {value}")));
    facts.insert(thing);
}
