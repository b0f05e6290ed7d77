//! Aggregations across series, folded one series at a time.

mod histogram_sums;
mod histograms;
mod states;
mod words;

use self::histogram_sums::HistogramSums;
use self::states::{CacheLine, CountedProduct, StateLoops, geomean, variance};
use crate::error::{Error, Result, expect_len};
use crate::function::Dialect;
use crate::pane::states::{Count, Extreme, Greatest, Least, Mean, Square, Sum, Value, Variance};
use crate::points::{Points, PointsMut, WORD, expect_span, low_bits, nan_bits, validity_words};
use crate::rollup::Mode;
use crate::simd::{Backend, Mask, Numbers, Vector, WIDEST, dispatch_widest, inlined};

crate::named_enum! {
    /// An aggregation that needs only a small state per point.
    pub enum Reducer {
        Sum = "sum",
        Avg = "avg",
        Min = "min",
        Max = "max",
        Count = "count",
        Group = "group",
        Stddev = "stddev",
        Stdvar = "stdvar",
        Sum2 = "sum2",
        Geomean = "geomean",
    }
}

/// Compiles `$body` once for each reducer and back end, and runs the copy that fits the accumulator.
///
/// In the body, `$vector` is the back end's vector type, `$loops` is the [`StateLoops`] of the reducer's
/// state, and `$finish` is the formula that turns such a state into a result. Each `arm!` below gives the
/// state, how many numbers it has, and that formula.
#[rustfmt::skip] // It indents the inner macro further on each run.
macro_rules! with_state_loops {
    ($accumulator:expr, $vector:ident, |$loops:ident, $finish:pat_param| $body:expr) => {{
        macro_rules! arm {
            ($state:expr, $n:literal, $formula:expr) => {
                dispatch_widest!($accumulator.backend, $vector => {
                    let $loops = StateLoops::<_, $n>($state);
                    let $finish = inlined!($formula);
                    $body
                })
            };
        }
        // In MetricsQL the variance of a group of one series is 0, even of an infinity. In a larger
        // group an infinity gives no point, even where the other series have none.
        let single_is_zero = $accumulator.dialect == Dialect::MetricsQl
            && ($accumulator.mode == Mode::PerPoint || $accumulator.members <= 1);
        match $accumulator.reducer {
            Reducer::Sum => arm!(Sum(Value), 2, |state: [$vector; 2]| Sum::total(state)),
            Reducer::Sum2 => arm!(Sum(Square), 2, |state: [$vector; 2]| Sum::total(state)),
            Reducer::Avg => arm!(Mean, 5, |state: [$vector; 5]| Mean::mean(state)),
            Reducer::Min => arm!(Extreme(Least), 1, |[least]: [$vector; 1]| least),
            Reducer::Max => arm!(Extreme(Greatest), 1, |[greatest]: [$vector; 1]| greatest),
            Reducer::Count => arm!(Count, 1, |[count]: [$vector; 1]| count),
            Reducer::Group => arm!(Count, 1, |_: [$vector; 1]| $vector::one()),
            Reducer::Stdvar => arm!(Variance, 4, |state: [$vector; 4]| variance(state, single_is_zero)),
            Reducer::Stddev => {
                arm!(Variance, 4, |state: [$vector; 4]| variance(state, single_is_zero).sqrt())
            }
            Reducer::Geomean => arm!(CountedProduct, 2, |state: [$vector; 2]| geomean(state)),
        }
    }};
}

/// The aggregate of one group of series, at every point of a grid.
///
/// The bits of the result depend on the order of additions and merges, and on nothing else.
///
/// ```
/// use windrow_kernels::reduce::{Accumulator, Reducer};
/// use windrow_kernels::{Backend, Dialect, PointsBuffer};
///
/// let mut sum = Accumulator::new(Reducer::Sum, Dialect::PromQl, 3, Backend::detect());
/// sum.add(PointsBuffer::from_iter([Some(1.0), Some(2.0), None]).as_points())?;
/// sum.add(PointsBuffer::from_iter([Some(4.0), None, None]).as_points())?;
///
/// let mut out = PointsBuffer::new(3);
/// sum.finish(out.as_points_mut())?;
/// assert_eq!(out.to_vec(), [Some(5.0), Some(2.0), None]);
/// # Ok::<(), windrow_kernels::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Accumulator {
    reducer: Reducer,
    dialect: Dialect,
    backend: Backend,
    points: usize,
    /// The states: for each eight points, one cache line per number of the state.
    lines: Vec<CacheLine>,
    /// The points at which a series has been added. Where a word is zero, the states are empty, so
    /// the work of short-lived series does not grow with the grid.
    present: Vec<u64>,
    mode: Mode,
    /// How many series with a point have been added. Only MetricsQL's variance counts them.
    members: usize,
    /// The sums of histograms, once one has been added.
    histograms: Option<Box<HistogramSums>>,
}

