//! CSV and TSV, as programs write them and as spreadsheets save them.

mod header;
mod records;
mod rows;

use rayon::prelude::*;

use self::header::Header;
use self::records::Piece;
use self::rows::Table;
use super::cells::{BEFORE_1973_MS, DecimalMark, Numbers, Times, is_date, is_missing, is_quantity};
use super::layout::{Kind, Layout, has_named_value};
use super::parallel::in_order;
use super::reading::Reading;
use super::review::review;
use super::text::line_at;
use crate::error::{Message, Result, Setting};

/// The rows that decide whether a column holds numbers.
const SAMPLED_ROWS: usize = 1_000;

pub(super) fn read(reading: &mut Reading<'_>, text: &str) -> Result<()> {
    let header = Header::find(reading, text)?;
    reading.found(match header.separator {
        b',' => "CSV".to_owned(),
        b'\t' => "TSV".to_owned(),
        other => format!("CSV separated by {:?}", char::from(other)),
    });
    let mut next = Some(header);
    while let Some(header) = next {
        next = header.of_next_table(text);
        let end = next.as_ref().map_or(text.len(), |next| next.start);
        read_table(reading, &header, text, end)?;
    }
    Ok(())
}

/// Reads the rows of `text` from `header` up to the offset `end`.
fn read_table(reading: &mut Reading<'_>, header: &Header, text: &str, end: usize) -> Result<()> {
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
    let outcomes = in_order(pieces.par_iter().enumerate().map(|(nth, piece)| -> Result<_> {
        let rows = table.read(piece).map_err(|(line, reason)| {
            reading.refuse_line(line_at(text.as_bytes(), piece.offset) + line, reason)
        })?;
        reading.advance(piece.len(), text.len());
        let series = rows.samples.build()?;
        // The last piece is read beside the others, but must be written after them.
        if nth + 1 == pieces.len() {
            return Ok((rows.timeless, Some((piece.offset, series))));
        }
        reading.write(piece.offset, series)?;
        Ok((rows.timeless, None))
    }))?;
    let timeless: usize = outcomes.iter().map(|(timeless, _)| timeless).sum();
    // A header without rows has no piece, and leaves nothing to review.
    let Some((offset, last_piece)) = outcomes.into_iter().find_map(|(_, last)| last) else { return Ok(()) };
    let series = reading.write_last(offset, last_piece)?;

    if timeless > 0 {
        reading.note(format!("skipped {timeless} rows that have no time"));
    }
    if table.times.has_guessed() {
        reading.doubt_epochs(&series, BEFORE_1973_MS);
    }
    if table.numbers.has_assumed_a_comma() {
        let note = "read the comma in numbers such as 1,250 as a decimal mark; for thousands, use ";
        reading.note(Message::suggesting(note, Setting::DecimalMark, DecimalMark::Point));
    }
    review(reading, &layout, &series)
}

/// What most cells of each column are, so that one bad cell is refused and does not change a role.
fn kinds(header: &Header, pieces: &[Piece<'_>], has_value: bool) -> Vec<Kind> {
    const KINDS: [Kind; 3] = [Kind::Other, Kind::Date, Kind::Number];
    let (mut votes, mut rows) = (vec![[0; KINDS.len()]; header.names.len()], 0);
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
