//! Input series of a recorded name, which replace the warm-up of the rules that record it.

use std::collections::{BTreeMap, BTreeSet};

use windrow_kernels::{STALE_MARKER, TimeUnit};

use super::program::Extents;
use super::rules::Rule;
use super::store::{Origin, Store};
use crate::error::Result;
use crate::io::spill::Spill;
use crate::period::Period;
use crate::time::format_time;

/// What the input has of one recorded name, before the start.
#[derive(Default)]
pub(super) struct StandIn {
    /// Each with the time of its last sample.
    series: BTreeMap<u32, i64>,
    span: Option<Period>,
}

impl StandIn {
    pub(super) fn add(&mut self, series: u32, span: Option<Period>) {
        if let Some(span) = span {
            self.series.entry(series).and_modify(|last| *last = span.last.max(*last)).or_insert(span.last);
            span.add_to(&mut self.span);
        }
    }
}

/// The names whose warm-up the input replaces, given the `extents` if it replaced none.
///
/// Their series end where the rules take over. Without a marker there, a reader would count a series
/// with other labels, such as an export's `replica`, beside the rule's own.
pub(super) fn take_over(
    recorded: BTreeMap<String, StandIn>,
    rules: &[Rule],
    extents: &Extents,
    store: &Store,
    mut note: impl FnMut(String),
) -> Result<BTreeSet<String>> {
    let (spill, mut replaced) = (Spill::default(), BTreeSet::new());
    let mut markers = store.appender(&spill, Origin::Input(usize::MAX, 0), TimeUnit::Milliseconds);
    for (name, StandIn { series, span }) in recorded {
        let recorders =
            || rules.iter().zip(&extents.units).filter(|(rule, _)| rule.definition.record == name);
        let needed_from = recorders()
            .flat_map(|(_, extent)| extent)
            .fold(extents.output.first, |from, extent| from.min(extent.first));
        let subject = format!("a rule records {name:?}, so the input's series of that name");
        let Some(span) = span.filter(|span| span.last >= needed_from) else {
            note(format!("{subject} are ignored from the start on"));
            continue;
        };
        note(format!("{subject} stand in for the warm-up, and are ignored from the start on"));
        let longest_step = recorders().map(|(rule, _)| rule.cadence().step).max().unwrap_or(0);
        if span.starting_earlier(longest_step.saturating_mul(2)).first > needed_from {
            let (first, needed) = (format_time(span.first), format_time(needed_from));
            note(format!("the input has {name:?} only from {first}, and rules read it from {needed}"));
        }
        // If the rules begin at different times, nothing tells whose a series is, and so when it ends.
        let firsts: BTreeSet<_> =
            recorders().map(|(rule, _)| Some(rule.cadence().trim(extents.output)?.first)).collect();
        if let [Some(time)] = Vec::from_iter(firsts)[..] {
            // Which older series were copied depends on the shard.
            let mut current = series.into_iter().filter(|&(_, last)| last >= needed_from);
            current.try_for_each(|(series, _)| markers.push(series, &[time], &[STALE_MARKER]))?;
        }
        replaced.insert(name);
    }
    markers.flush().map(|()| replaced)
}
