//! The entries of the log's records. A *reference* is the log's number for a series.

use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::bytes::FieldReader;
use crate::error::{Damage, ensure};
use crate::sample::{
    CUSTOM_SCHEMA, Histogram, Layout, MAX_BUCKETS, ResetHint, STALE_MARKER_BITS, Sample, TOO_MANY_BUCKETS,
    Value, narrowed,
};

// The types of record. A record's first byte is its type.
const SERIES: u8 = 1;
const FLOATS: u8 = 2;
const TOMBSTONES: u8 = 3;
const EXEMPLARS: u8 = 4;
const CHUNKS_HEAD_MARKERS: u8 = 5;
const METADATA: u8 = 6;
const INTEGER_HISTOGRAMS: u8 = 7;
const FLOAT_HISTOGRAMS: u8 = 8;
const CUSTOM_INTEGER_HISTOGRAMS: u8 = 9;
const CUSTOM_FLOAT_HISTOGRAMS: u8 = 10;
const FLOATS_WITH_STARTS: u8 = 11;
const INTEGER_HISTOGRAMS_WITH_STARTS: u8 = 12;
const FLOAT_HISTOGRAMS_WITH_STARTS: u8 = 13;

// How a record gives the start time of a sample after its first.
const NO_START: u8 = 0;
const SAME_START: u8 = 1;
const EXPLICIT_START: u8 = 2;

/// One entry of a record.
pub(super) enum LogEntry<'a> {
    /// The labels of a series.
    Series(&'a [(&'a str, &'a str)]),
    Sample(Sample),
    Deletion(RangeInclusive<i64>),
    /// A whole record of a type that we do not know. Its reference means nothing.
    Unknown,
}

