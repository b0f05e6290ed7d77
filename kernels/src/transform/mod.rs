//! The formulas of MetricsQL's transforms and aggregations. Here a NaN is a hole, as it is in that language.
//!
//! This module serves the `windrow` crate, which pins this one's version. It is not a stable API.

mod across_series;
mod along_grid;
mod buckets;
mod random;
mod statistics;

pub use across_series::{Outliers, distinct, mode, shares, squared_distance, zscores};
pub use along_grid::{AlongGrid, NeededHoles};
pub(crate) use buckets::quantile_of_buckets;
pub use buckets::{Buckets, Estimate, accumulate, choose_buckets, has_observations};
pub use random::Distribution;
pub use statistics::{Score, Sorted, agree, total};

pub use crate::rollup::steady::Steady;
pub use crate::rollup::vmrange::{vmrange_label, vmrange_of};
