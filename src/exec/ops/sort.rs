//! Ordering the series of an instant query in PromQL.

use std::cmp::Ordering;

use windrow_kernels::pointwise::compare_for_ranking;

use super::task::TaskContext;
use crate::exec::warning::WarningKind;
use crate::plan::SortKey;
use crate::series::Matrix;

pub(super) fn sort(task: TaskContext<'_>, mut matrix: Matrix, key: &SortKey, descending: bool) -> Matrix {
    if *key == SortKey::Value && matrix.has_histograms() {
        matrix.remove_histograms();
        matrix.remove_empty_rows();
    }
    if task.grid.points() > 1 {
        task.context.report.warn(WarningKind::SortInRangeQuery, "sorting has no effect on a range query");
        return matrix;
    }
    let mut order = matrix.labels.all_rows();
    match key {
        SortKey::Value => order.sort_by(|&a, &b| by_value(&matrix, a, b, descending)),
        SortKey::Labels(names) | SortKey::NumericLabels(names) => order.sort_by(|&a, &b| {
            let rows = if descending { [b, a] } else { [a, b] };
            let [a, b] = rows.map(|row| matrix.labels.row(row as usize));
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

/// A number in a label's value, or the text between two numbers. The fields are compared in their order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct NaturalToken<'a> {
    /// `0` for every number.
    first_byte: u8,
    /// How many digits a number has without its leading zeros. Text has none.
    digits: usize,
    bytes: &'a [u8],
}

/// Orders the numbers in `text` by their value, so that `cpu2` comes before `cpu10`.
fn natural_key(text: &str) -> impl Iterator<Item = NaturalToken<'_>> {
    text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(|token| {
        if !token[0].is_ascii_digit() {
            return NaturalToken { first_byte: token[0], digits: 0, bytes: token };
        }
        let leading_zeros = token.iter().take_while(|&&byte| byte == b'0').count();
        let bytes = &token[leading_zeros..];
        NaturalToken { first_byte: b'0', digits: bytes.len(), bytes }
    })
}
