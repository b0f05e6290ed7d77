//! One series on its way to a formula: what is visible, in which tiles, and where the windows are.

use std::ops::Range;

use super::column::SearchedColumn;
use super::gap_limit::gap_limit;
use super::host_windows::HostWindows;
use super::scratch::SeriesScratch;
use super::{Frame, Rollup, TileScratch, metricsql, promql};
use crate::asof::{Search, SeriesId, WindowEdges, Windows};
use crate::edge::rate::RateHint;
use crate::edge::{NeighbourRules, remove_resets};
use crate::error::Result;
use crate::evaluation::{Evaluation, QuerySettings};
use crate::function::{Dialect, Function};
use crate::interrupt::Meter;
use crate::parameter::Parameter;
use crate::points::{PointsMut, WORD};
use crate::prefetch::{PrefetchQueue, PrefetchTarget};
use crate::rank::rank;
use crate::samples::Samples;
use crate::simd::{LANES, Lanes};

/// A tile has at most this many points and about this many samples, so that its working set
/// stays in the second-level cache, and one long series gives threads work to share.
const TILE_POINTS: usize = 4096;
const TILE_SAMPLES: usize = 1 << 16;

/// A tile is at least this many windows long, whatever the limits above, since neighbouring tiles both read
/// the window between them.
const TILE_WINDOWS: usize = 8;

/// The most samples a point for which the next ones are prefetched. With more, most timestamps are never
/// read.
const PREFETCHED_PER_POINT: usize = 8;

/// A tile counts as this many points longer for that limit, so that short series are always prefetched.
const PREFETCH_SLACK_POINTS: usize = 8;

/// A tile prefetches at most this many samples of the next series for each of its own.
const PREFETCHED_PER_SAMPLE: usize = 4;

/// Finding a tile's windows counts as reading one sample in this many.
const SAMPLES_PER_WORK: usize = 16;

/// How many points make a tile, for a series with this many visible `samples`.
#[inline(always)]
pub(super) fn tile_len(edges: WindowEdges, samples: usize) -> usize {
    let mut len = TILE_POINTS;
    if samples > TILE_SAMPLES {
        len = len.min(edges.points.div_ceil(samples / TILE_SAMPLES));
    }
    len.max(edges.capped_steps_per_window().saturating_mul(TILE_WINDOWS)).next_multiple_of(WORD)
}

/// A series with everything decided that depends on the whole query.
#[derive(Clone, Copy)]
pub(crate) struct PreparedSeries<'a> {
    pub(crate) rollup: &'a Rollup,
    pub(crate) frame: &'a Frame,
    /// The windows: those of the frame, unless this series widens them.
    pub(crate) edges: WindowEdges,
    pub(crate) samples: Samples<'a>,
    pub(crate) neighbours: NeighbourRules,
    /// The function's parameters: those of the rollup, unless this is one of several outputs.
    pub(crate) parameters: &'a [Parameter],
    pub(super) ranks: RankSource<'a>,
}

/// Where the ranks of a series' windows come from. Where that fails, they are searched.
#[derive(Clone, Copy)]
pub(super) enum RankSource<'a> {
    /// A search, with an id if other functions of the same samples may share it.
    Searched(Option<SeriesId>),
    Host(&'a HostWindows<'a>),
    Shared(&'a SearchedColumn<'a>),
}

/// A *tile*: a range of the grid that is evaluated at once. Where tiles are cut decides how sums round, so
/// the cuts depend only on the series and the grid.
#[derive(Clone, Debug)]
pub(super) struct TileRange {
    pub(super) points: Range<usize>,
    /// The point at which its output starts. The output may leave out points that have no value.
    pub(super) out_first: usize,
}

impl<'a> PreparedSeries<'a> {
    /// Keeps the samples that the query sees, and does the work that needs all of them.
    #[inline(always)]
    pub(crate) fn prepare<V: Lanes>(
        rollup: &'a Rollup,
        frame: &'a Frame,
        samples: Samples<'a>,
        scratch: &'a mut SeriesScratch,
        meter: &Meter<'_>,
    ) -> Result<Self> {
        let mut series = Self::visible(rollup, frame, samples);
        if rollup.settings.dialect == Dialect::PromQl {
            series.samples.expect_distinct_timestamps()?;
        }
        // The gap limit and the reset corrections come from all visible samples, whatever the tiles.
        if series.is_metricsql_range() {
            series.samples =
                series.samples.without(rollup.unwanted(), rollup.settings.backend, &mut scratch.filtered);
            if rollup.removes_resets {
                series.samples = remove_resets::<V>(series.samples, &mut scratch.corrected, meter)?;
            }
        }
        series.measure_gaps::<V>();
        Ok(series)
    }