type ReadValue = fn(&mut FieldReader<'_>) -> Result<Value, Damage>;

/// Calls `visit` with each entry of `record`, and its reference.
pub(super) fn each_entry(
    record: &[u8],
    mut visit: impl FnMut(u64, LogEntry<'_>) -> Result<(), Damage>,
) -> Result<(), Damage> {
    let Some((&record_type, rest)) = record.split_first() else { return Ok(()) };
    let fields = FieldReader { rest };
    let float: ReadValue = |fields| fields.f64().map(Value::Float);
    let integer_histogram: ReadValue = |fields| read_histogram(fields, true);
    let float_histogram: ReadValue = |fields| read_histogram(fields, false);
    match record_type {
        SERIES => read_series(fields, visit),
        TOMBSTONES => read_tombstones(fields, visit),
        FLOATS => read_samples(fields, float, visit),
        INTEGER_HISTOGRAMS | CUSTOM_INTEGER_HISTOGRAMS => read_samples(fields, integer_histogram, visit),
        FLOAT_HISTOGRAMS | CUSTOM_FLOAT_HISTOGRAMS => read_samples(fields, float_histogram, visit),
        FLOATS_WITH_STARTS => read_samples_with_starts(fields, float, visit),
        INTEGER_HISTOGRAMS_WITH_STARTS => read_samples_with_starts(fields, integer_histogram, visit),
        FLOAT_HISTOGRAMS_WITH_STARTS => read_samples_with_starts(fields, float_histogram, visit),
        EXEMPLARS | CHUNKS_HEAD_MARKERS | METADATA => Ok(()),
        _ => visit(0, LogEntry::Unknown),
    }
}

fn read_series(
    mut fields: FieldReader<'_>,
    mut visit: impl FnMut(u64, LogEntry<'_>) -> Result<(), Damage>,
) -> Result<(), Damage> {
    let mut labels = Vec::new();
    while !fields.is_empty() {
        let reference = fields.u64()?;
        labels.clear();
        for _ in 0..fields.count()? {
            let name = fields.text()?;
            let value = fields.text()?;
            labels.push((name, value));
        }
        visit(reference, LogEntry::Series(&labels))?;
    }
    Ok(())
}

fn read_tombstones(
    mut fields: FieldReader<'_>,
    mut visit: impl FnMut(u64, LogEntry<'_>) -> Result<(), Damage>,
) -> Result<(), Damage> {
    while !fields.is_empty() {
        let reference = fields.u64()?;
        let first = fields.signed_varint()?;
        let last = fields.signed_varint()?;
        visit(reference, LogEntry::Deletion(first..=last))?;
    }
    Ok(())
}

/// Reads a record of samples without start times. References and times are differences from a pair that the
/// record opens with.
#[inline]
fn read_samples(
    mut fields: FieldReader<'_>,
    read_value: ReadValue,
    mut visit: impl FnMut(u64, LogEntry<'_>) -> Result<(), Damage>,
) -> Result<(), Damage> {
    if fields.is_empty() {
        return Ok(());
    }
    let base_reference = fields.u64()?;
    let base_time = fields.u64()? as i64;
    while !fields.is_empty() {
        let reference = base_reference.wrapping_add_signed(fields.signed_varint()?);
        let time = base_time.wrapping_add(fields.signed_varint()?);
        visit(reference, LogEntry::Sample(Sample { time, start: 0, value: read_value(&mut fields)? }))?;
    }
    Ok(())
}

/// Reads a record of samples with start times. References are differences from the entry before, and times
/// from the first entry.
fn read_samples_with_starts(
    mut fields: FieldReader<'_>,
    read_value: ReadValue,
    mut visit: impl FnMut(u64, LogEntry<'_>) -> Result<(), Damage>,
) -> Result<(), Damage> {
    if fields.is_empty() {
        return Ok(());
    }
    let mut reference = fields.signed_varint()? as u64;
    let first_time = fields.signed_varint()?;
    let first_start = fields.signed_varint()?;
    let mut time = first_time;
    let mut start = first_start;
    loop {
        visit(reference, LogEntry::Sample(Sample { time, start, value: read_value(&mut fields)? }))?;
        if fields.is_empty() {
            return Ok(());
        }
        reference = reference.wrapping_add_signed(fields.signed_varint()?);
        time = first_time.wrapping_add(fields.signed_varint()?);
        start = match fields.u8()? {
            NO_START => 0,
            SAME_START => start,
            EXPLICIT_START => first_start.wrapping_add(fields.signed_varint()?),
            _ => return Err("a start time has an unknown form"),
        };
    }
}

fn read_histogram(fields: &mut FieldReader<'_>, has_integers: bool) -> Result<Value, Damage> {
    let hint = match fields.u8()? {
        1 => ResetHint::Yes,
        2 => ResetHint::No,
        3 => ResetHint::Gauge,
        _ => ResetHint::Unknown,
    };
    let schema = narrowed(fields.signed_varint()?)?;
    let zero_threshold = fields.f64()?;
    let mut read_count =
        || if has_integers { fields.varint().map(|count| count as f64) } else { fields.f64() };
    let zero_count = read_count()?;
    let count = read_count()?;
    let sum = fields.f64()?;
    let read_span = |fields: &mut FieldReader<'_>| {
        let offset = narrowed(fields.signed_varint()?)?;
        let len = narrowed(fields.varint()?)?;
        Ok((offset, len))
    };
    let spans = [read_list(fields, read_span)?, read_list(fields, read_span)?];

    let mut numbers = vec![count, sum, zero_count];
    // The positive buckets, and then the negative ones.
    let mut bucket_counts = [0; 2];
    for bucket_count in &mut bucket_counts {
        // An integer is stored as its difference from the bucket before.
        let mut running = 0_i64;
        let counts = read_list(fields, |fields| {
            if !has_integers {
                return fields.f64();
            }
            running = running.wrapping_add(fields.signed_varint()?);
            Ok(running as f64)
        })?;
        *bucket_count = counts.len();
        numbers.extend(counts);
    }
    let custom_values =
        if schema == CUSTOM_SCHEMA { read_list(fields, |fields| fields.f64())? } else { Vec::new() };
    if sum.to_bits() == STALE_MARKER_BITS {
        return Ok(Value::MARKER);
    }
    let layout = Layout { schema, zero_threshold, spans, custom_values };
    ensure(layout.bucket_counts()? == bucket_counts, "a histogram's spans do not match its buckets")?;
    Ok(Value::Histogram(Box::new(Histogram { layout: Arc::new(layout), numbers, hint })))
}

fn read_list<T>(
    fields: &mut FieldReader<'_>,
    mut read_item: impl FnMut(&mut FieldReader<'_>) -> Result<T, Damage>,
) -> Result<Vec<T>, Damage> {
    let len = fields.count()?;
    ensure(len <= MAX_BUCKETS, TOO_MANY_BUCKETS)?;
    (0..len).map(|_| read_item(fields)).collect()
}
