//! Why a query found nothing in the files.

use std::collections::BTreeSet;

use windrow_kernels::Grid;

use super::loaded::Loaded;
use crate::labels::{METRIC_NAME, Matcher};
use crate::plan::{Op, Plan};
use crate::spelling::nearest;
use crate::time::format_time;

const MOST_LISTED: usize = 5;

impl Loaded {
    /// The likely reasons why `plan` has an empty result on `grid`: selectors that match no series,
    /// or times that the data does not cover. It says less if series were skipped.
    #[doc(hidden)]
    pub fn why_empty(&self, plan: &Plan, grid: Grid) -> Vec<String> {
        let reasons: BTreeSet<_> =
            selectors(plan).filter_map(|matchers| self.why_not(matchers, grid)).collect();
        reasons.into_iter().collect()
    }

    fn why_not(&self, matchers: &[Matcher], grid: Grid) -> Option<String> {
        if self.series.is_empty() && !self.is_partial {
            return Some("the input has no series".to_owned());
        }
        let table = self.series.label_table();
        let selector = Matcher::format_all(matchers);
        let mut name_first: Vec<_> = matchers.iter().collect();
        name_first.sort_by_key(|matcher| matcher.label() != METRIC_NAME);
        let mut rows = table.all_rows();
        for matcher in name_first {
            let candidates = rows.clone();
            matcher.retain(table, &mut rows);
            if rows.is_empty() && self.is_partial {
                return Some(format!("no series matches {selector} at the times that the query reads"));
            }
            if rows.is_empty() {
                let values = candidates.iter().map(|&row| table.row(row as usize).get(matcher.label()));
                let values = values.filter(|value| !value.is_empty()).collect();
                return Some(format!("no series matches {selector}: {}", alternatives(matcher, &values)));
            }
        }
        let runs = rows.iter().flat_map(|&row| self.series.mixed_runs(row as usize));
        let (first, last) = runs
            .filter_map(|run| Some((*run.timestamps().first()?, *run.timestamps().last()?)))
            .reduce(|(first, last), (start, end)| (first.min(start), last.max(end)))?;
        let [first, last] = [first, last].map(|ticks| ticks.div_euclid(self.series.unit().per_millisecond()));
        let [from, to, start, end] = [first, last, grid.start(), grid.end()].map(format_time);
        let misses_grid = last < grid.start() || grid.end() < first;
        if self.is_partial || !misses_grid {
            return None;
        }
        Some(format!("{selector} has samples from {from} to {to}, and the query is from {start} to {end}"))
    }
}

/// The matchers of each scan in `plan`.
pub(super) fn selectors(plan: &Plan) -> impl Iterator<Item = &[Matcher]> {
    plan.nodes.iter().filter_map(|node| match &node.op {
        Op::Scan { matchers } => Some(&matchers[..]),
        _ => None,
    })
}

/// A reason for each selector of `plan` with a matcher that no value of its label passes. It needs only the
/// values of each label, which an index has.
pub(in crate::io) fn why_no_value_matches<'a>(
    plan: &Plan,
    values_of: impl Fn(&str) -> BTreeSet<&'a str>,
) -> Vec<String> {
    let why_not = |matchers: &[Matcher]| {
        for matcher in matchers.iter().filter(|matcher| !matcher.matches("")) {
            let values = values_of(matcher.label());
            if !values.is_empty() && !values.iter().any(|value| matcher.matches(value)) {
                let selector = Matcher::format_all(matchers);
                return Some(format!("no series matches {selector}: {}", alternatives(matcher, &values)));
            }
        }
        None
    };
    selectors(plan).filter_map(why_not).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Describes the `values` that the label of `matcher` has, none of which matched.
fn alternatives(matcher: &Matcher, values: &BTreeSet<&str>) -> String {
    let label = matcher.label();
    let what = if label == METRIC_NAME { "metrics".to_owned() } else { format!("values of {label:?}") };
    let quoted =
        |values: Vec<&str>| values.iter().map(|value| format!("{value:?}")).collect::<Vec<_>>().join(", ");
    let close = nearest(matcher.value(), values.iter().copied().filter(|&value| value != matcher.value()));
    if values.is_empty() {
        format!("none has the label {label:?}")
    } else if close.is_empty() || values.len() == 1 {
        let more = if values.len() > MOST_LISTED { ", …" } else { "" };
        format!("the {what} are {}{more}", quoted(values.iter().copied().take(MOST_LISTED).collect()))
    } else {
        format!("the nearest {what} are {}", quoted(close))
    }
}
