//! The XOR2 encoding of floats, which also holds start times.
//!
//! It differs from XOR in its codes. From the third sample on, one code covers the time and the value:
//!
//! ```text
//! 0                  the same delta, and the same value
//! 10                 the same delta, and a change of value
//! 110, 1110, 11110   a delta of delta in 13, 20 or 64 bits, and a value as in the second sample
//! 11111              the same delta, and a staleness marker
//! ```
//!
//! A marker does not count as the value before the next one.

use super::bits::{BitReader, BitWriter};
use super::fields::{DoubleDelta, StartTimes, XorFloat};
use crate::error::Damage;
use crate::sample::STALE_MARKER_BITS;

/// The widths of a delta of delta, after a code of two, three and four ones.
const TIME_WIDTHS: [u32; 3] = [13, 20, 64];

/// Gives `visit` the time, the start time and the value of each of `len` samples.
pub(super) fn decode(
    mut stream: BitReader<'_>,
    len: usize,
    mut starts: StartTimes,
    mut visit: impl FnMut(i64, i64, f64),
) -> Result<(), Damage> {
    let mut time = DoubleDelta::default();
    let mut value = XorFloat::starting_at(0);
    for nth in 0..len {
        let bits = match nth {
            0 => {
                time = DoubleDelta::starting_at(stream.signed_varint()?);
                let bits = stream.take(64);
                value = first_value(bits);
                bits
            }
            1 => {
                time.advance(stream.varint()? as i64);
                read_value(&mut value, &mut stream)?
            }
            _ => read_later_sample(&mut time, &mut value, &mut stream)?,
        };
        let start = starts.read(nth, time.value, &mut stream)?;
        visit(time.value, start, f64::from_bits(bits));
    }
    stream.expect_within()
}

fn first_value(bits: u64) -> XorFloat {
    XorFloat::starting_at(if bits == STALE_MARKER_BITS { 0 } else { bits })
}

/// Reads a sample after the second, and returns the bits of its value.
#[inline]
fn read_later_sample(
    time: &mut DoubleDelta,
    value: &mut XorFloat,
    stream: &mut BitReader<'_>,
) -> Result<u64, Damage> {
    let ones = stream.ones(5);
    if let 2..=4 = ones {
        time.advance(stream.twos_complement(TIME_WIDTHS[ones - 2]));
        return read_value(value, stream);
    }
    time.advance(0);
    match ones {
        0 => {}
        1 if stream.take(1) == 0 => value.read_in_window(stream)?,
        1 => value.read_in_new_window(stream)?,
        _ => return Ok(STALE_MARKER_BITS),
    }
    Ok(value.bits)
}

/// Reads `0` for the same value, `10` and a change in the window, `110` and a change in a new window, or
/// `111` for a staleness marker.
#[inline]
fn read_value(value: &mut XorFloat, stream: &mut BitReader<'_>) -> Result<u64, Damage> {
    match stream.ones(3) {
        0 => {}
        1 => value.read_in_window(stream)?,
        2 => value.read_in_new_window(stream)?,
        _ => return Ok(STALE_MARKER_BITS),
    }
    Ok(value.bits)
}

/// Encodes the data of a chunk of 1 to 127 samples.
pub(super) fn encode(times: &[i64], start_times: &[i64], values: &[f64]) -> Vec<u8> {
    let start_header = StartTimes::header_of(start_times.iter().copied());
    let mut stream = BitWriter::after(&[0, times.len() as u8, start_header]);
    let mut starts = StartTimes::new(start_header);
    let mut time = DoubleDelta::starting_at(times[0]);
    let mut value = first_value(values[0].to_bits());
    for nth in 0..times.len() {
        let bits = values[nth].to_bits();
        match nth {
            0 => {
                stream.put_signed_varint(time.value);
                stream.put(bits, 64);
            }
            1 => {
                stream.put_varint(time.advance_to(times[nth]) as u64);
                write_value(bits, &mut value, &mut stream);
            }
            _ => write_later_sample(time.advance_to(times[nth]), bits, &mut value, &mut stream),
        }
        starts.write(nth, times[nth], start_times[nth], &mut stream);
    }
    stream.finish()
}

fn write_later_sample(delta_of_delta: i64, bits: u64, value: &mut XorFloat, stream: &mut BitWriter) {
    if delta_of_delta != 0 {
        let fits = |&width: &u32| matches!(delta_of_delta >> (width - 1), 0 | -1);
        let nth = TIME_WIDTHS.partition_point(|width| !fits(width));
        stream.put_ones(nth + 2, 5);
        stream.put(delta_of_delta as u64, TIME_WIDTHS[nth]);
        write_value(bits, value, stream);
    } else if bits == STALE_MARKER_BITS {
        stream.put_ones(5, 5);
    } else if bits == value.bits {
        stream.put_ones(0, 5);
    } else {
        stream.put_ones(1, 5);
        value.write_change(bits, stream);
    }
}

fn write_value(bits: u64, value: &mut XorFloat, stream: &mut BitWriter) {
    if bits == STALE_MARKER_BITS {
        stream.put_ones(3, 3);
    } else if bits == value.bits {
        stream.put_ones(0, 3);
    } else if value.fits_window(bits) {
        stream.put_ones(1, 3);
        value.write_in_window(bits, stream);
    } else {
        stream.put_ones(2, 3);
        value.write_in_new_window(bits, stream);
    }
}
