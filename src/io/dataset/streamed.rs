//! Series whose samples stay in sorted Parquet files, together with whatever else was small enough to hold.

use std::ops::Range;

use rayon::prelude::*;

use super::directory::{Directory, DirectoryBuilder, Summary};
use crate::error::Result;
use crate::io::order::Order;
use crate::io::parallel::in_order;
use crate::io::read::sink::{DeferredColumns, DeferredPiece, Place};
use crate::io::scan::{Extras, SAMPLE_BYTES, StoredSeries, Wanted, cut_by_size};
use crate::labels::LabelTable;
use crate::series::SeriesSet;

/// Reading any stretch of a row group decodes about this many more rows, since pages are decoded whole.
const PAGE_ROWS: usize = 1 << 16;

/// Samples of the input, in the order of the input.
pub(super) enum Part {
    Held(Place, SeriesSet),
    Deferred(DeferredPiece),
}

impl Part {
    fn place(&self) -> Place {
        match self {
            Self::Held(place, _) => *place,
            Self::Deferred(piece) => piece.place,
        }
    }
}

enum Samples {
    Held(SeriesSet),
    Deferred { columns: Box<dyn DeferredColumns>, rows: usize },
}

/// Consecutive samples of one series.
#[derive(Clone)]
struct Run {
    series: u32,
    part: u32,
    /// Its rows in deferred columns. In a set that is held, the start is its series there.
    rows: Range<u32>,
}

pub(super) struct Streamed {
    directory: Directory,
    parts: Vec<(Place, Samples)>,
    /// By series, and then in the order of the input.
    runs: Vec<Run>,
}

impl Streamed {
    /// The `wanted` series of `parts`, in `order`.
    pub(super) fn new(
        mut parts: Vec<Part>,
        wanted: &Wanted,
        mut directory: DirectoryBuilder,
        order: Order,
    ) -> Result<Self> {
        parts.sort_by_key(Part::place);
        let mut all_samples = Vec::new();
        let mut runs = Vec::new();
        for (number, part) in (0..).zip(parts) {
            // The columns of a wide table have one place, so the part's number must tell which came first.
            let first = |row: u32| (Place { file: 0, offset: number as usize }, row);
            let place = part.place();
            let samples = match part {
                Part::Held(_, set) => {
                    for row in wanted.rows_of(set.label_table()) {
                        let nth = row as usize;
                        let summary = Summary {
                            first: first(row),
                            bytes: set.bytes_of(nth),
                            extras: Extras::of(&set, nth),
                        };
                        let series = directory.add(set.label_table().row(nth), summary, set.unit())?;
                        runs.push(Run { series, part: number, rows: row..row + 1 });
                    }
                    Samples::Held(set)
                }
                Part::Deferred(piece) => {
                    for row in wanted.rows_of(&piece.labels) {
                        let rows = piece.runs[row as usize].clone();
                        let summary = Summary {
                            first: first(row),
                            bytes: rows.len() * SAMPLE_BYTES,
                            extras: Extras::default(),
                        };
                        let series = directory.add(piece.labels.row(row as usize), summary, piece.unit)?;
                        runs.push(Run { series, part: number, rows });
                    }
                    Samples::Deferred {
                        columns: piece.columns,
                        rows: piece.runs.last().map_or(0, |run| run.end as usize),
                    }
                }
            };
            all_samples.push((place, samples));
        }
        let (directory, rows) = directory.finish(order);
        for run in &mut runs {
            run.series = rows[run.series as usize];
        }
        runs.sort_by_key(|run| run.series);
        Ok(Self { directory, parts: all_samples, runs })
    }

    /// The runs of `rows` in the order of the input, each with the position of its series among `rows`.
    fn runs_of(&self, rows: &[u32]) -> Vec<Run> {
        let mut runs = Vec::new();
        for (nth, &row) in (0..).zip(rows) {
            let own = self.runs[self.runs.partition_point(|run| run.series < row)..].iter();
            runs.extend(
                own.take_while(|run| run.series == row).map(|run| Run { series: nth, ..run.clone() }),
            );
        }
        runs.sort_by_key(|run| (run.part, run.rows.start));
        runs
    }

