//! One native histogram, and PromQL's arithmetic on it.
//!
//! A [`Layout`] says which buckets a histogram lists. Its numbers lie in one *row*, so an operation on
//! two histograms with the same layout is one vector loop, whatever the numbers mean:
//!
//! ```text
//! [ count | sum | zero count | positive buckets … | negative buckets … ]
//! ```
//!
//! Other layouts are first *aligned*: a common one is found, and a few moves take each row there.
//! For series of histograms, see [`mixed`](crate::mixed).
//!
//! ```
//! use windrow_kernels::histogram::{Histogram, Layout, ResetHint};
//!
//! // Schema 0 has the bounds 1, 2, 4 and so on. These are its buckets 1 and 2.
//! let layout = Layout::new(0, 0.0, &[], &[(1, 2)], &[])?;
//! let histogram = Histogram::new(&layout, &[8.0, 20.0, 0.0, 4.0, 4.0], ResetHint::Unknown)?;
//! assert_eq!(histogram.quantile(0.5), 2.0);
//! assert_eq!(histogram.to_string(), "{count:8, sum:20, (1,2]:4, (2,4]:4}");
//! # Ok::<(), windrow_kernels::Error>(())
//! ```

mod align;
mod binning;
mod buckets;
mod calculator;
mod layout;
mod note;
mod operator;
mod reset;
mod rows;
mod statistics;
mod sum;
mod trim;
mod value;

pub(crate) use align::Aligner;
pub use binning::CUSTOM_SCHEMA;
pub(crate) use binning::SchemaSet;
#[doc(hidden)]
pub use binning::exponential_bound;
pub use buckets::Bucket;
#[doc(hidden)]
pub use calculator::Calculator;
pub use layout::{Layout, Sign};
pub use note::{Note, Notes};
#[doc(hidden)]
pub use operator::why_dropped;
pub(crate) use sum::HistogramSum;
pub use value::{Histogram, HistogramBuf, ResetHint, Value};
