//! Ranks in a short or irregular series: each sample computes its step, with no branch to miss.
//!
//! This turns the search around. The times to rank are `first + i·step`, so the first of them at or after a
//! sample has the index `⌈(timestamp − first) / step⌉`, or 0 if that is negative. Each sample *marks* that
//! slot with the number of samples so far, and later samples overwrite earlier ones. A running maximum then
//! fills the slots that have no mark. With `first` and `step` both 10:
//!
//! ```text
//! timestamp          3  12  14  38  40
//! samples so far     1   2   3   4   5
//! slot               0   1   1   3   3
//!
//! time              10  20  30  40  50
//! marks              1   3   0   5   0
//! running maximum    1   3   3   5   5    the ranks
//! ```
//!
//! With many samples a step, most marks would be overwritten. Then only the last sample of each *block* of 16
//! marks a slot, and each time is ranked within its block afterwards.

use crate::rank::rank;
use crate::simd::{
    Backend, LANES, Lanes, Numbers, Ticks, Vector, dispatch, dispatch_widest, inlined, vectorized,
};

/// Below this distance, multiplying by a rounded `1 / step` errs by less than half a tick.
pub(crate) const EXACT_SPAN: u64 = 1 << 49;

/// Whether the timestamps and all `points` times lie so near `first` that scattering is exact.
#[inline(always)]
pub(super) fn fits(timestamps: &[i64], first: i64, step: i64, points: usize) -> bool {
    let is_near = |timestamp: Option<&i64>| timestamp.is_none_or(|time| time.abs_diff(first) < EXACT_SPAN);
    is_near(timestamps.first())
        && is_near(timestamps.last())
        && step.unsigned_abs().saturating_mul(points as u64) < EXACT_SPAN
}

/// Ranks the times `first + i·step` among `timestamps`, which `skipped` earlier samples precede.
#[inline(never)]
pub(super) fn rank_all(
    timestamps: &[i64],
    skipped: usize,
    first: i64,
    step: i64,
    ranks: &mut [u32],
    backend: Backend,
) {
    rank_blocks::<1>(timestamps.as_chunks().0, skipped, first, step, ranks, backend);
}

/// [`rank_all`] for many samples a step: it finds each time's block, and then counts within that.
#[inline(always)]
pub(super) fn rank_all_dense<V: Lanes>(
    timestamps: &[i64],
    skipped: usize,
    first: i64,
    step: i64,
    ranks: &mut [u32],
    backend: Backend,
) {
    const BLOCK: usize = 4 * LANES;
    let (blocks, rest) = timestamps.as_chunks::<BLOCK>();
    rank_blocks::<BLOCK>(blocks, 0, first, step, ranks, backend);
    for (point, found) in ranks.iter_mut().enumerate() {
        let time = first + point as i64 * step;
        let whole_blocks = *found as usize;
        let within = match blocks.get(whole_blocks) {
            Some(block) => {
                let later =
                    inlined!(|at: usize| Ticks::<V>::splat(time).lt(Ticks::load(block, at)).bits() << at);
                (later(0) | later(LANES) | later(2 * LANES) | later(3 * LANES)).trailing_zeros() as usize
            }
            None => rank(rest, time),
        };
        *found = (skipped + whole_blocks * BLOCK + within) as u32;
    }
}

/// For each time, `skipped` plus the number of blocks that end at or before it.
#[inline(always)]
fn rank_blocks<const BLOCK: usize>(
    blocks: &[[i64; BLOCK]],
    skipped: usize,
    first: i64,
    step: i64,
    ranks: &mut [u32],
    backend: Backend,
) {
    /// The slots of this many blocks are computed in vectors, and then marked one by one.
    const BATCH: usize = 64;

    ranks.fill(0);
    dispatch_widest!(backend, V => {
        let per_tick = V::splat(1.0 / step as f64);
        let half = V::splat(0.5);
        let mut points = [0_i64; BATCH];
        let mut rank = skipped as u32;
        'marking: for blocks in blocks.chunks(BATCH) {
            for at in (0..blocks.len()).step_by(V::WIDTH) {
                let ends = if BLOCK == 1 {
                    Ticks(V::load_padded(blocks.as_flattened(), at, first))
                } else {
                    Ticks::from_fn(|lane| blocks[(at + lane).min(blocks.len() - 1)][BLOCK - 1])
                };
                let distance = (ends - Ticks::splat(first)).small_to_floats();
                Ticks::round(((distance - half) * per_tick + half).max(V::zero())).0.store(&mut points, at);
            }
            // A block counts from the first time at or after its end. Later blocks overwrite earlier ones.
            for &point in &points[..blocks.len()] {
                // Blocks are in time order, so after one that ends past the last time, all do.
                let Some(slot) = ranks.get_mut(point as usize) else { break 'marking };
                rank += 1;
                *slot = rank;
            }
        }
    });
    dispatch!(backend, V => vectorized!(V, carry_forward::<V>(ranks, skipped as u32)));
}

/// The running maximum: gives each slot without a mark the rank before it, or `rank` if there is none.
#[inline(always)]
fn carry_forward<V: Lanes>(ranks: &mut [u32], rank: u32) {
    let (quads, rest) = ranks.as_chunks_mut();
    let mut before = [rank; LANES];
    for quad in quads {
        before = V::running_max(*quad, before);
        *quad = before;
    }
    let mut rank = before[LANES - 1];
    for marked in rest {
        rank = rank.max(*marked);
        *marked = rank;
    }
}
