//! Arrays of times, of any type.

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type, Int32Type, Int64Type, UInt32Type};
use arrow_array::{Array, ArrayRef, Int64Array};
use arrow_buffer::ScalarBuffer;
use arrow_schema::{DataType, TimeUnit as ArrowUnit};
use windrow_kernels::TimeUnit;

use super::encoded::{as_dictionary, look_up};
use super::numbers::with_cells;
use super::refusal::ArrayRefusal;
use crate::error::{Message, TIME_OVERFLOW};
use crate::io::read::cells::{EpochNumber, EpochUnit, Instant, TimeParser, in_zone};
use crate::io::read::options::Options;
use crate::series::arrow_labels::label_column;

const DAY_SECONDS: i64 = 86_400;

/// A column of times, as whole numbers of one unit.
pub(super) struct TimeColumn {
    pub(super) ticks: Int64Array,
    pub(super) unit: TimeUnit,
    /// Whether the unit was taken from the magnitude of a number.
    pub(super) is_guessed: bool,
}

impl TimeColumn {
    /// Changes to `unit`, if that is finer.
    pub(super) fn refine(&mut self, unit: TimeUnit) -> Result<(), ArrayRefusal> {
        if unit > self.unit {
            let scale = unit.per_millisecond() / self.unit.per_millisecond();
            self.unit = unit;
            let scaled = self.ticks.try_unary(|ticks| ticks.checked_mul(scale).ok_or(TIME_OVERFLOW));
            self.ticks = scaled.map_err(|error| ArrayRefusal::of_array(error.to_string()))?;
        }
        Ok(())
    }
}

/// The times in `array`. Integers of 64 bits in milliseconds or finer are not copied.
pub(super) fn ticks(
    array: &ArrayRef,
    options: &Options,
    declared: Option<EpochUnit>,
) -> Result<TimeColumn, ArrayRefusal> {
    // Text is read row by row as it is, since the first row that proves a spelling counts.
    if let Some(dictionary) = as_dictionary(array).filter(|array| label_column(array).is_none()) {
        let values = dictionary.as_any_dictionary().values();
        let times = ticks(values, options, declared).map_err(ArrayRefusal::without_row)?;
        return Ok(TimeColumn { ticks: look_up(&dictionary, &times.ticks), ..times });
    }
    let integers = || {
        let data = array.to_data();
        let counts = ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len());
        Int64Array::new(counts, array.nulls().cloned())
    };
    let wall_clock = |counts: Int64Array, unit| match &options.zone {
        None => of_integers(counts, Some(unit)),
        Some(zone) => of_instants(counts.len(), |row| {
            if counts.is_null(row) {
                return Ok(None);
            }
            in_zone(EpochNumber::from(counts.value(row)).instant(unit)?, zone).map(Some)
        }),
    };
    match array.data_type() {
        DataType::Timestamp(unit, Some(_)) => of_integers(integers(), Some(epoch_unit(*unit))),
        DataType::Timestamp(unit, None) => wall_clock(integers(), epoch_unit(*unit)),
        DataType::Date64 => wall_clock(integers(), EpochUnit::Milliseconds),
        DataType::Date32 => {
            let seconds = array.as_primitive::<Date32Type>().unary(|days| i64::from(days) * DAY_SECONDS);
            wall_clock(seconds, EpochUnit::Seconds)
        }
        DataType::Int64 => of_integers(array.as_primitive::<Int64Type>().clone(), declared),
        DataType::Int32 => of_integers(array.as_primitive::<Int32Type>().unary(i64::from), declared),
        DataType::UInt32 => of_integers(array.as_primitive::<UInt32Type>().unary(i64::from), declared),
        DataType::Float64 => {
            let floats = array.as_primitive::<Float64Type>();
            let count = |row| {
                let time = floats.value(row);
                if floats.is_null(row) || time.is_nan() {
                    return None;
                }
                Some(EpochNumber::from_float(time).unwrap_or(i64::MAX.into()))
            };
            let unit = unit_of(array.len(), count, declared)?;
            Ok(TimeColumn { is_guessed: declared.is_none(), ..of_counts(array.len(), count, unit)? })
        }
        DataType::Float32 | DataType::Float16 => {
            Err(ArrayRefusal::of_array("floats this small cannot hold times exactly"))
        }
        _ => with_cells(array, |cell, scan| {
            let times = TimeParser::new(options, declared, scan);
            let ticks = of_instants(array.len(), |row| times.parse(cell(row)))?;
            Ok(TimeColumn { is_guessed: times.has_guessed(), ..ticks })
        }),
    }
}

