//! Ordering series. It holds for a whole range, so that `limit_offset` and `limit` can take the first.

use std::cmp::Ordering;

use crate::exec::ops::task::TaskContext;
use crate::labels::{LabelTable, METRIC_NAME, compare_numerically};
use crate::plan::SortKey;
use crate::series::{Matrix, Row, Span};

pub(in crate::exec::ops) fn sort(
    step: TaskContext<'_>,
    mut matrix: Matrix,
    key: &SortKey,
    descending: bool,
) -> Matrix {
    // Each point would have an order of its own. Whatever reads that runs for each point, and a single one
    // keeps it.
    if step.is_per_point() && step.grid.points() > 1 {
        return matrix;
    }
    let by_labels = |[a, b]: [usize; 2], names: &[String], compare: fn(&str, &str) -> Ordering| {
        let [a, b] = if descending { [b, a] } else { [a, b] }.map(|row| matrix.labels.row(row));
        names
            .iter()
            .map(|name| compare(a.get(name), b.get(name)))
            .find(|order| order.is_ne())
            .unwrap_or(Ordering::Equal)
    };
    let mut order = matrix.labels.all_rows();
    order.sort_by(|&a, &b| {
        let rows = [a as usize, b as usize];
        match key {
            SortKey::Value => by_values(rows.map(|row| matrix.row(row)), descending),
            SortKey::Labels(names) => by_labels(rows, names, str::cmp),
            SortKey::NumericLabels(names) => by_labels(rows, names, compare_numerically),
        }
    });
    matrix.select(&order);
    matrix
}

/// Compares two series by the last point at which they differ. A hole comes first in either direction.
fn by_values([a, b]: [Row<'_>; 2], descending: bool) -> Ordering {
    let sign = if descending { -1.0 } else { 1.0 };
    let key = |row: Row<'_>, point: usize| row.get(point).map(|value| sign * value);
    let mut orders = Span::hull(a.span(), b.span())
        .points()
        .rev()
        .filter_map(|point| key(a, point).partial_cmp(&key(b, point)));
    orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

/// VictoriaMetrics keeps the labels with these names first, in this order, also if they begin with a capital.
const LEADING_LABELS: [&str; 24] = [
    "namespace",
    "ns",
    "datacenter",
    "dc",
    "environment",
    "env",
    "cluster",
    "service",
    "job",
    "model",
    "type",
    "sensor_type",
    "sensorType",
    "db",
    "instance",
    "host",
    "server",
    "pod",
    "node",
    "device",
    "tenant",
    "client",
    "name",
    "measurement",
];

/// Puts `rows` in the order of their metric names, and then of their other labels as VictoriaMetrics stores
/// them.
pub(in crate::exec::ops) fn sort_by_name(table: &LabelTable, rows: &mut [u32]) {
    let place = |name: &str| {
        let is_it = |leading: &&str| name.get(1..) == leading.get(1..) && name.eq_ignore_ascii_case(leading);
        LEADING_LABELS.iter().position(is_it).unwrap_or(LEADING_LABELS.len())
    };
    rows.sort_by_cached_key(|&row| {
        let labels = table.row(row as usize);
        let mut others: Vec<_> = labels.iter().filter(|label| label.0 != METRIC_NAME).collect();
        others.sort_by_cached_key(|label| place(label.0));
        (labels.get(METRIC_NAME), others)
    });
}