    /// The series of those `samples` that the query sees, not yet filtered or corrected.
    #[inline(always)]
    pub(super) fn visible(rollup: &'a Rollup, frame: &'a Frame, samples: Samples<'a>) -> Self {
        let horizon = frame.per_point.then_some(frame.horizon);
        let mut series = Self {
            rollup,
            frame,
            edges: frame.edges,
            samples,
            neighbours: NeighbourRules {
                gap_limit: frame.nominal_step,
                horizon,
                corrected: rollup.removes_resets,
            },
            parameters: &rollup.settings.parameters,
            ranks: RankSource::Searched(None),
        };
        series.samples = if series.is_metricsql_range() {
            frame.visible(&samples)
        } else {
            series.visible_from(frame.edges)
        };
        series
    }

    /// Sets MetricsQL's gap limit, and widens a window that was left out to it.
    #[inline(always)]
    pub(super) fn measure_gaps<V: Lanes>(&mut self) {
        let Self { rollup, frame, .. } = *self;
        if !self.is_metricsql_range() {
            return;
        }
        if !frame.is_instant {
            self.neighbours.gap_limit =
                gap_limit::<V>(self.samples.timestamps, frame.nominal_step, self.samples.unit);
        }
        if rollup.widens_window() {
            self.edges = frame.edges.widened(frame.nominal_step.max(self.neighbours.gap_limit));
        }
    }

    #[inline(always)]
    fn is_metricsql_range(&self) -> bool {
        self.rollup.settings.dialect == Dialect::MetricsQl && !self.frame.per_point
    }

