//! Choosing the pane chains for readers of one scan and one kind of state.

use std::collections::{BTreeMap, HashMap};

use super::cost::{ADD_SAMPLE, HOUR_MS, MERGE, NEW_PANE};
use super::placement::Placement;
use super::queries::{Workload, gcd, refused};
use super::readers::Reader;
use super::report::Report;
use crate::error::Result;
use crate::limits::MAX_PANES_PER_CHAIN;
use crate::plan::{Plan, StateKind};
use crate::time::format_duration;

/// Beyond this many distinct widths, pairs are not tried; only all apart and all together.
const MOST_WIDTHS_TO_PAIR: usize = 32;

/// Readers that would share a chain.
#[derive(Clone)]
struct Chain<'a> {
    width_ms: i64,
    readers: Vec<&'a Reader>,
}

impl<'a> Chain<'a> {
    /// The gcd is the widest width that is still eligible for every reader.
    fn and(&self, other: &Self) -> Self {
        Self {
            width_ms: gcd(self.width_ms, other.width_ms),
            readers: [&self.readers[..], &other.readers].concat(),
        }
    }

    fn panes(&self) -> i64 {
        self.readers.iter().map(|reader| reader.reach_ms / self.width_ms).max().unwrap_or(0)
    }

    /// Infinite if it has too many panes.
    fn cost(&self, workload: &Workload) -> f64 {
        let samples = HOUR_MS / workload.scrape_interval_ms as f64;
        let panes = HOUR_MS / self.width_ms as f64;
        let merges: f64 = self
            .readers
            .iter()
            .map(|reader| reader.evaluations * (reader.window_ms / self.width_ms) as f64)
            .sum();
        if self.panes() > MAX_PANES_PER_CHAIN {
            f64::INFINITY
        } else {
            ADD_SAMPLE * samples + NEW_PANE * panes + MERGE * merges
        }
    }

    /// Infinite if no raw data is kept.
    fn cost_on_raw_data(&self, workload: &Workload) -> f64 {
        let read_ms: f64 =
            self.readers.iter().map(|reader| reader.evaluations * reader.window_ms as f64).sum();
        if workload.keeps_raw_data { read_ms / workload.scrape_interval_ms as f64 } else { f64::INFINITY }
    }

    fn is_kept(&self, workload: &Workload) -> bool {
        self.cost(workload) < self.cost_on_raw_data(workload)
    }

    fn least_cost(&self, workload: &Workload) -> f64 {
        self.cost(workload).min(self.cost_on_raw_data(workload))
    }
}

pub(super) fn choose(
    workload: &Workload,
    plan: &Plan,
    readers: &[&Reader],
    placements: &mut HashMap<(usize, usize), Placement>,
    report: &mut Report,
) -> Result<()> {
    let mut by_width = BTreeMap::<i64, Vec<&Reader>>::new();
    readers.iter().for_each(|&reader| by_width.entry(reader.pane_ms.unwrap_or(1)).or_default().push(reader));
    let apart: Vec<Chain<'_>> =
        by_width.into_iter().map(|(width_ms, readers)| Chain { width_ms, readers }).collect();
    let together: Vec<Chain<'_>> =
        apart.iter().cloned().reduce(|all, chain| all.and(&chain)).into_iter().collect();
    let paired = pair_up(workload, apart.clone());

    let forced = |chains: &[Chain<'_>]| {
        (describe(chains, |_| true), chains.iter().map(|chain| chain.cost(workload)).sum())
    };
    let mut candidates = vec![
        forced(&apart),
        forced(&together),
        (
            describe(&paired, |chain| chain.is_kept(workload)),
            paired.iter().map(|chain| chain.least_cost(workload)).sum(),
        ),
    ];
    if workload.keeps_raw_data {
        candidates.push((describe(&together, |_| false), together[0].cost_on_raw_data(workload)));
    }
    let chosen = match report.decide(plan, readers, "at ingestion", candidates) {
        Some(0) => apart,
        Some(1) => together,
        Some(2) => paired.into_iter().filter(|chain| chain.is_kept(workload)).collect(),
        Some(_) => Vec::new(),
        None => {
            let longest = readers
                .iter()
                .max_by_key(|reader| reader.reach_ms / reader.pane_ms.unwrap_or(1))
                .unwrap_or(&readers[0]);
            let rollup = plan.describe(longest.node);
            let width = format_duration(longest.pane_ms.unwrap_or(1));
            return Err(refused(
                longest.query,
                format!(
                    "{rollup} needs over {MAX_PANES_PER_CHAIN} panes of {width}, and no raw data is kept"
                ),
            ));
        }
    };
    for Chain { width_ms, readers } in chosen {
        // A shared sketch is sized for its strictest reader.
        let error = readers.iter().filter_map(|reader| reader.error).reduce(f64::min);
        let state = error.map_or(StateKind::Exact(readers[0].kind), StateKind::DdSketch);
        placements.extend(readers.iter().map(|reader| (reader.key(), Placement::Chain { state, width_ms })));
    }
    Ok(())
}

/// Joins the two chains that save the most, for as long as any two save something.
fn pair_up<'a>(workload: &Workload, mut chains: Vec<Chain<'a>>) -> Vec<Chain<'a>> {
    while chains.len() <= MOST_WIDTHS_TO_PAIR {
        let saving = |(a, b): (usize, usize)| {
            chains[a].least_cost(workload) + chains[b].least_cost(workload)
                - chains[a].and(&chains[b]).cost(workload)
        };
        let pairs = (0..chains.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
        let Some((a, b)) =
            pairs.filter(|&pair| saving(pair) > 0.0).max_by(|&x, &y| saving(x).total_cmp(&saving(y)))
        else {
            break;
        };
        let other = chains.remove(b);
        chains[a] = chains[a].and(&other);
    }
    chains
}

fn describe(chains: &[Chain<'_>], is_kept: impl Fn(&Chain<'_>) -> bool) -> String {
    let widths: Vec<String> =
        chains.iter().filter(|chain| is_kept(chain)).map(|chain| format_duration(chain.width_ms)).collect();
    match widths.len() {
        0 => "raw samples".to_owned(),
        1 if chains.len() == 1 => format!("one chain of {}", widths[0]),
        kept if kept == chains.len() => format!("chains of {}", widths.join(", ")),
        _ => format!("chains of {}, and raw samples", widths.join(", ")),
    }
}
