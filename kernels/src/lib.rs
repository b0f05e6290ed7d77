//! SIMD kernels for PromQL and MetricsQL rollups: slices in, slices out.
//!
//! Validate a series once as [`Samples`], describe a query as a [`Rollup`], and evaluate it into
//! your own memory. The kernels start no thread, and keep their working memory in a [`Scratch`].
//! For native histograms and start times, see [`mixed`].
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
mod upcoming;
mod words;

pub use error::{Error, Result};
pub use function::{Argument, Class, Cost, Dialect, Function, Signature};
pub use parameter::Parameter;
pub use points::{Points, PointsBuffer, PointsMut, validity_words};
pub use rollup::{Fold, Mode, Modifier, Part, Rollup, RollupBuilder, Scratch, SharedWindows, Tile};
pub use samples::{Facts, STALE_MARKER, Samples, is_stale_marker};
pub use simd::Backend;
pub use time::{Grid, TimeUnit};