    /// The samples within the frame's horizon and lookahead of the windows at `edges`.
    #[inline(always)]
    fn visible_from(&self, edges: WindowEdges) -> Samples<'a> {
        self.samples.between(edges.end(0) - self.frame.horizon - 1, edges.last_end() + self.frame.lookahead)
    }

    /// The tiles that meet a `span` of the grid.
    #[inline(always)]
    pub(super) fn tiles(&self, span: Range<usize>) -> impl Iterator<Item = TileRange> + use<> {
        let points = self.edges.points;
        let fits_one_tile = points <= TILE_POINTS && self.samples.len() <= TILE_SAMPLES;
        let len = if fits_one_tile { TILE_POINTS } else { tile_len(self.edges, self.samples.len()) };
        let mut first = if fits_one_tile { 0 } else { span.start / len * len };
        std::iter::from_fn(move || {
            let tile = TileRange { points: first..points.min(first + len), out_first: first.max(span.start) };
            first += len;
            (tile.out_first < span.end).then_some(tile)
        })
    }

    /// Evaluates a single-output `function`, which need not be the rollup's own. `out` starts at point
    /// `first`.
    #[inline(always)]
    pub(crate) fn evaluate<V: Lanes>(
        &self,
        function: Function,
        first: usize,
        mut out: PointsMut<'_>,
        scratch: &mut TileScratch,
        meter: &Meter<'_>,
    ) -> Result<()> {
        let is_absent = function == Function::AbsentOverTime;
        let function = if is_absent { Function::PresentOverTime } else { function };
        let end = first + out.values.len();
        let mut rest = out.reborrow();
        for tile in self.tiles(first..end) {
            let out = rest.split_off(tile.points.end.min(end) - tile.out_first);
            self.evaluate_tile::<V>(function, tile, out, scratch, meter)?;
        }
        if is_absent {
            for point in 0..out.values.len() {
                out.set(point, out.as_points().get(point).is_none().then_some(1.0));
            }
        }
        Ok(())
    }

    /// Finds the windows of one tile, and runs the formula of `function` on them.
    pub(super) fn evaluate_tile<V: Lanes>(
        &self,
        function: Function,
        tile: TileRange,
        mut out: PointsMut<'_>,
        scratch: &mut TileScratch,
        meter: &Meter<'_>,
    ) -> Result<()> {
        out.clear();
        let settings = &self.rollup.settings;
        let mut samples = self.seen_from(&tile.points);
        if !self.is_metricsql_range() {
            samples = samples.without(self.rollup.unwanted(), settings.backend, &mut scratch.filtered);
        }
        meter.charge(out.values.len() + samples.len() / SAMPLES_PER_WORK)?;
        let Some(live) = self.live_points(&tile.points, &samples) else {
            return Ok(());
        };
        let prefetch =
            &PrefetchQueue::new(self.prefetch_target(&tile.points, &samples, &mut scratch.next_series));
        let edges = self.edges.slice(live.clone());
        let (ranks, hint) =
            self.rank::<V>(&samples, &tile.points, live.start, edges, &mut scratch.search, prefetch);
        let out_offset = live.start - tile.out_first;
        let windows =
            Windows { samples, edges, ranks, out_offset, meter, prefetch, backend: settings.backend };
        let query = QuerySettings {
            dialect: settings.dialect,
            neighbours: self.neighbours,
            origin_shift: self.frame.origin_shift,
            parameters: self.parameters,
            first_point: self.frame.first_point + live.start,
            hint,
        };
        let mut evaluation = Evaluation::<V>::new(query, &windows, out, &mut scratch.buffers);
        match settings.dialect {
            Dialect::PromQl => promql::evaluate(settings, function, &mut evaluation),
            Dialect::MetricsQl => {
                let corrects_each_point = self.frame.per_point && self.rollup.removes_resets;
                let resets =
                    if corrects_each_point { scratch.resets.find::<V>(&samples, meter)? } else { None };
                metricsql::evaluate(settings, function, &mut evaluation, resets)
            }
        }
    }

    /// The samples that the windows at `points` can see, markers among them.
    #[inline(always)]
    pub(super) fn seen_from(&self, points: &Range<usize>) -> Samples<'a> {
        let edges = self.edges.slice(points.clone());
        if self.is_metricsql_range() {
            let start = rank(self.samples.timestamps, edges.start(0));
            let end = rank(self.samples.timestamps, edges.last_end());
            return self.samples.slice(start.saturating_sub(1)..self.samples.len().min(end + 1));
        }
        if edges.points == self.edges.points { self.samples } else { self.visible_from(edges) }
    }

    /// Those of a tile's `points` whose windows meet its `samples`, and the next ones up to a whole
    /// number of vectors. `None` if there are none.
    #[inline(always)]
    pub(super) fn live_points(&self, points: &Range<usize>, samples: &Samples<'_>) -> Option<Range<usize>> {
        let (&oldest, &newest) = samples.timestamps.first().zip(samples.timestamps.last())?;
        let live = self.edges.slice(points.clone()).points_overlapping(oldest, newest);
        let first = points.start + live.start;
        (!live.is_empty()).then(|| first..points.end.min(first + live.len().next_multiple_of(LANES)))
    }

    /// What to load while a tile is computed: the next tile, or else the next series.
    #[inline(always)]
    fn prefetch_target(
        &self,
        points: &Range<usize>,
        samples: &Samples<'_>,
        next_series: &mut PrefetchTarget,
    ) -> PrefetchTarget {
        let later = samples.timestamps.last().map(|&newest| self.samples.between(newest, i64::MAX));
        match later {
            _ if samples.len() > PREFETCHED_PER_POINT * (points.len() + PREFETCH_SLACK_POINTS) => {
                PrefetchTarget::default()
            }
            Some(later) if points.end < self.edges.points && !later.is_empty() => {
                let target = PrefetchTarget::of(&later).limited(samples.len());
                if matches!(self.ranks, RankSource::Shared(_)) { target.values_only() } else { target }
            }
            _ => std::mem::take(next_series).limited(PREFETCHED_PER_SAMPLE * samples.len()),
        }
    }

    /// The ranks of the windows at `edges`, which start at point `first` in the tile of `points`.
    #[inline(always)]
    fn rank<'b, V: Lanes>(
        &self,
        samples: &Samples<'_>,
        points: &Range<usize>,
        first: usize,
        edges: WindowEdges,
        search: &'b mut Search,
        prefetch: &PrefetchQueue,
    ) -> (&'b [u32], RateHint<'b>)
    where
        'a: 'b,
    {
        let backend = self.rollup.settings.backend;
        let mut series_id = None;
        match self.ranks {
            RankSource::Searched(id) => series_id = id,
            RankSource::Host(host) => {
                if let Some(bounds) = host.within(samples.timestamps, edges.width, first) {
                    return (search.adopt(edges, bounds), RateHint::Nothing);
                }
            }
            RankSource::Shared(column) => {
                if let Some((tile, part)) = column.find(samples.timestamps, points, edges) {
                    return tile.windows_of(part, first, edges, search, backend);
                }
            }
        }
        (search.rank_windows::<V>(samples.timestamps, edges, series_id, prefetch, backend), RateHint::Nothing)
    }
}
