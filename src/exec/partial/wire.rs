//! A partial as bytes. docs/formats.md describes them. The structs here are stored in postcard's encoding,
//! which has no field names, so they must never change.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use windrow_kernels::mixed::HistogramPoints;
use windrow_kernels::reduce::{Accumulator, Reducer};
use windrow_kernels::{Backend, Dialect, Grid, Mode, Points};

use super::state::{Partial, PartialOutput, TaskKey, refused};
use crate::envelope::{DAMAGED, Envelope, Words};
use crate::error::{Error, Result};
use crate::exec::answer::{Findings, Statistics};
use crate::exec::totals::Totals;
use crate::exec::warning::{Warning, WarningKind};
use crate::labels::{LabelIndex, TableBuilder};
use crate::limits::{self, MAX_POINTS};
use crate::plan::Plan;
use crate::plan::reach::QueryGrid;
use crate::series::Matrix;

const FORMAT: Envelope = Envelope { name: "partial result of windrow", magic: b"WINDROWP" };

#[derive(Serialize, Deserialize)]
struct WirePartial {
    /// As a plan file.
    plan: String,
    /// The start, the end and the step.
    grid: [i64; 3],
    is_per_point: bool,
    outputs: Vec<WireOutput>,
    /// The name of each kind, and the message.
    warnings: Vec<(String, String)>,
    /// Scans, series, samples and segments.
    counts: [usize; 4],
    node_microseconds: Vec<(usize, u64)>,
}

/// What version 2 adds: the histograms of each row or group that has some, by the number of its output and
/// its own number.
type WireExtension = BTreeMap<(usize, usize), Words>;

#[derive(Serialize, Deserialize)]
struct WireOutput {
    node_id: usize,
    grid: [i64; 3],
    content: WireContent,
}

#[derive(Serialize, Deserialize)]
enum WireContent {
    Rows(Vec<WireRow>),
    Totals { reducer: String, dialect: String, groups: Vec<WireGroup> },
}

#[derive(Serialize, Deserialize)]
struct WireRow {
    labels: Vec<(String, String)>,
    /// A bit per point.
    validity: Vec<u64>,
    /// Zero where there is no point.
    values: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
struct WireGroup {
    labels: Vec<(String, String)>,
    /// The bits of [`Accumulator::to_words`]. Postcard writes a float in 8 bytes, and an integer in up to 10.
    words: Vec<f64>,
}

impl Partial {
    /// The partial in a versioned form with a checksum, to send to the node that merges.
    ///
    /// # Errors
    ///
    /// If the encoder fails, which no partial is known to cause.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let Findings { warnings, statistics } = &self.findings;
        let grid = self.query.grid;
        let microseconds = |time: Duration| u64::try_from(time.as_micros()).unwrap_or(u64::MAX);
        let outputs = self.outputs.iter().map(|(key, output)| WireOutput {
            node_id: key.node_id,
            grid: key.grid,
            content: write_output(output),
        });
        let wire = WirePartial {
            plan: self.plan.clone(),
            grid: [grid.start(), grid.end(), grid.step()],
            is_per_point: self.query.mode == Mode::PerPoint,
            outputs: outputs.collect(),
            warnings: warnings
                .iter()
                .map(|warning| (warning.kind().name().to_owned(), warning.to_string()))
                .collect(),
            counts: [statistics.scans, statistics.series, statistics.samples, statistics.segments],
            node_microseconds: statistics
                .node_times()
                .map(|(node, time)| (node, microseconds(time)))
                .collect(),
        };
        let mut extension = WireExtension::new();
        for (number, output) in self.outputs.values().enumerate() {
            let rows = histogram_words(output).into_iter().enumerate().filter(|(_, words)| !words.is_empty());
            extension.extend(rows.map(|(row, words)| ((number, row), Words::new(words))));
        }
        FORMAT.seal(&wire, &extension).map_err(refused)
    }

    /// The partial that gave these [bytes](Self::to_bytes).
    ///
    /// # Errors
    ///
    /// [`Error::Input`] if they are damaged, or of a version that this release does not know.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (wire, extension) = FORMAT.open(bytes).map_err(refused)?;
        read_partial(wire, &extension).map_err(|cause| refused(format_args!("{DAMAGED} ({cause})")))
    }
}

fn write_output(output: &PartialOutput) -> WireContent {
    match output {
        PartialOutput::Rows(rows) => {
            let rows = rows.iter().map(|(labels, points)| WireRow {
                labels: labels.to_pairs(),
                validity: points.validity().to_vec(),
                values: points.iter().map(Option::unwrap_or_default).collect(),
            });
            WireContent::Rows(rows.collect())
        }
        PartialOutput::Totals(totals) => {
            let groups = totals.accumulators.iter().enumerate().map(|(row, accumulator)| WireGroup {
                labels: totals.labels.table().row(row).to_pairs(),
                words: accumulator.to_words().into_iter().map(f64::from_bits).collect(),
            });
            let reducer = totals.reducer.name().to_owned();
            WireContent::Totals {
                reducer,
                dialect: totals.dialect.name().to_owned(),
                groups: groups.collect(),
            }
        }
    }
}

