//! The ingestion runtime: it keeps a plan's views up to date as samples arrive, and only as much
//! raw data as the plan needs.
//!
//! The *watermark* is the host's clock. Time is *closed* up to the watermark less the allowed
//! lateness: samples at or before that are late, and answers that read no further are final.
//!
//! ```
//! use windrow::stream::Runtime;
//! use windrow::workload::{Query, Workload};
//! use windrow::{Dialect, SeriesSet, TimeUnit};
//!
//! let workload = Workload::new(Dialect::PromQl).keep_raw_data(false);
//! let (plan, _report) = workload.query(Query::new("sum_over_time(m[1m])").every_ms(60_000)).plan()?;
//! let mut runtime = Runtime::builder(plan, 0).build()?;
//!
//! let mut batch = SeriesSet::builder(TimeUnit::Milliseconds);
//! let series = batch.series([("__name__", "m")])?;
//! batch.extend(series, &[20_000, 40_000], &[1.0, 2.0])?;
//! let late = runtime.push(&batch.build()?)?;
//! assert!(late.is_empty());
//!
//! runtime.advance(60_000)?;
//! let answer = runtime.evaluate_at(0, 60_000)?;
//! assert_eq!(answer.results()[0].get(0).unwrap().1.get(0), Some(3.0));
//! # Ok::<(), windrow::Error>(())
//! ```

mod cache;
mod chain;
mod clock;
mod ingest;
mod panes;
mod read;
mod replay;
mod runtime;
mod saved;
mod series;

pub use replay::replay;
pub use runtime::{Runtime, RuntimeBuilder, Usage};

pub use crate::error::{Reason, Unavailable};
