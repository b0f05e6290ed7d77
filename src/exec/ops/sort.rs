//! Ordering the series of an instant query in PromQL.

use std::cmp::Ordering;

use windrow_kernels::pointwise::compare_for_ranking;

use super::step::StepContext;
use crate::exec::warning::WarningKind;
use crate::plan::SortKey;
use crate::series::Matrix;

pub(super) fn sort(step: StepContext<'_>, mut matrix: Matrix, key: &SortKey, descending: bool) -> Matrix {
    if *key == SortKey::Value && matrix.has_histograms() {
        matrix.remove_histograms();
        matrix.remove_empty_rows();
    }
    if step.grid.points() > 1 {
        step.context.report.warn(WarningKind::SortInRangeQuery, "sorting has no effect on a range query");
        return matrix;
    }
    let mut order = matrix.labels.all_rows();
    match key {
        SortKey::Value => order.sort_by(|&a, &b| by_value(&matrix, a, b, descending)),
        SortKey::Labels(names) | SortKey::NumericLabels(names) => order.sort_by(|&a, &b| {
            let [a, b] = if descending { [b, a] } else { [a, b] }.map(|row| matrix.labels.row(row as usize));
            let mut by_name = names.iter().map(|name| natural_key(a.get(name)).cmp(natural_key(b.get(name))));
            by_name.find(|order| order.is_ne()).unwrap_or_else(|| a.iter().cmp(b.iter()))
        }),
    }
    matrix.select(&order);
    matrix
}

/// Compares two rows at the first point.
fn by_value(matrix: &Matrix, a: u32, b: u32, descending: bool) -> Ordering {
    let [a, b] = [a, b].map(|row| matrix.row(row as usize).get(0).unwrap_or(f64::NAN));
    compare_for_ranking(a, b, descending)
}

/// Orders runs of digits by their value, so that `cpu2` comes before `cpu10`.
fn natural_key(text: &str) -> impl Iterator<Item = (u8, usize, &[u8])> {
    text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(|run| {
        let digits = &run[run.iter().take_while(|&&byte| byte == b'0').count()..];
        if run[0].is_ascii_digit() { (b'0', digits.len(), digits) } else { (run[0], 0, run) }
    })
}
