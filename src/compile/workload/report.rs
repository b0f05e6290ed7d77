//! How a plan was chosen. It is returned beside the plan, and never stored in it.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

use super::rollups::WorkloadRollup;
use crate::plan::Plan;

/// A longer layout does not widen the table for the others.
const MAX_PADDED_WIDTH: usize = 100;

/// The layouts that were weighed for a workload, with their costs. It displays as a table.
#[derive(Clone, Debug, Default)]
pub struct Report(Vec<Decision>);

/// A layout in words, and its cost, which is infinite if the layout is not possible.
pub(super) struct Offer {
    pub(super) layout: String,
    pub(super) cost: f64,
}

#[derive(Clone, Debug, Serialize)]
struct Decision {
    subject: String,
    queries: BTreeSet<usize>,
    candidates: Vec<Candidate>,
}

#[derive(Clone, Debug, Serialize)]
struct Candidate {
    layout: String,
    /// `None` if it has too many panes.
    cost: Option<f64>,
    chosen: bool,
}

impl Report {
    /// A list of decisions, each with its `subject`, `queries` and `candidates`.
    pub fn to_json(&self) -> String {
        serde_json::json!(self.0).to_string()
    }

    /// Records a choice among `offers`, and gives the position of the cheapest. `None` if none is possible.
    pub(super) fn decide(
        &mut self,
        plan: &Plan,
        rollups: &[&WorkloadRollup],
        when: &str,
        offers: &[Offer],
    ) -> Option<usize> {
        let possible = offers.iter().enumerate().filter(|(_, offer)| offer.cost.is_finite());
        let (position, cheapest) = possible.min_by(|(_, a), (_, b)| a.cost.total_cmp(&b.cost))?;
        let mut candidates: Vec<Candidate> = Vec::new();
        for Offer { layout, cost } in offers {
            if candidates.iter().all(|known| known.layout != *layout) {
                candidates.push(Candidate {
                    layout: layout.clone(),
                    cost: cost.is_finite().then(|| cost.round()),
                    chosen: *layout == cheapest.layout,
                });
            }
        }
        let selector = crate::Matcher::format_all(plan.matchers(rollups[0].scan));
        self.0.push(Decision {
            subject: format!("{} of {selector} {when}", rollups[0].kind),
            queries: rollups.iter().map(|rollup| rollup.id.query).collect(),
            candidates,
        });
        Some(position)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Decision { subject, queries, candidates } in &self.0 {
            let numbers: Vec<String> = queries.iter().map(usize::to_string).collect();
            writeln!(
                f,
                "\n{subject}, for {} {}:",
                if numbers.len() == 1 { "query" } else { "queries" },
                numbers.join(", ")
            )?;
            let width = candidates
                .iter()
                .map(|candidate| candidate.layout.len())
                .max()
                .unwrap_or(0)
                .min(MAX_PADDED_WIDTH);
            for Candidate { layout, cost, chosen } in candidates {
                let cost = cost.map_or("too many panes".to_owned(), |cost| format!("cost {cost}"));
                writeln!(f, "{} {layout:width$}  {cost}", if *chosen { "→" } else { " " })?;
            }
        }
        Ok(())
    }
}
