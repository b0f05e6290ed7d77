//! Workloads: queries with their schedules, and the choice of what to keep for them.
//!
//! ```
//! use windrow::Dialect;
//! use windrow::workload::{Query, Workload};
//!
//! let (plan, report) = Workload::new(Dialect::PromQl)
//!     .keep_raw_data(false)
//!     .query(Query::new("rate(m[1m])").every_ms(10_000))
//!     .query(Query::new("rate(m[1m])").every_ms(15_000))
//!     .plan()?;
//! assert!(plan.raw_data_retention().is_empty());
//! println!("{report}");
//! # Ok::<(), windrow::Error>(())
//! ```

mod chains;
mod cost;
mod placement;
mod planning;
mod queries;
mod report;
mod rollups;
mod segments;
#[cfg(feature = "workloads")]
mod yaml;

pub use queries::{Query, Workload};
pub use report::Report;
