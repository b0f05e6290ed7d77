//! PromQL's `rate` and `increase` of many short series at once.
//!
//! A short series spends its time on setting up loops, and on waiting for each phase to end. Moved by
//! whole steps to lie end to end, the series share no window, and each phase is one loop over them all.
//! The buffers have fixed sizes, so that a mask does for a bounds check.

use super::{Extent, Shortcut};
use crate::asof::{Edges, carry_forward};
use crate::buffer::VectorBuffer;
use crate::reduce::Stretch;
use crate::simd::{LANES, Lanes, Ticks, inlined, per_lane};
use crate::time::TimeUnit;
use crate::upcoming::Lines;

/// With so few series, a pack stays in the first-level cache.
pub(crate) const SERIES: usize = 16;

/// A series with more samples or points is as fast on its own.
pub(crate) const MOST_SAMPLES: usize = 63;
const MOST_POINTS: usize = 48;

/// Room for the samples, and for the points with their padding.
const ROOM: usize = SERIES * (MOST_SAMPLES + 1);

/// Up to this step, times stay below 2⁴⁹, where multiplying by `1 / step` errs by less than half a tick.
const MOST_STEP: i64 = (1 << 49) / ROOM as i64;

#[derive(Debug)]
pub(crate) struct Pack {
    /// Sample `i` is at `i + 1`. Its time counts from point 0 of the pack's own grid.
    times: [f64; ROOM + LANES],
    values: [f64; ROOM + LANES],
    /// For each point, one more than the number of the last sample in the step before it, or zero.
    ranks: [u32; ROOM],
    samples: usize,
    points: usize,
    pub(crate) stretches: Vec<Stretch>,
    /// Each quad's values, and the mask of those that exist.
    pub(crate) results: VectorBuffer,
    /// The columns of the next series. Asking for them all at once would stall.
    pub(crate) following: Vec<Lines>,
}

impl Default for Pack {
    fn default() -> Self {
        let (stretches, results, following) = Default::default();
        let (times, values, ranks) = ([0.0; _], [0.0; _], [0; _]);
        Self { times, values, ranks, samples: 0, points: MOST_POINTS, stretches, results, following }
    }
}

impl Pack {
    /// Whether series can be packed for these windows: each must start where an earlier one ends.
    pub(crate) fn suits(edges: Edges) -> bool {
        edges.step <= MOST_STEP
            && edges.width % edges.step == 0
            && edges.width / edges.step < MOST_POINTS as i64
    }

    /// The first windows start among the empty points that it leaves.
    #[inline]
    pub(crate) fn clear(&mut self) {
        self.ranks[MOST_POINTS..self.points].fill(0);
        (self.samples, self.points) = (0, MOST_POINTS);
        self.stretches.clear();
        self.following.clear();
    }

    /// Takes a series without markers or duplicates, unless it is too long or has a reset.
    #[inline(always)]
    pub(crate) fn add<V: Lanes>(&mut self, timestamps: &[i64], values: &[f64], edges: Edges) -> bool {
        let (len, values) = (timestamps.len(), &values[..timestamps.len()]);
        if len < 2 {
            return true;
        }
        let per_tick = 1.0 / edges.step as f64;
        let Some((first, lead, points)) = place(edges, per_tick, timestamps[0], timestamps[len - 1]) else {
            return false;
        };
        // Vectors of the pack's grid are those of the real one.
        let (first_quad, skipped) = (first.div_euclid(LANES as i64), first.rem_euclid(LANES as i64));
        let quads = (skipped as usize + points).div_ceil(LANES);
        let on_grid = first_quad.max(0)..(first_quad + quads as i64).min(edges.points.div_ceil(LANES) as i64);
        if on_grid.is_empty() {
            return true;
        }
        let origin =
            Ticks::splat(timestamps[0].wrapping_sub((self.points as i64 + skipped) * edges.step + lead));
        let (per_tick, half, before) = (V::splat(per_tick), V::splat(0.5), self.samples);
        let mut copy = inlined!(|at: usize, ticks: Ticks<V>, quad: V, lanes: usize| {
            let (times, at) = ((ticks - origin).small_to_floats(), (before + at) % ROOM + 1);
            self.times[at..at + LANES].copy_from_slice(&times.to_array());
            self.values[at..at + LANES].copy_from_slice(&quad.to_array());
            let points = Ticks::round((times - half) * per_tick + half).to_array();
            (0..lanes).for_each(|lane| self.ranks[points[lane] as usize % ROOM] = (at + lane) as u32);
        });
        let (whole, mut drops) = (len / LANES * LANES, V::mask(false));
        for (nth, (ticks, quad)) in
            timestamps.as_chunks::<LANES>().0.iter().zip(values.as_chunks().0).enumerate()
        {
            copy(nth * LANES, Ticks::load(ticks, 0), V::new(*quad), LANES);
        }
        if whole < len {
            let rest = per_lane(|lane| (whole + lane) as u32);
            copy(whole, Ticks(V::gather(timestamps, rest)), V::gather(values, rest), len - whole);
        }
        let (laters, rest) = values[1..].as_chunks();
        for (&later, &earlier) in laters.iter().zip(values.as_chunks().0) {
            drops = drops | V::new(later).lt(V::new(earlier));
        }
        if drops.any() || (len - rest.len()..len).any(|at| values[at] < values[at - 1]) {
            self.ranks[self.points..][..quads * LANES].fill(0);
            return false;
        }
        let from = (self.points - MOST_POINTS) / LANES + (on_grid.start - first_quad) as usize;
        self.stretches.push(Stretch { from, to: on_grid.start as usize..on_grid.end as usize });
        (self.samples, self.points) = (self.samples + len, self.points + quads * LANES);
        true
    }

