//! From a workload to its cheapest plan.
//!
//! The queries are first compiled to a *naive* plan, in which every rollup reads raw samples. Rollups then
//! get chains of panes where that is cheaper, and the others share segments where that is cheaper.

use std::collections::{BTreeMap, HashMap};

use super::placement::{FixedWindow, Placement, Placements, RollupId};
use super::queries::{Workload, refused};
use super::report::Report;
use super::rollups::{self, WorkloadRollup};
use super::{chains, segments};
use crate::error::Result;
use crate::plan::{Finish, NodeIndex, Op, Plan, PlanBuilder, Refresh, Rollup, StateKind};

impl Workload {
    /// The cheapest plan, and beside it the candidates that were weighed.
    ///
    /// # Errors
    ///
    /// [`Error::Workload`](crate::Error::Workload) if a query does not compile, its schedule or error bound
    /// is not valid, or it needs raw data and the workload keeps none. The whole plan may also be refused, as
    /// by [`PlanBuilder::build`].
    pub fn plan(&self) -> Result<(Plan, Report)> {
        let mut builder = PlanBuilder::new(self.dialect);
        for (number, query) in self.queries.iter().enumerate() {
            query.check().map_err(|reason| refused(number, reason))?;
            builder.query(&query.text).map_err(|error| refused(number, error))?;
        }
        let naive = builder.clone().build()?;
        let rollups = rollups::find(self, &naive)?;
        let mut report = Report::default();
        let mut placements = Placements::new();

        let with_known_times = rollups.iter().filter(|rollup| rollup.pane_ms.is_some());
        for group in sharing_groups(with_known_times, |rollup| rollup.error.is_some()) {
            chains::choose(self, &naive, &group, &mut placements, &mut report)?;
        }
        let on_raw_data = rollups.iter().filter(|rollup| !placements.contains_key(&rollup.id));
        let schedule = |rollup: &WorkloadRollup| {
            let query = &self.queries[rollup.id.query];
            (query.every_ms, query.phase_ms)
        };
        for group in sharing_groups(on_raw_data, schedule) {
            segments::choose(self, &naive, &group, &mut placements, &mut report);
        }
        Ok((self.rebuild(&naive, &rollups, &placements)?, report))
    }

    /// Copies each query's nodes from the `naive` plan, with its rollups moved to their placements.
    fn rebuild(&self, naive: &Plan, rollups: &[WorkloadRollup], placements: &Placements) -> Result<Plan> {
        let rollups: HashMap<RollupId, &WorkloadRollup> =
            rollups.iter().map(|rollup| (rollup.id, rollup)).collect();
        let mut builder = PlanBuilder::new(self.dialect);
        for (number, query) in self.queries.iter().enumerate() {
            let mut moved_to = HashMap::new();
            for node in naive.nodes_below(naive.roots[number]) {
                let id = RollupId { query: number, node };
                let mut op = naive.nodes[node].op.clone();
                op.renumber_inputs(|input| moved_to[&input]);
                if let Op::Rollup(Rollup { function, input, parameters, .. }) = &op
                    && let Some(placement) = placements.get(&id)
                {
                    let segments = add_segments(&mut builder, *input, rollups[&id], placement)?;
                    let parameters = parameters.clone();
                    op = Op::Finish(Finish { function: *function, segments, parameters, grouping: None });
                }
                moved_to.insert(node, builder.add(op)?);
            }
            builder.add_root(query.text.clone(), moved_to[&naive.roots[number]]);
        }
        builder.build()
    }
}

/// Adds the segments that cover the window of a `rollup` of `scan`, oldest first.
fn add_segments(
    builder: &mut PlanBuilder,
    scan: NodeIndex,
    rollup: &WorkloadRollup,
    placement: &Placement,
) -> Result<Vec<NodeIndex>> {
    match *placement {
        Placement::Chain { state, width_ms } => {
            let panes =
                builder.add_shared(Op::Panes { input: scan, state, width_ms }, Some(Refresh::AtIngestion))?;
            let WorkloadRollup { window_ms, offset_ms, .. } = *rollup;
            Ok(vec![builder.add(Op::Segment { input: panes, state, window_ms, offset_ms })?])
        }
        Placement::Segments(ref windows) => {
            let state = StateKind::Exact(rollup.kind);
            let mut segments = Vec::new();
            for &FixedWindow { window_ms, offset_ms } in windows {
                segments.push(builder.add(Op::Segment { input: scan, state, window_ms, offset_ms })?);
            }
            Ok(segments)
        }
    }
}

/// Groups the rollups that could share state: those of one scan and one kind of state that agree on `key`.
fn sharing_groups<'a, K: Ord>(
    rollups: impl Iterator<Item = &'a WorkloadRollup>,
    key: impl Fn(&WorkloadRollup) -> K,
) -> Vec<Vec<&'a WorkloadRollup>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for rollup in rollups {
        groups.entry((rollup.scan, rollup.kind.name(), key(rollup))).or_default().push(rollup);
    }
    groups.into_values().collect()
}
