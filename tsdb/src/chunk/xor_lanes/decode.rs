//! Reading one sample in every lane, for any width of vector.

use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};

use bytemuck::{cast, cast_slice_mut};

use super::words::WordVector;
use crate::chunk::xor::XorDecoder;

/// Why the lanes stopped.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stop {
    /// A lane has no sample left.
    EndOfChunk,
    /// A lane's next time has a long code, or its file is about to end.
    LongSample,
    /// A lane read something impossible. The decoders are left as they were.
    Damage,
}

/// The fields of an [`XorDecoder`] in each lane.
struct LaneStates<W> {
    /// The position in the stream, in bits.
    position: W,
    time: W,
    delta: W,
    bits: W,
    leading_zeros: W,
    /// How many of a value's bits lie outside its window.
    outside_bits: W,
    /// Negative once the lane has read something impossible.
    damage: W,
}

/// Reads the samples of all `lanes` into their rows of the two columns, until one cannot go on.
#[inline(always)]
pub(super) fn read_until_stop<W: WordVector<N>, const N: usize>(
    lanes: &mut [XorDecoder<'_>; N],
    times: &mut [i64],
    values: &mut [f64],
) -> Stop
where
    [i64; N]: bytemuck::Pod,
{
    let of_lanes = |field: fn(&XorDecoder<'_>) -> i64| cast::<_, W>(lanes.each_ref().map(field));
    let mut state = LaneStates {
        position: of_lanes(|lane| lane.stream.position as i64),
        time: of_lanes(|lane| lane.time.value),
        delta: of_lanes(|lane| lane.time.delta),
        bits: of_lanes(|lane| lane.value.bits as i64),
        leading_zeros: of_lanes(|lane| lane.value.leading_zeros.into()),
        outside_bits: of_lanes(|lane| (64 - lane.value.width).into()),
        damage: W::zeroed(),
    };
    let streams = lanes.each_ref().map(|lane| lane.stream.bytes);
    let later_chunks =
        lanes.each_ref().map(|lane| lane.stream.bytes.as_ptr().wrapping_add(lane.prefetch_distance));
    let first_rows = lanes.each_ref().map(|lane| lane.rows.start);
    let wanted = lanes.iter().map(|lane| lane.rows.len()).min().unwrap_or(0);

    // The results of N rounds make a square. Transposed, it has N consecutive samples of each lane.
    let mut square_of_times = [W::zeroed(); N];
    let mut square_of_values = [W::zeroed(); N];
    let mut done = 0;
    loop {
        let mut rounds = 0;
        while rounds < N.min(wanted - done) && state.read_sample(&streams) {
            square_of_times[rounds] = state.time;
            square_of_values[rounds] = state.bits;
            rounds += 1;
        }
        store(square_of_times, rounds, &first_rows, &mut times[done..]);
        store(square_of_values, rounds, &first_rows, cast_slice_mut(&mut values[done..]));
        done += rounds;
        prefetch(&later_chunks, cast(state.position));
        if rounds < N {
            break;
        }
    }
    if W::any(state.damage.less(W::zeroed())) {
        return Stop::Damage;
    }

    let LaneStates { position, time, delta, bits, leading_zeros, outside_bits, .. } = state;
    let [position, time, delta, bits, leading_zeros, outside_bits] =
        [position, time, delta, bits, leading_zeros, outside_bits].map(cast::<_, [i64; N]>);
    for (nth, lane) in lanes.iter_mut().enumerate() {
        lane.rows.start += done;
        lane.stream.position = position[nth] as usize;
        lane.time.value = time[nth];
        lane.time.delta = delta[nth];
        lane.value.bits = bits[nth] as u64;
        lane.value.set_window(leading_zeros[nth] as u32, 64 - outside_bits[nth] as u32);
    }
    if done < wanted { Stop::LongSample } else { Stop::EndOfChunk }
}

/// Prefetches the bytes of a later chunk, as far into it as each lane is in its own. The checksum of that
/// chunk would otherwise wait for memory.
#[inline(always)]
fn prefetch<const N: usize>(later_chunks: &[*const u8; N], positions: [i64; N]) {
    for lane in 0..N {
        let ahead = later_chunks[lane].wrapping_add(positions[lane] as usize / 8);
        // SAFETY: every x86-64 processor has the instruction, and it is only a hint, whatever the address.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(ahead.cast()) };
    }
}

/// Writes the first `rounds` vectors of `square` to `column`, each lane's from its row on.
#[inline(always)]
fn store<W: WordVector<N>, const N: usize>(
    square: [W; N],
    rounds: usize,
    rows: &[usize; N],
    column: &mut [i64],
) where
    [i64; N]: bytemuck::Pod,
{
    let by_lane = W::transpose(square);
    for lane in 0..N {
        let samples: [i64; N] = cast(by_lane[lane]);
        // A length that the compiler knows is one store.
        if rounds == N {
            column[rows[lane]..][..N].copy_from_slice(&samples);
        } else {
            column[rows[lane]..][..rounds].copy_from_slice(&samples[..rounds]);
        }
    }
}

impl<W> LaneStates<W> {
    /// Reads the next sample of every lane, or changes nothing and returns false.
    #[inline(always)]
    fn read_sample<const N: usize>(&mut self, streams: &[&[u8]; N]) -> bool
    where
        W: WordVector<N>,
    {
        // Sixteen bytes hold any sample that is read here.
        let Some([first_word, second_word]) = W::load(streams, self.position.shift_right(W::splat(3))) else {
            return false;
        };
        let zero = W::zeroed();
        let skipped = self.position & W::splat(7);
        let codes = first_word.shift_left(skipped);

        // The time is `0`, or `10` and 14 bits that are negative if they are above 2¹³.
        // Adding a word to itself shifts it left by one bit, and a word is negative if its first bit is 1.
        let after_one_bit = codes + codes;
        if W::any((codes & after_one_bit).less(zero)) {
            return false;
        }
        let is_late = codes.less(zero);
        let bias = W::splat((1 << 13) - 1);
        let delta_of_delta = ((codes.shift_right(W::splat(48)) + bias) & W::splat((1 << 14) - 1)) - bias;
        self.delta = self.delta + delta_of_delta.masked(is_late);
        let time = self.time + self.delta;
        self.damage = W::splat(-1).blend(time.less(self.time), self.damage);
        self.time = time;

        // The value is `0`, `10` and the window's bits, or `11`, a new window in 5 + 6 bits, and its bits.
        let value_code = codes.shift_left(W::splat(16)).blend(is_late, after_one_bit);
        let has_changed = value_code.less(zero);
        let has_new_window = (value_code & (value_code + value_code)).less(zero);
        let new_leading_zeros = value_code.shift_right(W::splat(57)) & W::splat(31);
        let new_outside_bits = (zero - value_code.shift_right(W::splat(51))) & W::splat(63);
        self.leading_zeros = new_leading_zeros.blend(has_new_window, self.leading_zeros);
        self.outside_bits = new_outside_bits.blend(has_new_window, self.outside_bits);
        let trailing_zeros = self.outside_bits - self.leading_zeros;
        let lacks_window = W::splat(63) - self.outside_bits;
        self.damage = self.damage | (trailing_zeros | lacks_window).masked(has_changed);

        // The codes take three bits if the value has changed, and two if not, besides these.
        let optional_bits = W::splat(15).masked(is_late) + W::splat(11).masked(has_new_window);
        let start = skipped + W::splat(3) + optional_bits;
        let from_start = first_word.shift_left(start) | second_word.shift_right(W::splat(64) - start);
        let change = from_start.shift_right(self.outside_bits).shift_left(trailing_zeros);
        self.bits = self.bits ^ change.masked(has_changed);
        let value_bits = (W::splat(65) - self.outside_bits).masked(has_changed);
        self.position = self.position + W::splat(2) + optional_bits + value_bits;
        true
    }
}
