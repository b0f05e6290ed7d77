//! Ranks in a regularly scraped series: predict each from the scrape interval, and check it.
//!
//! The *stride* is the number of samples per step. Each rank is guessed to be the previous one plus the
//! stride. A guess `r` for a time is right if `timestamps[r − 1] ≤ time < timestamps[r]`. After a *miss*, a
//! search near the guess finds the rank, and guessing goes on from there. With a sample every 10, one gap,
//! and a step of 20, the stride is 2:
//!
//! ```text
//! position    0   1   2   3   4   5   6   7   8    9   10
//! timestamp   0  10  20  30  40  70  80  90  100  110  120
//!
//! time   guess   check                  rank
//!    5                                  1, by search
//!   25   3       20 ≤ 25 < 30           3
//!   45   5       40 ≤ 45 < 70           5
//!   65   7       80 ≤ 65 fails: a miss  5, by search
//!   85   7       80 ≤ 85 < 90           7
//! ```
//!
//! A check that passes is a predicted branch, so the loads of many checks are in flight at once. The stride
//! need not be whole, so strides and guesses are fixed-point numbers. If about one guess in eight misses, the
//! series is irregular, and the rest is left to `scatter`, unless it is very dense.
//!
//! Three loops make and check the same guesses. Where the stride allows, [`predict_whole_stride`] or
//! [`predict_short_stride`] checks a vector of them at a time. [`predict_one_by_one`] goes on from where the
//! vectors stopped, up to the miss.

use bytemuck::cast;

use super::scatter;
use crate::prefetch::Prefetcher;
use crate::rank::{rank, rank_near};
use crate::simd::{Backend, LANES, Lanes, Mask, Ticks, Vector, dispatch_widest, inlined};

/// Strides and guesses are fixed-point numbers of samples, with this many fractional bits.
const FRACTION_BITS: u32 = 32;
const ONE: u64 = 1 << FRACTION_BITS;

/// Below this many whole samples a step, the samples around a vector of guesses lie close together in memory.
const SHORT_STRIDE_SAMPLES: u64 = 4;

/// From this stride on, scattering handles groups of samples in place of single ones.
const DENSE_STRIDE: u64 = 6 * ONE;

/// Scattering passes over all timestamps. Above this stride, searching after each miss is cheaper.
const MOST_SCATTERED_STRIDE: u64 = 128 * ONE;

/// A series counts as irregular once `misses > FREE_MISSES + ranks done / RANKS_PER_MISS`.
const FREE_MISSES: usize = 8;
const RANKS_PER_MISS: usize = 8;

/// Writes the rank of each time `first + i·step`. Each round of the loop starts from a rank that was
/// searched, and follows predictions until one misses.
#[inline(always)]
pub(super) fn rank_by_prediction<V: Lanes>(
    timestamps: &[i64],
    first: i64,
    step: i64,
    ranks: &mut [u32],
    mut prefetcher: Prefetcher,
    backend: Backend,
) {
    let time_of = |point: usize| first.wrapping_add((point as i64).wrapping_mul(step));
    let rate = ScrapeRate::measure(timestamps, step);
    let stride = rate.stride;
    let mut searched_rank = rank(timestamps, first);
    let mut done = 0;
    let mut misses = 0;
    loop {
        // All times before the next sample have the rank that was searched. That skips a gap in the series.
        let Some(&next_sample) = timestamps.get(searched_rank) else {
            return ranks[done..].fill(searched_rank as u32);
        };
        while done < ranks.len() && time_of(done) < next_sample {
            ranks[done] = searched_rank as u32;
            done += 1;
        }

        // Predict from the last of those times until a guess misses: first in vectors, then one by one.
        // There is such a time, since the one that was searched lies before `next_sample`.
        let times = TimesAfter { last_ranked: time_of(done - 1), step };
        let mut guess = rate.fractional_rank(timestamps, searched_rank, times.last_ranked);
        let unranked = &mut ranks[done..];
        // Vectors serve a stride of exactly 2, 3, 4 … samples, and any other that is short.
        let in_vectors = match (stride / ONE, stride % ONE) {
            (whole_stride @ 2.., 0) => predict_whole_stride::<V>(
                &timestamps[searched_rank..],
                searched_rank,
                whole_stride as u32,
                times,
                unranked,
                &mut prefetcher,
            ),
            (..SHORT_STRIDE_SAMPLES, _) => {
                predict_short_stride(timestamps, guess, stride, times, unranked, &mut prefetcher, backend)
            }
            _ => 0,
        };
        guess += in_vectors as u64 * stride;
        let times = TimesAfter { last_ranked: times.last_ranked + in_vectors as i64 * step, step };
        let one_by_one =
            predict_one_by_one(timestamps, &mut guess, stride, times, &mut unranked[in_vectors..]);
        done += in_vectors + one_by_one;
        if done == ranks.len() {
            return;
        }

        // Search for the rank that was missed. If that happens too often, scatter the remaining samples.
        let time = time_of(done);
        searched_rank = rank_near(timestamps, time, (guess >> FRACTION_BITS) as usize);
        misses += 1;
        if misses > FREE_MISSES + done / RANKS_PER_MISS && stride <= MOST_SCATTERED_STRIDE {
            let remaining = &timestamps[searched_rank..rank(timestamps, time_of(ranks.len() - 1))];
            if scatter::is_exact(remaining, time, step, ranks.len() - done) {
                let unranked = &mut ranks[done..];
                if stride < DENSE_STRIDE {
                    scatter::rank_by_scattering(remaining, searched_rank, time, step, unranked, backend);
                } else {
                    scatter::rank_by_scattering_groups::<V>(
                        remaining,
                        searched_rank,
                        time,
                        step,
                        unranked,
                        backend,
                    );
                }
                return;
            }
        }
    }
}

