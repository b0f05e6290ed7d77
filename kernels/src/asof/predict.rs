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
//! need not be whole, so guesses are kept as fixed-point *positions*. If about one guess in eight misses, the
//! series is irregular, and the rest is left to `scatter`, unless it is very dense.

use bytemuck::cast;

use super::scatter;
use crate::rank::{rank, rank_near};
use crate::simd::{Backend, LANES, Lanes, Mask, Ticks, Vector, dispatch_widest, inlined};
use crate::upcoming::Loader;

/// Positions among the samples are fixed-point numbers with this many fractional bits.
const FRACTION: u32 = 32;
const ONE: u64 = 1 << FRACTION;

/// From this many samples a step on, scattering handles blocks of samples in place of single ones.
const DENSE: u64 = 6 * ONE;

/// Scattering passes over all timestamps. Above this many a step, searching after each miss is cheaper.
const SCATTER_DENSITY: u64 = 128 * ONE;

/// Writes the rank of each time `first + i·step`. Each round of the loop starts from a rank that was
/// searched, and follows predictions until one misses.
#[inline(always)]
pub(super) fn rank_all<V: Lanes>(
    timestamps: &[i64],
    first: i64,
    step: i64,
    ranks: &mut [u32],
    mut loader: Loader,
    backend: Backend,
) {
    let time_of = |point: usize| first.wrapping_add((point as i64).wrapping_mul(step));
    let pace = Pace::measure(timestamps, step);
    let mut found = rank(timestamps, first);
    let mut done = 0;
    let mut misses = 0;
    loop {
        let Some(&next_sample) = timestamps.get(found) else {
            return ranks[done..].fill(found as u32);
        };
        while done < ranks.len() && time_of(done) < next_sample {
            ranks[done] = found as u32;
            done += 1;
        }
        let time = time_of(done - 1);
        let mut position = pace.position(timestamps, found, time);
        let rest = &mut ranks[done..];
        let checked = match (pace.stride / ONE, pace.stride % ONE) {
            (stride @ 2.., 0) => follow_in_lockstep::<V>(
                &timestamps[found..],
                found,
                stride as u32,
                time,
                step,
                rest,
                &mut loader,
            ),
            (..4, _) => {
                follow_closely(timestamps, position, pace.stride, (time, step), rest, &mut loader, backend)
            }
            _ => 0,
        };
        position += checked as u64 * pace.stride;
        done += checked
            + follow(
                timestamps,
                &mut position,
                pace.stride,
                time + checked as i64 * step,
                step,
                &mut rest[checked..],
            );
        if done == ranks.len() {
            return;
        }
        let time = time_of(done);
        found = rank_near(timestamps, time, (position >> FRACTION) as usize);
        misses += 1;
        if misses > 8 + done / 8 && pace.stride <= SCATTER_DENSITY {
            let rest = &timestamps[found..rank(timestamps, time_of(ranks.len() - 1))];
            if scatter::fits(rest, time, step, ranks.len() - done) {
                return match pace.stride {
                    ..DENSE => scatter::rank_all(rest, found, time, step, &mut ranks[done..], backend),
                    _ => scatter::rank_all_dense::<V>(rest, found, time, step, &mut ranks[done..], backend),
                };
            }
        }
    }
}

/// Writes ranks for as long as predictions hold, and leaves `position` at the one that failed.
///
/// It is not inlined, since its few variables would then be spilled for the sake of its caller's many.
#[inline(never)]
fn follow(
    timestamps: &[i64],
    position: &mut u64,
    stride: u64,
    mut time: i64,
    step: i64,
    ranks: &mut [u32],
) -> usize {
    let befores = &timestamps[..timestamps.len() - 1];
    let afters = &timestamps[1..];
    // `at` is the position less one sample, so that it indexes `befores`.
    let mut at = position.wrapping_sub(ONE);
    let mut done = 0;
    while done < ranks.len() {
        (at, time) = (at.wrapping_add(stride), time + step);
        let before = (at >> FRACTION) as usize;
        if before >= befores.len() || befores[before] > time || afters[before] <= time {
            break;
        }
        ranks[done] = before as u32 + 1;
        done += 1;
    }
    *position = at.wrapping_add(ONE);
    done
}

