//! Reading one sample in every lane, for any width of vector.

use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};

use bytemuck::{cast, cast_slice_mut};

use super::words::Words;
use crate::chunk::xor::Decoder;

/// Why the lanes stopped.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    /// A lane has no sample left.
    OfChunk,
    /// A lane's next time has a long code, or its file is about to end.
    UnusualSample,
    /// A lane read something impossible. The decoders are left as they were.
    Damage,
}

/// The fields of a [`Decoder`] in each lane.
struct State<W> {
    position: W,
    time: W,
    step: W,
    bits: W,
    leading_zeros: W,
    /// How many of a value's bits lie outside its window.
    other_bits: W,
    /// Negative once the lane has read something impossible.
    damage: W,
}

/// Reads the samples of all `lanes` into their rows of the two columns, until one cannot go on.
#[inline(always)]
pub(super) fn read_until_end<W: Words<N>, const N: usize>(
    lanes: &mut [Decoder<'_>; N],
    times: &mut [i64],
    values: &mut [f64],
) -> End
where
    [i64; N]: bytemuck::Pod,
{
    let of_lanes = |field: fn(&Decoder<'_>) -> i64| cast::<_, W>(lanes.each_ref().map(field));
    let mut state = State {
        position: of_lanes(|lane| lane.stream.position as i64),
        time: of_lanes(|lane| lane.time.value),
        step: of_lanes(|lane| lane.time.step),
        bits: of_lanes(|lane| lane.value.bits as i64),
        leading_zeros: of_lanes(|lane| lane.value.leading_zeros.into()),
        other_bits: of_lanes(|lane| (64 - lane.value.width).into()),
        damage: W::zeroed(),
    };
    let streams = lanes.each_ref().map(|lane| lane.stream.bytes);
    let upcoming =
        lanes.each_ref().map(|lane| lane.stream.bytes.as_ptr().wrapping_add(lane.prefetch_distance));
    let first_rows = lanes.each_ref().map(|lane| lane.rows.start);
    let wanted = lanes.iter().map(|lane| lane.rows.len()).min().unwrap_or(0);

    // The results of N steps make a square. Transposed, it has N consecutive samples of each lane.
    let mut square_of_times = [W::zeroed(); N];
    let mut square_of_values = [W::zeroed(); N];
    let mut done = 0;
    loop {
        let mut steps = 0;
        while steps < N.min(wanted - done) && state.read_sample(&streams) {
            square_of_times[steps] = state.time;
            square_of_values[steps] = state.bits;
            steps += 1;
        }
        store(square_of_times, steps, &first_rows, &mut times[done..]);
        store(square_of_values, steps, &first_rows, cast_slice_mut(&mut values[done..]));
        done += steps;
        prefetch(&upcoming, cast(state.position));
        if steps < N {
            break;
        }
    }
    if W::any(state.damage.less(W::zeroed())) {
        return End::Damage;
    }

    let State { position, time, step, bits, leading_zeros, other_bits, .. } = state;
    let [position, time, step, bits, leading_zeros, other_bits] =
        [position, time, step, bits, leading_zeros, other_bits].map(cast::<_, [i64; N]>);
    for (nth, lane) in lanes.iter_mut().enumerate() {
        lane.rows.start += done;
        lane.stream.position = position[nth] as usize;
        (lane.time.value, lane.time.step) = (time[nth], step[nth]);
        lane.value.bits = bits[nth] as u64;
        lane.value.set_window(leading_zeros[nth] as u32, 64 - other_bits[nth] as u32);
    }
    if done < wanted { End::UnusualSample } else { End::OfChunk }
}

/// Asks for the bytes of an upcoming chunk, as far into it as each lane is in its own. The checksum of that
/// chunk would otherwise wait for memory.
#[inline(always)]
fn prefetch<const N: usize>(upcoming: &[*const u8; N], positions: [i64; N]) {
    for lane in 0..N {
        let ahead = upcoming[lane].wrapping_add(positions[lane] as usize / 8);
        // SAFETY: every x86-64 processor has the instruction, and it is only a hint, whatever the address.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(ahead.cast()) };
    }
}

/// Writes the first `steps` vectors of `square` to `column`, each lane's from its row on.
#[inline(always)]
fn store<W: Words<N>, const N: usize>(square: [W; N], steps: usize, rows: &[usize; N], column: &mut [i64])
where
    [i64; N]: bytemuck::Pod,
{
    let by_lane = W::transpose(square);
    for lane in 0..N {
        let samples: [i64; N] = cast(by_lane[lane]);
        // A length that the compiler knows is one store.
        if steps == N {
            column[rows[lane]..][..N].copy_from_slice(&samples);
        } else {
            column[rows[lane]..][..steps].copy_from_slice(&samples[..steps]);
        }
    }
}

impl<W> State<W> {
    /// Reads the next sample of every lane, or changes nothing and returns false.
    #[inline(always)]
    fn read_sample<const N: usize>(&mut self, streams: &[&[u8]; N]) -> bool
    where
        W: Words<N>,
    {
        // Sixteen bytes hold any sample that is read here.
        let Some([first_word, second_word]) = W::load(streams, self.position.shift_right(W::splat(3))) else {
            return false;
        };
        let zero = W::zeroed();
        let skipped = self.position & W::splat(7);
        let codes = first_word.shift_left(skipped);

        // The time is `0`, or `10` and 14 bits that are negative if they are above 2¹³.
        let after_one_bit = codes + codes;
        if W::any((codes & after_one_bit).less(zero)) {
            return false;
        }
        let is_late = codes.less(zero);
        let bias = W::splat((1 << 13) - 1);
        let change_of_step = ((codes.shift_right(W::splat(48)) + bias) & W::splat((1 << 14) - 1)) - bias;
        self.step = self.step + change_of_step.only(is_late);
        let time = self.time + self.step;
        self.damage = W::splat(-1).or_else(time.less(self.time), self.damage);
        self.time = time;

        // The value is `0`, `10` and the window's bits, or `11`, a new window in 5 + 6 bits, and its bits.
        let value_code = codes.shift_left(W::splat(16)).or_else(is_late, after_one_bit);
        let has_changed = value_code.less(zero);
        let has_new_window = (value_code & (value_code + value_code)).less(zero);
        let new_leading_zeros = value_code.shift_right(W::splat(57)) & W::splat(31);
        let new_other_bits = (zero - value_code.shift_right(W::splat(51))) & W::splat(63);
        self.leading_zeros = new_leading_zeros.or_else(has_new_window, self.leading_zeros);
        self.other_bits = new_other_bits.or_else(has_new_window, self.other_bits);
        let trailing_zeros = self.other_bits - self.leading_zeros;
        let lacks_window = W::splat(63) - self.other_bits;
        self.damage = self.damage | (trailing_zeros | lacks_window).only(has_changed);

        let optional_bits = W::splat(15).only(is_late) + W::splat(11).only(has_new_window);
        let start = skipped + W::splat(3) + optional_bits;
        let from_start = first_word.shift_left(start) | second_word.shift_right(W::splat(64) - start);
        let change = from_start.shift_right(self.other_bits).shift_left(trailing_zeros);
        self.bits = self.bits ^ change.only(has_changed);
        let value_bits = (W::splat(65) - self.other_bits).only(has_changed);
        self.position = self.position + W::splat(2) + optional_bits + value_bits;
        true
    }
}
