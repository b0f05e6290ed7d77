//! CSV and TSV, as programs write them and as spreadsheets save them.

mod header;
mod quotes;
mod records;
mod rows;

use self::header::CsvHeader;
use self::records::TextSplit;
use self::rows::{ParsedRows, RowParser};
use super::cells::{BEFORE_1973_MS, DecimalMark, NumberParser, TimeParser, is_date, is_missing, is_quantity};
use super::column_names::has_named_value;
use super::layout::{ColumnKind, TableLayout};
use super::reading::{FileReading, OpenTable};
use super::review::review;
use super::text::line_at;
use crate::error::{Error, Message, Result, Setting};
use crate::parallel;

/// The rows that decide whether a column holds numbers.
const SAMPLED_ROWS: usize = 1_000;

/// The last rows of a table, which have not been written yet.
struct LastRows {
    rows: ParsedRows,
    layout: TableLayout,
    /// Whether the unit of their times was taken from their magnitude.
    is_unit_guessed: bool,
}

impl OpenTable for LastRows {
    fn close(self: Box<Self>, reading: &mut FileReading<'_>) -> Result<()> {
        let series = self.rows.samples.write_last(reading)?;
        if self.is_unit_guessed {
            reading.note_unlikely_epochs(&series, BEFORE_1973_MS);
        }
        review(reading, &self.layout, &series)
    }
}

pub(super) fn read(reading: &mut FileReading<'_>, text: &str) -> Result<()> {
    let header = CsvHeader::find(reading, text)?;
    reading.record_format(match header.separator {
        b',' => "CSV".to_owned(),
        b'\t' => "TSV".to_owned(),
        other => format!("CSV separated by {:?}", char::from(other)),
    });
    let is_only_table = header.of_next_table(text).is_none();
    let may_stay_open = is_only_table && reading.may_stay_open(text.len());
    let mut next = Some(header);
    while let Some(header) = next {
        next = header.of_next_table(text);
        let end = next.as_ref().map_or(text.len(), |next| next.start);
        read_table(reading, &header, text, end, may_stay_open)?;
    }
    Ok(())
}

