//! Encodings and lines of the text formats.

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::bytes::{Unpacked, spool};
use super::mapping::Pager;

/// The content in UTF-8, if `bytes` are UTF-16.
pub(super) fn from_utf16(bytes: &[u8], pager: &Pager) -> Option<Unpacked> {
    let encoding = utf16_encoding(bytes)?;
    let decoder = DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(pager.reader(bytes));
    Some(Unpacked { format: "UTF-16", content: spool(decoder) })
}

/// The kind of UTF-16 that `bytes` are in, if any. A byte-order mark tells it, and so do two ASCII characters
/// at the start, each of which has a zero byte on one side.
fn utf16_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, 1..=0x7f, 0, ..] => Some(UTF_16LE),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, 0, 1..=0x7f, ..] => Some(UTF_16BE),
        _ => None,
    }
}

/// The byte that ends lines: a carriage return only in text that has no line feed.
pub(super) fn line_end(text: &[u8]) -> u8 {
    if memchr::memchr(b'\n', text).is_some() { b'\n' } else { b'\r' }
}

/// Each line that is not blank, trimmed, with the offset at which it starts.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> + Clone {
    let all = text.split_inclusive(char::from(line_end(text.as_bytes()))).scan(0, |offset, line| {
        let start = *offset;
        *offset += line.len();
        // Joined files have a byte-order mark each.
        Some((start, line.trim_start_matches('\u{feff}').trim()))
    });
    all.filter(|(_, line)| !line.is_empty())
}

/// The number of the line that holds `offset`.
pub(super) fn line_at(text: &[u8], offset: usize) -> usize {
    memchr::memchr_iter(line_end(text), &text[..offset.min(text.len())]).count() + 1
}

/// A user's text for a message: quoted, escaped, and cut if it is long.
pub(super) fn quoted(text: &str) -> String {
    const MOST_CHARS: usize = 60;
    match text.char_indices().nth(MOST_CHARS) {
        Some((cut, _)) => format!("{:?}…", &text[..cut]),
        None => format!("{text:?}"),
    }
}
