//! PromQL and MetricsQL over columns of samples.
//!
//! windrow is a query engine to embed. You give it time series and query text, and it gives each query's
//! value at each time of a grid. It is no database: the series stay in your memory, files or storage.
//!
//! # The main types, in the order of use
//!
//! 1. A [`SeriesSet`] holds series, each of which is [`Labels`] and samples. Make one with a
//!    [`SeriesSetBuilder`]. To leave the series where they are, implement [`Source`] or [`storage::Storage`]
//!    instead.
//! 2. A [`Plan`] is one or more compiled queries of a [`Dialect`]. Get one from [`Plan::compile`], and run it
//!    as often as you like.
//! 3. A [`Grid`] is the times to evaluate at: a start, an end and a step, in milliseconds.
//! 4. An [`Executor`] runs a plan on the series and a grid. Its page has a complete example.
//! 5. The [`Answer`] has a [`Matrix`] for each query, with a row per series and a *point* per time of the
//!    grid.
//!
//! What fails gives an [`Error`], whose [`kind`](Error::kind) tells what can be done about it. These pages
//! call the program that embeds windrow the *host*, and a function of one series over a sliding window, such
//! as `rate`, a *rollup*.
//!
//! # Which module serves which task
//!
//! | Task | Where to look |
//! |---|---|
//! | Query a database's own chunks, without copying them first | [`storage`] |
//! | Spread a query over several machines | [`Partial`] |
//! | Build a plan node by node, explain it, or save it | [`plan`] |
//! | Choose what to precompute for queries that repeat | [`workload`] |
//! | Keep those views up to date as samples arrive | [`stream`] |
//! | Read and write files and Prometheus's blocks, or read from a server | `io` |
//! | Recompute recording and alerting rules over the past | `backfill` |
//! | Take series from Arrow, and give results back | `arrow_60`, `arrow2_0_18` |
//! | Evaluate one rollup on plain slices | [`kernels`] |
//! | Parse and format times and durations | [`time`] |
//! | See how large a query or an input may be | [`limits`] |
//!
//! # Features
//!
//! The default feature, `cli`, builds the command and brings many dependencies. A library should set
//! `default-features = false`, which leaves series sets, plans, the executor and the ingestion runtime, and
//! then add what it needs.
//!
//! | Feature | Adds |
//! |---|---|
//! | `arrow_60`, `arrow2` | The modules `arrow_60` and `arrow2_0_18`, for arrow-rs 60 and arrow2 0.18 |
//! | `io` | The module `io` |
//! | `remote-read` | Reading from a running Prometheus or VictoriaMetrics; includes `io` |
//! | `backfill` | The module `backfill`; includes `io` |
//! | `remote-write` | Sending a backfill to a database; includes `backfill` and `remote-read` |
//! | `sketches` | Approximate quantiles, and counts of distinct values |
//! | `workloads` | Reading a workload from YAML |
//! | `cli` | The `windrow` command, with all of these but the Arrow adapters |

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
mod id_vec;
#[cfg(feature = "io")]
pub mod io;
mod labels;
pub mod limits;
mod parallel;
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
