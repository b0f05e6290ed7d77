//! Evaluating many short series as one long one.
//!
//! A short series spends its time on setting up loops, and on waiting for each phase to end. Moved by
//! whole steps to lie end to end, such series share no window, so the usual search and the usual
//! formula give the results of them all.
//!
//! ```text
//! grid   a:   ●●●●       b:  ●●●      c:        ●●●●●
//! pack        ●●●●  ●●●  ●●●●●        each followed by the windows that still hold its end
//! ```
//!
//! That serves every edge function that does not read the time itself. MetricsQL also looks at the samples
//! next to a window, so there a NaN, which it ignores, stands between each two series.

use super::gap_limit::is_never_reached;
use super::{Rollup, metricsql, promql};
use crate::asof::{MAX_EXACT_DISTANCE, Search, WindowEdges, Windows};
use crate::edge::rate::RateHint;
use crate::edge::{NeighbourRules, falls};
use crate::error::Result;
use crate::evaluation::{Evaluation, FormulaBuffers, QuerySettings};
use crate::function::{Class, Dialect, Function};
use crate::points::PointsBuffer;
use crate::prefetch::PrefetchQueue;
use crate::reduce::{Accumulator, PackedSeries};
use crate::samples::{Facts, Samples};
use crate::simd::{Ticks, Vector, WIDEST, dispatch};

/// The most samples of a series that is packed. A longer one is as fast on its own.
pub(super) const MOST_SAMPLES: usize = 63;

/// A pack with this many samples or points is full. It still stays in the first-level cache.
const FULL: usize = 512;

/// The samples that a pack has room for: a full pack, and one more series with its padding.
const ROOM: usize = FULL + 2 * (MOST_SAMPLES + 1) + WIDEST;

/// How one rollup packs series.
#[derive(Clone, Copy, Debug)]
pub(super) struct Packing {
    /// The rollup's windows, and [`PackedSeries::MOST_POINTS`] more on both sides.
    extended: WindowEdges,
    /// Whether a reset would change the formula.
    minds_resets: bool,
    /// For MetricsQL, the points that are left empty before each series to make room for the NaN.
    spacing: Option<usize>,
    /// Whether each series has a gap limit of its own.
    minds_gaps: bool,
}

impl Packing {
    /// `None` if `rollup` cannot be evaluated on packs.
    pub(super) fn of(rollup: &Rollup) -> Option<Self> {
        use Function::*;
        let settings = &rollup.settings;
        let frame = &rollup.frame;
        let edges = frame.edges;
        let reads_time = matches!(
            settings.function,
            Timestamp
                | TimestampWithName
                | TsOfFirstOverTime
                | TsOfLastOverTime
                | TfirstOverTime
                | TlastOverTime
        );
        let is_plain = rollup.signature.class() == Class::Edge
            && settings.function != AbsentOverTime
            && (settings.modifier, settings.at) == (None, None)
            && !frame.per_point
            && !rollup.widens_window();
        // With gaps between windows, a series could reach past the first sample of the next.
        let steps = edges.width / edges.step;
        let fits = (1..PackedSeries::MOST_POINTS as i64).contains(&steps)
            && edges.step < (MAX_EXACT_DISTANCE / (2 * ROOM as u64)) as i64;
        if reads_time || !is_plain || !fits {
            return None;
        }
        let margin = 2 * PackedSeries::MOST_POINTS as i64 * edges.step;
        edges.start(0).checked_sub(margin).and(edges.last_end().checked_add(margin))?;
        let points = edges.points + 2 * PackedSeries::MOST_POINTS;
        let is_metricsql = settings.dialect == Dialect::MetricsQl;
        Some(Self {
            extended: WindowEdges::new(edges.end(0) - margin / 2, edges.step, edges.width, points),
            minds_resets: if is_metricsql {
                rollup.removes_resets
            } else {
                matches!(settings.function, Rate | Increase)
            },
            spacing: is_metricsql.then_some(steps as usize),
            minds_gaps: is_metricsql && !frame.is_instant,
        })
    }
}

/// A *pack*: short series laid end to end, on a grid of its own whose window `p` ends at `p` steps.
#[derive(Debug)]
pub(super) struct Pack {
    timestamps: [i64; ROOM],
    values: [f64; ROOM],
    samples: usize,
    points: usize,
    members: Vec<PackedSeries>,
    results: PointsBuffer,
}

