//! A fleet's status in Prometheus's text format, as node_exporter's textfile collector takes it.
//!
//! No label holds free text: a report's names have been reduced to characters that need no escaping.

use std::io::{self, Write};

use super::status::Overview;
use crate::fleet::{State, Verdict};

pub fn write(Overview { fleet, rings, sites }: &Overview, out: &mut impl Write) -> io::Result<()> {
    let mut gauge = |name: &str, help: &str, samples: &mut dyn Iterator<Item = (Vec<(&str, String)>, i64)>| {
        writeln!(out, "# HELP lumper_fleet_{name} {help}\n# TYPE lumper_fleet_{name} gauge")?;
        for (labels, value) in samples {
            let labels: String = labels.iter().map(|(key, value)| format!(",{key}=\"{value}\"")).collect();
            writeln!(out, "lumper_fleet_{name}{{fleet=\"{fleet}\"{labels}}} {value}")?;
        }
        io::Result::Ok(())
    };
    let (number, text) = (|count: usize| count as i64, |text: &Option<String>| text.clone().unwrap_or_default());
    let mut states = rings.iter().flat_map(|ring| {
        State::ALL.map(|it| (vec![("ring", ring.name.into()), ("state", it.to_string())], number(ring.tally.of(it))))
    });
    gauge("sites", "The sites of a ring, by their state.", &mut states)?;
    let mut soaked = rings.iter().map(|ring| (vec![("ring", ring.name.into())], number(ring.tally.soaked)));
    gauge("sites_soaked", "Those that count towards the ring's gate.", &mut soaked)?;
    let mut gates = rings.iter().map(|ring| {
        (vec![("ring", ring.name.into()), ("version", text(&ring.version))], (ring.verdict == Verdict::Open).into())
    });
    gauge("gate_open", "Whether the ring's release may go on.", &mut gates)?;
    let mut infos = sites.iter().map(|site| {
        let reason = text(&site.cause.as_ref().map(|cause| cause.reason.clone()));
        let mut labels =
            vec![("site", site.name.clone()), ("ring", site.ring.clone()), ("state", site.state.to_string())];
        labels.extend([("reason", reason), ("version", text(&site.version)), ("lumper", text(&site.lumper))]);
        (labels, 1)
    });
    gauge("site_info", "A site's state, and what it runs.", &mut infos)?;
    let mut times =
        sites.iter().filter_map(|site| Some((vec![("site", site.name.clone())], site.reported?.as_second())));
    gauge("site_report_timestamp_seconds", "When a site made its last report.", &mut times)
}
