//! A list of stores, as a spreadsheet saves it. Every cell is text, so `0042` stays as it is.

use std::collections::{BTreeMap, HashMap};

use super::{MOST_SITES, RingDefinition, SiteDefinition, check_label, check_parameter, is_name};
use crate::{
    manifest::{Place, Problem, to_plain_text},
    window::time_zone,
};

/// What the column of names may be headed, the likeliest first: beside `site`, a `name` is one for people.
const NAME_HEADINGS: [&str; 5] = ["site", "site_name", "name", "store", "store_name"];
const SEPARATORS: [u8; 4] = *b",;\t|";
/// How many rows may stand above the header.
const MOST_TITLE_ROWS: usize = 20;
const MOST_PROBLEMS: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Column {
    Name,
    TimeZone,
    Label(String),
    Parameter(String),
    /// It has no heading, and must be empty.
    Unused,
}

#[derive(Debug, PartialEq)]
pub struct StoreList {
    pub columns: Vec<Column>,
    pub sites: BTreeMap<String, SiteDefinition>,
}

struct Row {
    line: u32,
    cells: Vec<String>,
}

/// A column that a ring's selector names is a label. Returns every bad row, up to a screenful.
pub fn read_store_list(place: &Place, bytes: &[u8], rings: &[RingDefinition]) -> Result<StoreList, Vec<Problem>> {
    let text = text(place, bytes).map_err(|problem| vec![problem])?;
    let Some((separator, position)) = find_header(&text) else {
        let problem = Problem::manifest("no row is a header with a column of names").at(place.clone());
        return Err(vec![problem.help("head that column `name`, `site` or `store`")]);
    };
    let mut rows = rows(&text, separator).skip(position);
    let header = rows.next().expect("the header was found there");
    let columns = columns(&header.cells, rings).map_err(|problem| vec![problem.at(place.on(header.line))])?;
    let (mut sites, mut lines, mut problems) = (BTreeMap::new(), HashMap::new(), Vec::new());
    // A printed list repeats its header on each page.
    for Row { line, cells } in rows.filter(|row| row.cells != header.cells) {
        let read = site(&columns, cells).and_then(|(name, site)| match *lines.entry(name.clone()).or_insert(line) {
            first if first == line => Ok((name, site)),
            first => Err(Problem::manifest(format!("the site {name} is on line {first} too")).help("remove one row")),
        });
        match read {
            Ok((name, site)) => drop(sites.insert(name, site)),
            Err(problem) => problems.push(problem.at(place.on(line))),
        }
        if sites.len() > MOST_SITES {
            let problem = Problem::manifest(format!("a fleet has at most {MOST_SITES} sites")).at(place.on(line));
            return Err(vec![problem.help("divide them among several fleets")]);
        }
        if problems.len() == MOST_PROBLEMS {
            break;
        }
    }
    if sites.is_empty() && problems.is_empty() {
        problems.push(Problem::manifest("there is no row below the header").at(place.on(header.line)).help("add one"));
    }
    if problems.is_empty() { Ok(StoreList { columns, sites }) } else { Err(problems) }
}

fn text(place: &Place, bytes: &[u8]) -> Result<String, Problem> {
    let problem = |place, cause: String| Problem::manifest(cause).at(place).help("save the sheet as \"CSV UTF-8\"");
    let text = to_plain_text(bytes).map_err(|error| problem(place.clone(), error.to_string()))?;
    let text = String::from_utf8(text).map_err(|error| {
        let before = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        problem(place.on(memchr::memchr_iter(b'\n', before).count() as u32 + 1), "this is not UTF-8 text".into())
    })?;
    Ok(text.replace('\r', "\n"))
}

/// Those that are not empty.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let reader =
        csv::ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let row = |record: csv::StringRecord| {
        // The reader gives the position before any blank lines.
        let (line, byte) = record.position().map_or((0, 0), |at| (at.line() as usize, at.byte() as usize));
        let line = line + text.as_bytes()[byte..].iter().take_while(|byte| **byte == b'\n').count();
        let mut cells = Vec::from_iter(record.iter().map(cell));
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty())? + 1);
        Some(Row { line: u32::try_from(line).unwrap_or(u32::MAX), cells })
    };
    reader.into_records().flatten().filter_map(row)
}

/// `="0042"` and `'0042` are how people keep a spreadsheet from dropping the zeros. A quote after a space is not
/// one to the reader.
fn cell(text: &str) -> String {
    let text = text.trim();
    let quoted = text.strip_prefix('=').unwrap_or(text).strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let number = text.strip_prefix('\'').filter(|rest| rest.bytes().all(|byte| byte.is_ascii_digit()));
    quoted.filter(|inner| !inner.contains('"')).or(number).unwrap_or(text).to_owned()
}

