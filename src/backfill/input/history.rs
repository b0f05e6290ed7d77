//! A rule's *history*: its earlier output, as the input has it. It replaces the rule's warm-up.

use std::collections::{BTreeMap, BTreeSet};

use super::owners::Owners;
use crate::backfill::ids::RuleId;
use crate::backfill::program::Extents;
use crate::backfill::store::{SampleOrigin, Store};
use crate::error::Result;
use crate::io::spill::Spill;
use crate::labels::{LabelIndex, Labels};
use crate::period::Period;
use crate::time::format_time;

/// A history that begins more than this many evaluations after it is first read is worth a note.
const TOLERATED_MISSING_STEPS: i64 = 2;

/// The owned series of one metric that the input has before the start.
#[derive(Default)]
pub(in crate::backfill) struct MetricHistory {
    series: LabelIndex,
    /// The times of each series, from its first sample to its last.
    spans: Vec<Period>,
}

impl MetricHistory {
    pub(super) fn add(&mut self, labels: Labels<'_>, span: Period) {
        let row = self.series.intern(labels.iter()) as usize;
        self.spans.resize(self.series.len(), span);
        self.spans[row] = self.spans[row].hull(span);
    }

    /// The rows of its series, by the rules that own them.
    fn rows_by_owners(&self, owners: &Owners<'_>) -> BTreeMap<Vec<RuleId>, Vec<u32>> {
        let table = self.series.table();
        let mut rows = BTreeMap::<_, Vec<_>>::new();
        for row in table.all_rows() {
            rows.entry(owners.of(table.row(row as usize)).collect()).or_default().push(row);
        }
        rows
    }
}

/// Ends the series of the `histories` where their rules take over, and returns the rules whose warm-up they
/// replace. `extents` are those with every warm-up.
///
/// Without a marker there, a reader would count a series with other labels, such as an export's `replica`,
/// beside the rule's own.
pub(in crate::backfill) fn hand_over(
    histories: BTreeMap<String, MetricHistory>,
    owners: &Owners<'_>,
    extents: &Extents,
    store: &Store,
    mut note: impl FnMut(String),
) -> Result<BTreeSet<RuleId>> {
    let spill = Spill::default();
    let mut rules_with_history = BTreeSet::new();
    for (name, history) in histories {
        let mut replaces_warm_up = false;
        let mut late_starts = BTreeSet::new();
        for (rules, mut rows) in history.rows_by_owners(owners) {
            let read = rules.iter().filter_map(|&rule| extents.read[rule.into()]);
            let needed_from = read.fold(extents.output, Period::hull).first;
            // Which older series were copied depends on the shard.
            let span_of = |row: u32| history.spans[row as usize];
            rows.retain(|&row| span_of(row).last >= needed_from);
            let Some(first) = rows.iter().map(|&row| span_of(row).first).min() else { continue };
            let longest_step = rules.iter().map(|&rule| owners.rules[rule].cadence().step).max().unwrap_or(0);
            if first.saturating_sub(longest_step.saturating_mul(TOLERATED_MISSING_STEPS)) > needed_from {
                late_starts.insert((needed_from, first));
            }
            if let Some(time) = common_start(&rules, owners, extents.output)
                && let Some(&last_rule) = rules.last()
            {
                let series = history.series.table().take(&rows, |_| true);
                store.end_series(&series, time, &spill, SampleOrigin::Handover(last_rule))?;
            }
            replaces_warm_up = true;
            rules_with_history.extend(rules);
        }
        let use_of_them = if replaces_warm_up { "stand in for the warm-up, and " } else { "" };
        note(format!(
            "a rule records {name:?}, so the input's series of that name and its labels {use_of_them}are \
             ignored from the start on"
        ));
        if let Some(&(needed, first)) = late_starts.first() {
            let [first, needed] = [first, needed].map(format_time);
            note(format!("the input has {name:?} only from {first}, and rules read it from {needed}"));
        }
    }
    Ok(rules_with_history)
}

/// The first evaluation of the `rules` in `output`, if it is the same for all. If they begin at different
/// times, nothing tells whose a series is, and so when it ends.
fn common_start(rules: &[RuleId], owners: &Owners<'_>, output: Period) -> Option<i64> {
    let start_of = |rule: RuleId| Some(owners.rules[rule].cadence().trim(output)?.first);
    let start = start_of(*rules.first()?)?;
    rules.iter().all(|&rule| start_of(rule) == Some(start)).then_some(start)
}
