//! Opening input for queries, without loading more of it than the budget allows.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::Path;

use windrow_kernels::{Grid, TimeUnit};

use super::gather::GatheringSink;
use super::samples::DatasetSamples;
use crate::error::{Message, Result};
use crate::io::order::Order;
use crate::io::read::blocks::IndexSelection;
use crate::io::read::no_match::why_no_value_matches;
use crate::io::read::{FileReport, Loaded, Reader};
use crate::io::scan::{Scan, ScanFilter};
use crate::plan::Plan;
use crate::series::SeriesSet;
use crate::storage::{Batches, ScanRequest, Source, Storage};
use crate::time::format_time;

/// Input that an [`Executor`](crate::Executor) runs on, and that need not fit in memory.
///
/// Blocks and large Parquet files that are sorted by series stay where they are, and each scan decodes what
/// it needs. Other input is held in memory, or in a temporary file once it passes [`Reader::spill_above`].
/// Labels are always in memory. Files are decoded on the current rayon pool, even for a sequential executor.
///
/// ```
/// use windrow::io::Reader;
/// use windrow::{Dialect, Executor, Plan};
///
/// let plan = Plan::compile(Dialect::PromQl, ["count(node_cpu_seconds_total)"])?;
/// // The path may as well be a data directory of Prometheus.
/// let dataset = Reader::new().needed_by(&plan).open(["examples/node.dump.txt"])?;
/// let last_ms = *dataset.span_ms()?.unwrap().end();
/// let answer = Executor::new().run_instant(&plan, &dataset, last_ms)?;
/// assert_eq!(answer.results()[0].get(0).unwrap().1.get(0), Some(8.0));
/// # Ok::<(), windrow::Error>(())
/// ```
pub struct Dataset {
    samples: DatasetSamples,
    order: Order,
    /// What the reader tells. It has series only if all are in memory.
    loaded: Loaded,
}

impl Reader {
    /// Opens `paths` for queries. Unlike [`read`](Self::read), this takes input of any size.
    ///
    /// # Errors
    ///
    /// As for [`read`](Self::read). Damage in what is only decoded later fails the query that needs it.
    pub fn open<P: AsRef<Path>>(&self, paths: impl IntoIterator<Item = P>) -> Result<Dataset> {
        self.open_in(paths, None)
    }

    /// [`open`](Self::open), for scans that give the series in this `order`, or else in the one that suits
    /// the input.
    pub(crate) fn open_in<P: AsRef<Path>>(
        &self,
        paths: impl IntoIterator<Item = P>,
        order: Option<Order>,
    ) -> Result<Dataset> {
        let mut inputs = self.inputs(paths)?;
        let order = order.unwrap_or(inputs.order());
        let (samples, report) = match inputs.take_if_only_blocks() {
            Some((blocks, report)) => (DatasetSamples::Blocks(blocks), report),
            None => {
                let gather = GatheringSink::new(&self.options, inputs.file_count());
                let report = inputs.read_to(&gather)?;
                (DatasetSamples::of(gather.finish(order)?, &self.options), report)
            }
        };
        let loaded = match &samples {
            DatasetSamples::Memory(series) => Loaded::new(series.clone(), report),
            _ => {
                let no_series = SeriesSet::builder(TimeUnit::default()).build()?;
                Loaded { is_partial: true, ..Loaded::new(no_series, report) }
            }
        };
        Ok(Dataset { samples, order, loaded })
    }
}

impl Dataset {
    pub(crate) fn in_memory(loaded: Loaded) -> Self {
        Self { samples: DatasetSamples::Memory(loaded.series.clone()), order: Order::Given, loaded }
    }

    /// What the user should know about how the input was read.
    pub fn messages(&self) -> &[Message] {
        &self.loaded.messages
    }

    /// How each file, directory and server was read.
    pub fn files(&self) -> &[FileReport] {
        &self.loaded.files
    }

    /// The times of the first and the last sample, skipped ones included. A server is not asked for
    /// skipped samples.
    ///
    /// # Errors
    ///
    /// If the index of the first or the last block is damaged. The indexes are read for this, so ask only if
    /// you need to.
    pub fn span_ms(&self) -> Result<Option<RangeInclusive<i64>>> {
        match &self.samples {
            DatasetSamples::Blocks(blocks) => blocks.span_ms(),
            _ => Ok(self.loaded.span_ms.clone()),
        }
    }

    /// All that was read, if it is in memory.
    pub fn loaded(&self) -> Option<&Loaded> {
        matches!(self.samples, DatasetSamples::Memory(_)).then_some(&self.loaded)
    }

    /// As [`Loaded::why_empty`].
    #[doc(hidden)]
    pub fn why_empty(&self, plan: &Plan, grid: Grid) -> Vec<String> {
        let mut reasons = match &self.samples {
            // These reasons already say which times the series of each selector cover.
            DatasetSamples::Memory(_) => return self.loaded.why_empty(plan, grid),
            DatasetSamples::Blocks(blocks) => {
                why_no_value_matches(plan, |name| blocks.label_values(name).unwrap_or_default())
            }
            DatasetSamples::Spilled(_) | DatasetSamples::Streamed(_) => Vec::new(),
        };
        if let Ok(Some(span)) = self.span_ms()
            && *span.end() < grid.start()
        {
            let [last, start] = [*span.end(), grid.start()].map(format_time);
            reasons.push(format!("the input has no samples after {last}, and the query starts at {start}"));
        }
        reasons
    }

    pub(crate) fn scan_of(&self, wanted: ScanFilter) -> Result<Scan<'_>> {
        self.samples.scan(wanted, self.order)
    }
}

fn wanted_by(request: &ScanRequest<'_>) -> ScanFilter {
    ScanFilter { selectors: vec![request.matchers().to_vec()], times_ms: request.times_ms() }
}

impl Source for Dataset {
    fn scan(&self, request: &ScanRequest<'_>) -> Result<Batches<'_>> {
        match &self.samples {
            DatasetSamples::Memory(series) => series.scan(request),
            _ => self.scan_of(wanted_by(request)).map(Scan::batches),
        }
    }

    fn storage_for(&self, request: &ScanRequest<'_>) -> Result<Option<Box<dyn Storage + '_>>> {
        let DatasetSamples::Blocks(blocks) = &self.samples else { return Ok(None) };
        Ok(Some(Box::new(IndexSelection::new(blocks, &wanted_by(request), &|| request.check())?)))
    }
}

impl fmt::Debug for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dataset").field("files", &self.files().len()).finish_non_exhaustive()
    }
}
