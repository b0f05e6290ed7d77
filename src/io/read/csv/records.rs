//! Cutting text into *splits*, which threads read on their own, and a split into records.

use csv::{ReaderBuilder, StringRecord};

use super::quotes::{Delimiters, scan_records, without_padding};
use crate::error::Message;
use crate::io::read::mapping::Pager;
use crate::io::read::text::{line_at, line_end, quoted};
use crate::limits::MAX_LINE_BYTES;

/// The most text that one thread reads at a time, however much the sink would take.
pub(super) const SPLIT_BYTES: usize = 8 << 20;

/// A range of the text that holds whole records. Its samples become one fragment.
pub(super) struct TextSplit<'a> {
    pub(super) offset: usize,
    text: &'a [u8],
    separator: u8,
    pager: Option<&'a Pager>,
    /// Whether the program that wrote it is known to use backslash escapes between quotes.
    pub(super) may_have_escapes: bool,
}

/// Why a record is refused.
pub(super) struct RecordRefusal {
    /// How many lines of its split come before it.
    pub(super) lines_before: usize,
    pub(super) reason: Message,
}

/// Cuts `text`, from `offset` on, at line ends that no quotes enclose.
pub(super) fn splits<'a>(
    text: &'a str,
    mut offset: usize,
    separator: u8,
    bytes_each: usize,
    pager: &'a Pager,
) -> Vec<TextSplit<'a>> {
    let text = text.as_bytes();
    let mut splits = Vec::new();
    let delimiters = Delimiters { separators: &[separator], line_ends: [line_end(text); 2] };
    while offset < text.len() {
        let rest = &text[offset..];
        let len = scan_records(rest, bytes_each, delimiters).len;
        splits.push(TextSplit {
            offset,
            text: &rest[..len],
            separator,
            pager: Some(pager),
            may_have_escapes: false,
        });
        pager.release(&rest[..len]);
        offset += len;
    }
    splits
}

impl<'a> TextSplit<'a> {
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
    ) -> Result<bool, RecordRefusal> {
        // A split is longer than this only if its last record is too long.
        let len = self.len().min(SPLIT_BYTES + MAX_LINE_BYTES);
        let is_cut = len < self.len();
        let text = without_padding(&self.text[..len], self.separator);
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
                RecordRefusal { lines_before: line_at(&text, start + blank) - 1, reason }
            };
            let has_record =
                reader.read_record(&mut record).map_err(|error| refusal(error.to_string().into()))?;
            if !has_record && !is_cut {
                if let Some(pager) = self.pager {
                    pager.release(self.text);
                }
                return Ok(false);
            }
            let end = reader.position().byte() as usize;
            // The parser lets the end of the text close a quote.
            if end == text.len()
                && self.has_open_quote(&text[start..])
                && record.as_slice().contains(['\n', '\r'])
            {
                return Err(refusal("a quote is not closed".into()));
            }
            if end - start > MAX_LINE_BYTES || (is_cut && end == text.len()) {
                return Err(refusal(
                    format!("the row is longer than the limit of {MAX_LINE_BYTES} bytes").into(),
                ));
            }
            if has_backslashes && let Some(cell) = self.cell_with_escapes(&text[start..end], &record) {
                let reason = format!(
                    "the cell {} seems to have backslash escapes, which CSV does not; export JSON lines \
                     instead",
                    quoted(cell)
                );
                return Err(refusal(reason.into()));
            }
            if visit(&record).map_err(refusal)? {
                return Ok(true);
            }
        }
    }

    fn has_open_quote(&self, record: &[u8]) -> bool {
        scan_records(record, usize::MAX, Delimiters::with_any_line_end(&[self.separator])).has_open_quote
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
}