/// The times that are still to be ranked: `last_ranked + step`, `last_ranked + 2·step`, and so on.
#[derive(Clone, Copy)]
struct TimesAfter {
    last_ranked: i64,
    step: i64,
}

/// Writes ranks for as long as predictions hold, and returns how many. `guess` comes in as the fixed-point
/// rank of the last ranked time, and is left at the guess that missed.
///
/// It is not inlined, since its few variables would then be spilled for the sake of its caller's many.
#[inline(never)]
fn predict_one_by_one(
    timestamps: &[i64],
    guess: &mut u64,
    stride: u64,
    TimesAfter { last_ranked, step }: TimesAfter,
    ranks: &mut [u32],
) -> usize {
    let befores = &timestamps[..timestamps.len() - 1];
    let afters = &timestamps[1..];
    // The guess less one sample, so that it indexes both `befores` and `afters`.
    let mut guess_less_one = guess.wrapping_sub(ONE);
    let mut time = last_ranked;
    let mut done = 0;
    while done < ranks.len() {
        guess_less_one = guess_less_one.wrapping_add(stride);
        time += step;
        let before = (guess_less_one >> FRACTION_BITS) as usize;
        if before >= befores.len() || befores[before] > time || afters[before] <= time {
            break;
        }
        ranks[done] = before as u32 + 1;
        done += 1;
    }
    *guess = guess_less_one.wrapping_add(ONE);
    done
}

/// Writes ranks, the widest vector at a time, until a vector has a miss. Returns how many are right.
/// `last_guess` is the fixed-point rank of the last ranked time.
#[inline(never)]
fn predict_short_stride(
    timestamps: &[i64],
    last_guess: u64,
    stride: u64,
    TimesAfter { last_ranked, step }: TimesAfter,
    ranks: &mut [u32],
    prefetcher: &mut Prefetcher,
    backend: Backend,
) -> usize {
    dispatch_widest!(backend, V => {
        // Each lane is one increment ahead of the lane before.
        let sequence_after = inlined!(|last: i64, increment: i64| {
            Ticks::<V>::splat(last.wrapping_add(increment)) + Ticks::ramp(increment)
        });
        let per_vector = inlined!(|increment: i64| {
            Ticks::<V>::splat(increment.wrapping_mul(V::WIDTH as i64))
        });
        let mut times = sequence_after(last_ranked, step);
        let mut guesses = sequence_after(last_guess as i64, stride as i64);
        let mut local_prefetcher = prefetcher.for_iterations_at_once(V::WIDTH / LANES);
        let mut done = 0;
        for guessed_ranks in ranks.chunks_exact_mut(V::WIDTH) {
            // The upper half of a fixed-point number is its whole part.
            guesses.0.store_upper_halves(guessed_ranks);
            let [before, after] = if stride == ONE {
                let from = (last_guess >> FRACTION_BITS) as usize + done;
                let Some(around) = timestamps.get(from..=from + V::WIDTH) else { break };
                [V::load(around, 0), V::load(around, 1)]
            } else {
                // A guess outside the series reads one sample twice, and fails.
                let pick = inlined!(|back: u32| {
                    V::pick(timestamps, V::picks(guessed_ranks, back, timestamps.len()))
                });
                [pick(1), pick(0)]
            };
            if !all_between(Ticks(before), times, Ticks(after)) {
                break;
            }
            times = times + per_vector(step);
            guesses = guesses + per_vector(stride as i64);
            done += V::WIDTH;
            local_prefetcher.advance();
        }
        prefetcher.catch_up(local_prefetcher);
        done
    })
}

