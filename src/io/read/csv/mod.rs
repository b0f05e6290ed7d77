//! CSV and TSV, as programs write them and as spreadsheets save them.

mod header;
mod records;
mod rows;

use rayon::prelude::*;

use self::header::Header;
use self::records::Piece;
use self::rows::{Rows, Table};
use super::cells::{BEFORE_1973_MS, DecimalMark, Numbers, Times, is_date, is_missing, is_quantity};
use super::layout::{Kind, Layout, has_named_value};
use super::reading::{OpenTable, Reading};
use super::review::review;
use super::text::line_at;
use crate::error::{Error, Message, Result, Setting};
use crate::io::parallel::in_order;

/// The rows that decide whether a column holds numbers.
const SAMPLED_ROWS: usize = 1_000;

/// The last rows of a table, which have not been written yet.
struct LastRows {
    rows: Rows,
    layout: Layout,
    /// Whether the unit of their times was taken from their magnitude.
    is_unit_guessed: bool,
}

impl OpenTable for LastRows {
    fn close(self: Box<Self>, reading: &mut Reading<'_>) -> Result<()> {
        let series = self.rows.samples.write_last(reading)?;
        if self.is_unit_guessed {
            reading.doubt_epochs(&series, BEFORE_1973_MS);
        }
        review(reading, &self.layout, &series)
    }
}

pub(super) fn read(reading: &mut Reading<'_>, text: &str) -> Result<()> {
    let header = Header::find(reading, text)?;
    reading.found(match header.separator {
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
    reading: &mut Reading<'_>,
    header: &Header,
    text: &str,
    end: usize,
    may_stay_open: bool,
) -> Result<()> {
    let pager = reading.pager.clone();
    let bytes_each = reading.piece_bytes.min(records::PIECE_BYTES);
    let mut pieces = records::pieces(&text[..end], header.end, header.separator, bytes_each, &pager);
    for piece in &mut pieces {
        piece.may_have_escapes = header.is_victoria_metrics();
    }
    let names: Vec<&str> = header.names.iter().map(String::as_str).collect();
    let kinds = kinds(header, &pieces, has_named_value(&names, reading.options));
    let layout = Layout::find(reading, &names, &kinds)?;

    let survey = |columns: &[usize], visit: &mut dyn FnMut(&str) -> bool| {
        header
            .visit_rows(&pieces, |row| columns.iter().filter_map(|&column| row.get(column)).any(&mut *visit));
    };
    let value_columns: Vec<usize> = layout.values.iter().map(|&(column, _)| column).collect();
    let survey_times = |visit: &mut dyn FnMut(&str) -> bool| survey(&[layout.time], visit);
    let survey_values = |visit: &mut dyn FnMut(&str) -> bool| survey(&value_columns, visit);
    let usual_mark = if header.separator == b';' { DecimalMark::Comma } else { DecimalMark::Point };
    let table = Table {
        header,
        layout: &layout,
        times: Times::new(reading.options, layout.epoch_unit, &survey_times),
        numbers: Numbers::new(reading.options.decimal_mark, usual_mark, &survey_values),
    };
    // A header without rows has no piece, and leaves nothing to review.
    let Some((last_piece, earlier_pieces)) = pieces.split_last() else { return Ok(()) };
    let may_stay_open = may_stay_open && earlier_pieces.is_empty();
    let resumed = may_stay_open
        .then(|| reading.resume(text.len(), |open: &LastRows| open.layout.gives_same_series(&layout)));
    let resumed = resumed.flatten();
    let was_unit_guessed = resumed.as_ref().is_some_and(|open| open.is_unit_guessed);

    let read_piece = |piece: &Piece<'_>, rows: Rows| {
        let rows = table.read(piece, rows).map_err(|(line, reason)| {
            reading.refuse_line(line_at(text.as_bytes(), piece.offset) + line, reason)
        })?;
        reading.advance(piece.len(), text.len())?;
        Ok::<_, Error>(rows)
    };
    let write_piece = |piece: &Piece<'_>| {
        let rows = read_piece(piece, Rows::new(piece.offset))?;
        reading.write(piece.offset, rows.samples.build()?).map(|()| rows.timeless)
    };
    // The last piece is read beside the others, but must be written after them.
    let last_rows = resumed.map_or_else(|| Rows::new(last_piece.offset), |open| open.rows);
    let (timeless, last_rows) = match earlier_pieces {
        [] => (Ok(Vec::new()), read_piece(last_piece, last_rows)),
        _ => rayon::join(
            || in_order(earlier_pieces.par_iter().map(write_piece)),
            || read_piece(last_piece, last_rows),
        ),
    };
    let timeless = timeless?;
    let rows = last_rows?;

    let timeless = rows.timeless + timeless.iter().sum::<usize>();
    if timeless > 0 {
        reading.note(format!("skipped {timeless} rows that have no time"));
    }
    if table.numbers.has_assumed_a_comma() {
        let note = "read the comma in numbers such as 1,250 as a decimal mark; for thousands, use ";
        reading.note(Message::suggesting(note, Setting::DecimalMark, DecimalMark::Point));
    }
    let has_samples = rows.added > 0;
    let last = LastRows {
        rows,
        layout: layout.clone(),
        is_unit_guessed: was_unit_guessed || table.times.has_guessed(),
    };
    if !may_stay_open {
        return Box::new(last).close(reading);
    }
    reading.leave_open(last, has_samples);
    Ok(())
}

/// What most cells of each column are, so that one bad cell is refused and does not change a role.
fn kinds(header: &Header, pieces: &[Piece<'_>], has_value: bool) -> Vec<Kind> {
    const KINDS: [Kind; 3] = [Kind::Other, Kind::Date, Kind::Number];
    let mut votes = vec![[0; KINDS.len()]; header.names.len()];
    let mut rows = 0;
    let mut has_text = vec![false; header.names.len()];
    header.visit_rows(pieces, |row| {
        rows += 1;
        for ((cell, votes), has_text) in row.iter().zip(&mut votes).zip(&mut has_text) {
            *has_text |= !cell.is_empty();
            if (rows <= SAMPLED_ROWS || *votes == [0; KINDS.len()]) && !is_missing(cell) {
                votes[if is_quantity(cell) { 2 } else { usize::from(is_date(cell)) }] += 1;
            }
        }
        // In a wide table, a series may start late.
        rows >= SAMPLED_ROWS && (has_value || !votes[..header.width].contains(&[0; KINDS.len()]))
    });
    let winner = |votes: [usize; KINDS.len()]| {
        votes.into_iter().zip(KINDS).filter(|&(count, _)| count > 0).max_by_key(|&(count, _)| count)
    };
    let kinds = votes.into_iter().zip(has_text).map(|(votes, has_text)| match winner(votes) {
        Some((_, kind)) => kind,
        None if has_text => Kind::Missing,
        None => Kind::Empty,
    });
    kinds.collect()
}
