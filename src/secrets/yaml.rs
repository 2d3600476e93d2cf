//! A tree as YAML, laid out and quoted as SOPS does it. A generator puts these very bytes in a Secret, and their hash
//! in its name.

use std::sync::LazyLock;

use base64::{Engine, prelude::BASE64_STANDARD};
use regex_lite::Regex;

use super::tree::{Document, Entry, Member, Value, entries};
use crate::manifest::Scalar;

const INDENT: usize = 4;

pub(super) fn write(documents: &[Document]) -> String {
    let mut out = String::new();
    for (index, document) in documents.iter().enumerate() {
        out.push_str(if index > 0 { "---\n" } else { "" });
        collection(&mut out, document, 0);
        out.push_str(if entries(document).next().is_none() { "{}\n" } else { "" });
    }
    out
}

/// What follows a dash starts on the dash's line.
fn indent(out: &mut String, column: usize) {
    if out.is_empty() || out.ends_with('\n') {
        out.extend(std::iter::repeat_n(' ', column));
    }
}

fn collection(out: &mut String, members: &[Member], column: usize) {
    let mut remark = String::new();
    for member in members {
        match member {
            Member::Remark(text) => remark = format!(" #{text}"),
            // A line end in a comment would turn its rest into content.
            Member::Comment(text) => text.split(is_break).for_each(|line| {
                indent(out, column);
                out.extend(["#", line, "\n"]);
            }),
            Member::Entry(it) => entry(out, it, column, &std::mem::take(&mut remark)),
        }
    }
}

fn entry(out: &mut String, Entry { key, value, .. }: &Entry, column: usize, remark: &str) {
    indent(out, column);
    match key.as_deref() {
        Some("<<") => out.push_str("!!merge <<:"),
        Some(key) => out.extend([&on_one_line(key), ":"]),
        None => out.push('-'),
    }
    let inner = if key.is_some() { (column / INDENT + 1) * INDENT } else { column + 2 };
    let word = match value {
        Value::List(members) | Value::Map(members) if entries(members).next().is_some() => {
            out.push(if key.is_some() { '\n' } else { ' ' });
            return collection(out, members, inner);
        }
        Value::List(_) => "[]".into(),
        Value::Map(_) => "{}".into(),
        Value::Null => "null".into(),
        Value::Bool(value) => value.to_string(),
        Value::Int(value) => value.to_string(),
        Value::Float(value) => float(*value),
        Value::Time(text) if is_timestamp(text) => text.clone(),
        Value::Time(text) => on_one_line(text),
        Value::Text(bytes) => match str::from_utf8(bytes) {
            Ok(text) if fits_a_block(text) => return block(out, text, [column, inner], remark),
            Ok(text) => on_one_line(text),
            Err(_) => format!("!!binary {}", BASE64_STANDARD.encode(bytes)),
        },
    };
    out.extend([" ", &word, remark, "\n"]);
}

/// Go's `%g`.
fn float(value: f64) -> String {
    let scientific = format!("{value:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) if !(-4..6).contains(&exponent) => format!("{digits}e{exponent:+03}"),
        Some(_) => value.to_string(),
        None => scientific.replace("inf", ".inf").replace("NaN", ".nan"),
    }
}

fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn needs_escape(c: char) -> bool {
    is_break(c) || c == '\u{feff}' || !matches!(c, ' '..='~' | '\u{a0}'..='\u{fffd}')
}

fn fits_a_block(text: &str) -> bool {
    text.contains('\n')
        && !text.contains(|c| needs_escape(c) && c != '\n' && c != '\t')
        && !text.contains(" \n")
        && !text.ends_with(' ')
}

fn block(out: &mut String, text: &str, [column, inner]: [usize; 2], remark: &str) {
    let hint = if text.starts_with([' ', '\t', '\n']) { (inner - column).to_string() } else { String::new() };
    let (body, chomping) = match text.strip_suffix('\n') {
        None => (text, "-"),
        Some(body) if body.is_empty() || body.ends_with('\n') => (body, "+"),
        Some(body) => (body, ""),
    };
    out.extend([" |", &hint, chomping, remark, "\n"]);
    for line in body.split('\n') {
        indent(out, if line.is_empty() { 0 } else { inner });
        out.extend([line, "\n"]);
    }
}

fn on_one_line(text: &str) -> String {
    static BASE_60: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[-+]?\d[\d_]*(:[0-5]?\d)+(\.[\d_]*)?$"));
    let is_other_type = Scalar::resolve(text) != Scalar::Text(text) || is_timestamp(text) || BASE_60.is_match(text);
    if is_other_type || text.contains(needs_escape) {
        return format!("\"{}\"", text.chars().map(escaped).collect::<String>());
    }
    let has_syntax = text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || ["---", "...", "- ", "? "].iter().any(|start| text.starts_with(start))
        || matches!(text, "-" | "?")
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #");
    if has_syntax { format!("'{}'", text.replace('\'', "''")) } else { text.into() }
}

fn escaped(c: char) -> String {
    let named = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{2028}\u{2029}".chars().zip("0abtnvfre\"\\NLP".chars());
    match (named.into_iter().find(|(it, _)| *it == c), u32::from(c)) {
        (Some((_, name)), _) => format!("\\{name}"),
        _ if !needs_escape(c) => c.into(),
        (None, code @ ..=0xff) => format!("\\x{code:02X}"),
        (None, code @ ..=0xffff) => format!("\\u{code:04X}"),
        (None, code) => format!("\\U{code:08X}"),
    }
}

pub(super) fn is_timestamp(text: &str) -> bool {
    static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
        let time = r"\d\d?:\d\d?:\d\d?(\.\d+)?";
        pattern(&format!(r"^\d{{4}}-(0?[1-9]|1[0-2])-(0?[1-9]|[12]\d|3[01])([Tt]{time}(Z|[-+]\d\d:\d\d)| {time})?$"))
    });
    text.as_bytes().get(4) == Some(&b'-') && TIMESTAMP.is_match(text)
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is fixed, and valid")
}
