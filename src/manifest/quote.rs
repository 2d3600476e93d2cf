//! How a string is spelt in YAML, so that it reads back as itself: here, in kubectl, and in readers of YAML 1.1 or 1.2.

use std::fmt::Write;

use super::Scalar;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Spelling {
    Plain,
    Quoted,
    /// Several lines that can stand in a `|` block. Where no block may stand, they are quoted.
    Block,
}

/// Words that some reader takes for another type, in one letter case or another.
const WORDS: [&str; 15] =
    ["null", "true", "false", "yes", "no", "y", "n", "on", "off", "inf", "nan", "=", "<<", "-", "?"];

pub(super) fn spelling(text: &str) -> Spelling {
    let (mut has_line_end, mut has_tab, mut has_mark) = (false, false, false);
    let bytes = text.as_bytes();
    for (index, byte) in bytes.iter().enumerate().filter(|(_, byte)| NOTABLE[usize::from(**byte)]) {
        match byte {
            b'\n' => has_line_end = true,
            b'\t' => has_tab = true,
            b':' => has_mark |= bytes.get(index + 1).is_none_or(|next| *next == b' '),
            b'#' => has_mark |= bytes[..index].ends_with(b" "),
            _ if text[index..].starts_with(is_unprintable) => return Spelling::Quoted,
            _ => {}
        }
    }
    if has_line_end && !text.trim_ascii().is_empty() {
        Spelling::Block
    } else if has_line_end || has_tab || has_mark || has_a_marked_end(text) || looks_typed(text) {
        Spelling::Quoted
    } else {
        Spelling::Plain
    }
}

/// The bytes that can matter inside a string: `:`, `#`, and the first byte of each unprintable character.
static NOTABLE: [bool; 256] = {
    let (mut notable, mut byte) = ([false; 256], 0);
    while byte < notable.len() {
        notable[byte] = matches!(byte as u8, ..b' ' | b':' | b'#' | 0x7f | 0xc2 | 0xe2 | 0xef);
        byte += 1;
    }
    notable
};

/// What YAML forbids in a file, or what some reader takes for a line end or a byte order mark.
fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn has_a_marked_end(text: &str) -> bool {
    match text.as_bytes() {
        // kubectl takes any line that begins with `---` for a separator.
        [.., b' '] | [b'-' | b'?', b' ', ..] | [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..] | [] => true,
        [first, ..] => b" :,[]{}#&*!|>'\"%@`".contains(first),
    }
}

/// Beside what kubectl would convert, YAML 1.1 has dates, numbers such as `12:30`, and integers of any size.
fn looks_typed(text: &str) -> bool {
    let is_date = matches!(text.as_bytes(), [b'0'..=b'9', _, _, b'0'..=b'9', b'-', b'0'..=b'9', ..]);
    let is_numeric = match text.trim_start_matches(['+', '-', '.']).as_bytes() {
        [b'0', b'x' | b'X' | b'o' | b'O' | b'b' | b'B', digits @ ..] if !digits.is_empty() => {
            digits.iter().all(|byte| byte.is_ascii_hexdigit() || b"+-_".contains(byte))
        }
        [b'0'..=b'9', rest @ ..] => rest.iter().all(|byte| byte.is_ascii_digit() || b"+-._:eE".contains(byte)),
        _ => false,
    };
    let is_word = text.len() <= 5 && WORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
    is_date || is_numeric || is_word || !matches!(Scalar::resolve(text), Scalar::Text(_))
}

pub(super) fn push_quoted(out: &mut String, text: &str) {
    out.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            // Writing to a string cannot fail.
            _ if is_unprintable(c) => drop(write!(out, "\\u{:04X}", u32::from(c))),
            _ => out.push(c),
        }
    }
    out.push('"');
}

#[cfg(test)]
mod tests {
    use super::{Spelling::*, *};

    #[test]
    fn a_string_is_quoted_only_where_some_reader_would_change_it() {
        let plain = ["--port=80", "a:b", "a#b", "a,b", "a[0]", "$(A)", "5Gi", "10.0.0.0/8", "0 3 * * *", "é…", "it's"];
        let quoted =
            ["", "tRUE", "0x1f", "12:30", "2026-01-02 03:04:05", "a: b", "a #b", "a:", "- a", "*.x", "a ", "\n"];
        for (texts, wanted) in [(&plain[..], Plain), (&quoted, Quoted), (&["a\nb", "# a: \t\n"], Block)] {
            texts.iter().for_each(|text| assert_eq!(spelling(text), wanted, "{text:?}"));
        }
    }

    #[test]
    fn an_integer_too_large_for_kubectl_is_quoted_for_other_readers() {
        for text in [format!("0x{}", "F".repeat(40)), format!("-0b{}", "1".repeat(65)), "9".repeat(400), "0x_".into()] {
            assert_eq!(spelling(&text), Quoted, "{text}");
        }
    }

    #[test]
    fn every_unprintable_character_is_noticed() {
        for c in ('\0'..=char::MAX).filter(|c| is_unprintable(*c) && !matches!(c, '\n' | '\t')) {
            assert_eq!(spelling(&format!("a\nb{c}c")), Quoted, "{c:?}");
        }
    }
}
