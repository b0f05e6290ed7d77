//! The settings of nodes that a host names when it builds a plan.

use serde::{Deserialize, Serialize};
use windrow_kernels::Modifier;
use windrow_kernels::summary::SummaryKind;

use super::wire::{Float, by_name, is_default};
use super::{At, Duration};
use crate::labels::Grouping;

/// Which samples a rollup reads: the part of `m[5m] offset 1h` after the `m`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct Selection {
    /// For PromQL's instant selector and `timestamp`, the lookback.
    #[serde(rename = "window_ms", skip_serializing_if = "is_default")]
    pub(crate) window: Option<Duration>,
    #[serde(rename = "offset_ms", skip_serializing_if = "is_default")]
    pub(crate) offset: Duration,
    #[serde(rename = "at_ms", skip_serializing_if = "is_default")]
    pub(crate) at: Option<At>,
    /// A subquery's step. MetricsQL may leave it to the step in force.
    #[serde(rename = "step_ms", skip_serializing_if = "is_default")]
    pub(crate) step: Option<Duration>,
    #[serde(with = "by_name", skip_serializing_if = "is_default")]
    pub(crate) modifier: Option<Modifier>,
    /// How far beyond the window an extended selector looks.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) lookback_ms: Option<i64>,
}

impl Selection {
    /// The last `ms` milliseconds.
    pub fn window_ms(ms: i64) -> Self {
        Self { window: Some(Duration::Fixed(ms)), ..Self::default() }
    }

    /// Moves it `ms` back.
    pub fn offset_ms(self, ms: i64) -> Self {
        Self { offset: Duration::Fixed(ms), ..self }
    }

    /// Pins it to a time.
    pub fn at_ms(self, time_ms: i64) -> Self {
        Self { at: Some(At::Time(time_ms)), ..self }
    }
}

/// The side of an operator on which several series may share a partner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Side {
    Left,
    Right,
}

/// How an operator pairs series. By default, one to one by all labels but the name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct Matching {
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) key: Option<Grouping>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) many: Option<Side>,
    /// The labels that results take from the side that is not `many`.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) include: Vec<String>,
    /// MetricsQL's `group_left (*)`: results take all labels of that side, but for the name and
    /// those in `on`.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) include_all: bool,
    /// What MetricsQL puts before the names of the included labels.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) prefix: String,
    /// MetricsQL's `keep_metric_names` on a set operator: the name is part of the key, unless there is an
    /// `on`.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) by_name: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) fill_left: Option<Float>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) fill_right: Option<Float>,
}

impl Matching {
    /// `on (…)` or `ignoring (…)`.
    pub fn key(key: Grouping) -> Self {
        Self { key: Some(key), ..Self::default() }
    }

    /// `group_left (include…)`
    pub fn group_left(self, include: Vec<String>) -> Self {
        Self { many: Some(Side::Left), include, ..self }
    }

    /// `group_right (include…)`
    pub fn group_right(self, include: Vec<String>) -> Self {
        Self { many: Some(Side::Right), include, ..self }
    }

    /// Whether a label is part of the key.
    pub(crate) fn is_key(&self, name: &str) -> bool {
        match &self.key {
            Some(key @ Grouping::By(_)) => key.keeps(name),
            _ if name == crate::labels::METRIC_NAME => self.by_name,
            key => key.as_ref().is_none_or(|key| key.keeps(name)),
        }
    }

    /// Whether it says which labels to match, so that in MetricsQL no side acts as a scalar.
    pub(crate) fn names_labels(&self) -> bool {
        self.key.is_some() || self.many.is_some()
    }
}

/// When a materialized view is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Refresh {
    /// As samples arrive.
    AtIngestion,
    /// When a query first needs it.
    OnFirstRead,
}

/// What a pane or a segment remembers of its samples.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum StateKind {
    /// Enough to answer some functions exactly.
    Exact(#[serde(with = "by_name")] SummaryKind),
    /// Quantiles within this relative error.
    #[serde(rename = "ddsketch")]
    DdSketch(f64),
    /// Quantiles within a rank error that falls as this size grows. Randomised.
    Kll(u16),
    /// The number of distinct values, by HyperLogLog with two to this power of registers.
    Hll(u8),
    /// The number of distinct values, by a theta sketch that keeps two to this power of the least hashes.
    Theta(u8),
    /// The exact number of distinct values, from the set of the values.
    DistinctValues,
}

impl StateKind {
    /// Whether it answers `distinct_over_time`.
    pub(crate) const fn counts_distinct_values(self) -> bool {
        matches!(self, Self::Hll(_) | Self::Theta(_) | Self::DistinctValues)
    }
}
