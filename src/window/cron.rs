//! The minutes that a cron expression names, in no zone.

use croner::{
    CronError, CronPattern, Weekday,
    parser::{CronParser, Seconds, Year},
};
use jiff::civil::{Date, DateTime, date};

use super::{Error, quoted};

const LONGEST: usize = 500;
const FORM: &str = "write minute, hour, day of the month, month and day of the week, as in \"0 2 * * MON-FRI\"";
const FIELDS: [(&str, &str); 5] = [
    ("minute", "0-59"),
    ("hour", "0-23"),
    ("day of the month", "1-31"),
    ("month", "1-12 or JAN-DEC"),
    ("day of the week", "0-7 or MON-SUN"),
];
const WEEK: [Weekday; 7] = {
    use Weekday::*;
    [Sunday, Monday, Tuesday, Wednesday, Thursday, Friday, Saturday]
};

#[derive(Clone, Debug)]
pub struct Cron {
    pattern: CronPattern,
    hours: Vec<i8>,
    minutes: Vec<i8>,
}

impl Cron {
    pub fn new(text: &str) -> Result<Self, Error> {
        if text.len() > LONGEST {
            return Err(error(format!("it is longer than {LONGEST} bytes"), "use ranges and steps, as in 0-30/5"));
        }
        let pattern = parse(text).map_err(|_| explain(text))?;
        let small = |values: Vec<u16>| values.into_iter().filter_map(|value| value.try_into().ok()).collect();
        let cron = Self { hours: small(pattern.hours.values()), minutes: small(pattern.minutes.values()), pattern };
        // In 28 years each date falls on each day of the week.
        let mut days = std::iter::successors(Some(date(2000, 1, 1)), |day| day.tomorrow().ok()).take(28 * 366);
        if !days.any(|day| cron.names(day)) {
            let cause = format!("{} never opens, since there is no such date", quoted(text));
            return Err(error(cause, "name a day that the month has, or set hold to keep every update waiting"));
        }
        Ok(cron)
    }

    /// In the order of the clock.
    pub fn times(&self, day: Date) -> impl DoubleEndedIterator<Item = DateTime> {
        let hours = if self.names(day) { &self.hours[..] } else { &[] };
        hours.iter().flat_map(move |hour| self.minutes.iter().map(move |minute| day.at(*hour, *minute, 0, 0)))
    }

    fn names(&self, day: Date) -> bool {
        let (month, number) = (day.month().unsigned_abs().into(), day.day().unsigned_abs().into());
        let weekday = WEEK[usize::from(day.weekday().to_sunday_zero_offset().unsigned_abs())];
        self.pattern.month_match(month) == Ok(true)
            && self.pattern.day_match(day.year().into(), month, number, weekday) == Ok(true)
    }
}

/// A step from a single number, as in `5/15`, is read as a Kubernetes CronJob reads it.
fn parse(text: &str) -> Result<CronPattern, CronError> {
    let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).sloppy_ranges(true).build();
    Ok(parser.parse(text)?.pattern)
}

/// The parser does not say which field it refuses, so each is tried alone.
fn explain(text: &str) -> Error {
    let (fields, whole) = (text.split_whitespace().collect::<Vec<_>>(), quoted(text));
    match fields[..] {
        [first, ..] if first.contains("TZ=") => {
            error(format!("{whole} names a time zone"), "leave it out, and set the window's timeZone")
        }
        [first, ..] if first.starts_with('@') => {
            error(format!("{whole} is not known"), "use @hourly, @daily, @weekly, @monthly, @yearly, or five fields")
        }
        [_, _, _, _, _] => {
            let is_refused = |at: &usize| {
                let mut alone = ["*"; 5];
                alone[*at] = fields[*at];
                parse(&alone.join(" ")).is_err()
            };
            let Some(at) = (0..5).find(is_refused) else { return error(format!("{whole} cannot be read"), FORM) };
            let (name, range) = FIELDS[at];
            let help = format!("write {range}, *, a list (a,b), a rising range (a-b) or a step (*/n)");
            error(format!("in {whole}, the {name} cannot be {}", quoted(fields[at])), &help)
        }
        _ => error(format!("{whole} needs 5 fields, and has {}", fields.len()), FORM),
    }
}

fn error(cause: String, help: &str) -> Error {
    Error { field: "cron", cause, help: help.into() }
}
