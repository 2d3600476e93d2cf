//! Version ranges, in the grammar that Flux and Helm use.
//!
//! Cargo's grammar, which the `semver` crate reads, has no `||`, `!=` or hyphen, takes a bare version as `^`, and
//! admits a pre-release only of the very version that the range names.

use std::{cmp::Ordering, fmt, str::FromStr};

use semver::{Prerelease, Version};

use super::{Error, ErrorKind, error::quoted};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Range {
    text: String,
    /// A version matches if it meets every bound of one alternative.
    alternatives: Vec<Vec<Bound>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Bound {
    operator: Operator,
    /// Major, minor and patch, as far as they are given.
    numbers: Vec<u64>,
    pre: Prerelease,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Operator {
    Equal,
    NotEqual,
    Above,
    AtLeast,
    Below,
    AtMost,
    Tilde,
    Caret,
}

/// Longer spellings come first.
const OPERATORS: [(&str, Operator); 11] = [
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("!=", Operator::NotEqual),
    ("~>", Operator::Tilde),
    ("=", Operator::Equal),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
];

impl Range {
    /// The highest of `tags` in this range. Of two spellings of one version, the same wins in any order.
    pub fn highest(&self, tags: impl IntoIterator<Item = String>) -> Option<String> {
        tags.into_iter()
            .filter_map(|tag| Some((version_of(&tag).filter(|version| self.admits(version))?, tag)))
            .max()
            .map(|(_, tag)| tag)
    }

    fn admits(&self, version: &Version) -> bool {
        self.alternatives.iter().any(|bounds| {
            (version.pre.is_empty() || bounds.iter().any(|bound| !bound.pre.is_empty()))
                && bounds.iter().all(|bound| bound.admits(version))
        })
    }
}

fn version_of(tag: &str) -> Option<Version> {
    // A tag cannot hold `+`, so Helm and others write `_` before the build.
    tag.strip_prefix('v').unwrap_or(tag).replacen('_', "+", 1).parse().ok()
}

impl Bound {
    fn admits(&self, version: &Version) -> bool {
        let numbers = [version.major, version.minor, version.patch];
        let given = self.numbers.len();
        let order = match numbers[..given].cmp(&self.numbers) {
            Ordering::Equal if given == numbers.len() => version.pre.cmp(&self.pre),
            order => order,
        };
        let shares = |count: usize| numbers[..count] == self.numbers[..count];
        match self.operator {
            Operator::Equal => order.is_eq(),
            Operator::NotEqual => order.is_ne(),
            Operator::Above => order.is_gt(),
            Operator::AtLeast => order.is_ge(),
            Operator::Below => order.is_lt(),
            Operator::AtMost => order.is_le(),
            Operator::Tilde => order.is_ge() && shares(given.min(2)),
            Operator::Caret => {
                order.is_ge() && shares(self.numbers.iter().position(|number| *number != 0).map_or(given, |at| at + 1))
            }
        }
    }

    fn parse(operator: Operator, text: &str) -> Option<Self> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let text = text.split_once('+').map_or(text, |(text, _build)| text);
        let (core, pre) = match text.split_once('-') {
            Some((core, pre)) => (core, Prerelease::new(pre).ok().filter(|pre| !pre.is_empty())?),
            None => (text, Prerelease::EMPTY),
        };
        let parts: Vec<_> = core.split('.').collect();
        let is_wildcard = |part: &&str| matches!(*part, "x" | "X" | "*");
        let (given, open) = parts.split_at(parts.iter().position(is_wildcard).unwrap_or(parts.len()));
        let numbers = given.iter().map(|part| part.parse().ok()).collect::<Option<_>>()?;
        (parts.len() <= 3 && open.iter().all(is_wildcard)).then_some(Self { operator, numbers, pre })
    }
}

fn parse_alternative(text: &str) -> Option<Vec<Bound>> {
    let mut words = text.split(|char: char| char == ',' || char.is_whitespace()).filter(|word| !word.is_empty());
    let mut bounds: Vec<Bound> = Vec::new();
    while let Some(word) = words.next() {
        let (operator, version) = if word == "-" {
            bounds.last_mut().filter(|from| from.operator == Operator::Equal)?.operator = Operator::AtLeast;
            (Operator::AtMost, "")
        } else {
            OPERATORS
                .iter()
                .find_map(|(spelling, operator)| Some((*operator, word.strip_prefix(spelling)?)))
                .unwrap_or((Operator::Equal, word))
        };
        bounds.push(Bound::parse(operator, if version.is_empty() { words.next()? } else { version })?);
    }
    (!bounds.is_empty()).then_some(bounds)
}

impl FromStr for Range {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let alternatives = text.split("||").map(parse_alternative).collect::<Option<_>>().ok_or_else(|| {
            Error::new(
                ErrorKind::InvalidReference,
                format_args!("semver `{}`", quoted(text)),
                "this is not a range of versions",
                "write one such as `>=1.0.0 <2.0.0`, `1.x` or `~1.2`",
            )
        })?;
        Ok(Self { text: text.split_whitespace().collect::<Vec<_>>().join(" "), alternatives })
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const TAGS: &str = "latest 0.0.3 0.0.4 0.2.3 0.2.9 0.3.0 1.2.3 v1.2.4 1.9.0 1.10.0 1.11.0-rc.1 2.0.0-rc.1 2.0.0 \
                        2.1.0_build.7 3.0.0-beta.2 3.0.0-beta.10 9 9.1 sha256-00.sig";

    #[test]
    fn a_range_picks_the_highest_tag_in_it() {
        for (range, expected) in [
            (">=1.0.0 <2.0.0", Some("1.10.0")),
            (">= 1.0.0, < 1.10", Some("1.9.0")),
            ("1.x", Some("1.10.0")),
            ("1.2.*", Some("v1.2.4")),
            ("1.2", Some("v1.2.4")),
            ("1.2.3", Some("1.2.3")),
            ("v1.2.3", Some("1.2.3")),
            ("~1.2", Some("v1.2.4")),
            ("~1", Some("1.10.0")),
            ("^1.2.3", Some("1.10.0")),
            ("^0.2.3", Some("0.2.9")),
            ("^0.0.3", Some("0.0.3")),
            ("^0", Some("0.3.0")),
            ("0.2.x || ~1.9", Some("1.9.0")),
            ("1.2 - 1.9", Some("1.9.0")),
            ("1.x !=1.10.0", Some("1.9.0")),
            ("<=1.2", Some("v1.2.4")),
            ("*", Some("2.1.0_build.7")),
            (">=1.0.0-0", Some("3.0.0-beta.10")),
            ("^1.0.0-0", Some("1.11.0-rc.1")),
            ("2.0.0-rc.1", Some("2.0.0-rc.1")),
            (">2", None),
        ] {
            let highest = range.parse::<Range>().unwrap().highest(TAGS.split_whitespace().map(String::from));
            assert_eq!(highest.as_deref(), expected, "{range}");
        }
    }

    #[test]
    fn what_is_not_a_range_is_refused() {
        for text in ["latest", ">=", "1.2.3.4", "1.x.3", "1 ||", "- 2", ">1 - 2", "1..2", "1.2.3-", ">>1", "é"] {
            assert_eq!(text.parse::<Range>().unwrap_err().kind(), ErrorKind::InvalidReference, "{text}");
        }
    }

    proptest! {
        #[test]
        fn releases_match_as_they_do_in_cargo(
            range in r"(=|>|>=|<|<=|~|\^)[0-2](\.[0-2]){0,2}",
            version in r"[0-3]\.[0-3]\.[0-3]",
        ) {
            let version: Version = version.parse().unwrap();
            let expected = semver::VersionReq::parse(&range).unwrap().matches(&version);
            prop_assert_eq!(range.parse::<Range>().unwrap().admits(&version), expected);
        }
    }
}
