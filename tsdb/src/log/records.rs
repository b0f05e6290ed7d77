//! The entries of the log's records. A *reference* is the log's number for a series.

use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::bytes::Fields;
use crate::error::{Damage, ensure};
use crate::sample::{
    CUSTOM_SCHEMA, Histogram, Layout, MAX_BUCKETS, ResetHint, STALE_MARKER_BITS, Sample, TOO_MANY_BUCKETS,
    Value, small,
};

/// One entry of a record.
pub(super) enum Entry<'a> {
    Series(&'a [(&'a str, &'a str)]),
    Sample(Sample),
    Deletion(RangeInclusive<i64>),
    /// A whole record of a type that we do not know. Its reference means nothing.
    Unknown,
}

type ReadValue = fn(&mut Fields<'_>) -> Result<Value, Damage>;

/// Shows `visit` each entry of `record` with its reference.
pub(super) fn each_entry(
    record: &[u8],
    mut visit: impl FnMut(u64, Entry<'_>) -> Result<(), Damage>,
) -> Result<(), Damage> {
    let Some((&kind, rest)) = record.split_first() else { return Ok(()) };
    let mut fields = Fields { rest };
    let float: ReadValue = |fields| fields.f64().map(Value::Float);
    let integer_histogram: ReadValue = |fields| read_histogram(fields, true);
    let float_histogram: ReadValue = |fields| read_histogram(fields, false);
    match kind {
        1 => {
            let mut labels = Vec::new();
            while !fields.is_empty() {
                let reference = fields.u64()?;
                labels.clear();
                for _ in 0..fields.count()? {
                    labels.push((fields.text()?, fields.text()?));
                }
                visit(reference, Entry::Series(&labels))?;
            }
            Ok(())
        }
        3 => {
            while !fields.is_empty() {
                visit(fields.u64()?, Entry::Deletion(fields.signed()?..=fields.signed()?))?;
            }
            Ok(())
        }
        2 => read_samples(fields, float, visit),
        7 | 9 => read_samples(fields, integer_histogram, visit),
        8 | 10 => read_samples(fields, float_histogram, visit),
        11 => read_samples_with_starts(fields, float, visit),
        12 => read_samples_with_starts(fields, integer_histogram, visit),
        13 => read_samples_with_starts(fields, float_histogram, visit),
        // Exemplars, markers into `chunks_head`, and metadata.
        4..=6 => Ok(()),
        _ => visit(0, Entry::Unknown),
    }
}

/// Reads a record of samples without start times. References and times are differences from a pair that the
/// record opens with.
#[inline]
fn read_samples(
    mut fields: Fields<'_>,
    read_value: ReadValue,
    mut visit: impl FnMut(u64, Entry<'_>) -> Result<(), Damage>,
) -> Result<(), Damage> {
    if fields.is_empty() {
        return Ok(());
    }
    let base_reference = fields.u64()?;
    let base_time = fields.u64()? as i64;
    while !fields.is_empty() {
        let reference = base_reference.wrapping_add_signed(fields.signed()?);
        let time = base_time.wrapping_add(fields.signed()?);
        visit(reference, Entry::Sample(Sample { time, start: 0, value: read_value(&mut fields)? }))?;
    }
    Ok(())
}

/// Reads a record of samples with start times. References are differences from the entry before, and times
/// from the first entry.
fn read_samples_with_starts(
    mut fields: Fields<'_>,
    read_value: ReadValue,
    mut visit: impl FnMut(u64, Entry<'_>) -> Result<(), Damage>,
) -> Result<(), Damage> {
    if fields.is_empty() {
        return Ok(());
    }
    let mut reference = fields.signed()? as u64;
    let first_time = fields.signed()?;
    let first_start = fields.signed()?;
    let mut time = first_time;
    let mut start = first_start;
    loop {
        visit(reference, Entry::Sample(Sample { time, start, value: read_value(&mut fields)? }))?;
        if fields.is_empty() {
            return Ok(());
        }
        reference = reference.wrapping_add_signed(fields.signed()?);
        time = first_time.wrapping_add(fields.signed()?);
        start = match fields.u8()? {
            0 => 0,
            1 => start,
            2 => first_start.wrapping_add(fields.signed()?),
            _ => return Err("a start time has an unknown form"),
        };
    }
}

fn read_histogram(fields: &mut Fields<'_>, has_integers: bool) -> Result<Value, Damage> {
    let hint = match fields.u8()? {
        1 => ResetHint::Yes,
        2 => ResetHint::No,
        3 => ResetHint::Gauge,
        _ => ResetHint::Unknown,
    };
    let schema = small(fields.signed()?)?;
    let zero_threshold = fields.f64()?;
    let mut read_count =
        || if has_integers { fields.unsigned().map(|count| count as f64) } else { fields.f64() };
    let zero_count = read_count()?;
    let count = read_count()?;
    let sum = fields.f64()?;
    let read_span = |fields: &mut Fields<'_>| Ok((small(fields.signed()?)?, small(fields.unsigned()?)?));
    let spans = [read_list(fields, read_span)?, read_list(fields, read_span)?];

    let mut numbers = vec![count, sum, zero_count];
    let mut listed = [0; 2];
    for listed in &mut listed {
        // An integer is stored as its difference from the bucket before.
        let mut running = 0_i64;
        let counts = read_list(fields, |fields| {
            if !has_integers {
                return fields.f64();
            }
            running = running.wrapping_add(fields.signed()?);
            Ok(running as f64)
        })?;
        *listed = counts.len();
        numbers.extend(counts);
    }
    let custom_values =
        if schema == CUSTOM_SCHEMA { read_list(fields, |fields| fields.f64())? } else { Vec::new() };
    if sum.to_bits() == STALE_MARKER_BITS {
        return Ok(Value::MARKER);
    }
    let layout = Layout { schema, zero_threshold, spans, custom_values };
    ensure(layout.bucket_counts()? == listed, "a histogram's spans do not match its buckets")?;
    Ok(Value::Histogram(Box::new(Histogram { layout: Arc::new(layout), numbers, hint })))
}

fn read_list<T>(
    fields: &mut Fields<'_>,
    mut read_item: impl FnMut(&mut Fields<'_>) -> Result<T, Damage>,
) -> Result<Vec<T>, Damage> {
    let len = fields.count()?;
    ensure(len <= MAX_BUCKETS, TOO_MANY_BUCKETS)?;
    (0..len).map(|_| read_item(fields)).collect()
}
