//! Cuts a stream at its `---` lines, as kubectl does, so that only one document is ever in memory.

use std::{
    io::{self, BufRead, Read},
    ops::Range,
};

use serde::de::IgnoredAny;

use super::{Place, Problem, encoding::BOM};

/// The text of a document, and the number of lines before it.
pub(super) struct Chunk {
    pub text: String,
    pub offset: u32,
}

pub(super) struct Splitter<'a> {
    source: Box<dyn BufRead + 'a>,
    file: &'a Place,
    limit: usize,
    /// The separator that ended the last chunk, and starts the next.
    carried: Vec<u8>,
    offset: u32,
}

impl<'a> Splitter<'a> {
    pub fn new(source: Box<dyn BufRead + 'a>, file: &'a Place, limit: usize) -> Self {
        Self { source, file, limit, carried: Vec::new(), offset: 0 }
    }

    pub fn next(&mut self) -> Result<Option<Chunk>, Problem> {
        let (mut text, offset) = (std::mem::take(&mut self.carried), self.offset);
        let mut has_content = is_content(&text);
        self.offset = self.offset.saturating_add(u32::from(!text.is_empty()));
        loop {
            if has_content {
                self.take_plain_lines(&mut text)?;
            }
            let start = text.len();
            // A little more than the limit, so that a separator right at the limit is seen whole.
            let room = self.limit.saturating_add(1024).saturating_sub(start) as u64;
            let line = self.source.by_ref().take(room).read_until(b'\n', &mut text);
            if line.map_err(|error| unreadable(self.file, &error))? == 0 {
                break;
            }
            // Files joined with `cat` keep their marks.
            let marked = text[start..].strip_prefix(BOM.as_bytes());
            if marked.is_some_and(|rest| !has_content || after_separator(rest).is_some()) {
                text.drain(start..start + BOM.len());
            }
            if let Some(rest) = after_separator(&text[start..]) {
                if rest.starts_with(b"#") {
                    text.insert(start + 3, b' ');
                }
                // What comes before the first content may be directives, which belong with this document.
                if has_content && text.ends_with(b"\n") {
                    self.carried = text.split_off(start);
                    break;
                }
            }
            if text.len() > self.limit {
                let cause = format!("a document is larger than {} bytes", self.limit);
                return Err(Problem::too_large(cause, "--max-document-size").at(self.file.on(offset.saturating_add(1))));
            }
            has_content = has_content || is_content(&text[start..]);
            self.offset = self.offset.saturating_add(1);
        }
        let text = String::from_utf8(text).map_err(|error| {
            let line = offset.saturating_add(line_at(error.as_bytes(), error.utf8_error().valid_up_to()));
            Problem::manifest("the text is not valid UTF-8").at(self.file.on(line)).help("save the file as UTF-8")
        })?;
        Ok((!text.is_empty()).then_some(Chunk { text, offset }))
    }

    /// Takes at once the buffered lines that cannot be separators, which is nearly all of a file.
    fn take_plain_lines(&mut self, text: &mut Vec<u8>) -> Result<(), Problem> {
        let buffered = self.source.fill_buf().map_err(|error| unreadable(self.file, &error))?;
        let buffered = &buffered[..buffered.len().min(self.limit.saturating_sub(text.len()))];
        let mut taken = 0;
        for end in memchr::memchr_iter(b'\n', buffered) {
            let line = &buffered[taken..end];
            if line.starts_with(b"---") || line.starts_with(BOM.as_bytes()) {
                break;
            }
            (taken, self.offset) = (end + 1, self.offset.saturating_add(1));
        }
        text.extend_from_slice(&buffered[..taken]);
        self.source.consume(taken);
        Ok(())
    }
}

pub(super) fn unreadable(file: &Place, error: &io::Error) -> Problem {
    Problem::manifest(format!("the file cannot be read: {error}")).at(file.clone()).help("save it as UTF-8 text")
}

fn after_separator(line: &[u8]) -> Option<&[u8]> {
    line.strip_prefix(b"---").filter(|rest| rest.first().is_none_or(|next| next.is_ascii_whitespace() || *next == b'#'))
}

fn is_content(line: &[u8]) -> bool {
    !matches!(after_separator(line).unwrap_or(line).trim_ascii_start().first(), None | Some(b'#' | b'%'))
}

/// The line, from 1, that holds the byte at `index`.
pub(super) fn line_at(text: &[u8], index: usize) -> u32 {
    let ends = memchr::memchr_iter(b'\n', &text[..index]).count();
    u32::try_from(ends + 1).unwrap_or(u32::MAX)
}

impl Chunk {
    /// Its lines in the file, from 0.
    pub fn lines(&self) -> Range<u32> {
        let last = self.text.strip_suffix('\n').unwrap_or(&self.text);
        self.offset..self.offset.saturating_add(line_at(last.as_bytes(), last.len()))
    }

    /// Where each value ends, if the text is JSON. kubectl reads one object after another, as `jq` prints them.
    pub fn json_ends(&self) -> Option<Vec<usize>> {
        if !self.text.trim_start().starts_with('{') {
            return None;
        }
        let mut values = serde_json::Deserializer::from_str(&self.text).into_iter::<IgnoredAny>();
        std::iter::from_fn(|| Some(values.next()?.ok().map(|_| values.byte_offset()))).collect()
    }

    /// The line of a character that ends a line to kubectl and not to YAML 1.2, where that would change a value.
    pub fn ambiguous_line_end(&self) -> Option<u32> {
        // Each of the three begins with one of these bytes.
        let mut found = memchr::memchr2_iter(0xc2, 0xe2, self.text.as_bytes()).filter_map(|index| {
            let end = ["\u{85}", "\u{2028}", "\u{2029}"].into_iter().find(|end| self.text[index..].starts_with(end))?;
            Some((index, end))
        });
        let (index, _) = found.find(|(index, found)| {
            let (before, after) = (&self.text[..*index], &self.text[index + found.len()..]);
            *found == "\u{85}" || before.ends_with(char::is_whitespace) || after.starts_with(char::is_whitespace)
        })?;
        Some(self.offset.saturating_add(line_at(self.text.as_bytes(), index)))
    }
}
