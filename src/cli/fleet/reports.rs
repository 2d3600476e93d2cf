//! Reading the sites' reports.

use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;

use super::headquarters::Headquarters;
use crate::{
    backoff::Backoff,
    cli::Failure,
    fleet::{Cause, Contents, Heard, LARGEST_REPORT, Member, Release, Report, Row, State, judge},
    registry::{self, ErrorKind},
};

pub const CONCURRENT_READS: usize = 32;
const TRIES: u32 = 3;
const RETRIES: Backoff = Backoff { first: Duration::from_millis(200), longest: Duration::from_secs(30) };
/// After this many in a row that the registry did not give, it is taken to be away.
const MOST_FAILURES: usize = 2 * CONCURRENT_READS;

impl Headquarters<'_> {
    pub async fn hear(&self, site: &str, member: &Member) -> Result<Heard, registry::Error> {
        let mut tries = 0;
        loop {
            let error = match self.reports.read(site, LARGEST_REPORT).await {
                Ok(manifest) => {
                    let report = Report::open(&manifest, &self.folder.fleet.name, site, &member.keys);
                    return Ok(report.map_or_else(Heard::Spoilt, |report| Heard::Report(Box::new(report))));
                }
                Err(error) => error,
            };
            tries += 1;
            match error.kind() {
                ErrorKind::NotFound => return Ok(Heard::Nothing),
                ErrorKind::TooLarge => {
                    return Ok(Heard::Spoilt(Cause::new("MalformedReport", "the report is too large")));
                }
                ErrorKind::Unavailable if tries < TRIES => {
                    tokio::time::sleep(error.retry_after().unwrap_or(RETRIES.pause(tries - 1)).min(RETRIES.longest))
                        .await;
                }
                _ => return Err(error),
            }
        }
    }

    /// Of the sites whose ring has this release.
    pub async fn rows_with(&self, contents: &Contents, release: &Release) -> Result<Vec<Row>, Failure> {
        self.rows(contents, |_, member| contents.plan.ring(&member.ring).is_some_and(|ring| ring.has(release))).await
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
            failures = if heard.is_err() { failures + 1 } else { 0 };
            let heard = match heard {
                Err(error) if failures >= MOST_FAILURES => return Err(error.into()),
                heard => heard.unwrap_or_else(|error| Heard::Unknown(error.to_string())),
            };
            let row = judge(&contents.plan, name, member, heard, newest.get(name).copied(), Timestamp::now());
            newest.extend(row.reported.filter(|_| row.state != State::Silent).map(|time| (name.clone(), time)));
            rows.push(row);
        }
        self.memory.keep_reports(&newest);
        rows.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(rows)
    }
}
