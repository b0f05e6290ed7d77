//! From rows of samples to series, without hashing or copying each row.
//!
//! Neighbouring rows mostly belong to one series. So a batch is first cut into *runs*, wherever a key column
//! changes, and only the first row of each run is encoded as a key. A series is then a list of runs, which
//! point into the batches.
//!
//! ```text
//! batch 1   a a a a a a b b      batch 2   b b b b b c c c
//! runs      [    a    ] [b]                [   b   ] [ c ]
//! series    a: one run           b: two runs               c: so far, one run
//! ```

mod changes;
mod columns;
mod fixed;
mod histograms;
mod keys;
mod order;
mod ordered;
mod runs;
mod series;
mod series_batch;
mod unordered;

pub(crate) use columns::{Layout, time_type, time_unit};
pub(crate) use fixed::FixedLabel;
pub(crate) use histograms::{histogram_array, histogram_type};
pub(crate) use keys::{KeyColumn, Keys, is_key_type, plain_type};
pub(crate) use ordered::OrderedSeries;
pub(crate) use series::{Floats, Series};
pub(crate) use series_batch::{SeriesBatchSize, take_series_batch};
pub(crate) use unordered::GroupedSeries;