/// [`follow`] for a few samples a step, a whole vector of checks at a time.
#[inline(never)]
fn follow_closely(
    timestamps: &[i64],
    position: u64,
    stride: u64,
    (time, step): (i64, i64),
    ranks: &mut [u32],
    loader: &mut Loader,
    backend: Backend,
) -> usize {
    dispatch_widest!(backend, V => {
        // Each lane is one step ahead of the one before.
        let sequence = inlined!(|start: i64, step: i64| Ticks::<V>::splat(start.wrapping_add(step)) + Ticks::ramp(step));
        let advance = inlined!(|step: i64| Ticks::<V>::splat(step.wrapping_mul(V::WIDTH as i64)));
        let mut times = sequence(time, step);
        let mut positions = sequence(position as i64, stride as i64);
        let mut loading = loader.in_steps_of(V::WIDTH / LANES);
        let mut done = 0;
        for guesses in ranks.chunks_exact_mut(V::WIDTH) {
            positions.0.store_upper_halves(guesses);
            let [before, after] = if stride == ONE {
                let from = (position >> FRACTION) as usize + done;
                let Some(around) = timestamps.get(from..=from + V::WIDTH) else { break };
                [V::load(around, 0), V::load(around, 1)]
            } else {
                // A guess outside the series reads one sample twice, and fails.
                let pick = inlined!(|back: u32| V::pick(timestamps, V::picks(guesses, back, timestamps.len())));
                [pick(1), pick(0)]
            };
            if !(times.lt(Ticks(after)) & !times.lt(Ticks(before))).all() {
                break;
            }
            times = times + advance(step);
            positions = positions + advance(stride as i64);
            done += V::WIDTH;
            loading.step();
        }
        loader.catch_up(loading);
        done
    })
}

/// [`follow`] for a whole number of samples a step, four checks at a time. `later` are the timestamps
/// from rank `found` on.
#[inline(always)]
fn follow_in_lockstep<V: Lanes>(
    later: &[i64],
    found: usize,
    stride: u32,
    time: i64,
    step: i64,
    ranks: &mut [u32],
    loader: &mut Loader,
) -> usize {
    let mut later = &later[later.len().min(stride as usize - 1)..];
    let span = LANES.saturating_mul(stride as usize);
    let mut times = Ticks::<V>::splat(time.wrapping_add(step)) + Ticks::ramp(step);
    // Two ranks to a lane, which keeps the compiler from storing them one by one.
    let guess = |nth: usize| (found as u32).wrapping_add(stride.wrapping_mul(nth as u32 + 1));
    let mut guesses = V::from_fn(|lane| cast([guess(2 * lane), guess(2 * lane + 1)]));
    let mut done = 0;
    let mut loading = *loader;
    for slots in ranks.as_chunks_mut::<LANES>().0 {
        let Some(around) = later.get(..=span) else { break };
        let [before, after] = V::load_pairs(around, stride);
        if !(times.lt(Ticks(after)) & !times.lt(Ticks(before))).all() {
            break;
        }
        *slots = cast::<_, [[u32; LANES]; 2]>(guesses)[0];
        guesses = guesses.add_integers(V::splat(cast([span as u32; 2])));
        times = times + Ticks::splat(step.wrapping_mul(LANES as i64));
        (later, done) = (&later[span..], done + LANES);
        loading.step();
    }
    *loader = loading;
    done
}

/// How fast samples arrive, gaps aside: per tick and per step.
struct Pace {
    per_tick: f64,
    /// Samples per step, in fixed point.
    stride: u64,
}

impl Pace {
    /// Estimates the pace from the median of three stretches at the start of the series, since one may hold a
    /// gap. Each is long enough to average out jitter.
    #[inline(always)]
    fn measure(timestamps: &[i64], step: i64) -> Self {
        let stretch = (timestamps.len().saturating_sub(1) / 3).min(64);
        let span = |nth: usize| match stretch {
            0 => 1,
            _ => timestamps[(nth + 1) * stretch].abs_diff(timestamps[nth * stretch]),
        };
        let a = span(0);
        let b = span(1);
        let c = span(2);
        let per_tick = stretch as f64 / c.clamp(a.min(b), a.max(b)).max(1) as f64;
        let stride = ((per_tick * step as f64).min(f64::from(i32::MAX)) * ONE as f64) as u64;
        // Steps are usually a whole number of scrapes; without the noise, predictions never drift.
        let whole = (stride + ONE / 2) / ONE * ONE;
        Self { per_tick, stride: if stride.abs_diff(whole) < whole / 1024 { whole } else { stride } }
    }

    /// The fixed-point position of `time`: its rank `found`, plus the share of a scrape interval that has
    /// passed since the last sample at or before it.
    #[inline(always)]
    fn position(&self, timestamps: &[i64], found: usize, time: i64) -> u64 {
        let elapsed = found.checked_sub(1).map_or(f64::MAX, |last| time.abs_diff(timestamps[last]) as f64);
        found as u64 * ONE + u64::from((elapsed * self.per_tick * ONE as f64) as u32)
    }
}
