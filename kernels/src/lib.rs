//! SIMD kernels for PromQL and MetricsQL rollups: slices in, slices out.
//!
//! A *rollup* is a function such as `rate(m[5m])` or `max_over_time(m[1h])`. At each time `T` of a regular
//! grid, it turns the samples of one series in the window `(T − w, T]` into one value, or none. This crate
//! computes rollups. It parses no query, reads no file and starts no thread: that is left to the *host*, the
//! program that embeds it.
//!
//! # Evaluating a rollup
//!
//! 1. Validate the timestamps and values of a series once, as [`Samples`].
//! 2. Describe the function, its [`Grid`] and its window once, as a [`Rollup`].
//! 3. Call [`Rollup::evaluate`] for each series. It writes to your memory, a [`PointsMut`] or a
//!    [`PointsBuffer`], and works in a [`Scratch`], of which you keep one per thread.
//!
//! ```
//! use windrow_kernels::{Dialect, Function, Grid, PointsBuffer, Rollup, Samples, Scratch, TimeUnit};
//!
//! let timestamps = [15_000, 30_000, 45_000, 60_000];
//! let samples = Samples::new(&timestamps, &[130.0, 160.0, 190.0, 220.0], TimeUnit::Milliseconds)?;
//!
//! // increase(m[1m]) at 0 s and 60 s
//! let grid = Grid::new(0, 60_000, 60_000)?;
//! let rollup = Rollup::builder(Dialect::PromQl, Function::Increase, grid).window(60_000).build()?;
//!
//! let mut result = PointsBuffer::new(grid.points());
//! rollup.evaluate(samples, result.as_points_mut(), &mut Scratch::new())?;
//! assert_eq!(result.to_vec(), [None, Some(120.0)]);
//! # Ok::<(), windrow_kernels::Error>(())
//! ```
//!
//! # Where to go next
//!
//! - To aggregate across series, as in `sum(rate(…))`: [`Fold`] and [`reduce`].
//! - For many series with the same timestamps: [`SharedWindows`].
//! - For one long series: [`Rollup::split`] for threads, and [`Rollup::tiles`] if it does not fit in memory.
//! - For native histograms and start times: [`mixed`] and [`histogram`].
//! - To keep small states in place of samples, or to add a rollup of your own: [`summary`] and [`pane`].
//! - To test a host against a slow and plain evaluator: [`mod@reference`].
//!
//! # Words used throughout
//!
//! - A *tick* is one unit of a timestamp or duration: see [`TimeUnit`].
//! - A *point* is one time of the grid, counted from 0, or the result at that time.
//! - A *marker* is a [`STALE_MARKER`], the NaN with which Prometheus ends a series.
//! - A [`Dialect`] is PromQL or MetricsQL. One function may follow other rules in each.
//! - A *lane* is one of the numbers in a SIMD vector, and a [`Backend`] is an instruction set.
//! - Two results *have the same bits* if they are identical floats, not merely close ones.
//!
//! # How it works
//!
//! One search finds the first and the last sample of every window (`asof` in the source). What follows
//! depends on the function's [`Class`]. `rate` needs little but the samples at a window's ends (`edge`).
//! `sum_over_time` merges partial results that overlapping windows share (`pane` and `mergeable`).
//! `quantile_over_time` needs all values (`holistic`). `rollup` ties these parts together.

mod asof;
mod buffer;
mod edge;
mod error;
mod evaluation;
mod filter;
mod function;
pub mod histogram;
mod holistic;
mod interrupt;
mod mergeable;
pub mod mixed;
mod named;
pub mod pane;
mod parameter;
mod points;
#[doc(hidden)]
pub mod pointwise;
mod prefetch;
mod rank;
pub mod reduce;
pub mod reference;
mod rollup;
mod samples;
mod simd;
mod sliding_order;
pub mod summary;
mod time;
#[doc(hidden)]
pub mod transform;
mod words;

pub use error::{Error, Result};
pub use function::{Argument, Class, Cost, Dialect, Function, Signature};
pub use parameter::Parameter;
pub use points::{Points, PointsBuffer, PointsMut, validity_words};
pub use rollup::{Fold, Mode, Modifier, Part, Rollup, RollupBuilder, Scratch, SharedWindows, Tile};
pub use samples::{Facts, STALE_MARKER, Samples, is_stale_marker};
pub use simd::Backend;
pub use time::{Grid, TimeUnit};
