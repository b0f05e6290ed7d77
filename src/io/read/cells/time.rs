//! A column of times in text.

use std::sync::OnceLock;

use super::date::{self, DateOrder};
use super::epoch::{EpochNumber, EpochUnit, Instant};
use super::number::{DecimalMark, is_missing, ungrouped};
use super::scan::{CellScan, first_proof};
use crate::error::{Message, Setting};
use crate::io::read::options::Options;
use crate::io::read::text::quoted;

/// With fewer digits than this, a time with an exponent has lost its seconds.
const LEAST_EXACT_DIGITS: usize = 10;

/// Parses the cells of one column of times, which all have one unit and one order of day and month.
pub(in crate::io) struct TimeParser<'a> {
    options: &'a Options,
    declared_unit: Option<EpochUnit>,
    scan: CellScan<'a>,
    guessed_unit: OnceLock<Result<EpochUnit, Message>>,
    order: OnceLock<Option<DateOrder>>,
}

impl<'a> TimeParser<'a> {
    pub(in crate::io) fn new(
        options: &'a Options,
        declared_unit: Option<EpochUnit>,
        scan: CellScan<'a>,
    ) -> Self {
        Self { options, declared_unit, scan, guessed_unit: OnceLock::new(), order: OnceLock::new() }
    }

    /// Whether `cell` has the look of a time.
    pub(in crate::io) fn is_time(cell: &str) -> bool {
        parse_epoch_number(cell).is_some() || date::is_date(cell)
    }

    /// Whether a unit was taken from the magnitude of a number.
    pub(in crate::io) fn has_guessed(&self) -> bool {
        self.guessed_unit.get().is_some()
    }

    /// `None` is a cell without a time.
    #[inline]
    pub(in crate::io) fn parse(&self, cell: &str) -> Result<Option<Instant>, Message> {
        if let Some(count) = EpochNumber::parse(cell) {
            return self.instant_of(count).map(Some);
        }
        let order = || {
            let proven = || *self.order.get_or_init(|| first_proof(self.scan, date::proven_order));
            self.options.date_order.or_else(proven)
        };
        date::parse(cell, self.options.zone.as_ref(), order)
            .map(Some)
            .or_else(|reason| self.parse_unusual(cell, reason))
    }

    /// Parses a cell that is neither a plain number nor a date. `reason` says why it is no date.
    #[cold]
    fn parse_unusual(&self, cell: &str, reason: Message) -> Result<Option<Instant>, Message> {
        if cell.trim() != cell {
            return self.parse(cell.trim());
        }
        if is_missing(cell) {
            return Ok(None);
        }
        let count = parse_epoch_number(cell).ok_or(reason)?;
        let is_rounded = |(digits, _): (&str, &str)| {
            digits.bytes().filter(u8::is_ascii_digit).count() < LEAST_EXACT_DIGITS
        };
        if self.declared_unit.is_none() && cell.split_once(['e', 'E']).is_some_and(is_rounded) {
            let reason = format!("{} may have lost digits in a spreadsheet; ", quoted(cell));
            return Err(Message::naming(reason, Setting::EpochUnit).and(" accepts it"));
        }
        self.instant_of(count).map(Some)
    }

    #[inline]
    fn instant_of(&self, count: EpochNumber) -> Result<Instant, Message> {
        if let Some(unit) = self.declared_unit {
            return Ok(count.instant(unit)?);
        }
        let is_no_date = |cell: &str| parse_epoch_number(cell).filter(|count| !count.spells_a_date());
        let all_spell_dates = || first_proof(self.scan, is_no_date).is_none();
        let guess =
            || first_proof(self.scan, parse_epoch_number).unwrap_or(count).column_unit(all_spell_dates);
        let unit = *self.guessed_unit.get_or_init(guess).as_ref().map_err(Message::clone)?;
        count.expect_unit(unit)?;
        Ok(count.instant(unit)?)
    }
}

/// A number with any grouping and decimal mark. A time has too many digits for the marks to be mistaken.
fn parse_epoch_number(cell: &str) -> Option<EpochNumber> {
    let plain = ungrouped(cell, DecimalMark::Point).or_else(|| ungrouped(cell, DecimalMark::Comma))?;
    EpochNumber::parse(&plain).or_else(|| EpochNumber::from_float(plain.parse().ok()?))
}
