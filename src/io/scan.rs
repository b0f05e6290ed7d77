//! Going through input of any size in batches of whole series, which several threads load side by side.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use crate::error::Result;
use crate::labels::{LabelTable, Matcher};
use crate::parallel;
use crate::series::SeriesSet;
use crate::storage::Batches;

/// A batch ends with the series that brings it to this size: a million floats.
pub(crate) const BATCH_BYTES: usize = 16 << 20;

/// What a float takes in memory.
pub(crate) const SAMPLE_BYTES: usize = size_of::<(i64, f64)>();

/// About what a series takes in memory, with its labels and without its samples.
pub(crate) const SERIES_BYTES: usize = 200;

/// Which series and samples are wanted.
#[derive(Clone, Debug)]
pub(crate) struct ScanFilter {
    /// A series is wanted if it passes all matchers of one selector.
    pub(crate) selectors: Vec<Vec<Matcher>>,
    pub(crate) times_ms: RangeInclusive<i64>,
}

impl ScanFilter {
    /// The wanted rows of `labels`, ascending.
    pub(crate) fn rows_of(&self, labels: &LabelTable) -> Vec<u32> {
        let mut all = Vec::new();
        for matchers in &self.selectors {
            all.extend(Matcher::rows_passing(matchers, labels));
        }
        all.sort();
        all.dedup();
        all
    }

    /// A copy of the samples that some `rows` of `set` have at the wanted times.
    pub(crate) fn copy(&self, set: &SeriesSet, rows: &[u32]) -> Result<SeriesSet> {
        let ticks = self.ticks(set);
        set.rows_between(rows, ticks.start().saturating_sub(1), *ticks.end())
    }

    /// The wanted times in the unit of `set`.
    pub(crate) fn ticks(&self, set: &SeriesSet) -> RangeInclusive<i64> {
        let ticks = |ms: &i64| ms.saturating_mul(set.unit().per_millisecond());
        ticks(self.times_ms.start())..=ticks(self.times_ms.end())
    }
}

/// What the samples of a series may have beside floats.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Extras {
    pub(crate) histograms: bool,
    pub(crate) starts: bool,
}

impl Extras {
    pub(crate) fn of(set: &SeriesSet, series: usize) -> Self {
        let starts = set.mixed(series).is_some_and(|samples| samples.has_starts());
        Self { histograms: set.is_mixed(series, false), starts }
    }

    pub(crate) fn or(self, other: Self) -> Self {
        Self { histograms: self.histograms || other.histograms, starts: self.starts || other.starts }
    }
}

/// Series whose labels are in memory, and whose samples are loaded when they are asked for.
pub(crate) trait StoredSeries: Send + Sync {
    fn labels(&self) -> &LabelTable;

    /// About how much memory a series takes once it is loaded.
    fn bytes_of(&self, row: u32) -> usize;

    fn extras_of(&self, row: u32) -> Extras;

    /// At least the `wanted` samples of `rows`, in that order.
    fn load(&self, rows: &[u32], wanted: &ScanFilter) -> Result<SeriesSet>;

    /// Cuts `rows` into batches.
    fn cut(&self, rows: &[u32]) -> Vec<Range<usize>> {
        cut_by_size(rows.iter().map(|&row| self.bytes_of(row)))
    }
}

/// Cuts series of these sizes into batches.
pub(crate) fn cut_by_size(sizes: impl ExactSizeIterator<Item = usize>) -> Vec<Range<usize>> {
    let len = sizes.len();
    let mut batches = Vec::new();
    let mut first = 0;
    let mut held = 0;
    for (nth, bytes) in sizes.enumerate() {
        held += bytes + SERIES_BYTES;
        if held >= BATCH_BYTES || nth + 1 == len {
            batches.push(first..nth + 1);
            first = nth + 1;
            held = 0;
        }
    }
    batches
}

impl StoredSeries for SeriesSet {
    fn labels(&self) -> &LabelTable {
        self.label_table()
    }

    fn bytes_of(&self, row: u32) -> usize {
        Self::bytes_of(self, row as usize)
    }

    fn extras_of(&self, row: u32) -> Extras {
        Extras::of(self, row as usize)
    }

    fn load(&self, rows: &[u32], wanted: &ScanFilter) -> Result<SeriesSet> {
        wanted.copy(self, rows)
    }
}

/// Some series of an input, in the order in which they will be loaded.
pub(crate) struct Scan<'a> {
    pub(crate) series: Arc<dyn StoredSeries + 'a>,
    pub(crate) rows: Vec<u32>,
    pub(crate) wanted: ScanFilter,
}

impl<'a> Scan<'a> {
    /// Loads the batches in rounds, a batch on each thread, and yields them in order. `prepare` runs on the
    /// thread that loaded the batch.
    pub(crate) fn load_and<T: Send + 'a>(
        self,
        prepare: impl Fn(SeriesSet) -> Result<T> + Sync + 'a,
    ) -> impl Iterator<Item = Result<T>> + 'a {
        let mut batches = self.series.cut(&self.rows).into_iter();
        let rounds = std::iter::from_fn(move || {
            let round: Vec<_> = batches.by_ref().take(rayon::current_num_threads()).collect();
            if round.is_empty() {
                return None;
            }
            let load =
                |batch: Range<usize>| self.series.load(&self.rows[batch], &self.wanted).and_then(&prepare);
            Some(parallel::map(round, load))
        });
        rounds.flatten()
    }

    pub(crate) fn batches(self) -> Batches<'a> {
        Box::new(self.load_and(Ok))
    }
}
