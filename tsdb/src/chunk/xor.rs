//! The XOR encoding, in which nearly all floats are stored.
//!
//! ```text
//! sample 0   time             value in 64 bits
//! sample 1   delta of time    XOR of value
//! later      delta of delta   XOR of value
//!            └ `0`; or `10`, `110`, `1110`, `1111` and then 14, 17, 20, 64 bits
//! ```

use std::ops::Range;

use super::bits::{BitReader, BitWriter};
use super::fields::{DoubleDelta, WINDOW_HEADER_BITS, XorFloat};
use crate::error::Damage;

/// The width of a delta of delta, by the number of ones that its code starts with.
const TIME_WIDTHS: [u32; 5] = [0, 14, 17, 20, 64];

/// A load of eight bytes has this many bits after any position within its first byte.
const BITS_IN_ONE_LOAD: u32 = 57;

/// How far the decoding of one chunk has got. Each method writes to the chunk's `rows` of two columns.
#[derive(Clone)]
pub(super) struct XorDecoder<'a> {
    pub(super) stream: BitReader<'a>,
    pub(super) time: DoubleDelta,
    pub(super) value: XorFloat,
    /// The rows of the two columns that are still to fill.
    pub(super) rows: Range<usize>,
    /// Whether no time so far is before the one that precedes it.
    pub(super) ascends: bool,
    /// How far ahead of `stream`, in memory, the bytes lie that should be prefetched.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    pub(super) prefetch_distance: usize,
}

impl<'a> XorDecoder<'a> {
    /// Reads the first two samples, whose codes are special, and any that only repeat the second.
    pub(super) fn begin(
        stream: BitReader<'a>,
        prefetch_distance: usize,
        rows: Range<usize>,
        times: &mut [i64],
        values: &mut [f64],
    ) -> Result<Self, Damage> {
        let mut decoder = Self {
            stream,
            time: DoubleDelta::default(),
            value: XorFloat::starting_at(0),
            rows,
            ascends: true,
            prefetch_distance,
        };
        if let Some(row) = decoder.rows.next() {
            decoder.time = DoubleDelta::starting_at(decoder.stream.signed_varint()?);
            decoder.value = XorFloat::starting_at(decoder.stream.take(64));
            times[row] = decoder.time.value;
            values[row] = f64::from_bits(decoder.value.bits);
        }
        if !decoder.rows.is_empty() {
            let delta = decoder.stream.varint()? as i64;
            decoder.read_value_after(delta, times, values)?;
        }
        // Many series never change. A repeat is the two bits `00`, so one load has 32 of them.
        loop {
            let repeats = decoder.rows.len().min(decoder.stream.peek().leading_zeros() as usize / 2);
            if repeats == 0 {
                return Ok(decoder);
            }
            let rows = decoder.rows.start..decoder.rows.start + repeats;
            decoder.stream.skip(2 * repeats as u32);
            values[rows.clone()].fill(f64::from_bits(decoder.value.bits));
            for time in &mut times[rows] {
                *time = decoder.advance_time(0);
            }
            decoder.rows.start += repeats;
        }
    }

    #[inline(always)]
    fn advance_time(&mut self, delta_of_delta: i64) -> i64 {
        let previous = self.time.value;
        self.ascends &= previous <= self.time.advance(delta_of_delta);
        self.time.value
    }

    /// Reads one sample, whatever its codes. There must be one.
    pub(super) fn read_sample(&mut self, times: &mut [i64], values: &mut [f64]) -> Result<(), Damage> {
        let width = TIME_WIDTHS[self.stream.ones(4)];
        let delta_of_delta = self.stream.signed(width);
        self.read_value_after(delta_of_delta, times, values)
    }

    fn read_value_after(
        &mut self,
        delta_of_delta: i64,
        times: &mut [i64],
        values: &mut [f64],
    ) -> Result<(), Damage> {
        times[self.rows.start] = self.advance_time(delta_of_delta);
        values[self.rows.start] = f64::from_bits(self.value.read(&mut self.stream)?);
        self.rows.start += 1;
        Ok(())
    }

