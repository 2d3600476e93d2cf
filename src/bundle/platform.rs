//! Which of an index's manifests a site can run.

use std::{fmt, str::FromStr};

use serde::Deserialize;

use super::manifest::Link;
use crate::api::Digest;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Platform {
    os: String,
    architecture: String,
    variant: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Choice {
    All,
    Only(Vec<Digest>),
    /// With the platforms that it has.
    None(Vec<String>),
}

impl Platform {
    /// With no variant, it takes any.
    fn takes(&self, offered: &Self) -> bool {
        let usual = (offered.architecture == "arm64").then_some("v8");
        let variant = offered.variant.as_deref().or(usual);
        (&self.os, &self.architecture) == (&offered.os, &offered.architecture)
            && self.variant.as_deref().is_none_or(|wanted| variant.is_none_or(|variant| variant == wanted))
    }
}

/// The platform that an image's config names, if it is none of `wanted`. An artifact's names none.
pub fn unwanted(config: &[u8], wanted: &[Platform]) -> Option<Platform> {
    let mut own: Platform = serde_json::from_slice(config).ok()?;
    own.variant.take_if(|variant| variant.is_empty());
    let is_named = [&own.os, &own.architecture].iter().all(|it| !["", "unknown"].contains(&it.as_str()));
    (is_named && !wanted.iter().any(|it| it.takes(&own))).then_some(own)
}

pub fn choose(members: &[Link], wanted: &[Platform]) -> Choice {
    // Builders list attestations under the platform `unknown`.
    let offered =
        members.iter().filter_map(|it| Some((it.digest, it.platform.as_ref().filter(|it| it.os != "unknown")?)));
    let (taken, left): (Vec<_>, Vec<_>) = offered.partition(|(_, offered)| wanted.iter().any(|it| it.takes(offered)));
    if wanted.is_empty() || left.is_empty() {
        Choice::All
    } else if taken.is_empty() {
        Choice::None(left.iter().map(|(_, platform)| platform.to_string()).collect())
    } else {
        Choice::Only(taken.into_iter().map(|(digest, _)| digest).collect())
    }
}

impl FromStr for Platform {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_ascii_lowercase();
        let (os, architecture, variant) = match text.split('/').collect::<Vec<_>>()[..] {
            ref parts if parts.contains(&"") => None,
            [os, architecture] => Some((os, architecture, None)),
            [os, architecture, variant] => Some((os, architecture, Some(variant.to_owned()))),
            _ => None,
        }
        .ok_or("write OS/ARCHITECTURE, as in linux/amd64 or linux/arm/v7")?;
        // As `uname -m` spells them.
        let architecture = match architecture {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => other,
        };
        Ok(Self { os: os.into(), architecture: architecture.into(), variant })
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.os.escape_debug(), self.architecture.escape_debug())?;
        self.variant.iter().try_for_each(|variant| write!(f, "/{}", variant.escape_debug()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variant_counts_only_where_both_sides_have_one() {
        for (wanted, offered, is_taken) in [
            ("linux/arm64", "linux/arm64/v8", true),
            ("Linux/aarch64/v8", "linux/arm64", true),
            ("linux/arm64/v9", "linux/arm64", false),
            ("linux/arm", "linux/arm/v6", true),
            ("linux/arm/v7", "linux/arm/v6", false),
            ("linux/amd64/v3", "linux/amd64", true),
            ("linux/amd64", "windows/amd64", false),
        ] {
            let [wanted, offered] = [wanted, offered].map(|text| text.parse::<Platform>().unwrap());
            assert_eq!(wanted.takes(&offered), is_taken, "{wanted} of {offered}");
        }
        assert!(["amd64", "linux/", "a/b/c/d"].iter().all(|text| text.parse::<Platform>().is_err()));
    }
}
