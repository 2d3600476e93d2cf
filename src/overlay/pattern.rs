//! Go's regular expressions, most of which are plain names.

use regex_lite::{Regex, RegexBuilder};

use super::{
    budget::Budget,
    fault::{At, Result},
};

const LARGEST: usize = 256 << 10;

pub enum Pattern {
    /// Nothing in it is special but `.`.
    Simple(String),
    Regex(Regex),
}

impl Pattern {
    /// `whole` is the expression that holds `text`, in case that is more than a name.
    pub fn new(text: &str, whole: impl FnOnce() -> String, at: At, budget: &Budget) -> Result<Self> {
        if !text.contains(|letter| r"\+*?()|[]{}^$".contains(letter)) {
            return Ok(Self::Simple(text.to_owned()));
        }
        let whole = whole();
        if [r"\p", r"\P", r"\Q", r"\C", r"\<", r"\>"].iter().any(|escape| whole.contains(escape)) {
            return Err(at.unsupported(r"regular expressions with `\p`, `\Q`, `\C` or `\<`"));
        }
        // Only a counted repetition can be much larger than its text.
        let size = if whole.contains('{') { LARGEST } else { LARGEST.min(1024 + 256 * whole.len()) };
        let regex = RegexBuilder::new(&escape_braces(&whole)).size_limit(size).build().map_err(|error| {
            at.invalid(
                format!("this is not a valid regular expression: {error}"),
                "for any text, write `.*` and not `*`",
            )
        })?;
        budget.bytes(size / 16)?;
        Ok(Self::Regex(regex))
    }

    /// The only text that it matches.
    pub fn literal(&self) -> Option<&str> {
        match self {
            Self::Simple(text) if !text.contains('.') => Some(text),
            _ => None,
        }
    }

    /// Whether it matches anywhere in the text.
    pub fn is_in(&self, text: &str, budget: &Budget) -> bool {
        let Self::Simple(pattern) = self else { return self.matches(text, budget, |_| true) };
        budget.steps(text.len() * (1 + pattern.len() / 16) / 4).is_ok()
            && text.char_indices().any(|(start, _)| self.matches(&text[start..], budget, |_| true))
    }

    /// `accepts` judges what follows a simple pattern's match at the start of the text.
    pub fn matches(&self, text: &str, budget: &Budget, accepts: impl FnOnce(&str) -> bool) -> bool {
        match self {
            Self::Simple(pattern) => {
                let mut rest = text.chars();
                let fits = |wanted| rest.next().is_some_and(|found| found == wanted || wanted == '.' && found != '\n');
                pattern.chars().all(fits) && accepts(rest.as_str())
            }
            // A budget that is spent stays so, and the next step reports it.
            Self::Regex(regex) => {
                budget.steps(1 + text.len() * (1 + regex.as_str().len() / 32)).is_ok() && regex.is_match(text)
            }
        }
    }
}

/// To Go, a brace that starts no repetition is a letter, as in `${name}`.
fn escape_braces(pattern: &str) -> String {
    let (mut escaped, mut is_escaped) = (String::new(), false);
    for (position, letter) in pattern.char_indices() {
        if letter == '{' && !is_escaped {
            let rest = &pattern[position + 1..];
            let after = rest.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == ',');
            if !(rest.starts_with(|letter: char| letter.is_ascii_digit()) && after.starts_with('}')) {
                escaped.push('\\');
            }
        }
        is_escaped = letter == '\\' && !is_escaped;
        escaped.push(letter);
    }
    escaped
}
