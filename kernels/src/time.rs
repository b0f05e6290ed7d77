//! Time units and step grids.

use crate::error::{Error, MAX_POINTS, Result, expect_positive};

/// What one tick of a timestamp or duration stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "the names say it all")]
// As wide as `Facts`, so that `Samples` has no padding to be copied byte by byte.
#[repr(u32)]
#[non_exhaustive]
pub enum TimeUnit {
    #[default]
    Milliseconds,
    Microseconds,
    Nanoseconds,
}

impl TimeUnit {
    /// The ticks in one millisecond.
    #[inline]
    pub const fn per_millisecond(self) -> i64 {
        match self {
            Self::Milliseconds => 1,
            Self::Microseconds => 1_000,
            Self::Nanoseconds => 1_000_000,
        }
    }

    /// `ticks` in seconds. A whole number of milliseconds gives the same bits in every unit.
    #[inline]
    pub fn seconds(self, ticks: i64) -> f64 {
        let converts_exactly = ticks.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS;
        if converts_exactly || ticks % self.per_millisecond() != 0 {
            ticks as f64 / self.per_second()
        } else {
            (ticks / self.per_millisecond()) as f64 / 1e3
        }
    }

    #[inline]
    pub(crate) const fn per_second(self) -> f64 {
        (self.per_millisecond() * 1_000) as f64
    }

    /// The seconds in one tick, rounded.
    #[inline]
    pub(crate) const fn per_tick(self) -> f64 {
        match self {
            Self::Milliseconds => 1e-3,
            Self::Microseconds => 1e-6,
            Self::Nanoseconds => 1e-9,
        }
    }

    /// Prometheus's lookback, and VictoriaMetrics's extra reach and instant step.
    pub(crate) const fn five_minutes(self) -> i64 {
        300_000 * self.per_millisecond()
    }
}

/// The times `start, start + step, … ≤ end` at which a rollup is evaluated.
///
/// ```
/// use windrow_kernels::Grid;
///
/// let grid = Grid::new(100, 135, 15)?;
/// assert_eq!(grid.times().collect::<Vec<_>>(), [100, 115, 130]);
/// # Ok::<(), windrow_kernels::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    start: i64,
    end: i64,
    step: i64,
    points: usize,
}

impl Grid {
    pub(crate) fn expect_few_points(&self) -> Result<()> {
        if self.points() <= MAX_POINTS { Ok(()) } else { Err(Error::TooManyPoints { found: self.points() }) }
    }

    /// The grid from `start` to `end`, with a point every `step`.
    ///
    /// Both ends are included. `end` need not lie on the grid; MetricsQL sees samples up to it.
    ///
    /// For an instant query, pass `start == end`. Its step still matters to MetricsQL.
    ///
    /// # Errors
    ///
    /// [`Error::NotPositive`] if `step` is zero or negative, [`Error::EndBeforeStart`] if `end < start`, and
    /// [`Error::TimeOverflow`] if `end − start` or the number of points overflows.
    pub fn new(start: i64, end: i64, step: i64) -> Result<Self> {
        expect_positive("step", step)?;
        if end < start {
            return Err(Error::EndBeforeStart { start, end });
        }
        let points = end
            .checked_sub(start)
            .and_then(|span| isize::try_from(span / step).ok()?.checked_add(1))
            .ok_or(Error::TimeOverflow)?;
        Ok(Self { start, end, step, points: points.unsigned_abs() })
    }

    /// The first time.
    pub const fn start(&self) -> i64 {
        self.start
    }

    /// The end that was given to [`new`](Self::new), which may lie after the last point.
    pub const fn end(&self) -> i64 {
        self.end
    }

    /// The distance between two times.
    pub const fn step(&self) -> i64 {
        self.step
    }

    /// The number of times, at least one.
    pub const fn points(&self) -> usize {
        self.points
    }

    /// The time of a point, or `None` past the last one.
    pub fn time(&self, point: usize) -> Option<i64> {
        (point < self.points).then(|| self.start + point as i64 * self.step)
    }

    /// Every time, in order.
    pub fn times(&self) -> impl ExactSizeIterator<Item = i64> + DoubleEndedIterator + use<> {
        let Self { start, step, .. } = *self;
        (0..self.points).map(move |point| start + point as i64 * step)
    }
}
