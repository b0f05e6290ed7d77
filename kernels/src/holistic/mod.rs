//! Rollups that need all of a window's values.

mod distribution;
mod quantile;
mod smoothing;

pub(crate) use distribution::{distinct, mad, mad_of, mode, outlier_iqr};
pub(crate) use quantile::{QuantileRank, quantile, quantile_by_rank, quantile_of};
pub(crate) use smoothing::{double_exponential_smoothing, holt_winters, smooth_promql};
