//! The two passes over quotes that come before the `csv` crate's parser, for what it cannot do.
//!
//! - Threads need the ends of records far into a text before any of it is parsed. `csv-core` would visit
//!   every byte on one thread; [`scan_records`] jumps from quote to quote, and skips unquoted text at once.
//! - People put spaces before a quoted cell, as in `1, "a, b"`. The parser then takes the quote for text,
//!   even if it is told to trim. [`without_padding`] removes those spaces first.
//!
//! Both follow one rule, which is the parser's once the padding is gone: a quote opens only at the start of a
//! cell, or right after a closing quote. So the quote in `5" disk` is text.

use std::borrow::Cow;

/// Which bytes end cells and lines.
#[derive(Clone, Copy)]
pub(super) struct Delimiters<'a> {
    pub(super) separators: &'a [u8],
    /// Either byte ends a line. They may be the same.
    pub(super) line_ends: [u8; 2],
}

impl<'a> Delimiters<'a> {
    pub(super) fn with_any_line_end(separators: &'a [u8]) -> Self {
        Self { separators, line_ends: *b"\n\r" }
    }
}

/// Whole records at the start of a text.
pub(super) struct ScannedRecords {
    /// With the last line end.
    pub(super) len: usize,
    /// Whether a quote is never closed, so that the last record takes the rest of the text.
    pub(super) has_open_quote: bool,
}

/// Finds the first line end at or after the offset `least_len` that no quotes enclose.
pub(super) fn scan_records(text: &[u8], least_len: usize, delimiters: Delimiters<'_>) -> ScannedRecords {
    let Delimiters { separators, line_ends: [line_end, other_line_end] } = delimiters;
    let starts_cell = |quote: usize| {
        let before_padding =
            text[..quote].iter().rfind(|byte| separators.contains(byte) || !matches!(byte, b' ' | b'\t'));
        before_padding.is_none_or(|byte| separators.contains(byte) || matches!(byte, b'\n' | b'\r'))
    };
    let next_line = |from: usize| {
        let found = text.get(from..).and_then(|rest| memchr::memchr2(line_end, other_line_end, rest));
        found.map_or(text.len(), |at| from + at + 1)
    };
    let mut end = next_line(least_len);
    let mut from = 0;
    let mut last_closed = None;
    while let Some(quote) = memchr::memchr(b'"', &text[from..end]).map(|at| from + at) {
        let opens = last_closed == Some(quote) || starts_cell(quote);
        if !opens {
            from = quote + 1;
            continue;
        }
        let Some(closed) = after_closing_quote(text, quote) else {
            return ScannedRecords { len: text.len(), has_open_quote: true };
        };
        from = closed;
        last_closed = Some(closed);
        if from >= end {
            end = next_line(from);
        }
    }
    ScannedRecords { len: end, has_open_quote: false }
}

/// The offset after the next quote behind the one at `opening`.
#[inline]
fn after_closing_quote(text: &[u8], opening: usize) -> Option<usize> {
    let inside = opening + 1;
    memchr::memchr(b'"', &text[inside..]).map(|len| inside + len + 1)
}

/// `text` without spaces and tabs around its cells. It is copied only if it may have some.
pub(super) fn without_padding(text: &[u8], separator: u8) -> Cow<'_, [u8]> {
    let ends_cell = |byte: u8| byte == separator || matches!(byte, b'\n' | b'\r');
    // A tab that separates cells is no padding.
    let other_padding = if separator == b'\t' { b' ' } else { b'\t' };
    let is_cell_edge = |at: usize| text.get(at).is_none_or(|&byte| ends_cell(byte));
    let touches_cell_edge = |at: usize| is_cell_edge(at.wrapping_sub(1)) || is_cell_edge(at + 1);
    if !memchr::memchr2_iter(b' ', other_padding, text).any(touches_cell_edge) {
        return text.into();
    }

    let is_padding = |byte: &&u8| **byte == b' ' || **byte == other_padding;
    let mut kept = Vec::with_capacity(text.len());
    let mut rest = text;
    while !rest.is_empty() {
        let leading_padding = rest.iter().take_while(is_padding).count();
        rest = &rest[leading_padding..];
        // A doubled quote closes the quoted text and opens it again.
        let mut quoted_len = 0;
        while rest.get(quoted_len) == Some(&b'"') {
            quoted_len = after_closing_quote(rest, quoted_len).unwrap_or(rest.len());
        }
        let cell_len = quoted_len + rest[quoted_len..].iter().take_while(|&&byte| !ends_cell(byte)).count();
        let trailing_padding = rest[quoted_len..cell_len].iter().rev().take_while(is_padding).count();
        kept.extend(&rest[..cell_len - trailing_padding]);
        // The separator or the line end.
        kept.extend(rest.get(cell_len));
        rest = rest.get(cell_len + 1..).unwrap_or_default();
    }
    kept.into()
}
