//! Ranks in a short or irregular series: each sample computes its step, with no branch to miss.
//!
//! This turns the search around. The times to rank are `first + i·step`, so the first of them at or after a
//! sample has the index `⌈(timestamp − first) / step⌉`, or 0 if that is negative. Each sample writes the
//! number of samples so far to that slot, and later samples overwrite earlier ones. A running maximum then
//! fills the slots that no sample wrote to. With `first` and `step` both 10:
//!
//! ```text
//! timestamp          3  12  14  38  40
//! samples so far     1   2   3   4   5
//! slot               0   1   1   3   3
//!
//! time              10  20  30  40  50
//! scattered          1   3   0   5   0
//! running maximum    1   3   3   5   5    the ranks
//! ```
//!
//! With many samples a step, most writes would be overwritten. Then only the last sample of each *group* of
//! 16 is scattered, and each time is ranked within its group afterwards.

use crate::rank::rank;
use crate::simd::{
    Backend, LANES, Lanes, Numbers, Ticks, Vector, dispatch, dispatch_widest, inlined, vectorized,
};

/// Below this distance, multiplying by a rounded `1 / step` errs by less than half a tick.
pub(crate) const MAX_EXACT_DISTANCE: u64 = 1 << 49;

/// Whether the timestamps and all `points` times lie so near `first` that scattering is exact.
#[inline(always)]
pub(super) fn is_exact(timestamps: &[i64], first: i64, step: i64, points: usize) -> bool {
    let is_near =
        |timestamp: Option<&i64>| timestamp.is_none_or(|time| time.abs_diff(first) < MAX_EXACT_DISTANCE);
    is_near(timestamps.first())
        && is_near(timestamps.last())
        && step.unsigned_abs().saturating_mul(points as u64) < MAX_EXACT_DISTANCE
}

/// Ranks the times `first + i·step` among `timestamps`, which `skipped` earlier samples precede.
#[inline(never)]
pub(super) fn rank_by_scattering(
    timestamps: &[i64],
    skipped: usize,
    first: i64,
    step: i64,
    ranks: &mut [u32],
    backend: Backend,
) {
    rank_groups::<1>(timestamps.as_chunks().0, skipped, first, step, ranks, backend);
}

/// [`rank_by_scattering`] for many samples a step: it finds each time's group, and then counts within that.
#[inline(always)]
pub(super) fn rank_by_scattering_groups<V: Lanes>(
    timestamps: &[i64],
    skipped: usize,
    first: i64,
    step: i64,
    ranks: &mut [u32],
    backend: Backend,
) {
    const GROUP_LEN: usize = 4 * LANES;
    let (groups, rest) = timestamps.as_chunks::<GROUP_LEN>();
    rank_groups::<GROUP_LEN>(groups, 0, first, step, ranks, backend);
    for (point, slot) in ranks.iter_mut().enumerate() {
        let time = first + point as i64 * step;
        let whole_groups = *slot as usize;
        let within = match groups.get(whole_groups) {
            Some(group) => {
                // A bit for each sample after `time`. The lowest of them is at the rank.
                let later =
                    inlined!(|at: usize| Ticks::<V>::splat(time).lt(Ticks::load(group, at)).bits() << at);
                (later(0) | later(LANES) | later(2 * LANES) | later(3 * LANES)).trailing_zeros() as usize
            }
            None => rank(rest, time),
        };
        *slot = (skipped + whole_groups * GROUP_LEN + within) as u32;
    }
}

/// For each time, `skipped` plus the number of groups that end at or before it.
#[inline(always)]
fn rank_groups<const GROUP_LEN: usize>(
    groups: &[[i64; GROUP_LEN]],
    skipped: usize,
    first: i64,
    step: i64,
    ranks: &mut [u32],
    backend: Backend,
) {
    /// The slots of this many groups are computed in vectors, and then written to one by one.
    const SLOTS_AT_ONCE: usize = 64;

    ranks.fill(0);
    dispatch_widest!(backend, V => {
        let steps_per_tick = V::splat(1.0 / step as f64);
        let half = V::splat(0.5);
        let mut slots = [0_i64; SLOTS_AT_ONCE];
        let mut rank = skipped as u32;
        'scatter: for groups in groups.chunks(SLOTS_AT_ONCE) {
            for at in (0..groups.len()).step_by(V::WIDTH) {
                let last_times = if GROUP_LEN == 1 {
                    Ticks(V::load_padded(groups.as_flattened(), at, first))
                } else {
                    Ticks::from_fn(|lane| groups[(at + lane).min(groups.len() - 1)][GROUP_LEN - 1])
                };
                let distance = (last_times - Ticks::splat(first)).small_to_floats();
                // Rounding this to the nearest integer gives ⌈distance / step⌉. Taking half a tick off keeps
                // a distance of whole steps away from a tie.
                let steps = (distance - half) * steps_per_tick + half;
                Ticks::round(steps.max(V::zero())).0.store(&mut slots, at);
            }
            // A group counts from the first time at or after its end. Later groups overwrite earlier ones.
            for &point in &slots[..groups.len()] {
                // Groups are in time order, so after one that ends past the last time, all do.
                let Some(rank_at_point) = ranks.get_mut(point as usize) else { break 'scatter };
                rank += 1;
                *rank_at_point = rank;
            }
        }
    });
    dispatch!(backend, V => vectorized!(V, fill_by_running_max::<V>(ranks, skipped as u32)));
}

/// Gives each slot that is still zero the rank before it, or `initial` if there is none.
#[inline(always)]
fn fill_by_running_max<V: Lanes>(ranks: &mut [u32], initial: u32) {
    let (vectors, rest) = ranks.as_chunks_mut();
    let mut before = [initial; LANES];
    for vector in vectors {
        before = V::running_max(*vector, before);
        *vector = before;
    }
    let mut rank = before[LANES - 1];
    for slot in rest {
        rank = rank.max(*slot);
        *slot = rank;
    }
}
