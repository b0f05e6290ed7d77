//! Decoding XOR chunks side by side, each in a lane of a vector: four with AVX2, and eight with AVX-512.
//!
//! Within a chunk, a sample cannot be found before the one that precedes it has been read. But the chunks of
//! a series do not depend on each other, and a vector has a shift of its own for each lane. So one round
//! takes the next sample of every chunk, with masks in place of all branches. `benches/stored_data.py` times
//! it.
//!
//! A round handles the codes `0` and `10` of a time, and every code of a value. For anything else it stops,
//! and each chunk's [`XorDecoder`] reads one sample on its own.

#![allow(unsafe_code)]

mod avx2;
mod avx512;
mod decode;
mod words;

use super::xor::XorDecoder;

/// Fewer chunks than this fit in the four lanes of AVX2.
const LEAST_CHUNKS_FOR_AVX512: usize = 5;

/// A single chunk is left to its own decoder.
const LEAST_CHUNKS_FOR_AVX2: usize = 2;

/// Advances `decoders` for as long as two of them have samples. It stops at damage, and leaves it for the
/// decoders to report.
pub(super) fn decode_together(decoders: &mut [XorDecoder<'_>], times: &mut [i64], values: &mut [f64]) {
    if is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512bw") {
        // SAFETY: the processor has these features.
        advance(decoders, LEAST_CHUNKS_FOR_AVX512, times, values, |lanes, times, values| unsafe {
            avx512::run(lanes, times, values)
        });
    }
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        advance(decoders, LEAST_CHUNKS_FOR_AVX2, times, values, |lanes, times, values| unsafe {
            avx2::run(lanes, times, values)
        });
    }
}

/// Gives `run` the first `N` unfinished decoders, again and again, until fewer than `least` are left.
fn advance<const N: usize>(
    decoders: &mut [XorDecoder<'_>],
    least: usize,
    times: &mut [i64],
    values: &mut [f64],
    run: impl Fn(&mut [XorDecoder<'_>; N], &mut [i64], &mut [f64]) -> decode::Stop,
) {
    let mut first = 0;
    loop {
        let mut unfinished = (first..decoders.len()).filter(|&nth| !decoders[nth].rows.is_empty());
        let chosen: [Option<usize>; N] = std::array::from_fn(|_| unfinished.next());
        let (Some(earliest), Some(_)) = (chosen[0], chosen[least - 1]) else { return };
        first = earliest;
        // A spare lane decodes the first chunk again, and writes the same values to the same rows.
        let mut lanes = chosen.map(|nth| decoders[nth.unwrap_or(first)].clone());
        let stop = run(&mut lanes, times, values);
        if stop == decode::Stop::Damage {
            return;
        }
        for (nth, mut decoder) in chosen.into_iter().flatten().zip(lanes) {
            if stop == decode::Stop::LongSample && decoder.read_sample(times, values).is_err() {
                return;
            }
            decoders[nth] = decoder;
        }
    }
}
