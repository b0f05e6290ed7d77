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

/// Fills `times` and `values`, which have the chunk's length.
pub(super) fn decode(mut stream: BitReader<'_>, times: &mut [i64], values: &mut [f64]) -> Result<(), Damage> {
    let mut samples = times.iter_mut().zip(values);
    let Some((first_time, first_value)) = samples.next() else { return Ok(()) };
    let mut time = Stepping::starting_at(stream.signed_varint()?);
    let mut value = Xored::starting_at(stream.take(64));
    (*first_time, *first_value) = (time.value, f64::from_bits(value.bits));
    if let Some((second_time, second_value)) = samples.next() {
        *second_time = time.advance(stream.varint()? as i64);
        *second_value = f64::from_bits(value.read(&mut stream)?);
    }
    for (time_out, value_out) in samples {
        // Most scrapes are on time, and then one load holds the codes of both fields.
        let mut codes = stream.peek_short();
        if codes >> 63 == 0 {
            stream.skip(1);
            codes <<= 1;
            *time_out = time.advance(0);
        } else {
            let width = TIME_WIDTHS[stream.ones(4)];
            *time_out = time.advance(stream.signed(width));
            codes = stream.peek_short();
        }
        if codes >> 63 == 0 {
            stream.skip(1);
        } else {
            stream.skip(2);
            if codes >> 62 == 0b10 {
                value.read_in_window(&mut stream)?;
            } else {
                value.read_in_new_window(&mut stream)?;
            }
        }
        *value_out = f64::from_bits(value.bits);
    }
    stream.expect_within()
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
