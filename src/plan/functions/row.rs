//! A row of the table of transforms.

use super::columns::Argument;
use super::columns::Dialects::{self, Both, Neither};

/// What is known of a transform.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TransformRow {
    /// What a query calls it.
    pub(crate) name: &'static str,
    /// The dialects whose queries can call it.
    pub(crate) dialects: Dialects,
    /// What a call takes, in order.
    pub(crate) arguments: &'static [Argument],
    /// The dialects in which its results have the metric name of its input, even if the query does
    /// not say `keep_metric_names`.
    pub(crate) keeps_name: Dialects,
    /// Whether it drops the name even if the query says `keep_metric_names`.
    pub(crate) never_keeps_name: bool,
    /// Whether, in MetricsQL, a series without a value makes another result than no series does.
    pub(crate) sees_empty_series: bool,
    /// Whether the per-point mode must run it as a query of its own at each point, since it reads the order
    /// of its series, or gives labels that depend on which of them exist.
    pub(crate) runs_for_each_point: bool,
    /// Whether its numbers decide labels, so that it too runs for each point unless they are constants.
    pub(crate) writes_numbers_in_labels: bool,
}

/// A transform of both dialects that drops the metric name, and computes each point by itself.
pub(super) const fn row(name: &'static str, arguments: &'static [Argument]) -> TransformRow {
    TransformRow {
        name,
        dialects: Both,
        arguments,
        keeps_name: Neither,
        never_keeps_name: false,
        sees_empty_series: false,
        runs_for_each_point: false,
        writes_numbers_in_labels: false,
    }
}

impl TransformRow {
    pub(super) const fn only_in(self, dialects: Dialects) -> Self {
        Self { dialects, ..self }
    }

    pub(super) const fn keeping_name(self, keeps_name: Dialects) -> Self {
        Self { keeps_name, ..self }
    }

    pub(super) const fn never_keeping_name(self) -> Self {
        Self { never_keeps_name: true, ..self }
    }

    pub(super) const fn seeing_empty_series(self) -> Self {
        Self { sees_empty_series: true, ..self }
    }

    pub(super) const fn run_for_each_point(self) -> Self {
        Self { runs_for_each_point: true, ..self }
    }

    pub(super) const fn writing_numbers_in_labels(self) -> Self {
        Self { writes_numbers_in_labels: true, ..self }
    }
}
