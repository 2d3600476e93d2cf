//! UTF-8 out of whatever an editor saved, as a stream.

use std::io::{self, BufRead, BufReader, Read};

use base64::{
    Engine,
    alphabet::STANDARD,
    engine::general_purpose::{GeneralPurpose, PAD},
};
use encoding_rs::{UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

pub(super) const BOM: &str = "\u{feff}";

/// Drops a byte order mark, and transcodes UTF-16. Other bytes pass as they are, for the reader to check.
pub(super) fn utf8<'a>(source: impl Read + 'a) -> io::Result<Box<dyn BufRead + 'a>> {
    let mut source = BufReader::new(source);
    // With no mark, YAML starts with an ASCII character.
    let utf16 = match source.fill_buf()? {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => Some(UTF_16LE),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => Some(UTF_16BE),
        _ => None,
    };
    let text = DecodeReaderBytesBuilder::new().encoding(utf16).utf8_passthru(true).strip_bom(true).build(source);
    let text: Box<dyn Read> =
        if utf16.is_some() { Box::new(Lossless { text, line: 1, last: [0; 3] }) } else { Box::new(text) };
    Ok(Box::new(BufReader::with_capacity(32 << 10, text)))
}

/// Fails at U+FFFD, which the decoder puts in place of invalid UTF-16: it has no strict mode.
struct Lossless<R> {
    text: R,
    line: u64,
    last: [u8; 3],
}

impl<R: Read> Read for Lossless<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.text.read(buffer)?;
        for &byte in &buffer[..length] {
            self.line += u64::from(byte == b'\n');
            self.last = [self.last[1], self.last[2], byte];
            if self.last == "\u{fffd}".as_bytes() {
                let cause = format!("line {} holds invalid UTF-16, or the replacement character U+FFFD", self.line);
                return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
            }
        }
        Ok(length)
    }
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
    Ok(text)
}

/// Base64 as Kubernetes reads it: line ends are skipped, and spare bits may be set.
pub fn decode_base64(text: &str) -> Option<Vec<u8>> {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(&STANDARD, PAD.with_decode_allow_trailing_bits(true));
    LENIENT.decode(text.replace(['\r', '\n'], "")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn utf8_and_utf16_are_read_with_or_without_a_mark() {
        // Long enough, and odd enough, for a surrogate pair to straddle a read.
        let long = format!("a: {}\n", "🛒".repeat(5000));
        for (mark, text) in [(BOM, &*long), ("", &long), (BOM, "")] {
            let saved = format!("{mark}{text}").replace('\n', "\r\n");
            let utf16 = |order: fn(u16) -> [u8; 2]| saved.encode_utf16().flat_map(order).collect();
            for bytes in [saved.as_bytes().to_vec(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
                assert!(to_plain_text(&bytes[..]).unwrap() == text.as_bytes());
            }
        }
    }

    #[test]
    fn utf8_is_neither_repaired_nor_refused_here() {
        for text in [&b"caf\xe9"[..], "\u{fffd}".as_bytes()] {
            assert_eq!(to_plain_text(text).unwrap(), text);
            assert_eq!(to_plain_text(BOM.as_bytes().chain(text)).unwrap(), text);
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
    fn invalid_utf16_is_refused_with_its_line() {
        for bytes in [&b"\xff\xfe\n\0b"[..], b"\xff\xfe\n\0\x3d\xd8", b"\xfe\xff\0\n\xdc\0\0\n"] {
            let error = to_plain_text(bytes).unwrap_err().to_string();
            assert!(error.starts_with("line 2 holds invalid UTF-16"), "{bytes:?}: {error}");
        }
    }
}
