//! Series whose samples stay in sorted Parquet files, together with whatever else was small enough to hold.

use std::ops::Range;

use super::catalog::{ArrivalNumber, CatalogBuilder, SeriesCatalog, SeriesStats};
use crate::error::Result;
use crate::io::order::Order;
use crate::io::read::sink::{DeferredColumns, DeferredFragment, InputPosition};
use crate::io::scan::{Extras, SAMPLE_BYTES, ScanFilter, StoredSeries, cut_by_size};
use crate::labels::LabelTable;
use crate::parallel;
use crate::series::SeriesSet;

/// Reading any range of a row group decodes about this many more rows, since pages are decoded whole.
const PAGE_ROWS: usize = 1 << 16;

/// A fragment of the input, whose samples are held in memory or still lie in their file.
pub(super) enum InputFragment {
    Held(InputPosition, SeriesSet),
    Deferred(DeferredFragment),
}

impl InputFragment {
    fn position(&self) -> InputPosition {
        match self {
            Self::Held(position, _) => *position,
            Self::Deferred(deferred) => deferred.position,
        }
    }
}

/// A fragment once its labels have gone to the catalog.
struct StoredFragment {
    position: InputPosition,
    samples: FragmentSamples,
}

enum FragmentSamples {
    Held(SeriesSet),
    Deferred { columns: Box<dyn DeferredColumns>, rows: usize },
}

/// Where some consecutive samples of one series are.
#[derive(Clone)]
struct RunLocation {
    /// The row of its series, or the position of that row among the rows that are loaded.
    series: u32,
    /// The number of its fragment, in the order of the input.
    fragment: u32,
    /// Its rows in deferred columns. In a set that is held, the start is its series there.
    rows: Range<u32>,
}

pub(super) struct StreamedSeries {
    catalog: SeriesCatalog,
    fragments: Vec<StoredFragment>,
    /// By series, and then in the order of the input.
    runs: Vec<RunLocation>,
}

impl StreamedSeries {
    /// The `wanted` series of `fragments`, in `order`.
    pub(super) fn new(
        mut fragments: Vec<InputFragment>,
        wanted: &ScanFilter,
        mut catalog: CatalogBuilder,
        order: Order,
    ) -> Result<Self> {
        fragments.sort_by_key(InputFragment::position);
        let mut stored = Vec::new();
        // Until the series are sorted, a run has the arrival number of its series in place of the row.
        let mut runs = Vec::new();
        for (number, fragment) in (0..).zip(fragments) {
            // The columns of a wide table have one position, so the fragment's number must tell which came
            // first.
            let first = |row: u32| (InputPosition { file: 0, offset: number as usize }, row);
            let position = fragment.position();
            let samples = match fragment {
                InputFragment::Held(_, set) => {
                    for row in wanted.rows_of(set.label_table()) {
                        let nth = row as usize;
                        let stats = SeriesStats {
                            first: first(row),
                            bytes: set.bytes_of(nth),
                            extras: Extras::of(&set, nth),
                        };
                        let ArrivalNumber(series) =
                            catalog.add(set.label_table().row(nth), stats, set.unit())?;
                        runs.push(RunLocation { series, fragment: number, rows: row..row + 1 });
                    }
                    FragmentSamples::Held(set)
                }
                InputFragment::Deferred(deferred) => {
                    for row in wanted.rows_of(&deferred.labels) {
                        let rows = deferred.runs[row as usize].clone();
                        let stats = SeriesStats {
                            first: first(row),
                            bytes: rows.len() * SAMPLE_BYTES,
                            extras: Extras::default(),
                        };
                        let ArrivalNumber(series) =
                            catalog.add(deferred.labels.row(row as usize), stats, deferred.unit)?;
                        runs.push(RunLocation { series, fragment: number, rows });
                    }
                    FragmentSamples::Deferred {
                        columns: deferred.columns,
                        rows: deferred.runs.last().map_or(0, |run| run.end as usize),
                    }
                }
            };
            stored.push(StoredFragment { position, samples });
        }
        let (catalog, rows) = catalog.finish(order);
        for run in &mut runs {
            run.series = rows.row_of(ArrivalNumber(run.series));
        }
        runs.sort_by_key(|run| run.series);
        Ok(Self { catalog, fragments: stored, runs })
    }

    fn fragment_of(&self, run: &RunLocation) -> &StoredFragment {
        &self.fragments[run.fragment as usize]
    }

