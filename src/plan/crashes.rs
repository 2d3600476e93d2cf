//! Counting the crashes of a revision's containers, from one look at its pods to the next.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::health::{Exit, Exits, PodReport};

/// A reboot that goes unnoticed, and one start before the database is up, make two.
const TOO_MANY: u64 = 3;

#[derive(Default)]
pub struct Crashes {
    /// By the pod's UID and the container's name.
    tallies: HashMap<(String, String), Tally>,
}

#[derive(Clone, Copy)]
struct Tally {
    exits: u64,
    crashes: u64,
}

/// What one look has shown.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct CrashNews {
    pub crash: bool,
    pub reboot: bool,
    /// Names a container that has crashed too often, and is down now.
    pub crashing: Option<String>,
}

impl Crashes {
    pub fn is_empty(&self) -> bool {
        self.tallies.values().all(|tally| tally.crashes == 0)
    }

    /// What happened before `from` does not count. The same look may be counted again.
    pub fn count(&mut self, pods: &[PodReport], from: Timestamp) -> CrashNews {
        let mut news = CrashNews::default();
        for (pod, exits) in pods.iter().flat_map(|pod| pod.exits.iter().map(move |exits| (pod, exits))) {
            let Exits { container, count, last, is_down } = exits;
            // At first sight, only the last exit has a time.
            let is_recent = matches!(last, Exit::Crash { at, .. } if at.is_none_or(|at| at >= from));
            let first = Tally { exits: count.saturating_sub((is_recent || *last == Exit::Lost).into()), crashes: 0 };
            let tally = self.tallies.entry((pod.uid.clone(), container.clone())).or_insert(first);
            let new = count.saturating_sub(tally.exits);
            tally.exits += new;
            match last {
                Exit::Lost => news.reboot |= new > 0,
                Exit::Crash { how, .. } => {
                    tally.crashes += new;
                    news.crash |= new > 0;
                    if tally.crashes >= TOO_MANY && *is_down {
                        let (name, times) = (&pod.name, tally.crashes);
                        news.crashing = Some(format!("pod {name}: container {container} crashed {times} times: {how}"));
                    }
                }
            }
        }
        news
    }
}