    /// How many rows the deferred columns have.
    pub(super) fn deferred_rows(&self) -> usize {
        let rows = |samples: &Samples| if let Samples::Deferred { rows, .. } = samples { *rows } else { 0 };
        self.parts.iter().map(|(_, samples)| rows(samples)).sum()
    }

    /// About how many rows of the deferred columns a scan of `rows` decodes.
    pub(super) fn decoded_rows(&self, rows: &[u32]) -> usize {
        let mut decoded = 0;
        for batch in self.cut(rows) {
            for runs in self.runs_of(&rows[batch]).chunk_by(|a, b| a.part == b.part) {
                if let Samples::Deferred { rows, .. } = self.parts[runs[0].part as usize].1 {
                    let stretches = runs.chunk_by(|a, b| a.rows.end == b.rows.start).count();
                    decoded += rows
                        .min(runs.iter().map(|run| run.rows.len()).sum::<usize>() + stretches * PAGE_ROWS);
                }
            }
        }
        decoded
    }

    /// Decodes all samples once, in the order of the files, and gives them to `write` as pieces.
    pub(super) fn copy_to(
        &self,
        wanted: &Wanted,
        write: impl Fn(Place, SeriesSet) -> Result<()> + Sync,
    ) -> Result<()> {
        let mut runs = self.runs.clone();
        runs.sort_by_key(|run| (run.part, run.rows.start));
        let mut pieces = Vec::new();
        for runs in runs.chunk_by(|a, b| a.part == b.part) {
            let batches = cut_by_size(runs.iter().map(|run| run.rows.len() * SAMPLE_BYTES));
            pieces.extend(batches.into_iter().map(|batch| &runs[batch]));
        }
        let written = pieces.into_par_iter().map(|runs| {
            let rows: Vec<u32> = runs.iter().map(|run| run.series).collect();
            let runs: Vec<Run> =
                (0..).zip(runs).map(|(nth, run)| Run { series: nth, ..run.clone() }).collect();
            let mut place = self.parts[runs[0].part as usize].0;
            if let Samples::Deferred { .. } = self.parts[runs[0].part as usize].1 {
                place.offset += runs[0].rows.start as usize;
            }
            write(place, self.load_runs(&rows, &runs, wanted)?)
        });
        in_order(written).map(drop)
    }

    /// The samples of `runs`, whose series are positions among `rows`.
    fn load_runs(&self, rows: &[u32], runs: &[Run], wanted: &Wanted) -> Result<SeriesSet> {
        let (mut builder, ids) = self.directory.builder(rows);
        for runs in runs.chunk_by(|a, b| a.part == b.part) {
            match &self.parts[runs[0].part as usize].1 {
                Samples::Held(set) => {
                    let series: Vec<u32> = runs.iter().map(|run| run.rows.start).collect();
                    builder.append(&wanted.copy(set, &series)?)?;
                }
                Samples::Deferred { columns, .. } => {
                    let ranges: Vec<_> = runs.iter().map(|run| run.rows.clone()).collect();
                    let (timestamps, values) = columns.decode(&ranges, self.directory.unit)?;
                    let columns = builder.columns(timestamps, values)?;
                    let mut start = 0;
                    for run in runs {
                        builder.share(ids[run.series as usize], columns, start..start + run.rows.len())?;
                        start += run.rows.len();
                    }
                }
            }
        }
        builder.build()
    }
}

impl StoredSeries for Streamed {
    fn labels(&self) -> &LabelTable {
        &self.directory.labels
    }

    fn bytes_of(&self, row: u32) -> usize {
        self.directory.summaries[row as usize].bytes
    }

    fn extras_of(&self, row: u32) -> Extras {
        self.directory.summaries[row as usize].extras
    }

    fn load(&self, rows: &[u32], wanted: &Wanted) -> Result<SeriesSet> {
        self.load_runs(rows, &self.runs_of(rows), wanted)
    }
}
