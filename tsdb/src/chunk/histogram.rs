//! The encodings of native histograms.
//!
//! A chunk opens with the layout that all its samples share. Each sample then has its time, count, zero
//! count, sum and buckets. A chunk of integers stores each of those but the sum as a delta of delta, and a
//! bucket as its difference from the bucket before. A chunk of floats stores all but the time by XOR.
//!
//! A chunk never spans a reset, which is how a reader knows that there is none within it.

use std::sync::Arc;

use super::bits::{BitReader, BitWriter};
use super::fields::{DoubleDelta, StartTimes, XorFloat};
use crate::error::{Damage, ensure};
use crate::sample::{
    COUNT, CUSTOM_SCHEMA, FIRST_BUCKET, Histogram, Layout, MAX_BUCKETS, ResetHint, STALE_MARKER_BITS, SUM,
    TOO_MANY_BUCKETS, ZERO_COUNT, narrowed,
};

/// The two bits in a chunk's header that say that its histograms are gauges.
pub(super) const GAUGE_HEADER: u8 = 0b11 << 6;

/// The byte that says that the zero threshold follows as a float.
const EXPLICIT_THRESHOLD: u64 = 255;

/// Any other byte but 0 stands for a zero threshold of 2 to the power of the byte less this.
const THRESHOLD_EXPONENT_BIAS: i32 = 244;

/// Reads the samples of a chunk, one after another.
pub(super) struct HistogramDecoder<'a> {
    stream: BitReader<'a>,
    starts: StartTimes,
    time: DoubleDelta,
    /// The state of each of a histogram's numbers, in `floats` or in `integers`. `integers` is empty in a
    /// chunk of floats.
    floats: Vec<XorFloat>,
    integers: Vec<DoubleDelta>,
    /// Where the negative buckets begin among the numbers.
    first_negative: usize,
}

impl<'a> HistogramDecoder<'a> {
    /// Reads the layout, and returns a histogram in it for [`read`](Self::read) to fill.
    pub(super) fn new(
        mut stream: BitReader<'a>,
        starts: StartTimes,
        has_integers: bool,
    ) -> Result<(Self, Histogram), Damage> {
        let layout = read_layout(&mut stream)?;
        let [positive, negative] = layout.bucket_counts()?;
        let len = FIRST_BUCKET + positive + negative;
        let decoder = Self {
            stream,
            starts,
            time: DoubleDelta::default(),
            floats: vec![XorFloat::starting_at(0); if has_integers { FIRST_BUCKET } else { len }],
            integers: vec![DoubleDelta::default(); if has_integers { len } else { 0 }],
            first_negative: FIRST_BUCKET + positive,
        };
        let histogram =
            Histogram { layout: Arc::new(layout), numbers: vec![0.0; len], hint: ResetHint::Unknown };
        Ok((decoder, histogram))
    }

    /// Fills in the `numbers` of the `nth` sample, and returns its time and its start time. Of a staleness
    /// marker only the sum means anything.
    pub(super) fn read(&mut self, nth: usize, numbers: &mut [f64]) -> Result<(i64, i64), Damage> {
        let is_first = nth == 0;
        let time = read_integer(&mut self.time, is_first, &mut self.stream);
        for position in [COUNT, ZERO_COUNT] {
            numbers[position] = match self.integers.get_mut(position) {
                Some(count) if is_first => {
                    *count = DoubleDelta::starting_at(self.stream.variable_unsigned() as i64);
                    count.value as u64 as f64
                }
                Some(count) => read_integer(count, false, &mut self.stream) as u64 as f64,
                None => read_float(&mut self.floats[position], is_first, &mut self.stream)?,
            };
        }
        numbers[SUM] = read_float(&mut self.floats[SUM], is_first, &mut self.stream)?;
        if numbers[SUM].to_bits() != STALE_MARKER_BITS {
            self.read_buckets(is_first, numbers)?;
        }
        let start = self.starts.read(nth, time, &mut self.stream)?;
        self.stream.expect_within()?;
        Ok((time, start))
    }

    fn read_buckets(&mut self, is_first: bool, numbers: &mut [f64]) -> Result<(), Damage> {
        if self.integers.is_empty() {
            for (number, field) in numbers.iter_mut().zip(&mut self.floats).skip(FIRST_BUCKET) {
                *number = read_float(field, is_first, &mut self.stream)?;
            }
            return Ok(());
        }
        for side in [FIRST_BUCKET..self.first_negative, self.first_negative..numbers.len()] {
            let mut count = 0_i64;
            for (number, field) in numbers[side.clone()].iter_mut().zip(&mut self.integers[side]) {
                count = count.wrapping_add(read_integer(field, is_first, &mut self.stream));
                *number = count as f64;
            }
        }
        Ok(())
    }
}