    /// The runs of `rows` in the order of the input, each with the position of its series among `rows`.
    fn runs_of(&self, rows: &[u32]) -> Vec<RunLocation> {
        let mut runs = Vec::new();
        for (nth, &row) in (0..).zip(rows) {
            let own = self.runs[self.runs.partition_point(|run| run.series < row)..].iter();
            runs.extend(
                own.take_while(|run| run.series == row).map(|run| RunLocation { series: nth, ..run.clone() }),
            );
        }
        runs.sort_by_key(|run| (run.fragment, run.rows.start));
        runs
    }

    /// How many rows the deferred columns have.
    pub(super) fn deferred_rows(&self) -> usize {
        let rows = |samples: &FragmentSamples| {
            if let FragmentSamples::Deferred { rows, .. } = samples { *rows } else { 0 }
        };
        self.fragments.iter().map(|fragment| rows(&fragment.samples)).sum()
    }

    /// About how many rows of the deferred columns a scan of `rows` decodes.
    pub(super) fn decoded_rows(&self, rows: &[u32]) -> usize {
        let mut decoded = 0;
        for batch in self.cut(rows) {
            for runs in self.runs_of(&rows[batch]).chunk_by(|a, b| a.fragment == b.fragment) {
                if let FragmentSamples::Deferred { rows, .. } = self.fragment_of(&runs[0]).samples {
                    let wanted_rows: usize = runs.iter().map(|run| run.rows.len()).sum();
                    let ranges = runs.chunk_by(|a, b| a.rows.end == b.rows.start).count();
                    decoded += rows.min(wanted_rows + ranges * PAGE_ROWS);
                }
            }
        }
        decoded
    }

    /// Decodes all samples once, in the order of the files, and gives them to `write` as fragments.
    pub(super) fn copy_to(
        &self,
        wanted: &ScanFilter,
        write: impl Fn(InputPosition, SeriesSet) -> Result<()> + Sync,
    ) -> Result<()> {
        let mut runs = self.runs.clone();
        runs.sort_by_key(|run| (run.fragment, run.rows.start));
        let mut copies = Vec::new();
        for runs in runs.chunk_by(|a, b| a.fragment == b.fragment) {
            let batches = cut_by_size(runs.iter().map(|run| run.rows.len() * SAMPLE_BYTES));
            copies.extend(batches.into_iter().map(|batch| &runs[batch]));
        }
        let written = parallel::try_map(copies, |runs| {
            let rows: Vec<u32> = runs.iter().map(|run| run.series).collect();
            let runs: Vec<RunLocation> =
                (0..).zip(runs).map(|(nth, run)| RunLocation { series: nth, ..run.clone() }).collect();
            let fragment = self.fragment_of(&runs[0]);
            let mut position = fragment.position;
            if let FragmentSamples::Deferred { .. } = fragment.samples {
                position.offset += runs[0].rows.start as usize;
            }
            write(position, self.load_runs(&rows, &runs, wanted)?)
        });
        written.map(drop)
    }

    /// The samples of `runs`, whose series are positions among `rows`.
    fn load_runs(&self, rows: &[u32], runs: &[RunLocation], wanted: &ScanFilter) -> Result<SeriesSet> {
        let (mut builder, ids) = self.catalog.builder(rows);
        for runs in runs.chunk_by(|a, b| a.fragment == b.fragment) {
            match &self.fragment_of(&runs[0]).samples {
                FragmentSamples::Held(set) => {
                    let series: Vec<u32> = runs.iter().map(|run| run.rows.start).collect();
                    builder.append(&wanted.copy(set, &series)?)?;
                }
                FragmentSamples::Deferred { columns, .. } => {
                    let ranges: Vec<_> = runs.iter().map(|run| run.rows.clone()).collect();
                    let (timestamps, values) = columns.decode(&ranges, self.catalog.unit)?;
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

impl StoredSeries for StreamedSeries {
    fn labels(&self) -> &LabelTable {
        &self.catalog.labels
    }

    fn bytes_of(&self, row: u32) -> usize {
        self.catalog.stats[row as usize].bytes
    }

    fn extras_of(&self, row: u32) -> Extras {
        self.catalog.stats[row as usize].extras
    }

    fn load(&self, rows: &[u32], wanted: &ScanFilter) -> Result<SeriesSet> {
        self.load_runs(rows, &self.runs_of(rows), wanted)
    }
}