    /// Writes the results: `increase`, divided by the window if it is `per_second`.
    #[inline(always)]
    pub(crate) fn evaluate<V: Lanes>(&mut self, edges: Edges, unit: TimeUnit, per_second: bool) {
        carry_forward::<V>(&mut self.ranks[MOST_POINTS..self.points], 0);
        let (ticks_per_second, per_tick) = (unit.per_second(), unit.per_tick());
        let seconds = inlined!(|ticks: V| ticks.div_power_of_ten(ticks_per_second, per_tick));
        let (step, width) = (edges.step as f64, V::splat(edges.width as f64));
        // Dividing by one changes no bit, and keeps a branch out of the loop.
        let divisor = Some(if per_second { unit.seconds(edges.width) } else { 1.0 });
        let starts = self.ranks[MOST_POINTS - (edges.width / edges.step) as usize..].as_chunks::<LANES>().0;
        let ends = self.ranks[MOST_POINTS..self.points].as_chunks::<LANES>().0;
        let (mut end, mut following) =
            (V::from_fn(|lane| (MOST_POINTS + lane) as f64 * step), self.following.iter());
        for ((starts, ends), result) in starts.iter().zip(ends).zip(self.results.room::<V, 2>(ends.len())) {
            let first = inlined!(|column: &[f64; _]| gather::<V>(column, starts, 1));
            let last = inlined!(|column: &[f64; _]| gather::<V>(column, ends, 0));
            let (oldest, newest, change) =
                (first(&self.times), last(&self.times), last(&self.values) - first(&self.values));
            let extent = Extent {
                lead: seconds(oldest - (end - width)),
                span: seconds(newest - oldest),
                trail: seconds(end - newest),
                gaps: V::from_counts(*ends) - V::from_counts(*starts) - V::one(),
            };
            let increase = extent.increase(first(&self.values), change, divisor, Shortcut::Skip);
            *result = [increase, extent.gaps.gt(V::zero())];
            end = end + V::splat(LANES as f64 * step);
            following.next().into_iter().for_each(|column| column.load());
        }
        following.for_each(|column| column.load());
    }
}

#[inline(always)]
fn gather<V: Lanes>(column: &[f64; ROOM + LANES], ranks: &[u32; LANES], offset: usize) -> V {
    V::from_fn(|lane| column[ranks[lane] as usize % ROOM + offset])
}

/// The first point whose window would end at or after the `oldest` sample if the grid had no ends, the
/// time from that end to the sample, and how many points pass before the `newest` has left the windows.
#[inline(always)]
fn place(edges: Edges, per_tick: f64, oldest: i64, newest: i64) -> Option<(i64, i64, usize)> {
    let before_grid = edges.end(0).checked_sub(oldest).filter(|ticks| ticks.unsigned_abs() < 1 << 62)?;
    let (first, lead) = (-before_grid.div_euclid(edges.step), -before_grid.rem_euclid(edges.step));
    let seen = newest.checked_sub(oldest)?.checked_add(lead + edges.width)?;
    let points = ((seen as f64 - 0.5) * per_tick) as i32 as usize;
    (seen <= MOST_POINTS as i64 * edges.step).then(|| (first, lead, points + 1))
}