/// One series among packed results: `len` points from `from` on, which belong at point `to`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PackedSeries {
    pub(crate) from: usize,
    pub(crate) to: usize,
    pub(crate) len: usize,
}

impl PackedSeries {
    /// The most points of one series. Wherever it starts in a vector, its bits fit in a word.
    pub(crate) const MOST_POINTS: usize = WORD - WIDEST;
}

impl Accumulator {
    /// The most bytes that an accumulator takes per point.
    pub const BYTES_PER_POINT: usize = 41;

    /// The aggregate of no series.
    pub fn new(reducer: Reducer, dialect: Dialect, points: usize, backend: Backend) -> Self {
        let mut accumulator = Self {
            reducer,
            dialect,
            backend,
            points: 0,
            lines: Vec::new(),
            present: Vec::new(),
            mode: Mode::Range,
            members: 0,
            histograms: None,
        };
        accumulator.reset(reducer, dialect, points, backend);
        accumulator
    }

    /// Makes this accumulator what [`new`](Self::new) would give, and reuses its memory.
    pub fn reset(&mut self, reducer: Reducer, dialect: Dialect, points: usize, backend: Backend) {
        if self.reducer != reducer || self.points != points {
            self.reducer = reducer;
            self.points = points;
            self.lines.resize(points.div_ceil(WIDEST) * self.numbers_per_state(), CacheLine::default());
            self.present.clear();
            // Every state is marked as used, so that the loop below empties it.
            self.present.resize(validity_words(points), u64::MAX);
        }
        self.dialect = dialect;
        self.backend = backend;
        self.mode = Mode::Range;
        self.members = 0;
        self.histograms = None;
        with_state_loops!(self, V, |loops, _| {
            for (states, present) in loops.by_word_mut(&mut self.lines).zip(&mut self.present) {
                if std::mem::take(present) != 0 {
                    loops.clear::<V>(states);
                }
            }
        });
    }

    /// With [`Mode::PerPoint`], each point is aggregated as if it were the only one. That matters only
    /// to MetricsQL's variance of an infinity. The default is [`Mode::Range`].
    pub fn set_mode(&mut self, mode: Mode) {
        self.mode = mode;
    }

    /// Adds one series. In MetricsQL, NaN is no point.
    ///
    /// # Errors
    ///
    /// [`Error::Length`] unless `series` has as many points as the accumulator.
    #[inline]
    pub fn add(&mut self, series: Points<'_>) -> Result<()> {
        expect_len("points", self.points, series.len())?;
        self.add_span(0, series)
    }

    /// [`add`](Self::add) for a series that has points only in a [span](crate::Rollup::span) of the
    /// grid, which starts at point `first`.
    ///
    /// # Errors
    ///
    /// [`Error::WrongSpan`] unless the points lie on the grid and `first` is a multiple of 64.
    pub fn add_span(&mut self, first: usize, series: Points<'_>) -> Result<()> {
        expect_span(first, series.len(), self.points)?;
        let skips_nan = self.dialect == Dialect::MetricsQl;
        let has_point = with_state_loops!(self, V, |loops, _| {
            let mut any_valid = 0;
            let words = series.values.chunks(WORD).zip(series.validity);
            let states = loops.by_word_mut(&mut self.lines).zip(&mut self.present).skip(first / WORD);
            for ((values, &valid), (states, present)) in words.zip(states) {
                let mut valid = valid & low_bits(values.len());
                if skips_nan && valid != 0 {
                    valid &= !nan_bits::<V>(values);
                }
                *present |= valid;
                any_valid |= valid;
                loops.add::<V>(states, values, valid);
            }
            any_valid != 0
        });
        self.count_members(usize::from(has_point));
        Ok(())
    }

    #[inline]
    fn count_members(&mut self, members: usize) {
        if self.dialect == Dialect::MetricsQl && matches!(self.reducer, Reducer::Stddev | Reducer::Stdvar) {
            self.members = self.members.saturating_add(members);
        }
    }

    pub(crate) const fn points(&self) -> usize {
        self.points
    }

