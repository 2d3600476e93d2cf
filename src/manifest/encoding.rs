//! UTF-8 out of whatever an editor saved, as a stream.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use base64::{
    Engine,
    alphabet::STANDARD,
    engine::general_purpose::{GeneralPurpose, PAD},
};

pub(super) const BOM: &str = "\u{feff}";

/// Transcodes UTF-16, which is known by its byte order mark or by the zero half of its first character.
pub(super) fn utf8<'a>(mut source: impl Read + 'a) -> io::Result<Box<dyn BufRead + 'a>> {
    let mut head = Vec::new();
    source.by_ref().take(4).read_to_end(&mut head)?;
    let unit: Option<fn([u8; 2]) -> u16> = match head[..] {
        [_, _, 0, 0] | [0, 0, _, _] => return Err(invalid("it is binary or UTF-32, not UTF-8")),
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => Some(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => Some(u16::from_be_bytes),
        _ => None,
    };
    let source = BufReader::with_capacity(32 << 10, Cursor::new(head).chain(source));
    Ok(match unit {
        Some(unit) => Box::new(BufReader::new(Utf16 { source, unit, decoded: Cursor::default() })),
        None => Box::new(source),
    })
}

/// A file as UTF-8 with no byte order mark and with Unix line ends, which mean the same to YAML.
pub fn to_plain_text(source: impl Read) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    utf8(source)?.read_to_end(&mut text)?;
    let (mut read, mut written) = (0, 0);
    while let Some(length) = memchr::memmem::find(&text[read..], b"\r\n") {
        // In `\r\r\n` the first `\r` is a line end of its own, and would pair up with the `\n`.
        let kept = length + usize::from(text[read..read + length].ends_with(b"\r"));
        text.copy_within(read..read + kept, written);
        (read, written) = (read + length + 1, written + kept);
    }
    text.drain(written..read);
    if text.starts_with(BOM.as_bytes()) {
        text.drain(..BOM.len());
    }
    Ok(text)
}

/// Base64 as Kubernetes reads it: line ends are skipped, and spare bits may be set.
pub fn decode_base64(text: &str) -> Option<Vec<u8>> {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(&STANDARD, PAD.with_decode_allow_trailing_bits(true));
    LENIENT.decode(text.replace(['\r', '\n'], "")).ok()
}

fn invalid(reason: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason)
}

struct Utf16<R> {
    source: R,
    unit: fn([u8; 2]) -> u16,
    decoded: Cursor<String>,
}

impl<R: Read> Utf16<R> {
    fn decode_more(&mut self) -> io::Result<String> {
        let mut bytes = Vec::new();
        self.source.by_ref().take(8 << 10).read_to_end(&mut bytes)?;
        if bytes.last_chunk().is_some_and(|last| (0xd800..0xdc00).contains(&(self.unit)(*last))) {
            // The other half of a surrogate pair.
            self.source.by_ref().take(2).read_to_end(&mut bytes)?;
        }
        let (units, odd) = bytes.as_chunks();
        let text: Result<String, _> = char::decode_utf16(units.iter().copied().map(self.unit)).collect();
        text.ok().filter(|_| odd.is_empty()).ok_or_else(|| invalid("it starts as UTF-16 and goes on as something else"))
    }
}

impl<R: Read> Read for Utf16<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.decoded.fill_buf()?.is_empty() {
            self.decoded = Cursor::new(self.decode_more()?);
        }
        self.decoded.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn utf16_of_either_order_is_read_with_or_without_a_mark() {
        // Long enough, and odd enough, for a surrogate pair to straddle a read.
        let text = format!("a: {}\n", "🛒".repeat(5000));
        for saved in [text.clone(), format!("{BOM}{text}").replace('\n', "\r\n")] {
            for order in [u16::to_le_bytes, u16::to_be_bytes] {
                let bytes: Vec<u8> = saved.encode_utf16().flat_map(order).collect();
                assert!(to_plain_text(&bytes[..]).unwrap() == text.as_bytes());
            }
        }
    }

    #[test]
    fn only_the_return_of_a_windows_line_end_is_dropped() {
        for (saved, plain) in
            [("a\r\n\r\nb\nc\r\nd", "a\n\nb\nc\nd"), ("\r\na\r\r\nb\r\n", "\na\r\r\nb\n"), ("a\rb\n\r", "a\rb\n\r")]
        {
            assert_eq!(to_plain_text(saved.as_bytes()).unwrap(), plain.as_bytes(), "{saved:?}");
        }
    }

    #[test]
    fn a_cut_or_unknown_encoding_is_refused() {
        for bytes in [&b"\xff\xfea\0b"[..], b"\xff\xfe\0\0a\0\0\0", b"\xff\xfea\0\x3d\xd8"] {
            assert!(to_plain_text(bytes).is_err(), "{bytes:?}");
        }
    }
}
