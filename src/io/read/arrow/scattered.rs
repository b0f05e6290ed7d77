//! Finding the series of rows that are not sorted by series, such as those that a collector writes in time
//! order.
//!
//! Looking up every row's labels would take ten times as long as decoding the row. So the rows are first
//! grouped by numbers that stand for their labels, and only one row of each group is looked up.
//!
//! ```text
//! job    a b a b      codes 0 1 0 1
//! pod    x x x y      codes 0 0 0 1      keys 0 2 0 3      groups 0 1 0 2
//! ```

use hashbrown::HashMap;

use super::labels::LabelCells;
use crate::labels::Matcher;
use crate::series::label_runs::runs;

/// How many rows from the middle of a batch tell whether it is scattered.
const PROBED_ROWS: usize = 256;

/// In a scattered batch, the mean run has fewer rows than this.
const SHORT_RUN: usize = 8;

/// Whether the series changes every few rows in a batch of `len` rows.
pub(super) fn is_scattered(cells: &[LabelCells<'_>], len: usize) -> bool {
    let probed = len / 2..len / 2 + PROBED_ROWS;
    probed.end <= len
        && runs(cells, LabelCells::run_end, std::iter::once(probed)).count() * SHORT_RUN > PROBED_ROWS
}

/// Removes the `rows` whose cells show that no selector matches their series. Each distinct cell is tested
/// once.
pub(super) fn retain_selected(cells: &[LabelCells<'_>], selectors: &[Vec<Matcher>], rows: &mut Vec<u32>) {
    let mut is_selected = vec![false; rows.len()];
    let mut coded = HashMap::new();
    for matchers in selectors {
        let mut passes = vec![true; rows.len()];
        for matcher in matchers {
            let column =
                cells.iter().find_map(|cells| cells.of_label(matcher.label()).map(|values| (cells, values)));
            let Some((column, values)) = column else { continue };
            let (codes, distinct) = &*coded.entry(matcher.label()).or_insert_with(|| column.codes(rows));
            let mut verdicts = vec![None; *distinct];
            for ((passes, &code), &row) in passes.iter_mut().zip(codes).zip(&*rows) {
                *passes &= *verdicts[code as usize].get_or_insert_with(|| {
                    // Where the cell is blank, a map or a folder may still give the label.
                    let value = values.value(row as usize);
                    value.is_empty() || matcher.matches(value)
                });
            }
        }
        for (is_selected, passes) in is_selected.iter_mut().zip(passes) {
            *is_selected |= passes;
        }
    }
    let mut is_selected = is_selected.into_iter();
    rows.retain(|_| is_selected.next() == Some(true));
}

/// `rows` in the order of their groups, and where each group ends. Rows of one group have the same labels and
/// keep their order. Groups come in the order of their first rows.
pub(super) fn sort_into_groups(cells: &[LabelCells<'_>], rows: &[u32]) -> (Vec<u32>, Vec<u32>) {
    let mut keys = vec![0_u64; rows.len()];
    let mut possible_keys = 1_u64;
    for column in cells {
        let (codes, distinct) = column.codes(rows);
        let distinct = distinct as u64;
        if possible_keys.checked_mul(distinct).is_none() {
            possible_keys = renumber(&mut keys) as u64;
        }
        possible_keys *= distinct;
        for (key, code) in keys.iter_mut().zip(codes) {
            *key = *key * distinct + u64::from(code);
        }
    }

    // A counting sort. `ends` first holds each group's size, then its start, and at last its end.
    let mut ends = vec![0_u32; renumber(&mut keys)];
    for &group in &keys {
        ends[group as usize] += 1;
    }
    let mut start = 0;
    for end in &mut ends {
        let size = *end;
        *end = start;
        start += size;
    }
    let mut sorted = vec![0; rows.len()];
    for (&group, &row) in keys.iter().zip(rows) {
        sorted[ends[group as usize] as usize] = row;
        ends[group as usize] += 1;
    }
    (sorted, ends)
}

/// Replaces each key by its number in the order of first appearance, and returns how many there are.
fn renumber(keys: &mut [u64]) -> usize {
    let mut numbers = HashMap::new();
    let mut distinct = Vec::new();
    let mut expected = 0;
    for key in keys {
        // Each scrape mostly has its series in the order of the scrape before, which saves the hashing.
        if distinct.get(expected) != Some(key) {
            expected = *numbers.entry(*key).or_insert_with(|| {
                distinct.push(*key);
                distinct.len() - 1
            });
        }
        *key = expected as u64;
        expected += 1;
    }
    distinct.len()
}
