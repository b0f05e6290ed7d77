//! Cutting text into pieces that threads read on their own, and those into records.

use std::borrow::Cow;

use csv::{ReaderBuilder, StringRecord};

use crate::error::Message;
use crate::io::read::mapping::Pager;
use crate::io::read::text::{line_at, line_end, quoted};
use crate::limits::MAX_LINE_BYTES;

/// The most text that one thread reads at a time, however much the sink would take.
pub(super) const PIECE_BYTES: usize = 8 << 20;

/// Whole records.
pub(super) struct Piece<'a> {
    pub(super) offset: usize,
    text: &'a [u8],
    separator: u8,
    pager: Option<&'a Pager>,
    /// Whether the program that wrote it is known to use backslash escapes between quotes.
    pub(super) may_have_escapes: bool,
}

/// The lines before a refused record in its piece, and the reason.
pub(super) type Refusal = (usize, Message);

/// Cuts `text`, from `offset` on, at line ends that no quotes enclose.
pub(super) fn pieces<'a>(
    text: &'a str,
    mut offset: usize,
    separator: u8,
    bytes_each: usize,
    pager: &'a Pager,
) -> Vec<Piece<'a>> {
    let text = text.as_bytes();
    let mut pieces = Vec::new();
    let newline = line_end(text);
    while offset < text.len() {
        let rest = &text[offset..];
        let (len, _) = records_len(rest, bytes_each, &[separator], [newline; 2]);
        pieces.push(Piece {
            offset,
            text: &rest[..len],
            separator,
            pager: Some(pager),
            may_have_escapes: false,
        });
        pager.release(&rest[..len]);
        offset += len;
    }
    pieces
}

/// The length of the records of `text` that start within its first `least` bytes, and whether a
/// quote in them is never closed.
fn records_len(text: &[u8], least: usize, separators: &[u8], [newline, other]: [u8; 2]) -> (usize, bool) {
    // As for the parser, a quote in the middle of a cell, as in `5" disk`, opens nothing.
    let opens = |quote: usize| {
        let before =
            text[..quote].iter().rfind(|byte| separators.contains(byte) || !matches!(byte, b' ' | b'\t'));
        before.is_none_or(|byte| separators.contains(byte) || matches!(byte, b'\n' | b'\r'))
    };
    let line_end = |from: usize| {
        let found = text.get(from..).and_then(|rest| memchr::memchr2(newline, other, rest));
        found.map_or(text.len(), |at| from + at + 1)
    };
    let mut end = line_end(least);
    let mut from = 0;
    let mut closed = None;
    while let Some(quote) = memchr::memchr(b'"', &text[from..end]).map(|at| from + at) {
        from = quote + 1;
        if closed == Some(quote) || opens(quote) {
            let Some(inside) = memchr::memchr(b'"', &text[from..]) else { return (text.len(), true) };
            from += inside + 1;
            (closed, end) = (Some(from), if from >= end { line_end(from) } else { end });
        }
    }
    (end, false)
}

/// The length of the first record of `text`, with its line end, whichever separator it has.
pub(super) fn record_len(text: &[u8]) -> usize {
    records_len(text, 0, b",;\t|", *b"\n\r").0
}

impl<'a> Piece<'a> {
    pub(super) fn new(text: &'a [u8], separator: u8) -> Self {
        Self { offset: 0, text, separator, pager: None, may_have_escapes: false }
    }

    pub(super) fn len(&self) -> usize {
        self.text.len()
    }

