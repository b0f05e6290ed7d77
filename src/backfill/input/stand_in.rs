//! Input series that a rule owns, which replace its warm-up.

use std::collections::{BTreeMap, BTreeSet};

use super::owners::Owners;
use crate::backfill::program::Extents;
use crate::backfill::store::{Origin, Store};
use crate::error::Result;
use crate::io::spill::Spill;
use crate::labels::{LabelIndex, Labels};
use crate::period::Period;
use crate::time::format_time;

/// The owned series of one name that the input has before the start.
#[derive(Default)]
pub(in crate::backfill) struct StandIn {
    series: LabelIndex,
    /// The times of each series, from its first sample to its last.
    spans: Vec<Period>,
}

impl StandIn {
    pub(super) fn add(&mut self, labels: Labels<'_>, span: Option<Period>) {
        if let Some(span) = span {
            let row = self.series.intern(labels.iter()) as usize;
            self.spans.resize(self.series.len(), span);
            self.spans[row] = self.spans[row].hull(span);
        }
    }
}

/// The rules whose warm-up the input replaces, given the `extents` if it replaced none.
///
/// Their series end where the rules take over. Without a marker there, a reader would count a series
/// with other labels, such as an export's `replica`, beside the rule's own.
pub(in crate::backfill) fn take_over(
    recorded: BTreeMap<String, StandIn>,
    owners: &Owners<'_>,
    extents: &Extents,
    store: &Store,
    mut note: impl FnMut(String),
) -> Result<BTreeSet<usize>> {
    let spill = Spill::default();
    let mut replaced = BTreeSet::new();
    for (name, StandIn { series, spans }) in recorded {
        let mut by_owners = BTreeMap::<Vec<usize>, Vec<u32>>::new();
        for row in series.table().all_rows() {
            by_owners.entry(owners.of(series.table().row(row as usize)).collect()).or_default().push(row);
        }
        let mut stands_in = false;
        let mut late_starts = BTreeSet::new();
        for (rules, mut rows) in by_owners {
            let read = rules.iter().filter_map(|&rule| extents.read[rule]);
            let needed_from = read.fold(extents.output.first, |from, extent| from.min(extent.first));
            // Which older series were copied depends on the shard.
            rows.retain(|&row| spans[row as usize].last >= needed_from);
            let Some(first) = rows.iter().map(|&row| spans[row as usize].first).min() else { continue };
            let cadences = || rules.iter().map(|&rule| owners.rules[rule].cadence());
            let longest_step = cadences().map(|cadence| cadence.step).max().unwrap_or(0);
            if first.saturating_sub(longest_step.saturating_mul(2)) > needed_from {
                late_starts.insert((needed_from, first));
            }
            // If the rules begin at different times, nothing tells whose a series is, and so when it ends.
            let times: BTreeSet<_> =
                cadences().map(|cadence| Some(cadence.trim(extents.output)?.first)).collect();
            if let ([Some(time)], [.., last_rule]) = (&Vec::from_iter(times)[..], &rules[..]) {
                store.end_series(
                    &series.table().take(&rows, |_| true),
                    *time,
                    &spill,
                    Origin::Handover(*last_rule),
                )?;
            }
            stands_in = true;
            replaced.extend(rules);
        }
        let use_of_them = if stands_in { "stand in for the warm-up, and " } else { "" };
        note(format!(
            "a rule records {name:?}, so the input's series of that name and its labels {use_of_them}are ignored from the start on"
        ));
        if let Some(&(needed, first)) = late_starts.first() {
            let [first, needed] = [first, needed].map(format_time);
            note(format!("the input has {name:?} only from {first}, and rules read it from {needed}"));
        }
    }
    Ok(replaced)
}