impl Default for Pack {
    fn default() -> Self {
        Self {
            timestamps: [0; ROOM],
            values: [0.0; ROOM],
            samples: 0,
            points: WIDEST,
            members: Vec::new(),
            results: PointsBuffer::default(),
        }
    }
}

impl Pack {
    /// Removes all series. The first points stay unused, as [`Accumulator::add_packed`] requires.
    #[inline]
    pub(super) fn clear(&mut self) {
        self.samples = 0;
        self.points = WIDEST;
        self.members.clear();
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.samples >= FULL || self.points >= FULL
    }

    /// Adds a short series, with distinct timestamps and only the samples that its function sees.
    /// Returns `false` if the series has to be evaluated on its own.
    #[inline(always)]
    pub(super) fn add<V: Vector>(&mut self, packing: &Packing, samples: Samples<'_>) -> bool {
        let timestamps = samples.timestamps;
        let values = &samples.values[..timestamps.len()];
        let Some((&oldest, &newest)) = timestamps.first().zip(timestamps.last()) else {
            return true;
        };
        let extended = packing.extended;
        let live = extended.points_overlapping(oldest, newest);
        let on_grid = live.start.max(PackedSeries::MOST_POINTS)
            ..live.end.min(extended.points - PackedSeries::MOST_POINTS);
        if on_grid.is_empty() {
            return true;
        }
        if live.len() > PackedSeries::MOST_POINTS
            || (packing.minds_resets && falls::<V>(values))
            || (packing.minds_gaps && !is_never_reached::<V>(timestamps, samples.unit))
        {
            return false;
        }
        if let Some(spacing) = packing.spacing {
            self.points += spacing;
            self.push_nan(self.points as i64 * extended.step - extended.width);
        }
        // The shift in time moves the series' first window to the pack's next free point.
        let shift =
            Ticks::<V>::splat((self.points as i64 * extended.step).wrapping_sub(extended.end(live.start)));
        for at in (0..timestamps.len()).step_by(V::WIDTH) {
            let Ticks(shifted) = Ticks(V::load_padded(timestamps, at, 0)) + shift;
            shifted.store(&mut self.timestamps, self.samples + at);
            V::load_padded(values, at, 0.0).store(&mut self.values, self.samples + at);
        }
        self.members.push(PackedSeries {
            from: self.points + (on_grid.start - live.start),
            to: on_grid.start - PackedSeries::MOST_POINTS,
            len: on_grid.len(),
        });
        self.samples += timestamps.len();
        self.points += live.len();
        true
    }

    #[inline(always)]
    fn push_nan(&mut self, time: i64) {
        self.timestamps[self.samples] = time;
        self.values[self.samples] = f64::NAN;
        self.samples += 1;
    }

    /// Evaluates all its series, adds them to `accumulator` in their order, and forgets them.
    pub(super) fn flush(
        &mut self,
        rollup: &Rollup,
        accumulator: &mut Accumulator,
        search: &mut Search,
        buffers: &mut FormulaBuffers,
    ) -> Result<()> {
        let Rollup { settings, frame, .. } = rollup;
        let backend = settings.backend;
        let samples = Samples {
            timestamps: &self.timestamps[..self.samples],
            values: &self.values[..self.samples],
            unit: settings.unit,
            facts: Facts::default(),
        };
        let edges = WindowEdges::new(0, frame.edges.step, frame.edges.width, self.points);
        let ranks = search.scatter(samples.timestamps, edges, backend);
        let windows = Windows {
            samples,
            edges,
            ranks,
            out_offset: 0,
            meter: &rollup.meter(),
            prefetch: &PrefetchQueue::default(),
            backend,
        };
        let gap_limit = if frame.is_instant { frame.nominal_step } else { MAX_EXACT_DISTANCE as i64 };
        let query = QuerySettings {
            dialect: settings.dialect,
            neighbours: NeighbourRules { gap_limit, horizon: None, corrected: rollup.removes_resets },
            origin_shift: 0.0,
            parameters: &[],
            first_point: 0,
            hint: RateHint::NoDrops,
        };
        let mut out = self.results.room(self.points);
        out.clear();
        dispatch!(backend, V => {
            let mut evaluation = Evaluation::<V>::new(query, &windows, out.reborrow(), buffers);
            match settings.dialect {
                Dialect::PromQl => promql::evaluate(settings, settings.function, &mut evaluation),
                Dialect::MetricsQl => metricsql::evaluate(settings, settings.function, &mut evaluation, None),
            }
        })?;
        accumulator.add_packed(out.as_points(), &self.members);
        self.clear();
        Ok(())
    }
}