/// Reads the rows of `text` from `header` up to the offset `end`.
fn read_table(
    reading: &mut FileReading<'_>,
    header: &CsvHeader,
    text: &str,
    end: usize,
    may_stay_open: bool,
) -> Result<()> {
    let pager = reading.pager.clone();
    let bytes_each = reading.fragment_bytes.min(records::SPLIT_BYTES);
    let mut splits = records::splits(&text[..end], header.end, header.separator, bytes_each, &pager);
    for split in &mut splits {
        split.may_have_escapes = header.is_victoria_metrics();
    }
    let names: Vec<&str> = header.names.iter().map(String::as_str).collect();
    let kinds = column_kinds(header, &splits, has_named_value(&names, reading.options));
    let layout = TableLayout::find(reading, &names, &kinds)?;

    let scan = |columns: &[usize], visit: &mut dyn FnMut(&str) -> bool| {
        header
            .visit_rows(&splits, |row| columns.iter().filter_map(|&column| row.get(column)).any(&mut *visit));
    };
    let value_columns: Vec<usize> = layout.values.iter().map(|&(column, _)| column).collect();
    let scan_times = |visit: &mut dyn FnMut(&str) -> bool| scan(&[layout.time], visit);
    let scan_values = |visit: &mut dyn FnMut(&str) -> bool| scan(&value_columns, visit);
    let usual_mark = if header.separator == b';' { DecimalMark::Comma } else { DecimalMark::Point };
    let parser = RowParser {
        header,
        layout: &layout,
        times: TimeParser::new(reading.options, layout.epoch_unit, &scan_times),
        numbers: NumberParser::new(reading.options.decimal_mark, usual_mark, &scan_values),
    };
    // A header without rows has no split, and leaves nothing to review.
    let Some((last_split, earlier_splits)) = splits.split_last() else { return Ok(()) };
    let may_stay_open = may_stay_open && earlier_splits.is_empty();
    let resumed = if may_stay_open {
        reading.resume(text.len(), |open: &LastRows| open.layout.gives_same_series(&layout))
    } else {
        None
    };
    let was_unit_guessed = resumed.as_ref().is_some_and(|open| open.is_unit_guessed);

    let read_split = |split: &TextSplit<'_>, rows: ParsedRows| {
        let rows = parser.read(split, rows).map_err(|refusal| {
            reading.refuse_line(line_at(text.as_bytes(), split.offset) + refusal.lines_before, refusal.reason)
        })?;
        reading.advance(split.len(), text.len())?;
        Ok::<_, Error>(rows)
    };
    // Returns how many of its rows have no time.
    let write_split = |split: &TextSplit<'_>| {
        let rows = read_split(split, ParsedRows::new(split.offset))?;
        reading.write(split.offset, rows.samples.build()?)?;
        Ok::<_, Error>(rows.rows_without_time)
    };
    // The last split is read beside the others, but must be written after them.
    let last_rows = resumed.map_or_else(|| ParsedRows::new(last_split.offset), |open| open.rows);
    let (earlier_without_time, last_rows) = match earlier_splits {
        [] => (Ok(Vec::new()), read_split(last_split, last_rows)),
        _ => rayon::join(
            || parallel::try_map(earlier_splits, write_split),
            || read_split(last_split, last_rows),
        ),
    };
    let earlier_without_time: usize = earlier_without_time?.iter().sum();
    let rows = last_rows?;

    let rows_without_time = rows.rows_without_time + earlier_without_time;
    if rows_without_time > 0 {
        reading.note(format!("skipped {rows_without_time} rows that have no time"));
    }
    if parser.numbers.has_assumed_a_comma() {
        let note = "read the comma in numbers such as 1,250 as a decimal mark; for thousands, use ";
        reading.note(Message::suggesting(note, Setting::DecimalMark, DecimalMark::Point));
    }
    let has_samples = rows.added > 0;
    let last = LastRows {
        rows,
        layout: layout.clone(),
        is_unit_guessed: was_unit_guessed || parser.times.has_guessed(),
    };
    if !may_stay_open {
        return Box::new(last).close(reading);
    }
    reading.leave_open(last, has_samples);
    Ok(())
}

/// How many cells of a column are of each kind.
#[derive(Clone, Default)]
struct KindVotes {
    others: usize,
    dates: usize,
    numbers: usize,
    /// Whether any cell is not blank, even if it only says that there is no value.
    has_text: bool,
}

impl KindVotes {
    fn is_empty(&self) -> bool {
        self.others + self.dates + self.numbers == 0
    }

    fn count(&mut self, cell: &str) {
        if is_quantity(cell) {
            self.numbers += 1;
        } else if is_date(cell) {
            self.dates += 1;
        } else {
            self.others += 1;
        }
    }

    /// In a tie, numbers come before dates, and dates before other text.
    fn winner(&self) -> ColumnKind {
        if self.is_empty() {
            if self.has_text { ColumnKind::Missing } else { ColumnKind::Empty }
        } else if self.numbers >= self.dates.max(self.others) {
            ColumnKind::Number
        } else if self.dates >= self.others {
            ColumnKind::Date
        } else {
            ColumnKind::Other
        }
    }
}

/// What most cells of each column are, so that one bad cell is refused and does not change a role.
fn column_kinds(header: &CsvHeader, splits: &[TextSplit<'_>], has_value: bool) -> Vec<ColumnKind> {
    let mut columns = vec![KindVotes::default(); header.names.len()];
    let mut rows = 0;
    header.visit_rows(splits, |row| {
        rows += 1;
        for (cell, votes) in row.iter().zip(&mut columns) {
            votes.has_text |= !cell.is_empty();
            if (rows <= SAMPLED_ROWS || votes.is_empty()) && !is_missing(cell) {
                votes.count(cell);
            }
        }
        // In a wide table, a series may start late, so the search goes on until every column has a vote.
        rows >= SAMPLED_ROWS && (has_value || !columns[..header.width].iter().any(KindVotes::is_empty))
    });
    columns.iter().map(KindVotes::winner).collect()
}
