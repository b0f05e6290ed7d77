//! From a workload to its cheapest plan.

use std::collections::{BTreeMap, HashMap};

use super::placement::Placement;
use super::queries::{Workload, refused};
use super::readers::{self, Reader};
use super::report::Report;
use super::{chains, segments};
use crate::error::Result;
use crate::plan::{Op, Operand, Plan, PlanBuilder, Refresh, Scalar, Scan, StateKind};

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
        let readers = readers::find(self, &naive)?;
        let mut report = Report::default();
        let mut placements = HashMap::new();
        for company in companies(readers.iter().filter(|reader| reader.pane_ms.is_some()), |reader| {
            reader.error.is_some()
        }) {
            chains::choose(self, &naive, &company, &mut placements, &mut report)?;
        }
        let on_raw_data: Vec<&Reader> =
            readers.iter().filter(|reader| !placements.contains_key(&reader.key())).collect();
        for company in companies(on_raw_data.into_iter(), |reader| {
            (self.queries[reader.query].every_ms, self.queries[reader.query].phase_ms)
        }) {
            segments::choose(self, &naive, &company, &mut placements, &mut report);
        }
        Ok((self.rebuild(&naive, &readers, &placements)?, report))
    }

    /// Copies each query's nodes, with its readers moved to their placements.
    fn rebuild(
        &self,
        naive: &Plan,
        readers: &[Reader],
        placements: &HashMap<(usize, usize), Placement>,
    ) -> Result<Plan> {
        let readers: HashMap<_, _> = readers.iter().map(|reader| (reader.key(), reader)).collect();
        let mut builder = PlanBuilder::new(self.dialect);
        for (number, query) in self.queries.iter().enumerate() {
            let mut moved_to = HashMap::new();
            for node in naive.nodes_below(naive.roots[number]) {
                let mut op = naive.nodes[node].op.clone();
                op.renumber_inputs(|input| moved_to[&input]);
                let added = match (&op, readers.get(&(number, node)).zip(placements.get(&(number, node)))) {
                    (Op::Rollup(rollup), Some((reader, placement))) => {
                        let segments = match *placement {
                            Placement::Chain { state, width_ms } => {
                                let panes = builder.panes(
                                    Scan(rollup.input),
                                    state,
                                    width_ms,
                                    Refresh::AtIngestion,
                                )?;
                                vec![builder.merge_panes(panes, reader.window_ms, reader.offset_ms)?]
                            }
                            Placement::Segments(ref segments) => {
                                let segment = |&(window, offset): &(i64, i64)| {
                                    builder.segment(
                                        Scan(rollup.input),
                                        StateKind::Exact(reader.kind),
                                        window,
                                        offset,
                                    )
                                };
                                segments.iter().map(segment).collect::<Result<_>>()?
                            }
                        };
                        builder
                            .finish_segments(
                                rollup.function,
                                &segments,
                                &rollup.parameters.iter().copied().map(Scalar).collect::<Vec<_>>(),
                            )?
                            .0
                    }
                    _ => builder.add(op)?,
                };
                moved_to.insert(node, added);
            }
            builder.root(&query.text, Operand(moved_to[&naive.roots[number]]));
        }
        builder.build()
    }
}

/// The readers that could share: those of one scan and one kind of state that agree on `key`.
fn companies<'a, K: Ord>(
    readers: impl Iterator<Item = &'a Reader>,
    key: impl Fn(&Reader) -> K,
) -> Vec<Vec<&'a Reader>> {
    let mut companies = BTreeMap::<_, Vec<_>>::new();
    readers.for_each(|reader| {
        companies.entry((reader.scan, reader.kind.name(), key(reader))).or_default().push(reader)
    });
    companies.into_values().collect()
}
