//! Prometheus's data directories and Thanos's or Mimir's buckets as input.
//!
//! `open` finds the blocks and replays the logs. For each scan, `selection` asks every block's index for the
//! series, and joins the series that have the same labels. Their chunks are decoded only when a series is
//! evaluated.

mod matchers;
mod open;
mod selection;

pub(crate) use open::Blocks;
pub(crate) use selection::IndexSelection;