/// The encoded histograms of each row or group of `output`.
fn histogram_words(output: &PartialOutput) -> Vec<Vec<u64>> {
    match output {
        PartialOutput::Rows(rows) => rows
            .mixed_rows()
            .map(|row| row.histogram_points().map_or(Vec::new(), HistogramPoints::to_words))
            .collect(),
        PartialOutput::Totals(totals) => {
            totals.accumulators.iter().map(Accumulator::to_histogram_words).collect()
        }
    }
}

/// The [`histogram_words`] of a row or a group.
type HistogramsOf<'a> = &'a dyn Fn(usize) -> Vec<u64>;

fn read_partial(wire: WirePartial, extension: &WireExtension) -> Result<Partial> {
    let mut outputs = BTreeMap::new();
    for (number, WireOutput { node_id, grid, content }) in wire.outputs.into_iter().enumerate() {
        let histograms = &|row| extension.get(&(number, row)).map_or(Vec::new(), Words::to_vec);
        let grid = read_grid(grid)?;
        let output = match content {
            WireContent::Rows(rows) => PartialOutput::Rows(Box::new(read_rows(grid, &rows, histograms)?)),
            WireContent::Totals { reducer, dialect, groups } => {
                let reducer = Reducer::from_name(&reducer).ok_or_else(|| unknown(&reducer))?;
                let dialect = Dialect::from_name(&dialect).ok_or_else(|| unknown(&dialect))?;
                PartialOutput::Totals(Box::new(read_totals(reducer, dialect, grid, &groups, histograms)?))
            }
        };
        outputs.insert(TaskKey::new(node_id, grid), output);
    }

    let [scans, series, samples, segments] = wire.counts;
    let node_times =
        wire.node_microseconds.into_iter().map(|(node, time)| (node, Duration::from_micros(time)));
    let statistics = Statistics { scans, series, samples, segments, node_times: node_times.collect() };
    let mut findings = Findings { warnings: Vec::new(), statistics };
    for (kind, message) in wire.warnings {
        findings.warn(Warning::new(WarningKind::from_name(&kind).ok_or_else(|| unknown(&kind))?, message));
    }

    let mode = if wire.is_per_point { Mode::PerPoint } else { Mode::Range };
    // Written anew, so that it equals this release's text of the same plan.
    let plan = Plan::from_json(&wire.plan)?.to_json();
    Ok(Partial { plan, query: QueryGrid { grid: read_grid(wire.grid)?, mode }, outputs, findings })
}

fn read_grid([start, end, step]: [i64; 3]) -> Result<Grid> {
    let grid = Grid::new(start, end, step)?;
    limits::check("points on a grid", grid.points(), MAX_POINTS)?;
    Ok(grid)
}

fn read_rows(grid: Grid, rows: &[WireRow], histograms: HistogramsOf<'_>) -> Result<Matrix> {
    let mut matrix = Matrix::builder(grid);
    for (number, row) in rows.iter().enumerate() {
        let histograms = HistogramPoints::from_words(&histograms(number), grid.points())?;
        matrix.push_mixed(borrowed(&row.labels), Points::new(&row.values, &row.validity)?, histograms)?;
    }
    Ok(matrix.build())
}

fn read_totals(
    reducer: Reducer,
    dialect: Dialect,
    grid: Grid,
    groups: &[WireGroup],
    histograms: HistogramsOf<'_>,
) -> Result<Totals> {
    let mut labels = TableBuilder::default();
    for group in groups {
        labels.push(borrowed(&group.labels))?;
    }
    let labels = labels.finish();
    let mut totals =
        Totals { reducer, dialect, grid, labels: LabelIndex::default(), accumulators: Vec::new() };
    for (row, group) in groups.iter().enumerate() {
        // The grid is only a claim, so it must not decide how much is allocated.
        if group.words.len() < grid.points() {
            return Err(Error::Value("a group has fewer states than its grid has points".to_owned()));
        }
        let mut accumulator = Accumulator::new(reducer, dialect, grid.points(), Backend::default());
        accumulator.set_words(&group.words.iter().map(|word| word.to_bits()).collect::<Vec<_>>())?;
        accumulator.add_histogram_words(&histograms(row))?;
        totals.add(labels.row(row), accumulator)?;
    }
    Ok(totals)
}

fn borrowed(labels: &[(String, String)]) -> impl Iterator<Item = (&str, &str)> {
    labels.iter().map(|(name, value)| (name.as_str(), value.as_str()))
}

fn unknown(name: &str) -> Error {
    Error::Value(format!("{name:?} is not known"))
}