    /// Shows `visit` each record until it returns true, and says whether it did.
    pub(super) fn visit(
        &self,
        mut visit: impl FnMut(&StringRecord) -> Result<bool, Message>,
    ) -> Result<bool, Refusal> {
        // A piece is longer than this only if its last record is too long.
        let whole_records =
            Self { text: &self.text[..self.len().min(PIECE_BYTES + MAX_LINE_BYTES)], ..*self };
        let text = whole_records.unpadded();
        let is_cut = whole_records.len() < self.len();
        let mut reader = ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(self.separator)
            .from_reader(&*text);
        let mut record = StringRecord::new();
        let has_backslashes = memchr::memchr(b'\\', &text).is_some();
        loop {
            let start = reader.position().byte() as usize;
            let refusal = |reason: Message| {
                let blank = text[start..].iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
                (line_at(&text, start + blank) - 1, reason)
            };
            if !reader.read_record(&mut record).map_err(|error| refusal(error.to_string().into()))? && !is_cut
            {
                self.pager.iter().for_each(|pager| pager.release(self.text));
                return Ok(false);
            }
            let end = reader.position().byte() as usize;
            let is_open = || records_len(&text[start..], usize::MAX, &[self.separator], *b"\n\r").1;
            if end == text.len() && is_open() && record.as_slice().contains(['\n', '\r']) {
                return Err(refusal("a quote is not closed".into()));
            }
            if end - start > MAX_LINE_BYTES || (is_cut && end == text.len()) {
                return Err(refusal(
                    format!("the row is longer than the limit of {MAX_LINE_BYTES} bytes").into(),
                ));
            }
            if has_backslashes && let Some(cell) = self.cell_with_escapes(&text[start..end], &record) {
                let reason = format!(
                    "the cell {} seems to have backslash escapes, which CSV does not; export JSON lines instead",
                    quoted(cell)
                );
                return Err(refusal(reason.into()));
            }
            if visit(&record).map_err(refusal)? {
                return Ok(true);
            }
        }
    }

    /// A cell of `record` whose backslashes are, or may be, escapes. VictoriaMetrics writes `"say \"hi\""`.
    fn cell_with_escapes<'r>(&self, written: &[u8], record: &'r StringRecord) -> Option<&'r str> {
        let is_written = |text: &str| memchr::memmem::find(written, text.as_bytes()).is_some();
        record.iter().filter(|cell| cell.contains('\\')).find(|cell| {
            let is_quoted_as_in_csv = is_written(&format!("\"{}\"", cell.replace('"', "\"\"")));
            // A cell that stands in the line neither quoted nor bare was garbled by a stray quote.
            if is_quoted_as_in_csv { self.may_have_escapes } else { !is_written(cell) }
        })
    }

    /// The text without spaces around cells. A parser would keep them, and miss a quote after them.
    fn unpadded(&self) -> Cow<'a, [u8]> {
        let Self { text, separator, .. } = *self;
        let is_edge =
            |byte: Option<&u8>| byte.is_none_or(|&byte| byte == separator || matches!(byte, b'\n' | b'\r'));
        let tab = if separator == b'\t' { b' ' } else { b'\t' };
        let is_at_edge = |at: usize| is_edge(text.get(at.wrapping_sub(1))) || is_edge(text.get(at + 1));
        if !memchr::memchr2_iter(b' ', tab, text).any(is_at_edge) {
            return text.into();
        }
        let mut kept = Vec::with_capacity(text.len());
        let mut rest = text;
        let is_padding = |byte: &&u8| **byte == b' ' || **byte == tab;
        while !rest.is_empty() {
            rest = &rest[rest.iter().take_while(is_padding).count()..];
            let mut quoted = 0;
            // A doubled quote closes one stretch and opens the next.
            while rest.get(quoted) == Some(&b'"') {
                quoted = memchr::memchr(b'"', &rest[quoted + 1..]).map_or(rest.len(), |at| quoted + at + 2);
            }
            let end = quoted + rest[quoted..].iter().take_while(|byte| !is_edge(Some(byte))).count();
            kept.extend(&rest[..end - rest[quoted..end].iter().rev().take_while(is_padding).count()]);
            kept.extend(rest.get(end));
            rest = rest.get(end + 1..).unwrap_or_default();
        }
        kept.into()
    }
}