    pub(crate) const fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// Adds several series whose points lie in `packed`. No series may start within its first eight points,
    /// or in MetricsQL have a NaN.
    pub(crate) fn add_packed(&mut self, packed: Points<'_>, all_series: &[PackedSeries]) {
        let members = with_state_loops!(self, V, |loops, _| {
            let mut members = 0;
            let states = loops.by_line_mut(&mut self.lines);
            let mut present = PointsMut { values: &mut [], validity: &mut self.present };
            for &PackedSeries { from, to, len } in all_series {
                let valid = packed.bits(from, len);
                let lane = to % WIDEST;
                // The values are read from `lane` points earlier, so that they line up with the states.
                let values = &packed.values[from - lane..];
                loops.add_some::<V>(&mut states[to / WIDEST..], values, valid << lane);
                present.set_bits(to, valid);
                members += usize::from(valid != 0);
            }
            members
        });
        self.count_members(members);
    }

    /// Adds all the series of another accumulator with the same settings.
    ///
    /// The [mode](Self::set_mode) of `other` does not matter. Only [`finish`](Self::finish) reads the mode,
    /// so the result follows that of this accumulator.
    ///
    /// # Errors
    ///
    /// [`Error::Length`] if `other` has another number of points, and [`Error::Unsupported`] if it has
    /// another reducer or dialect.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        expect_len("points", self.points, other.points)?;
        if self.reducer != other.reducer || self.dialect != other.dialect {
            let reason = "cannot merge an accumulator with other settings";
            return Err(Error::Unsupported { function: self.reducer.name(), reason });
        }
        self.members = self.members.saturating_add(other.members);
        self.merge_histograms(other, |_| true);
        with_state_loops!(self, V, |loops, _| {
            let ours = loops.by_word_mut(&mut self.lines).zip(&mut self.present);
            let theirs = loops.by_word(&other.lines).zip(&other.present);
            for ((states, present), (their_states, &their_present)) in ours.zip(theirs) {
                if their_present != 0 {
                    *present |= their_present;
                    loops.merge::<V>(states, their_states);
                }
            }
        });
        Ok(())
    }

    /// Forgets the points whose bit is not set in `kept`, which has a bit for each point.
    ///
    /// # Errors
    ///
    /// [`Error::Length`] if it has another number of words.
    #[doc(hidden)]
    pub fn retain(&mut self, kept: &[u64]) -> Result<()> {
        expect_len("validity words", self.present.len(), kept.len())?;
        for (present, kept) in self.present.iter_mut().zip(kept) {
            *present &= kept;
        }
        // Reading the words into a new accumulator leaves the states of absent points empty.
        let mut rest = Self::new(self.reducer, self.dialect, self.points, self.backend);
        rest.set_words(&self.to_words())?;
        rest.merge_histograms(self, |point| kept[point / WORD] >> (point % WORD) & 1 == 1);
        *self = rest;
        Ok(())
    }

    fn numbers_per_state(&self) -> usize {
        with_state_loops!(self, V, |loops, _| loops.numbers())
    }

    /// Writes the aggregate to `out`. A point at which no series had a value gets none.
    ///
    /// # Errors
    ///
    /// [`Error::Length`] unless `out` has as many points as the accumulator.
    pub fn finish(&self, out: PointsMut<'_>) -> Result<()> {
        expect_len("output points", self.points, out.values.len())?;
        self.finish_span(0, out)
    }

    /// [`finish`](Self::finish) for the points from `first` on.
    ///
    /// # Errors
    ///
    /// As for [`add_span`](Self::add_span).
    pub fn finish_span(&self, first: usize, out: PointsMut<'_>) -> Result<()> {
        expect_span(first, out.values.len(), self.points)?;
        let nan_is_a_value = self.dialect == Dialect::PromQl;
        with_state_loops!(self, V, |loops, finish| {
            let states = loops.by_word(&self.lines).zip(&self.present).skip(first / WORD);
            let words = out.values.chunks_mut(WORD).zip(&mut *out.validity);
            for ((values, valid), (states, &present)) in words.zip(states) {
                *valid = present & low_bits(values.len());
                let len = if present == 0 { 0 } else { values.len() };
                for at in (0..len).step_by(V::WIDTH) {
                    let results = finish(loops.load::<V>(&states[at / WIDEST], at % WIDEST));
                    results.store_clipped(values, at);
                    let is_no_point = results.is_nan() & V::mask(!nan_is_a_value);
                    *valid &= !(u64::from(is_no_point.bits()) << at);
                }
            }
        });
        if let Some(histograms) = &self.histograms {
            for (word, valid) in (first / WORD..).zip(out.validity) {
                *valid &= !histograms.word(word);
            }
        }
        Ok(())
    }
}