    /// Reads the remaining samples, and says whether all times are in order.
    pub(super) fn finish(mut self, times: &mut [i64], values: &mut [f64]) -> Result<bool, Damage> {
        while !self.rows.is_empty() {
            // Times are first stored as their deltas of deltas, which leaves the inner loop more registers.
            let changes = &mut times[self.rows.clone()];
            let count = read_short_samples(
                &mut self.stream,
                &mut self.value,
                changes,
                &mut values[self.rows.clone()],
            );
            for change in &mut changes[..count] {
                *change = self.advance_time(*change);
            }
            self.rows.start += count;
            if !self.rows.is_empty() {
                self.read_sample(times, values)?;
            }
        }
        self.stream.expect_within()?;
        Ok(self.ascends)
    }
}

#[inline(always)]
fn starts_with_two_ones(bits: u64) -> bool {
    bits >= 0b11 << 62
}

/// The delta of delta that `codes` start with, and its width, if that is `0`, or `10` and 14 bits.
#[inline(always)]
fn short_delta_of_delta(codes: u64) -> (i64, u32) {
    // One less than the number is in two's complement.
    let change = ((codes << 2).wrapping_sub(1 << 50) as i64 >> 50) + 1;
    let is_changed = codes as i64 >> 63;
    (change & is_changed, 1 + (is_changed as u32 & 15))
}

/// Reads samples for as long as their time has a *short* code, `0` or `10`, and returns their number. It
/// writes their deltas of deltas to `changes`.
///
/// Whether a scrape is late and whether a value changes are too random to branch on, so both become masks.
#[inline(never)]
fn read_short_samples(
    stream: &mut BitReader<'_>,
    value: &mut XorFloat,
    changes: &mut [i64],
    values: &mut [f64],
) -> usize {
    let mut field = *value;
    let mut position = stream.position;
    let mut count = 0;
    for (change_out, value_out) in changes.iter_mut().zip(values) {
        // The longest such sample lies within this many bytes, wherever in the first it starts.
        let Some(bytes) = stream.bytes.get(position / 8..position / 8 + 16) else { break };
        let word_at =
            |offset: usize| u64::from_be_bytes(bytes[offset..offset + 8].try_into().unwrap_or_default());
        let codes = word_at(0) << (position % 8);
        if starts_with_two_ones(codes) {
            break;
        }
        let (delta_of_delta, time_width) = short_delta_of_delta(codes);
        let value_code = codes << time_width;
        // All ones if the value has changed, and zero if not.
        let has_changed = (value_code as i64 >> 63) as u64;
        let mut codes_width = time_width + 2;
        if starts_with_two_ones(value_code) {
            if field.set_window_from((value_code << 2 >> (64 - WINDOW_HEADER_BITS)) as u32).is_err() {
                break;
            }
            codes_width += WINDOW_HEADER_BITS;
        } else if field.width == 0 && has_changed != 0 {
            break;
        }

        let start = position as u32 % 8 + codes_width;
        let byte = start as usize / 8 % 8;
        let shift = start % 8;
        let change = if field.width <= BITS_IN_ONE_LOAD {
            // One rotation takes the window's bits to their place in the value.
            word_at(byte).rotate_left(shift.wrapping_sub(field.leading_zeros))
        } else {
            (word_at(byte) << shift | u64::from(bytes[byte + 8]) << shift >> 8) >> field.leading_zeros
        };
        field.bits ^= change & field.mask & has_changed;
        // An unchanged value has a code of only one bit, and no window.
        position += (codes_width - 1 + ((field.width + 1) & has_changed as u32)) as usize;
        *change_out = delta_of_delta;
        *value_out = f64::from_bits(field.bits);
        count += 1;
    }
    stream.position = position;
    *value = field;
    count
}

/// Encodes the data of a chunk, which must have from 1 to 65,535 samples.
pub(super) fn encode(times: &[i64], values: &[f64]) -> Vec<u8> {
    let mut stream = BitWriter::after(&(times.len() as u16).to_be_bytes());
    let mut time = DoubleDelta::starting_at(times[0]);
    let mut value = XorFloat::starting_at(values[0].to_bits());
    stream.put_signed_varint(time.value);
    stream.put(value.bits, 64);
    for nth in 1..times.len() {
        let delta_of_delta = time.advance_to(times[nth]);
        if nth == 1 {
            stream.put_varint(delta_of_delta as u64);
        } else {
            stream.put_signed(delta_of_delta, &TIME_WIDTHS);
        }
        value.write(values[nth].to_bits(), &mut stream);
    }
    stream.finish()
}