/// The separator and the row, of all that could be the header, that give the most columns.
fn find_header(text: &str) -> Option<(u8, usize)> {
    let candidates = SEPARATORS.into_iter().enumerate().flat_map(|(rank, separator)| {
        let rows = rows(text, separator).take(MOST_TITLE_ROWS + 1).enumerate();
        rows.filter(|(_, row)| name_column(&row.cells).is_some()).map(move |(position, row)| {
            (std::cmp::Reverse(row.cells.iter().filter(|cell| !cell.is_empty()).count()), position, rank, separator)
        })
    });
    candidates.min().map(|(_, position, _, separator)| (separator, position))
}

/// `Store ID` is `store_id`.
fn fold(heading: &str) -> String {
    let words = heading.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    Vec::from_iter(words).join("_").to_lowercase()
}

fn name_column(headings: &[String]) -> Option<usize> {
    NAME_HEADINGS.iter().find_map(|known| headings.iter().position(|heading| fold(heading) == *known))
}

fn columns(headings: &[String], rings: &[RingDefinition]) -> Result<Vec<Column>, Problem> {
    let selected = Vec::from_iter(rings.iter().flat_map(|ring| &ring.selector).flat_map(|selector| selector.keys()));
    let (names, mut columns, mut seen) = (name_column(headings), Vec::new(), BTreeMap::new());
    for (index, heading) in headings.iter().enumerate() {
        let (folded, marked) = (fold(heading), heading.split_once(['.', ':']));
        let is_camel_case =
            heading.as_bytes().windows(2).any(|it| it[0].is_ascii_lowercase() && it[1].is_ascii_uppercase());
        let column = match marked.map(|(mark, key)| (fold(mark), key.trim().to_owned())) {
            _ if names == Some(index) => Column::Name,
            _ if heading.is_empty() => Column::Unused,
            Some((mark, key)) if ["label", "labels"].contains(&&*mark) => Column::Label(key),
            Some((mark, key)) if ["set", "param", "parameter", "parameters"].contains(&&*mark) => {
                Column::Parameter(key)
            }
            _ if ["timezone", "time_zone", "tz"].contains(&&*folded) => Column::TimeZone,
            _ if NAME_HEADINGS.contains(&&*folded) && names.is_some_and(|it| fold(&headings[it]) == folded) => {
                Column::Name
            }
            _ => match selected.iter().find(|key| fold(key) == folded) {
                Some(key) => Column::Label((*key).into()),
                None if is_camel_case && check_parameter(heading, "").is_ok() => Column::Parameter(heading.clone()),
                None => Column::Parameter(folded),
            },
        };
        let about = |problem: Problem| Problem { cause: format!("column {}: {}", index + 1, problem.cause), ..problem };
        match &column {
            Column::Label(key) => check_label(key, "").map_err(about)?,
            Column::Parameter(name) => check_parameter(name, "").map_err(about)?,
            Column::Name | Column::TimeZone | Column::Unused => {}
        }
        if let Some(first) = seen.insert(format!("{column:?}"), index + 1).filter(|_| column != Column::Unused) {
            return Err(about(Problem::manifest(format!("{heading:?} repeats column {first}")).help("remove one")));
        }
        columns.push(column);
    }
    Ok(columns)
}

fn site(columns: &[Column], cells: Vec<String>) -> Result<(String, SiteDefinition), Problem> {
    let (mut name, mut site) = (String::new(), SiteDefinition::default());
    for (index, cell) in cells.into_iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
        let bad = |what: &str, help| Err(Problem::manifest(format!("column {} {what}", index + 1)).help(help));
        match columns.get(index).unwrap_or(&Column::Unused) {
            _ if cell.contains('\n') => {
                return bad("goes on to the next line", "close its quote, or remove the line break");
            }
            Column::Unused => {
                return bad("has a value and no heading", "give it one, or quote a value that holds the separator");
            }
            Column::Name => name = cell.to_lowercase(),
            Column::TimeZone => {
                let zone = time_zone(&cell).map_err(|error| Problem::manifest(error.cause).help(error.help))?;
                site.time_zone = Some(zone.iana_name().unwrap_or(&cell).to_owned());
            }
            Column::Label(key) => check_label(key, &cell).map(|()| drop(site.labels.insert(key.clone(), cell)))?,
            Column::Parameter(key) => drop(site.parameters.insert(key.clone(), cell)),
        }
    }
    let (cause, help) = match name.as_str() {
        "" => ("the row has no name".into(), "give it one, or remove the row"),
        "total" | "totals" | "sum" => ("this looks like a row of totals".into(), "remove it"),
        _ if is_name(&name) => return Ok((name, site)),
        _ => (
            format!("{:?} cannot name a site", &name[..name.floor_char_boundary(80)]),
            "use up to 63 letters, digits and dashes",
        ),
    };
    Err(Problem::manifest(cause).help(help))
}
