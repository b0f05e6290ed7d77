//! PromQL and MetricsQL over columns of samples.
//!
//! Put series in a [`SeriesSet`] or leave them in your own [`storage`], compile queries to a [`Plan`], and run it
//! with an [`Executor`], which has an example. For one rollup on plain slices, use the [`kernels`].

mod atomic;
#[cfg(feature = "backfill")]
pub mod backfill;
mod compile;
mod envelope;
mod error;
mod exec;
#[doc(hidden)]
pub mod host;
#[cfg(feature = "remote-read")]
mod http;
#[cfg(feature = "io")]
pub mod io;
mod labels;
pub mod limits;
#[cfg(feature = "backfill")]
mod period;
pub mod plan;
mod printable;
mod series;
mod spelling;
mod stop;
pub mod storage;
pub mod stream;
mod sync;
pub mod time;
#[cfg(any(feature = "backfill", feature = "workloads"))]
mod yaml;

pub use compile::workload;
pub use error::{Error, ErrorKind, Message, Result, Setting, SyntaxError};
pub use exec::{Answer, Executor, Partial, Statistics, Warning, WarningKind};
pub use labels::{Grouping, Labels, METRIC_NAME, MatchOperator, Matcher};
pub use plan::Plan;
#[cfg(feature = "arrow_60")]
pub use series::arrow_60;
#[cfg(feature = "arrow2")]
pub use series::arrow2_0_18;
pub use series::{
    ColumnsId, Duplicates, Matrix, MatrixBuilder, NativeHistogram, SeriesId, SeriesSet, SeriesSetBuilder,
};
pub use stop::Cancellation;
pub use storage::request::ScanRequest;
pub use storage::source::{Batches, Source};
pub use windrow_kernels as kernels;
pub use windrow_kernels::{Backend, Dialect, Function, Grid, Mode, Points, TimeUnit};
