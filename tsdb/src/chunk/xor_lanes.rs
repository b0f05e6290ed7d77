//! Decoding up to four XOR chunks side by side, each in a lane of an AVX2 vector.
//!
//! Within a chunk, a sample cannot be found before the one that precedes it has been read. But the chunks of a
//! series do not depend on each other, and a vector has a shift of its own for each lane. So one step takes the
//! next sample of every chunk, with masks in place of all branches. On the jittered counters of
//! `benches/stored_data.py`, reading a block is about 1.5 times as fast with it.
//!
//! A step handles the codes `0` and `10` of a time, and every code of a value. For anything else it stops, and
//! each chunk's [`Decoder`] reads one sample on its own.

#![allow(unsafe_code)]

use std::arch::x86_64::{
    __m256i, _mm256_add_epi64, _mm256_and_si256, _mm256_blendv_epi8, _mm256_castsi256_pd, _mm256_cmpgt_epi64,
    _mm256_movemask_pd, _mm256_or_si256, _mm256_set_epi64x, _mm256_set1_epi64x, _mm256_shuffle_epi8,
    _mm256_slli_epi64, _mm256_sllv_epi64, _mm256_srli_epi64, _mm256_srlv_epi64, _mm256_sub_epi64,
    _mm256_unpackhi_epi64, _mm256_unpacklo_epi64, _mm256_xor_si256,
};

use bytemuck::cast;

use super::xor::Decoder;

const LANES: usize = 4;

/// With fewer chunks than this, their own decoders are as fast.
const LEAST_LANES: usize = 2;

