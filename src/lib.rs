//! PromQL and MetricsQL over columns of samples.
//!
//! Put series in a [`SeriesSet`] or behind a [`Source`], compile queries to a [`Plan`], and run it
//! with an [`Executor`], which has an example. For one rollup on plain slices, use the [`kernels`].

mod atomic;
#[cfg(feature = "backfill")]
pub mod backfill;
mod compile;
mod error;
mod exec;
#[cfg(feature = "io")]
pub mod io;
mod labels;
pub mod limits;
pub mod plan;
mod printable;
mod series;
mod spelling;
pub mod stream;
mod sync;
pub mod time;
#[cfg(any(feature = "backfill", feature = "workloads"))]
mod yaml;

pub use compile::workload;
pub use error::{Error, Result, SyntaxError};
pub use exec::{Answer, Cancellation, Executor, Statistics};
pub use labels::{Grouping, Labels, METRIC_NAME, MatchOperator, Matcher};
pub use plan::Plan;
#[cfg(feature = "arrow_60")]
pub use series::arrow_60;
#[cfg(feature = "arrow2")]
pub use series::arrow2_0_18;
pub use series::{
    Batches, ColumnsId, Duplicates, Matrix, ScanRequest, SeriesId, SeriesSet, SeriesSetBuilder, Source,
};
pub use windrow_kernels as kernels;
pub use windrow_kernels::{Backend, Dialect, Function, Grid, Mode, Points, TimeUnit};