#[inline]
fn read_integer(field: &mut DoubleDelta, is_first: bool, stream: &mut BitReader<'_>) -> i64 {
    let number = stream.variable_signed();
    if is_first {
        *field = DoubleDelta::starting_at(number);
        return number;
    }
    field.advance(number)
}

#[inline]
fn read_float(field: &mut XorFloat, is_first: bool, stream: &mut BitReader<'_>) -> Result<f64, Damage> {
    if is_first {
        *field = XorFloat::starting_at(stream.take(64));
    } else {
        field.read(stream)?;
    }
    Ok(f64::from_bits(field.bits))
}

fn read_layout(stream: &mut BitReader<'_>) -> Result<Layout, Damage> {
    let zero_threshold = match stream.take(8) {
        0 => 0.0,
        EXPLICIT_THRESHOLD => f64::from_bits(stream.take(64)),
        exponent => 2.0_f64.powi(exponent as i32 - THRESHOLD_EXPONENT_BIAS),
    };
    let schema = narrowed(stream.variable_signed())?;
    let read_span = |stream: &mut BitReader<'_>| {
        let len = narrowed(stream.variable_unsigned())?;
        let offset = narrowed(stream.variable_signed())?;
        Ok((offset, len))
    };
    let spans = [read_list(stream, read_span)?, read_list(stream, read_span)?];
    let read_bound = |stream: &mut BitReader<'_>| match stream.variable_unsigned() {
        0 => Ok(f64::from_bits(stream.take(64))),
        thousandths => Ok((thousandths - 1) as f64 / 1000.0),
    };
    let custom_values = if schema == CUSTOM_SCHEMA { read_list(stream, read_bound)? } else { Vec::new() };
    Ok(Layout { schema, zero_threshold, spans, custom_values })
}

fn read_list<T>(
    stream: &mut BitReader<'_>,
    read_item: impl Fn(&mut BitReader<'_>) -> Result<T, Damage>,
) -> Result<Vec<T>, Damage> {
    let len = stream.variable_unsigned();
    ensure(len <= MAX_BUCKETS as u64, TOO_MANY_BUCKETS)?;
    let mut items = Vec::new();
    for _ in 0..len {
        stream.expect_within()?;
        items.push(read_item(stream)?);
    }
    Ok(items)
}

/// One histogram to encode.
pub(super) struct HistogramRow {
    pub(super) time: i64,
    pub(super) start: i64,
    /// Its numbers, in the layout of the chunk.
    pub(super) numbers: Vec<f64>,
}

/// Encodes the data of a chunk of float histograms, which begins with `header`.
pub(super) fn encode(
    header: &[u8],
    mut starts: StartTimes,
    layout: &Layout,
    rows: impl Iterator<Item = HistogramRow>,
) -> Vec<u8> {
    let mut stream = BitWriter::after(header);
    write_layout(layout, &mut stream);
    let mut time_field = DoubleDelta::default();
    let mut fields = Vec::new();
    for (nth, HistogramRow { time, start, mut numbers }) in rows.enumerate() {
        // The zero count is stored before the sum.
        numbers.swap(SUM, ZERO_COUNT);
        if nth == 0 {
            time_field = DoubleDelta::starting_at(time);
            stream.put_variable_signed(time);
            for number in numbers {
                stream.put(number.to_bits(), 64);
                fields.push(XorFloat::starting_at(number.to_bits()));
            }
        } else {
            stream.put_variable_signed(time_field.advance_to(time));
            for (field, number) in fields.iter_mut().zip(numbers) {
                field.write(number.to_bits(), &mut stream);
            }
        }
        starts.write(nth, time, start, &mut stream);
    }
    stream.finish()
}

fn write_layout(layout: &Layout, stream: &mut BitWriter) {
    if layout.zero_threshold == 0.0 {
        stream.put(0, 8);
    } else {
        stream.put(EXPLICIT_THRESHOLD, 8);
        stream.put(layout.zero_threshold.to_bits(), 64);
    }
    stream.put_variable_signed(layout.schema.into());
    for spans in &layout.spans {
        stream.put_variable_unsigned(spans.len() as u64);
        for &(offset, len) in spans {
            stream.put_variable_unsigned(len.into());
            stream.put_variable_signed(offset.into());
        }
    }
    if layout.schema == CUSTOM_SCHEMA {
        stream.put_variable_unsigned(layout.custom_values.len() as u64);
        for bound in &layout.custom_values {
            stream.put_variable_unsigned(0);
            stream.put(bound.to_bits(), 64);
        }
    }
}