/// Advances `decoders` for as long as enough of them have samples. It stops at damage, which they then find.
pub(super) fn decode_together(decoders: &mut [Decoder<'_>], times: &mut [i64], values: &mut [f64]) {
    if decoders.len() < LEAST_LANES || !is_x86_feature_detected!("avx2") {
        return;
    }
    let mut first = 0;
    loop {
        let mut unfinished = (first..decoders.len()).filter(|&nth| !decoders[nth].rows.is_empty());
        let chosen: [Option<usize>; LANES] = std::array::from_fn(|_| unfinished.next());
        let (Some(earliest), Some(_)) = (chosen[0], chosen[LEAST_LANES - 1]) else { return };
        first = earliest;
        // A spare lane repeats the first.
        let mut lanes = chosen.map(|nth| decoders[nth.unwrap_or(first)].clone());
        // SAFETY: the processor has AVX2.
        let Some(has_stopped) = (unsafe { step_lanes(&mut lanes, times, values) }) else { return };
        for (nth, mut decoder) in chosen.into_iter().flatten().zip(lanes) {
            if has_stopped && decoder.read_sample(times, values).is_err() {
                return;
            }
            decoders[nth] = decoder;
        }
    }
}

/// Reads until a lane has no sample left, and says whether it had to stop before. `None` if a chunk is damaged.
#[target_feature(enable = "avx2")]
fn step_lanes(lanes: &mut [Decoder<'_>; LANES], times: &mut [i64], values: &mut [f64]) -> Option<bool> {
    let all = |number| _mm256_set1_epi64x(number);
    let (add, subtract) = (|a, b| _mm256_add_epi64(a, b), |a, b| _mm256_sub_epi64(a, b));
    let (and, or) = (|a, b| _mm256_and_si256(a, b), |a, b| _mm256_or_si256(a, b));
    let select = |mask, yes, no| _mm256_blendv_epi8(no, yes, mask);
    let starts_with_one = |bits| _mm256_cmpgt_epi64(all(0), bits);
    let any_starts_with_one = |bits| _mm256_movemask_pd(_mm256_castsi256_pd(bits)) != 0;
    let of_lanes = |field: fn(&Decoder<'_>) -> i64| cast::<_, __m256i>(lanes.each_ref().map(field));

    let mut position = of_lanes(|lane| lane.stream.position as i64);
    let mut time = of_lanes(|lane| lane.time.value);
    let mut step = of_lanes(|lane| lane.time.step);
    let mut bits = of_lanes(|lane| lane.value.bits as i64);
    let mut leading_zeros = of_lanes(|lane| lane.value.leading_zeros.into());
    // How many of a value's bits lie outside its window.
    let mut other_bits = of_lanes(|lane| (64 - lane.value.width).into());

    let streams = lanes.each_ref().map(|lane| lane.stream.bytes);
    // A lane's first bit is set once it has read something impossible.
    let mut damage = all(0);
    let wanted = lanes.iter().map(|lane| lane.rows.len()).min()?;
    let first_rows = lanes.each_ref().map(|lane| lane.rows.start);
    let values = &mut values[..times.len()];
    let mut steps = 0;
    while steps < wanted {
        let Some([first_word, second_word]) = load(&streams, cast(_mm256_srli_epi64::<3>(position))) else {
            break;
        };
        let skipped = and(position, all(7));
        let codes = _mm256_sllv_epi64(first_word, skipped);

        // The time is `0`, or `10` and 14 bits that are negative if they are above 2¹³.
        let after_one_bit = _mm256_slli_epi64::<1>(codes);
        if any_starts_with_one(and(codes, after_one_bit)) {
            break;
        }
        let is_late = starts_with_one(codes);
        let shifted = and(add(_mm256_srli_epi64::<48>(codes), all((1 << 13) - 1)), all((1 << 14) - 1));
        step = add(step, and(subtract(shifted, all((1 << 13) - 1)), is_late));
        damage = or(damage, _mm256_cmpgt_epi64(time, add(time, step)));
        time = add(time, step);

        // The value is `0`, `10` and the window's bits, or `11`, a new window in 5 + 6 bits, and its bits.
        let value_code = select(is_late, _mm256_slli_epi64::<16>(codes), after_one_bit);
        let has_changed = starts_with_one(value_code);
        let has_new_window = starts_with_one(and(value_code, _mm256_slli_epi64::<1>(value_code)));
        leading_zeros =
            select(has_new_window, and(_mm256_srli_epi64::<57>(value_code), all(31)), leading_zeros);
        other_bits = select(
            has_new_window,
            and(subtract(all(0), _mm256_srli_epi64::<51>(value_code)), all(63)),
            other_bits,
        );
        let trailing_zeros = subtract(other_bits, leading_zeros);
        let lacks_window = subtract(all(63), other_bits);
        damage = or(damage, and(or(trailing_zeros, lacks_window), has_changed));

        let optional_bits = add(and(is_late, all(15)), and(has_new_window, all(11)));
        let start = add(add(skipped, all(3)), optional_bits);
        let from_start = or(
            _mm256_sllv_epi64(first_word, start),
            _mm256_srlv_epi64(second_word, subtract(all(64), start)),
        );
        let change = _mm256_sllv_epi64(_mm256_srlv_epi64(from_start, other_bits), trailing_zeros);
        bits = _mm256_xor_si256(bits, and(change, has_changed));
        position =
            add(add(add(position, all(2)), optional_bits), and(subtract(all(65), other_bits), has_changed));
        let (lane_times, lane_values): ([i64; LANES], [f64; LANES]) = (cast(time), cast(bits));
        for lane in 0..LANES {
            times[first_rows[lane] + steps] = lane_times[lane];
            values[first_rows[lane] + steps] = lane_values[lane];
        }
        steps += 1;
    }
    if any_starts_with_one(damage) {
        return None;
    }

    let [position, time, step, bits, leading_zeros, other_bits] =
        [position, time, step, bits, leading_zeros, other_bits].map(cast::<_, [i64; LANES]>);
    for (nth, lane) in lanes.iter_mut().enumerate() {
        lane.rows.start += steps;
        lane.stream.position = position[nth] as usize;
        (lane.time.value, lane.time.step) = (time[nth], step[nth]);
        lane.value.bits = bits[nth] as u64;
        lane.value.set_window(leading_zeros[nth] as u32, 64 - other_bits[nth] as u32);
    }
    Some(steps < wanted)
}

/// The 16 bytes at each lane's offset, which hold any sample that a step reads, as two big-endian words.
#[target_feature(enable = "avx2")]
#[inline]
fn load(streams: &[&[u8]; LANES], offsets: [usize; LANES]) -> Option<[__m256i; 2]> {
    let bytes =
        |lane: usize| streams[lane].get(offsets[lane]..offsets[lane] + 16)?.first_chunk::<16>().copied();
    let even: __m256i = cast([bytes(0)?, bytes(2)?]);
    let odd: __m256i = cast([bytes(1)?, bytes(3)?]);
    let (low, high) = (0x0001_0203_0405_0607, 0x0809_0a0b_0c0d_0e0f);
    let reversed = _mm256_set_epi64x(high, low, high, low);
    Some(
        [_mm256_unpacklo_epi64(even, odd), _mm256_unpackhi_epi64(even, odd)]
            .map(|word| _mm256_shuffle_epi8(word, reversed)),
    )
}