/// Writes ranks, four at a time, until one of four misses. Returns how many. The `stride` is a whole number
/// of samples here, and `later` are the timestamps from position `last_rank` on.
#[inline(always)]
fn predict_whole_stride<V: Lanes>(
    later: &[i64],
    last_rank: usize,
    stride: u32,
    TimesAfter { last_ranked, step }: TimesAfter,
    ranks: &mut [u32],
    prefetcher: &mut Prefetcher,
) -> usize {
    // From here on, `later` starts at the sample before the next guess.
    let mut later = &later[later.len().min(stride as usize - 1)..];
    let samples_per_vector = LANES.saturating_mul(stride as usize);
    let mut times = Ticks::<V>::splat(last_ranked.wrapping_add(step)) + Ticks::ramp(step);
    // Two ranks to a lane, which keeps the compiler from storing them one by one. Only the lower
    // half of the vector is stored.
    let guess = |nth: usize| (last_rank as u32).wrapping_add(stride.wrapping_mul(nth as u32 + 1));
    let mut guesses = V::from_fn(|lane| cast([guess(2 * lane), guess(2 * lane + 1)]));
    let mut done = 0;
    let mut local_prefetcher = *prefetcher;
    for four_ranks in ranks.as_chunks_mut::<LANES>().0 {
        let Some(around) = later.get(..=samples_per_vector) else { break };
        let [before, after] = V::load_pairs(around, stride);
        if !all_between(Ticks(before), times, Ticks(after)) {
            break;
        }
        *four_ranks = cast::<_, [[u32; LANES]; 2]>(guesses)[0];
        guesses = guesses.add_integers(V::splat(cast([samples_per_vector as u32; 2])));
        times = times + Ticks::splat(step.wrapping_mul(LANES as i64));
        later = &later[samples_per_vector..];
        done += LANES;
        local_prefetcher.advance();
    }
    *prefetcher = local_prefetcher;
    done
}

/// The check of a vector of guesses: whether `before ≤ time < after` in every lane.
#[inline(always)]
fn all_between<V: Vector>(before: Ticks<V>, times: Ticks<V>, after: Ticks<V>) -> bool {
    (times.lt(after) & !times.lt(before)).all()
}

/// How fast samples arrive, gaps aside.
struct ScrapeRate {
    samples_per_tick: f64,
    /// Samples per step, in fixed point.
    stride: u64,
}

impl ScrapeRate {
    /// This many scrape intervals are enough to average out jitter.
    const MOST_PROBED_INTERVALS: usize = 64;

    /// A stride that is within one part in this many of a whole number is taken to be whole.
    const WHOLE_STRIDE_PARTS: u64 = 1024;

    /// Times three consecutive runs of samples at the start of the series. It takes the median, since one run
    /// may hold a gap.
    #[inline(always)]
    fn measure(timestamps: &[i64], step: i64) -> Self {
        let intervals = (timestamps.len().saturating_sub(1) / 3).min(Self::MOST_PROBED_INTERVALS);
        let ticks_of_run = |nth: usize| match intervals {
            0 => 1,
            _ => timestamps[(nth + 1) * intervals].abs_diff(timestamps[nth * intervals]),
        };
        let first = ticks_of_run(0);
        let second = ticks_of_run(1);
        let median_ticks = ticks_of_run(2).clamp(first.min(second), first.max(second));
        let samples_per_tick = intervals as f64 / median_ticks.max(1) as f64;
        let samples_per_step = (samples_per_tick * step as f64).min(f64::from(i32::MAX));
        let measured = (samples_per_step * ONE as f64) as u64;
        // Steps are usually a whole number of scrapes; without the noise, predictions never drift.
        let rounded = (measured + ONE / 2) / ONE * ONE;
        let is_nearly_whole = measured.abs_diff(rounded) < rounded / Self::WHOLE_STRIDE_PARTS;
        Self { samples_per_tick, stride: if is_nearly_whole { rounded } else { measured } }
    }

    /// The `rank` of `time` in fixed point, plus the share of a scrape interval that has passed since the
    /// last sample at or before `time`. The cast to `u32` saturates, which keeps that fraction below one.
    /// Before the first sample it is as large as it can be, since the next sample may come at any moment.
    #[inline(always)]
    fn fractional_rank(&self, timestamps: &[i64], rank: usize, time: i64) -> u64 {
        let elapsed = rank.checked_sub(1).map_or(f64::MAX, |last| time.abs_diff(timestamps[last]) as f64);
        let fraction = (elapsed * self.samples_per_tick * ONE as f64) as u32;
        rank as u64 * ONE + u64::from(fraction)
    }
}
