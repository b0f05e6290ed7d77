//! Ranks in a short or irregular series: each sample computes its step, with no branch to miss.

use crate::simd::{LANES, Lanes, Ticks};

/// Below this distance, multiplying by a rounded `1 / step` errs by less than half a tick.
const EXACT_SPAN: u64 = 1 << 49;

#[inline(always)]
pub(super) fn fits(timestamps: &[i64], first: i64, step: i64, points: usize) -> bool {
    let is_near = |timestamp: Option<&i64>| timestamp.is_none_or(|time| time.abs_diff(first) < EXACT_SPAN);
    is_near(timestamps.first())
        && is_near(timestamps.last())
        && step.unsigned_abs().saturating_mul(points as u64) < EXACT_SPAN
}

/// Ranks the times `first + i·step` among `timestamps`, which `skipped` earlier samples precede.
#[inline(always)]
pub(super) fn rank_all<V: Lanes>(
    timestamps: &[i64],
    skipped: usize,
    first: i64,
    step: i64,
    ranks: &mut [u32],
) {
    let per_tick = V::splat(1.0 / step as f64);
    let half = V::splat(0.5);
    ranks.fill(0);
    // A sample counts from the first time at or after it. Later samples overwrite earlier ones.
    let mut mark = crate::simd::inlined!(|times: Ticks<V>, at: usize, lanes: usize| {
        let distance = (times - Ticks::splat(first)).small_to_floats();
        let points = Ticks::round(((distance - half) * per_tick + half).max(V::zero()));
        for (lane, point) in points.to_array().into_iter().enumerate().take(lanes) {
            if let Some(rank) = ranks.get_mut(point as usize) {
                *rank = (skipped + at + lane + 1) as u32;
            }
        }
    });
    let (quads, rest) = timestamps.as_chunks::<LANES>();
    for (index, quad) in quads.iter().enumerate() {
        mark(Ticks::load(quad, 0), index * LANES, LANES);
    }
    if !rest.is_empty() {
        mark(Ticks(V::gather(rest, [0, 1, 2, 3])), quads.len() * LANES, rest.len());
    }
    carry_forward::<V>(ranks, skipped as u32);
}

/// Gives each time that no sample has marked the rank before it, and the first ones `rank`.
#[inline(always)]
pub(crate) fn carry_forward<V: Lanes>(ranks: &mut [u32], rank: u32) {
    let ((quads, rest), mut before) = (ranks.as_chunks_mut(), [rank; LANES]);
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
