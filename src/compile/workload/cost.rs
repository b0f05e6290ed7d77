//! The cost model. Its unit is reading one raw sample, and costs are for one series and one hour.
//!
//! The weights are rough ratios from the benchmarks. They choose among plans that all give the
//! same answers.

pub(super) const HOUR_MS: f64 = 3_600_000.0;

/// Adding a sample to a pane or a segment.
pub(super) const ADD_SAMPLE: f64 = 2.0;

/// Starting, storing and evicting a pane; or starting a segment.
pub(super) const NEW_PANE: f64 = 16.0;

/// Merging one state into another.
pub(super) const MERGE: f64 = 4.0;
