//! Ranks in a regularly scraped series: predict each from the scrape interval, and check it.
//!
//! A check that passes is a predicted branch, so the loads of many checks are in flight at once.

use super::scatter;
use crate::rank::{rank, rank_near};
use crate::simd::{LANES, Lanes, Ticks, per_lane};

/// Positions among the samples are fixed-point numbers with this many fractional bits.
const FRACTION: u32 = 32;
const ONE: u64 = 1 << FRACTION;

/// Scattering reads every timestamp. Above this many a step, searching after each miss is cheaper.
const SCATTER_DENSITY: u64 = 16 * ONE;

#[inline(always)]
pub(super) fn rank_all<V: Lanes>(timestamps: &[i64], first: i64, step: i64, ranks: &mut [u32]) {
    let time_of = |point: usize| first.wrapping_add((point as i64).wrapping_mul(step));
    let pace = Pace::measure(timestamps, step);
    let mut found = rank(timestamps, first);
    let (mut done, mut misses) = (0, 0);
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
        done += if pace.stride == ONE {
            follow_in_lockstep::<V>(timestamps, &mut position, time, step, &mut ranks[done..])
        } else {
            follow(timestamps, &mut position, pace.stride, time, step, &mut ranks[done..])
        };
        if done == ranks.len() {
            return;
        }
        let time = time_of(done);
        found = rank_near(timestamps, time, (position >> FRACTION) as usize);
        misses += 1;
        if misses > 8 + done / 8 && pace.stride <= SCATTER_DENSITY {
            let rest = &timestamps[found..rank(timestamps, time_of(ranks.len() - 1))];
            if scatter::fits(rest, time, step, ranks.len() - done) {
                return scatter::rank_all::<V>(rest, found, time, step, &mut ranks[done..]);
            }
        }
    }
}

/// Writes ranks for as long as predictions hold, and leaves `position` at the one that failed.
///
/// Inlined, its few variables would be spilled for the sake of its caller's many.
#[inline(never)]
fn follow(
    timestamps: &[i64],
    position: &mut u64,
    stride: u64,
    mut time: i64,
    step: i64,
    ranks: &mut [u32],
) -> usize {
    let (befores, afters) = (&timestamps[..timestamps.len() - 1], &timestamps[1..]);
    // One sample back, so that it counts among `befores`.
    let (mut at, mut done) = (position.wrapping_sub(ONE), 0);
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

/// [`follow`] for one sample a step, where four checks are two contiguous loads.
#[inline(always)]
fn follow_in_lockstep<V: Lanes>(
    timestamps: &[i64],
    position: &mut u64,
    time: i64,
    step: i64,
    ranks: &mut [u32],
) -> usize {
    let found = (*position >> FRACTION) as usize;
    let befores = timestamps[found..].as_chunks::<LANES>().0;
    let afters = timestamps[found + 1..].as_chunks::<LANES>().0;
    let mut times = Ticks::<V>::splat(time.wrapping_add(step)) + Ticks::ramp(step);
    let mut guesses = per_lane(|lane| (found + 1 + lane) as u32);
    let mut done = 0;
    for ((slots, before), after) in ranks.as_chunks_mut::<LANES>().0.iter_mut().zip(befores).zip(afters) {
        if !(times.lt(Ticks::load(after, 0)) & !times.lt(Ticks::load(before, 0))).all() {
            break;
        }
        *slots = guesses;
        guesses = per_lane(|lane| guesses[lane] + LANES as u32);
        times = times + Ticks::splat(step.wrapping_mul(LANES as i64));
        done += LANES;
    }
    *position += done as u64 * ONE;
    done + follow(timestamps, position, ONE, time + done as i64 * step, step, &mut ranks[done..])
}

/// How fast samples arrive, gaps aside.
struct Pace {
    per_tick: f64,
    /// Samples per step, in fixed point.
    stride: u64,
}

impl Pace {
    /// Takes the median of three stretches, since one may hold a gap. Each is long enough to
    /// average out jitter.
    #[inline(always)]
    fn measure(timestamps: &[i64], step: i64) -> Self {
        let stretch = (timestamps.len().saturating_sub(1) / 3).min(64);
        let span = |nth: usize| match stretch {
            0 => 1,
            _ => timestamps[(nth + 1) * stretch].abs_diff(timestamps[nth * stretch]),
        };
        let (a, b, c) = (span(0), span(1), span(2));
        let per_tick = stretch as f64 / c.clamp(a.min(b), a.max(b)).max(1) as f64;
        let stride = ((per_tick * step as f64).min(f64::from(i32::MAX)) * ONE as f64) as u64;
        // Steps are usually a whole number of scrapes; without the noise, predictions never drift.
        let whole = (stride + ONE / 2) / ONE * ONE;
        Self { per_tick, stride: if stride.abs_diff(whole) < whole / 1024 { whole } else { stride } }
    }

    /// The rank `found` of `time`, plus how much of a scrape interval has passed since that sample.
    #[inline(always)]
    fn position(&self, timestamps: &[i64], found: usize, time: i64) -> u64 {
        let elapsed = found.checked_sub(1).map_or(f64::MAX, |last| time.abs_diff(timestamps[last]) as f64);
        found as u64 * ONE + u64::from((elapsed * self.per_tick * ONE as f64) as u32)
    }
}
