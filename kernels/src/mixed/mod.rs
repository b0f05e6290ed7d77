//! Series that have native histograms, or start times.
//!
//! The type belongs to the sample, so one series may hold floats and histograms. Both are in one column of
//! timestamps, and one search serves them all. A [`Directory`] says which samples are histograms, and where
//! their [rows](crate::histogram) lie:
//!
//! ```text
//! timestamps   10      20       30       40
//! values       1.5     -        -        marker
//! directory    float   row 0    row 1    float
//! numbers              [count sum zero buckets…][count sum zero buckets…]
//! ```
//!
//! A host lends its own columns as [`MixedSamples`], or copies samples to a [`MixedBuffer`]. Either way they
//! are validated once, which also finds the counter resets.
//!
//! ```
//! use windrow_kernels::histogram::{Layout, ResetHint};
//! use windrow_kernels::mixed::{Directory, HistogramPoints, MixedSamples};
//! use windrow_kernels::{Dialect, Function, Grid, PointsBuffer, Rollup, Samples, Scratch, TimeUnit};
//!
//! let samples = Samples::new(&[30_000, 60_000], &[0.0; 2], TimeUnit::Milliseconds)?;
//! let layouts = vec![Layout::new(0, 0.0, &[], &[(1, 2)], &[])?];
//! let numbers = [80.0, 200.0, 0.0, 40.0, 40.0, 86.0, 210.0, 0.0, 45.0, 41.0];
//! let directory = Directory::new(samples, layouts, [Some((0, ResetHint::Unknown)); 2], &numbers)?;
//! let series = MixedSamples::new(samples).with_histograms(&directory, &numbers)?;
//!
//! let grid = Grid::new(60_000, 60_000, 1)?;
//! let increase = Rollup::builder(Dialect::PromQl, Function::Increase, grid).window(60_000).build()?;
//! let (mut floats, mut histograms) = (PointsBuffer::new(1), HistogramPoints::new());
//! increase.evaluate_mixed(series, floats.as_points_mut(), &mut histograms, &mut Scratch::new())?;
//! assert_eq!(histograms.get(0).unwrap().to_string(), "{count:12, sum:20, (1,2]:10, (2,4]:2}");
//! # Ok::<(), windrow_kernels::Error>(())
//! ```

mod buffer;
pub(crate) mod change;
mod directory;
mod points;
mod sample;
mod samples;

pub use buffer::MixedBuffer;
pub use directory::Directory;
pub use points::HistogramPoints;
pub use sample::MixedSample;
pub(crate) use samples::FilteredSamples;
pub use samples::MixedSamples;
