//! Workloads: queries with their schedules, and the choice of what to keep for them.
//!
//! ```
//! use windrow::Dialect;
//! use windrow::workload::{Query, Workload};
//!
//! let (plan, report) = Workload::new(Dialect::PromQl)
//!     .keep_raw_data(false)
//!     .query(Query::new("rate(m[1m])").every_ms(10_000))
//!     .query(Query::new("rate(m[1m])").every_ms(15_000))
//!     .plan()?;
//! assert!(plan.raw_data_retention().is_empty());
//! println!("{report}");
//! # Ok::<(), windrow::Error>(())
//! ```

mod chains;
mod cost;
mod readers;
mod report;
mod segments;
#[cfg(feature = "workloads")]
mod yaml;

use std::collections::{BTreeMap, HashMap};

pub use report::Report;
use windrow_kernels::Dialect;

use self::readers::Reader;
use crate::error::{Error, Result};
use crate::plan::{Op, Operand, Plan, PlanBuilder, Refresh, Scalar, Scan, StateKind};

/// Queries that will be run, and whether raw data is kept for them.
#[derive(Clone, Debug)]
#[must_use]
pub struct Workload {
    dialect: Dialect,
    keeps_raw_data: bool,
    scrape_interval_ms: i64,
    queries: Vec<Query>,
}

/// One query of a [`Workload`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Query {
    text: String,
    every_ms: Option<i64>,
    phase_ms: i64,
    error: Option<f64>,
}

impl Query {
    /// A query that may be asked at any time, and so needs raw data.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), every_ms: None, phase_ms: 0, error: None }
    }

    /// It is asked only at the multiples of `every_ms` from the epoch, plus the phase.
    pub fn every_ms(self, every_ms: i64) -> Self {
        Self { every_ms: Some(every_ms), ..self }
    }

    /// Shifts those times.
    pub fn phase_ms(self, phase_ms: i64) -> Self {
        Self { phase_ms, ..self }
    }

    /// Its quantiles over time may be off by this share of their value.
    pub fn error(self, error: f64) -> Self {
        Self { error: Some(error), ..self }
    }

    /// The greatest duration that divides every time that it is asked.
    fn grain(&self) -> Option<i64> {
        self.every_ms.map(|every| gcd(every, self.phase_ms))
    }

    fn check(&self) -> Result<(), &'static str> {
        match *self {
            Self { every_ms: Some(..=0), .. } => Err("`every` must be positive"),
            Self { every_ms: None, phase_ms, .. } if phase_ms != 0 => Err("`phase` needs `every`"),
            Self { error: Some(error), .. } if !(1e-6..1.0).contains(&error) => {
                Err("`error` must be at least 0.000001 and below 1")
            }
            _ => Ok(()),
        }
    }
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.saturating_abs() } else { gcd(b, a.wrapping_rem(b)) }
}

/// Where a rollup gets its window from, if not straight from raw samples.
#[derive(Clone, Debug)]
enum Placement {
    Chain {
        state: StateKind,
        width_ms: i64,
    },
    /// Each segment's window and offset, oldest first.
    Segments(Vec<(i64, i64)>),
}

impl Workload {
    /// No queries yet. Raw data is kept, and scrapes are taken to be 15 s apart.
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, keeps_raw_data: true, scrape_interval_ms: 15_000, queries: Vec::new() }
    }

    /// Without raw data, every query must be answerable from panes.
    pub fn keep_raw_data(self, keeps_raw_data: bool) -> Self {
        Self { keeps_raw_data, ..self }
    }

    /// How far apart samples usually are. It affects only costs, never answers.
    pub fn scrape_interval_ms(self, scrape_interval_ms: i64) -> Self {
        Self { scrape_interval_ms: scrape_interval_ms.max(1), ..self }
    }

    /// Adds a query.
    pub fn query(mut self, query: Query) -> Self {
        self.queries.push(query);
        self
    }

    /// The cheapest plan, and beside it the candidates that were weighed.
    pub fn plan(&self) -> Result<(Plan, Report)> {
        let mut builder = PlanBuilder::new(self.dialect);
        for (number, query) in self.queries.iter().enumerate() {
            query.check().map_err(|reason| refused(number, reason))?;
            builder.query(&query.text).map_err(|error| refused(number, error))?;
        }
        let naive = builder.clone().build()?;
        let readers = readers::find(self, &naive)?;
        let (mut report, mut placements) = (Report::default(), HashMap::new());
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

fn refused(query: usize, reason: impl std::fmt::Display) -> Error {
    Error::Workload { query, reason: reason.to_string() }
}
