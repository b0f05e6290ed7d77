//! How a plan was chosen. It is returned beside the plan, and never stored in it.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

use super::readers::Reader;
use crate::plan::Plan;

/// The layouts that were weighed for a workload, with their costs. It displays as a table.
#[derive(Clone, Debug, Default)]
pub struct Report(Vec<Decision>);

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

    /// Records a choice among `(layout, cost)` pairs, and gives the position of the cheapest.
    pub(super) fn decide(
        &mut self,
        plan: &Plan,
        readers: &[&Reader],
        when: &str,
        offered: Vec<(String, f64)>,
    ) -> Option<usize> {
        let possible = offered.iter().enumerate().filter(|(_, (_, cost))| cost.is_finite());
        let (cheapest, (chosen, _)) = possible.min_by(|(_, a), (_, b)| a.1.total_cmp(&b.1))?;
        let mut candidates: Vec<Candidate> = Vec::new();
        for (layout, cost) in &offered {
            if candidates.iter().all(|known| known.layout != *layout) {
                candidates.push(Candidate {
                    layout: layout.clone(),
                    cost: cost.is_finite().then(|| cost.round()),
                    chosen: layout == chosen,
                });
            }
        }
        let subject = format!(
            "{} of {} {when}",
            readers[0].kind,
            crate::Matcher::format_all(plan.matchers(readers[0].scan))
        );
        self.0.push(Decision {
            subject,
            queries: readers.iter().map(|reader| reader.query).collect(),
            candidates,
        });
        Some(cheapest)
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
            let width = candidates.iter().map(|candidate| candidate.layout.len()).max().unwrap_or(0).min(100);
            for Candidate { layout, cost, chosen } in candidates {
                let cost = cost.map_or("too many panes".to_owned(), |cost| format!("cost {cost}"));
                writeln!(f, "{} {layout:width$}  {cost}", if *chosen { "→" } else { " " })?;
            }
        }
        Ok(())
    }
}
