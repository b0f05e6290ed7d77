//! Copying the needed part of the input to the store, in one pass.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;

use super::budget::Budget;
use super::clock::Period;
use super::program::Program;
use super::rules::Rule;
use super::stand_in::StandIn;
use super::store::{Origin, Spill, Store};
use crate::error::Result;
use crate::io::{Loaded, Outlet, Reader};
use crate::labels::{METRIC_NAME, Matcher};
use crate::plan::Op;
use crate::series::SeriesSet;
use crate::sync::lock;

/// The most memory that a byte of a piece takes while it is parsed and copied.
const PIECE_EXPANSION: usize = 8;

pub(super) struct Input {
    /// All but the series.
    pub(super) loaded: Loaded,
    /// The recorded names that the input has.
    pub(super) recorded: BTreeMap<String, StandIn>,
}

/// What to copy.
pub(super) struct Wanted<'a> {
    pub(super) program: &'a Program,
    pub(super) rules: &'a [Rule],
    pub(super) times: Option<Period>,
    /// From here on, recorded names come from the rules alone.
    pub(super) start: i64,
}

pub(super) fn copy<P: AsRef<Path>>(
    reader: Reader,
    paths: impl IntoIterator<Item = P>,
    wanted: &Wanted<'_>,
    store: &Store,
    budget: Budget,
) -> Result<Input> {
    let names: std::collections::BTreeSet<&str> =
        wanted.rules.iter().map(|rule| &*rule.definition.record).collect();
    let scans = wanted.program.plan.nodes.iter().enumerate().filter_map(|(position, node)| match &node.op {
        Op::Scan { matchers } if !wanted.program.lifted_by_scan.contains_key(&position) => {
            Some(matchers.clone())
        }
        _ => None,
    });
    let selectors: Vec<_> = scans.chain(names.iter().map(|&name| vec![Matcher::metric(name)])).collect();
    let (spill, recorded) = (Spill::default(), Mutex::new(BTreeMap::<String, StandIn>::new()));
    let take = |file: usize, place: usize, set: SeriesSet| {
        let (labels, per_ms) = (set.label_table(), set.unit().per_millisecond());
        let mut appender = store.appender(&spill, Origin::Input(file, place), set.unit());
        let Some(times) = wanted.times else { return Ok(()) };
        let ticks = times.first.saturating_mul(per_ms)..=times.last.saturating_mul(per_ms);
        let mut rows: Vec<u32> =
            selectors.iter().flat_map(|matchers| set.select(0..set.len(), matchers, &ticks)).collect();
        rows.sort_unstable();
        rows.dedup();
        for (&row, series) in rows.iter().zip(store.number(labels, rows.iter().map(|&row| row as usize))) {
            let name = names.get(labels.row(row as usize).get(METRIC_NAME));
            let until = name.map_or(i64::MAX, |_| wanted.start.saturating_mul(per_ms).saturating_sub(1));
            let mut span = None;
            for run in set.runs(row as usize) {
                let run = run.between(ticks.start().saturating_sub(1), until.min(*ticks.end()));
                let ends = run.timestamps().first().into_iter().chain(run.timestamps().last());
                ends.for_each(|ticks| Period::at(ticks.div_euclid(per_ms)).add_to(&mut span));
                appender.push(series, run.timestamps(), run.values())?;
            }
            if let Some(&name) = name {
                lock(&recorded).entry(name.to_owned()).or_default().add(series, span);
            }
        }
        appender.flush()
    };
    let times = wanted.times.unwrap_or(Period::at(i64::MIN));
    let reader =
        reader.needed_by_selectors(selectors.iter().cloned()).needed_times_ms(times.first..=times.last);
    let piece_bytes = (budget.bytes / rayon::current_num_threads() / PIECE_EXPANSION).clamp(1 << 12, 8 << 20);
    let loaded = reader.read_to(paths, Some(Outlet { piece_bytes, take: &take }))?;
    Ok(Input { loaded, recorded: std::mem::take(&mut lock(&recorded)) })
}
