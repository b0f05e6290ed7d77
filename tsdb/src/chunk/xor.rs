//! The XOR encoding, in which nearly all floats are stored.
//!
//! ```text
//! sample 0   time           value in 64 bits
//! sample 1   step of time   change of value
//! later      change of that step: `0`, or `10`, `110`, `1110`, `1111` and 14, 17, 20, 64 bits; change of value
//! ```

use super::bits::{BitReader, BitWriter};
use super::fields::{Stepping, Xored};
use crate::error::Damage;

const TIME_WIDTHS: [u32; 5] = [0, 14, 17, 20, 64];

/// A load of eight bytes has this many bits after any position within its first byte.
const BITS_IN_ONE_LOAD: u32 = 57;

/// Prometheus rounds away a scrape's jitter of up to 2 ms, so most series have runs of at least this many samples on time.
const ON_TIME_RUN: usize = 8;

/// Fills `times` and `values`, which have the chunk's length, and says whether the times are in order.
pub(super) fn decode(
    mut stream: BitReader<'_>,
    times: &mut [i64],
    values: &mut [f64],
) -> Result<bool, Damage> {
    if times.is_empty() {
        return Ok(true);
    }
    times[0] = stream.signed_varint()?;
    let mut value = Xored::starting_at(stream.take(64));
    values[0] = f64::from_bits(value.bits);
    // Later times are first stored as their changes of step, which leaves the inner loop more registers.
    let mut nth = 1;
    let mut late_samples = 0;
    while nth < times.len() {
        times[nth] = if nth == 1 { stream.varint()? as i64 } else { read_change_of_step(&mut stream) };
        values[nth] = f64::from_bits(value.read(&mut stream)?);
        late_samples += usize::from(nth > 1 && times[nth] != 0);
        nth += 1;
        let (times, values) = (&mut times[nth..], &mut values[nth..]);
        nth += match value.width {
            0 => read_repeats(&mut stream, value.bits, times, values),
            _ if late_samples * ON_TIME_RUN < nth => {
                read_usual_samples::<true>(&mut stream, &mut value, times, values)
            }
            _ => read_usual_samples::<false>(&mut stream, &mut value, times, values),
        };
    }
    stream.expect_within()?;

    let mut time = Stepping::starting_at(times[0]);
    let mut ascends = true;
    for change in &mut times[1..] {
        let previous = time.value;
        *change = time.advance(*change);
        ascends &= previous <= *change;
    }
    Ok(ascends)
}

#[inline(always)]
fn read_change_of_step(stream: &mut BitReader<'_>) -> i64 {
    let codes = stream.peek_short();
    if starts_with_two_ones(codes) {
        let width = TIME_WIDTHS[stream.ones(4)];
        return stream.signed(width);
    }
    let (change, width) = usual_change_of_step(codes);
    stream.skip(width);
    change
}

#[inline(always)]
fn starts_with_two_ones(bits: u64) -> bool {
    bits >= 0b11 << 62
}

/// The change of step that `codes` start with, and its width, if that is `0`, or `10` and 14 bits.
#[inline(always)]
fn usual_change_of_step(codes: u64) -> (i64, u32) {
    // One less than the number is in two's complement.
    let change = ((codes << 2).wrapping_sub(1 << 50) as i64 >> 50) + 1;
    let is_changed = codes as i64 >> 63;
    (change & is_changed, 1 + (is_changed as u32 & 15))
}

/// Reads samples that are on time and have the same value, 32 at a time, and returns their number.
/// Most series never change, and so never have a window.
fn read_repeats(stream: &mut BitReader<'_>, bits: u64, changes: &mut [i64], values: &mut [f64]) -> usize {
    let repeats = changes.len().min(stream.peek().leading_zeros() as usize / 2);
    stream.skip(2 * repeats as u32);
    changes[..repeats].fill(0);
    values[..repeats].fill(f64::from_bits(bits));
    repeats
}

/// Reads samples for as long as the code of their time is `0`, or `10` unless they must be `ON_TIME`. Returns their number.
///
/// Whether a scrape is late and whether a value changes are too random to branch on, so both become masks.
#[inline(never)]
fn read_usual_samples<const ON_TIME: bool>(
    stream: &mut BitReader<'_>,
    value: &mut Xored,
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
        if starts_with_two_ones(codes) || ON_TIME && codes >> 63 == 1 {
            break;
        }
        let (change_of_step, time_width) = if ON_TIME { (0, 1) } else { usual_change_of_step(codes) };
        let value_code = codes << time_width;
        let has_changed = (value_code as i64 >> 63) as u64;
        let mut codes_width = time_width + 2;
        if starts_with_two_ones(value_code) {
            if field.set_window_from((value_code << 2 >> 53) as u32).is_err() {
                break;
            }
            codes_width += 11;
        }

        let start = position as u32 % 8 + codes_width;
        let (byte, shift) = (start as usize / 8 % 8, start % 8);
        let change = if field.width <= BITS_IN_ONE_LOAD {
            // One rotation takes the window's bits to their place in the value.
            word_at(byte).rotate_left(shift.wrapping_sub(field.leading_zeros))
        } else {
            (word_at(byte) << shift | u64::from(bytes[byte + 8]) << shift >> 8) >> field.leading_zeros
        };
        field.bits ^= change & field.mask & has_changed;
        position += (codes_width - 1 + ((field.width + 1) & has_changed as u32)) as usize;
        *change_out = change_of_step;
        *value_out = f64::from_bits(field.bits);
        count += 1;
    }
    stream.position = position;
    *value = field;
    count
}

/// The data of a chunk. There must be a sample, and no more than the header can count.
pub(super) fn encode(times: &[i64], values: &[f64]) -> Vec<u8> {
    let mut stream = BitWriter::after(&(times.len() as u16).to_be_bytes());
    let mut time = Stepping::starting_at(times[0]);
    let mut value = Xored::starting_at(values[0].to_bits());
    stream.put_signed_varint(time.value);
    stream.put(value.bits, 64);
    for nth in 1..times.len() {
        let change_of_step = time.advance_to(times[nth]);
        if nth == 1 {
            stream.put_varint(change_of_step as u64);
        } else {
            stream.put_signed(change_of_step, &TIME_WIDTHS);
        }
        value.write(values[nth].to_bits(), &mut stream);
    }
    stream.finish()
}
