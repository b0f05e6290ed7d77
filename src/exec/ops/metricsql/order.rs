//! Ordering series. It holds for a whole range, so that `limit_offset` and `limit` can take the first.

use std::cmp::Ordering;

use crate::exec::ops::task::TaskContext;
use crate::labels::{LabelTable, METRIC_NAME, compare_numerically};
use crate::plan::SortKey;
use crate::series::{Matrix, Row, Span};

pub(in crate::exec::ops) fn sort(
    task: TaskContext<'_>,
    mut matrix: Matrix,
    key: &SortKey,
    descending: bool,
) -> Matrix {
    // Each point would have an order of its own. Whatever reads the order is run for each point, on a grid
    // of one point, and there the series are sorted.
    if task.is_per_point() && task.grid.points() > 1 {
        return matrix;
    }
    let by_labels = |a: usize, b: usize, names: &[String], compare: fn(&str, &str) -> Ordering| {
        let a = matrix.labels.row(a);
        let b = matrix.labels.row(b);
        let mut orders = names.iter().map(|name| compare(a.get(name), b.get(name)));
        let order = orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal);
        if descending { order.reverse() } else { order }
    };
    let mut order = matrix.labels.all_rows();
    order.sort_by(|&a, &b| {
        let a = a as usize;
        let b = b as usize;
        match key {
            SortKey::Value => by_values(matrix.row(a), matrix.row(b), descending),
            SortKey::Labels(names) => by_labels(a, b, names, str::cmp),
            SortKey::NumericLabels(names) => by_labels(a, b, names, compare_numerically),
        }
    });
    matrix.select(&order);
    matrix
}

/// Compares two series by the last point at which they differ. A hole comes first in either direction.
fn by_values(a: Row<'_>, b: Row<'_>, descending: bool) -> Ordering {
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
        let is_same =
            |leading: &&str| name.get(1..) == leading.get(1..) && name.eq_ignore_ascii_case(leading);
        LEADING_LABELS.iter().position(is_same).unwrap_or(LEADING_LABELS.len())
    };
    rows.sort_by_cached_key(|&row| {
        let labels = table.row(row as usize);
        let mut others: Vec<_> = labels.iter().filter(|&(name, _)| name != METRIC_NAME).collect();
        others.sort_by_cached_key(|&(name, _)| place(name));
        (labels.get(METRIC_NAME), others)
    });
}