fn epoch_unit(unit: ArrowUnit) -> EpochUnit {
    match unit {
        ArrowUnit::Second => EpochUnit::Seconds,
        ArrowUnit::Millisecond => EpochUnit::Milliseconds,
        ArrowUnit::Microsecond => EpochUnit::Microseconds,
        ArrowUnit::Nanosecond => EpochUnit::Nanoseconds,
    }
}

/// The declared unit, or the one that the magnitudes of all counts agree on.
fn unit_of(
    len: usize,
    count: impl Fn(usize) -> Option<EpochNumber>,
    declared: Option<EpochUnit>,
) -> Result<EpochUnit, ArrayRefusal> {
    if let Some(unit) = declared {
        return Ok(unit);
    }
    let mut counts = (0..len).filter_map(|row| Some((row, count(row)?)));
    let Some((row, first)) = counts.next() else { return Ok(EpochUnit::Milliseconds) };
    let unit = first
        .column_unit(|| counts.clone().all(|(_, count)| count.spells_a_date()))
        .map_err(|reason| ArrayRefusal::of_row(row, reason))?;
    for (row, count) in counts {
        count.expect_unit(unit).map_err(|reason| ArrayRefusal::of_row(row, reason))?;
    }
    Ok(unit)
}

fn of_integers(ticks: Int64Array, declared: Option<EpochUnit>) -> Result<TimeColumn, ArrayRefusal> {
    let count = |row| ticks.is_valid(row).then(|| ticks.value(row).into());
    let is_guessed = declared.is_none();
    let unit = match unit_of(ticks.len(), count, declared)? {
        EpochUnit::Seconds => {
            return Ok(TimeColumn { is_guessed, ..of_counts(ticks.len(), count, EpochUnit::Seconds)? });
        }
        EpochUnit::Milliseconds => TimeUnit::Milliseconds,
        EpochUnit::Microseconds => TimeUnit::Microseconds,
        EpochUnit::Nanoseconds => TimeUnit::Nanoseconds,
    };
    Ok(TimeColumn { ticks, unit, is_guessed })
}

fn of_counts(
    len: usize,
    count: impl Fn(usize) -> Option<EpochNumber>,
    unit: EpochUnit,
) -> Result<TimeColumn, ArrayRefusal> {
    of_instants(len, |row| count(row).map(|count| count.instant(unit)).transpose())
}

/// The times of `len` rows, in the coarsest unit that holds them all.
fn of_instants<E: Into<Message>>(
    len: usize,
    instant: impl Fn(usize) -> Result<Option<Instant>, E>,
) -> Result<TimeColumn, ArrayRefusal> {
    let instants = (0..len).map(|row| instant(row).map_err(|reason| ArrayRefusal::of_row(row, reason)));
    let instants = instants.collect::<Result<Vec<_>, _>>()?;
    let unit = instants.iter().flatten().map(|time| time.unit()).max().unwrap_or_default();
    let ticks = instants.iter().enumerate().map(|(row, time)| {
        time.map(|time| time.ticks(unit).ok_or_else(|| ArrayRefusal::of_row(row, "the time is out of range")))
            .transpose()
    });
    Ok(TimeColumn { ticks: ticks.collect::<Result<_, _>>()?, unit, is_guessed: false })
}
