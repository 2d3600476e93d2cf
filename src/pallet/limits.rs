//! How much an artifact may ask of the machine that reads it.

use std::{fmt, str::FromStr};

use crate::{
    manifest::{Bounds, Problem},
    overlay,
};

/// A number of bytes, written `4MiB`, `512Ki` or `1000`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

const UNITS: [(&str, u64); 3] = [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
        let factor = match unit.trim() {
            "" | "B" => Some(1),
            unit => UNITS.iter().find(|(name, _)| unit == *name || unit == &name[..2]).map(|(_, factor)| *factor),
        };
        let bytes = factor.and_then(|factor| digits.parse::<u64>().ok()?.checked_mul(factor));
        bytes.map(Self).ok_or("write a whole number of bytes, KiB, MiB or GiB, such as 16MiB")
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match UNITS.iter().find(|(_, factor)| self.0 >= *factor && self.0.is_multiple_of(*factor)) {
            Some((name, factor)) => write!(f, "{}{name}", self.0 / factor),
            None => write!(f, "{}B", self.0),
        }
    }
}

#[derive(clap::Args, Clone, Debug)]
#[command(about = None, long_about = None)]
pub struct Limits {
    /// The largest OCI manifest, and the largest pallet definition
    #[arg(long, env = "LUMPER_MAX_MANIFEST_SIZE", value_name = "SIZE", help_heading = "Limits")]
    #[arg(default_value_t = DEFAULT.max_manifest_size)]
    pub max_manifest_size: Size,
    /// The most that an artifact's layers may hold in all, unpacked
    #[arg(long, env = "LUMPER_MAX_UNPACKED_SIZE", value_name = "SIZE", help_heading = "Limits")]
    #[arg(default_value_t = DEFAULT.max_unpacked_size)]
    pub max_unpacked_size: Size,
    /// The most files in an artifact's layers
    #[arg(long, env = "LUMPER_MAX_FILES", value_name = "N", help_heading = "Limits")]
    #[arg(default_value_t = DEFAULT.max_files)]
    pub max_files: usize,
    /// The largest YAML document
    #[arg(long, env = "LUMPER_MAX_DOCUMENT_SIZE", value_name = "SIZE", help_heading = "Limits")]
    #[arg(default_value_t = DEFAULT.max_document_size)]
    pub max_document_size: Size,
    /// The deepest nesting in a document, up to 400
    #[arg(long, env = "LUMPER_MAX_DEPTH", value_name = "N", help_heading = "Limits")]
    #[arg(default_value_t = DEFAULT.max_depth, value_parser = clap::value_parser!(u16).range(1..=400))]
    pub max_depth: u16,
    /// What YAML aliases may add to an artifact, if that is more than ten times its text
    #[arg(long, env = "LUMPER_MAX_ALIAS_SIZE", value_name = "SIZE", help_heading = "Limits")]
    #[arg(default_value_t = DEFAULT.max_alias_size)]
    pub max_alias_size: Size,
    /// The most objects in a pallet: its inventory must fit in one Kubernetes object
    #[arg(long, env = "LUMPER_MAX_OBJECTS", value_name = "N", help_heading = "Limits")]
    #[arg(default_value_t = DEFAULT.max_objects)]
    pub max_objects: usize,
    /// The largest inventory, which long names reach before --max-objects does
    #[arg(long, env = "LUMPER_MAX_INVENTORY_SIZE", value_name = "SIZE", help_heading = "Limits")]
    #[arg(default_value_t = DEFAULT.max_inventory_size)]
    pub max_inventory_size: Size,
}

const DEFAULT: Limits = Limits {
    max_manifest_size: Size(4 << 20),
    max_unpacked_size: Size(256 << 20),
    max_files: 20_000,
    max_document_size: Size(Bounds::DEFAULT.document_size as u64),
    max_depth: Bounds::DEFAULT.depth as u16,
    max_alias_size: Size(Bounds::DEFAULT.alias_size as u64),
    // etcd takes 1.5 MiB in a request, which is about 18,000 entries. The rest is for the spec and the conditions.
    max_objects: 16_000,
    max_inventory_size: Size(1280 << 10),
};

impl Default for Limits {
    fn default() -> Self {
        DEFAULT
    }
}

impl Limits {
    pub fn bounds(&self) -> Bounds {
        let bytes = |size: Size| usize::try_from(size.0).unwrap_or(usize::MAX);
        Bounds {
            document_size: bytes(self.max_document_size),
            depth: self.max_depth.into(),
            alias_size: bytes(self.max_alias_size),
        }
    }

    /// Layers are streamed, but a build holds what it reads and copies, so it gets only a part of their size.
    pub fn of_a_build(&self) -> overlay::Limits {
        overlay::Limits { bounds: self.bounds(), objects: self.max_objects, bytes: self.max_unpacked_size.0 / 4 }
    }

    pub fn too_many_objects(&self) -> Problem {
        let cause =
            format!("there are more than {} objects, which is more than an inventory can hold", self.max_objects);
        Problem::too_large(cause, "--max-objects").help("split the pallet, or raise --max-objects")
    }

    pub(super) fn too_many_files(&self) -> Problem {
        Problem::too_large(format!("the layers hold more than {} files", self.max_files), "--max-files")
    }

    pub fn too_much_unpacked(&self) -> Problem {
        Problem::too_large(format!("the layers hold more than {}", self.max_unpacked_size), "--max-unpacked-size")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_reads_back_as_it_was_written() {
        for (text, bytes) in [("4MiB", 4 << 20), ("1280KiB", 1280 << 10), ("1000B", 1000), ("0B", 0)] {
            assert_eq!((text.parse(), Size(bytes).to_string().as_str()), (Ok(Size(bytes)), text));
        }
        assert_eq!("2Gi".parse(), Ok(Size(2 << 30)));
    }

    #[test]
    fn a_size_that_could_mean_two_things_is_refused() {
        for text in ["", "4M", "4MB", "1.5MiB", "-1", "MiB", "99999999999GiB"] {
            assert!(text.parse::<Size>().is_err(), "{text}");
        }
    }
}
