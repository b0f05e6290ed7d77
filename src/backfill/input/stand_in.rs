//! Input series of a recorded name, which replace the warm-up of the rules that record it.

use std::collections::{BTreeMap, BTreeSet};

use crate::backfill::program::Extents;
use crate::backfill::rules::Rule;
use crate::backfill::store::{Origin, Store};
use crate::error::Result;
use crate::io::spill::Spill;
use crate::labels::{LabelIndex, Labels};
use crate::period::Period;
use crate::time::format_time;

/// What the input has of one recorded name, before the start.
#[derive(Default)]
pub(in crate::backfill) struct StandIn {
    series: LabelIndex,
    /// The time of the last sample of each.
    lasts: Vec<i64>,
    span: Option<Period>,
}

impl StandIn {
    pub(super) fn add(&mut self, labels: Labels<'_>, span: Option<Period>) {
        if let Some(span) = span {
            let row = self.series.intern(labels.iter()) as usize;
            self.lasts.resize(self.series.len(), i64::MIN);
            self.lasts[row] = self.lasts[row].max(span.last);
            span.add_to(&mut self.span);
        }
    }
}

/// The names whose warm-up the input replaces, given the `extents` if it replaced none.
///
/// Their series end where the rules take over. Without a marker there, a reader would count a series
/// with other labels, such as an export's `replica`, beside the rule's own.
pub(in crate::backfill) fn take_over(
    recorded: BTreeMap<String, StandIn>,
    rules: &[Rule],
    extents: &Extents,
    store: &Store,
    mut note: impl FnMut(String),
) -> Result<BTreeSet<String>> {
    let spill = Spill::default();
    let mut replaced = BTreeSet::new();
    for (name, StandIn { series, lasts, span }) in recorded {
        let recorders: Vec<usize> = (0..rules.len()).filter(|&rule| rules[rule].records(&name)).collect();
        let read = recorders.iter().filter_map(|&rule| extents.read[rule]);
        let needed_from = read.fold(extents.output.first, |from, extent| from.min(extent.first));
        let subject = format!("a rule records {name:?}, so the input's series of that name");
        let Some(span) = span.filter(|span| span.last >= needed_from) else {
            note(format!("{subject} are ignored from the start on"));
            continue;
        };
        note(format!("{subject} stand in for the warm-up, and are ignored from the start on"));
        let cadences = || recorders.iter().map(|&rule| rules[rule].cadence());
        let longest_step = cadences().map(|cadence| cadence.step).max().unwrap_or(0);
        if span.starting_earlier(longest_step.saturating_mul(2)).first > needed_from {
            let [first, needed] = [span.first, needed_from].map(format_time);
            note(format!("the input has {name:?} only from {first}, and rules read it from {needed}"));
        }
        // If the rules begin at different times, nothing tells whose a series is, and so when it ends.
        let firsts: BTreeSet<_> =
            cadences().map(|cadence| Some(cadence.trim(extents.output)?.first)).collect();
        if let ([Some(time)], [.., last_rule]) = (&Vec::from_iter(firsts)[..], &recorders[..]) {
            // Which older series were copied depends on the shard.
            let current: Vec<u32> =
                (0..).zip(lasts).filter(|row| row.1 >= needed_from).map(|row| row.0).collect();
            let ended = series.table().take(&current, |_| true);
            store.end_series(&ended, *time, &spill, Origin::Handover(*last_rule))?;
        }
        replaced.insert(name);
    }
    Ok(replaced)
}
