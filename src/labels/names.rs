//! The labels that have a meaning of their own.

use windrow_kernels::Dialect;

/// The label that holds a metric's name.
pub const METRIC_NAME: &str = "__name__";

/// The labels in which Prometheus keeps a metric's type and unit.
pub(crate) const TYPE_AND_UNIT: [&str; 2] = ["__type__", "__unit__"];

/// Whether a function or operator that drops the metric name drops this label.
pub(crate) fn goes_with_name(dialect: Dialect, label: &str) -> bool {
    label == METRIC_NAME || dialect == Dialect::PromQl && TYPE_AND_UNIT.contains(&label)
}
