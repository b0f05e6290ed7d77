//! Choosing the pane chains for rollups of one scan and one kind of state.

use std::collections::BTreeMap;

use super::cost::{ADD_SAMPLE, HOUR_MS, MERGE, NEW_PANE};
use super::placement::{Placement, Placements};
use super::queries::{Workload, gcd, refused};
use super::report::{Offer, Report};
use super::rollups::WorkloadRollup;
use crate::error::{Error, Result};
use crate::limits::MAX_PANES_PER_CHAIN;
use crate::plan::{Plan, StateKind};
use crate::time::format_duration;

/// Beyond this many distinct widths, pairs are not tried; only all apart and all together.
const MAX_WIDTHS_TO_PAIR: usize = 32;

/// Rollups that would share a chain.
#[derive(Clone)]
struct SharedChain<'a> {
    width_ms: i64,
    rollups: Vec<&'a WorkloadRollup>,
}

impl<'a> SharedChain<'a> {
    /// One chain for the rollups of both. The gcd is the widest pane that lines up with all of them.
    fn joined(&self, other: &Self) -> Self {
        Self {
            width_ms: gcd(self.width_ms, other.width_ms),
            rollups: [&self.rollups[..], &other.rollups].concat(),
        }
    }

    /// How many panes of a series it must keep.
    fn panes(&self) -> i64 {
        self.rollups.iter().map(|rollup| rollup.reach_ms / self.width_ms).max().unwrap_or(0)
    }

    /// Infinite if it has too many panes.
    fn cost(&self, workload: &Workload) -> f64 {
        if self.panes() > MAX_PANES_PER_CHAIN {
            return f64::INFINITY;
        }
        let samples = HOUR_MS / workload.scrape_interval_ms as f64;
        let panes = HOUR_MS / self.width_ms as f64;
        let merges: f64 = self
            .rollups
            .iter()
            .map(|rollup| rollup.evaluations * (rollup.window_ms / self.width_ms) as f64)
            .sum();
        ADD_SAMPLE * samples + NEW_PANE * panes + MERGE * merges
    }

    /// Infinite if no raw data is kept.
    fn cost_on_raw_data(&self, workload: &Workload) -> f64 {
        let read_ms: f64 =
            self.rollups.iter().map(|rollup| rollup.evaluations * rollup.window_ms as f64).sum();
        if workload.keeps_raw_data { read_ms / workload.scrape_interval_ms as f64 } else { f64::INFINITY }
    }

    fn pays(&self, workload: &Workload) -> bool {
        self.cost(workload) < self.cost_on_raw_data(workload)
    }

    fn least_cost(&self, workload: &Workload) -> f64 {
        self.cost(workload).min(self.cost_on_raw_data(workload))
    }
}

/// One way to serve a group of rollups.
struct ChainLayout<'a> {
    chains: Vec<SharedChain<'a>>,
    /// Whether some rollups are on none of the chains.
    reads_raw_data: bool,
    cost: f64,
}

impl<'a> ChainLayout<'a> {
    /// The rollups of each of the `candidates` get their chain if it `is_kept`, and otherwise read raw data.
    fn new(
        workload: &Workload,
        candidates: Vec<SharedChain<'a>>,
        is_kept: impl Fn(&SharedChain<'_>) -> bool,
    ) -> Self {
        let mut layout = Self { chains: Vec::new(), reads_raw_data: false, cost: 0.0 };
        for chain in candidates {
            if is_kept(&chain) {
                layout.cost += chain.cost(workload);
                layout.chains.push(chain);
            } else {
                layout.cost += chain.cost_on_raw_data(workload);
                layout.reads_raw_data = true;
            }
        }
        layout
    }

    fn offer(&self) -> Offer {
        let widths: Vec<String> = self.chains.iter().map(|chain| format_duration(chain.width_ms)).collect();
        let layout = match &widths[..] {
            [] => "raw samples".to_owned(),
            _ if self.reads_raw_data => format!("chains of {}, and raw samples", widths.join(", ")),
            [width] => format!("one chain of {width}"),
            _ => format!("chains of {}", widths.join(", ")),
        };
        Offer { layout, cost: self.cost }
    }
}

/// Places `rollups` on the cheapest set of chains. Some or all may stay on raw data.
pub(super) fn choose(
    workload: &Workload,
    plan: &Plan,
    rollups: &[&WorkloadRollup],
    placements: &mut Placements,
    report: &mut Report,
) -> Result<()> {
    let mut by_width = BTreeMap::<i64, Vec<&WorkloadRollup>>::new();
    for &rollup in rollups {
        by_width.entry(widest_pane_ms(rollup)).or_default().push(rollup);
    }
    let apart: Vec<SharedChain<'_>> =
        by_width.into_iter().map(|(width_ms, rollups)| SharedChain { width_ms, rollups }).collect();
    let together = apart[1..].iter().fold(apart[0].clone(), |all, chain| all.joined(chain));
    let paired = pair_up(workload, apart.clone());

    let mut layouts = vec![
        ChainLayout::new(workload, apart, |_| true),
        ChainLayout::new(workload, vec![together.clone()], |_| true),
        ChainLayout::new(workload, paired, |chain| chain.pays(workload)),
    ];
    if workload.keeps_raw_data {
        layouts.push(ChainLayout::new(workload, vec![together], |_| false));
    }
    let offers: Vec<Offer> = layouts.iter().map(ChainLayout::offer).collect();
    let Some(cheapest) = report.decide(plan, rollups, "at ingestion", &offers) else {
        return Err(too_many_panes(plan, rollups));
    };
    for SharedChain { width_ms, rollups } in layouts.swap_remove(cheapest).chains {
        // A shared sketch is sized for its strictest rollup.
        let error = rollups.iter().filter_map(|rollup| rollup.error).reduce(f64::min);
        let state = error.map_or(StateKind::Exact(rollups[0].kind), StateKind::DdSketch);
        placements.extend(rollups.iter().map(|rollup| (rollup.id, Placement::Chain { state, width_ms })));
    }
    Ok(())
}

/// Joins the two chains that save the most, for as long as any two save something.
fn pair_up<'a>(workload: &Workload, mut chains: Vec<SharedChain<'a>>) -> Vec<SharedChain<'a>> {
    while chains.len() <= MAX_WIDTHS_TO_PAIR {
        let saving = |(a, b): (usize, usize)| {
            chains[a].least_cost(workload) + chains[b].least_cost(workload)
                - chains[a].joined(&chains[b]).cost(workload)
        };
        let pairs = (0..chains.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
        let Some((a, b)) =
            pairs.filter(|&pair| saving(pair) > 0.0).max_by(|&x, &y| saving(x).total_cmp(&saving(y)))
        else {
            break;
        };
        let other = chains.remove(b);
        chains[a] = chains[a].joined(&other);
    }
    chains
}

fn widest_pane_ms(rollup: &WorkloadRollup) -> i64 {
    rollup.pane_ms.unwrap_or(1)
}

/// The refusal of the rollup that needs the most panes.
fn too_many_panes(plan: &Plan, rollups: &[&WorkloadRollup]) -> Error {
    let longest =
        rollups.iter().max_by_key(|rollup| rollup.reach_ms / widest_pane_ms(rollup)).unwrap_or(&rollups[0]);
    let name = plan.describe(longest.id.node);
    let width = format_duration(widest_pane_ms(longest));
    let reason = format!("{name} needs over {MAX_PANES_PER_CHAIN} panes of {width}, and no raw data is kept");
    refused(longest.id.query, reason)
}
