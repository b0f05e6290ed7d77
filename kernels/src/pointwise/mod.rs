//! The arithmetic of the rest of a query: operators, math, histograms and ranking at one point.
//!
//! This module serves the `windrow` crate, which pins this one's version. It is not a stable API,
//! but for the names of [`Math`] and [`Operator`], which that crate exports.

mod bucket;
mod calendar;
mod histogram;
mod histogram_vectors;
mod math;
mod number;
mod operator;
mod quantiles;
mod ranking;

pub use bucket::ClassicBucket;
pub(crate) use bucket::{ORIGIN, coalesce};
pub use histogram::{histogram_fraction, histogram_quantile};
pub use histogram_vectors::BucketColumns;
pub use math::Math;
pub(crate) use number::go_exponent;
pub use number::{format_compact, format_plain};
pub use operator::{Binary, Operator};
pub use quantiles::Quantiles;
pub use ranking::{TopSeries, compare_for_ranking, quantile, quantile_by_rank};
