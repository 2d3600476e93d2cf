//! Reading the sites' reports.

use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;

use super::headquarters::Headquarters;
use crate::{
    backoff::Backoff,
    cli::Failure,
    fleet::{Cause, Contents, Heard, LARGEST_REPORT, Member, Report, Row, State, judge},
    registry::ErrorKind,
};

const CONCURRENT_READS: usize = 32;
const TRIES: u32 = 3;
const RETRIES: Backoff = Backoff { first: Duration::from_millis(200), longest: Duration::from_secs(30) };
/// After this many in a row that the registry did not give, it is taken to be away.
const MOST_FAILURES: usize = 2 * CONCURRENT_READS;

impl Headquarters<'_> {
    pub async fn hear(&self, site: &str, member: &Member) -> Heard {
        let mut tries = 0;
        loop {
            let error = match self.reports.read(site, LARGEST_REPORT).await {
                Ok(manifest) => {
                    let report = Report::open(&manifest, &self.folder.fleet.name, site, &member.keys);
                    return report.map_or_else(Heard::Spoilt, |report| Heard::Report(Box::new(report)));
                }
                Err(error) => error,
            };
            tries += 1;
            match error.kind() {
                ErrorKind::NotFound => return Heard::Nothing,
                ErrorKind::TooLarge => return Heard::Spoilt(Cause::new("MalformedReport", "the report is too large")),
                ErrorKind::Unavailable if tries < TRIES => {
                    tokio::time::sleep(error.retry_after().unwrap_or(RETRIES.pause(tries - 1)).min(RETRIES.longest))
                        .await;
                }
                _ => return Heard::Unknown(error.to_string()),
            }
        }
    }

    /// Of the sites that are `wanted`, in the order of their names.
    pub async fn rows(&self, contents: &Contents, wanted: impl Fn(&str, &Member) -> bool) -> Result<Vec<Row>, Failure> {
        let mut newest = self.memory.reports();
        newest.retain(|site, _| contents.members.contains_key(site));
        let (mut rows, mut failures) = (Vec::new(), 0);
        let mut members = contents.members.iter().filter(|(name, member)| wanted(name, member));
        let hear = |(name, member)| async move { (name, member, self.hear(String::as_str(name), member).await) };
        // One goes first, so that the others have its token.
        let first = stream::iter(members.next()).then(hear);
        let mut heard = std::pin::pin!(first.chain(stream::iter(members).map(hear).buffer_unordered(CONCURRENT_READS)));
        while let Some((name, member, heard)) = heard.next().await {
            failures = if matches!(heard, Heard::Unknown(_)) { failures + 1 } else { 0 };
            if let (Heard::Unknown(why), MOST_FAILURES..) = (&heard, failures) {
                return Err(why.as_str().into());
            }
            let row = judge(&contents.plan, name, member, heard, newest.get(name).copied(), Timestamp::now());
            newest.extend(row.reported.filter(|_| row.state != State::Silent).map(|time| (name.clone(), time)));
            rows.push(row);
        }
        self.memory.keep_reports(&newest);
        rows.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(rows)
    }
}
