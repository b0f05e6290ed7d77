//! Evaluating one rollup on the series of one batch.
//!
//! The series of one scrape target usually have the same timestamps. The samples in each window are then
//! found once for all of them, as *shared windows*.

use std::borrow::Cow;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use windrow_kernels::mixed::HistogramPoints;
use windrow_kernels::reduce::Accumulator;
use windrow_kernels::{Rollup, Samples, Scratch, SharedWindows};

use super::batch::{Batch, BatchCursor};
use super::kernel::Kernel;
use super::long_series::{evaluate_in_parts, evaluate_in_tiles, is_long};
use crate::error::Result;
use crate::exec::context::Context;
use crate::exec::fold::SumBlock;
use crate::exec::resources::{MAX_MORSEL_WORK, Worker};
use crate::series::{RowMut, Sharing, Span};

/// Shared windows pay for themselves from this many series, and on grids of this many points.
const MIN_SHARERS: u32 = 3;
const MIN_SHARED_POINTS: usize = 16;

/// The most memory for the shared windows of one rollup. Beyond the caches they would gain little.
const MAX_SHARED_BYTES: usize = 64 << 20;

/// Shared windows also take at most the memory budget divided by this.
const SHARED_BUDGET_DIVISOR: usize = 8;

/// The work of a series is estimated from about this many of the batch.
const SAMPLED_SERIES: usize = 8;

/// A series with fewer samples is done before the next has arrived, so memory is asked for further ahead.
const SHORT_SERIES: usize = 64;
const SHORT_PREFETCH_DISTANCE: usize = 16;

/// About how many numbers a histogram has. It serves only to share out work.
const NUMBERS_PER_HISTOGRAM: usize = 32;

pub(super) struct RollupEvaluator<'a> {
    context: Context<'a>,
    batch: &'a Batch<'a>,
    pub(super) kernel: &'a Kernel,
    sharing: Cow<'a, Sharing>,
    columns: Vec<TimestampColumn<'a>>,
    shared_bytes: AtomicUsize,
}

/// Timestamps that several series of the batch have.
#[derive(Default)]
struct TimestampColumn<'a> {
    /// How many selected series have them.
    sharers: u32,
    /// Set once a series needs them. `None` inside if sharing is not worth it.
    windows: OnceLock<Option<SharedWindows<'a>>>,
}

impl<'a> RollupEvaluator<'a> {
    pub(super) fn new(context: Context<'a>, batch: &'a Batch<'a>, kernel: &'a Kernel) -> Self {
        let sharing =
            if kernel.grid.points() >= MIN_SHARED_POINTS { batch.sharing() } else { Cow::default() };
        let mut columns = Vec::new();
        if !sharing.owners.is_empty() {
            columns.resize_with(sharing.owners.len(), TimestampColumn::default);
            for share in batch.rows.iter().filter_map(|&row| sharing.of(row)) {
                columns[share.column as usize].sharers += 1;
            }
        }
        Self { context, batch, kernel, sharing, columns, shared_bytes: AtomicUsize::new(0) }
    }

    /// Where a series may have results. If threads may share the series, that is the whole grid.
    #[inline]
    pub(super) fn span(&self, row: u32) -> Span {
        let (lifetime, samples) = self.batch.extent(row);
        let span = self.kernel.rollup.span(lifetime);
        let may_be_split = samples + span.len() > MAX_MORSEL_WORK / 2;
        Span::of(if may_be_split { 0..self.kernel.grid.points() } else { span })
    }

    /// Samples and points to get through for one series.
    pub(super) fn work_each(&self) -> usize {
        let sampled = self.batch.rows.iter().step_by(self.batch.rows.len() / SAMPLED_SERIES + 1);
        let most_results = sampled.map(|&row| self.weight(row, self.span(row))).max().unwrap_or(0);
        self.batch.samples_each() + most_results
    }

    /// About how many numbers the results of a series in `span` are.
    #[inline]
    pub(super) fn weight(&self, row: u32, span: Span) -> usize {
        span.len() * if self.batch.is_mixed(self.context, row) { NUMBERS_PER_HISTOGRAM } else { 1 }
    }

    /// The windows that a series shares with others, if that is worth it.
    #[inline]
    fn windows(&self, row: u32, scratch: &mut Scratch) -> Option<&SharedWindows<'a>> {
        let column = self.sharing.of(row)?.column as usize;
        let TimestampColumn { sharers, windows } = &self.columns[column];
        let search = || {
            let room = MAX_SHARED_BYTES.min(self.context.memory.limit() / SHARED_BUDGET_DIVISOR);
            if *sharers < MIN_SHARERS || self.shared_bytes.load(Ordering::Relaxed) > room {
                return None;
            }
            let owner = self.batch.first_run(self.sharing.owners[column])?;
            // What fails here fails again when the series is evaluated on its own.
            let windows = self.kernel.rollup.share_windows(owner, scratch).ok()?;
            self.shared_bytes.fetch_add(windows.bytes(), Ordering::Relaxed);
            Some(windows)
        };
        windows.get_or_init(search).as_ref()
    }

    /// The windows that a series shares, if another has already needed them.
    #[inline]
    fn found_windows(&self, row: u32) -> Option<&SharedWindows<'a>> {
        let column = self.sharing.of(row)?.column as usize;
        self.columns[column].windows.get()?.as_ref()
    }

    /// Brings the addresses of these series and of their windows into the cache. A tight loop has many loads
    /// under way at once, whereas between two short evaluations each would be waited for alone.
    pub(super) fn prefetch_metadata(&self, rows: impl Iterator<Item = u32> + Clone) {
        self.batch.prefetch_metadata(rows.clone());
        if !self.columns.is_empty() {
            for windows in rows.filter_map(|row| self.found_windows(row)) {
                // Counting the bytes reads where the ranks and the factors are.
                std::hint::black_box(windows.bytes());
            }
        }
    }

    /// Evaluates the `rows` of a block's members, and adds each to `accumulator` while it is in the cache.
    pub(super) fn fold(
        &self,
        block: SumBlock<'_>,
        rows: &[u32],
        accumulator: &mut Accumulator,
        worker: &mut Worker,
    ) -> Result<()> {
        let Self { context, batch, kernel, .. } = *self;
        let workers = context.workers;
        let distance = if batch.samples_each() < SHORT_SERIES { SHORT_PREFETCH_DISTANCE } else { 1 };
        let row_of = |&member: &u32| rows[member as usize];
        let onward = block.with_next(distance).iter().map(row_of);
        self.prefetch_metadata(onward.clone());
        let mut ahead = onward.skip(distance);
        let uses_tiles = batch.has_long_series() && kernel.rollup.has_tiles();
        let mut cursor = batch.cursor(context, kernel.dialect, kernel.grid.points(), &mut worker.copies);
        let mut fold = kernel.rollup.fold(accumulator, &mut worker.scratch);
        for row in block.members().iter().map(row_of) {
            if let Some(ahead) = ahead.next()
                && let Some(following) = batch.first_run(ahead)
            {
                match self.found_windows(ahead) {
                    Some(windows) => fold.prefetch_shared(windows, &following),
                    None => fold.prefetch(&following),
                }
            }
            if batch.is_mixed(context, row) {
                worker.histograms.set_limit(context.memory.room());
                context.report.note(fold.add_mixed(cursor.mixed(row)?, &mut worker.histograms)?);
                context.memory.fits(1, fold.histogram_bytes())?;
                continue;
            }
            if uses_tiles && let Some(series) = batch.long_series(row) {
                fold.add_with(|rollup, out, _| {
                    let samples_read = evaluate_in_tiles(workers, rollup, &series, out);
                    samples_read.map(|samples| batch.count_as_read(samples))
                })?;
                continue;
            }
            let samples = cursor.samples(row)?;
            if is_long(workers, &samples, kernel.grid.points())
                && is_long(workers, &samples, self.span(row).len())
            {
                fold.add_with(|rollup, out, scratch| {
                    evaluate_in_parts(workers, rollup, samples, out, scratch)
                })?;
            } else if let Some(windows) = self.windows(row, &mut worker.search_scratch) {
                fold.add_shared(windows, samples)?;
            } else {
                fold.add(samples)?;
            }
        }
        Ok(fold.finish()?)
    }

    /// Writes the results of one series, whose `samples` are at hand.
    #[inline]
    fn write(&self, row: u32, samples: Samples<'_>, out: RowMut<'_>, scratch: &mut Scratch) -> Result<()> {
        let rollup = &self.kernel.rollup;
        let span = out.span();
        if self.is_split(&samples, span) {
            evaluate_in_parts(self.context.workers, rollup, samples, out.into_points(), scratch)
        } else if let Some(windows) = self.windows(row, scratch) {
            Ok(windows.evaluate_span(samples, span.start(), out.into_points(), scratch)?)
        } else {
            Ok(rollup.evaluate_span(samples, span.start(), out.into_points(), scratch)?)
        }
    }

    /// Whether threads share the work on a series that is written to `span`.
    #[inline]
    fn is_split(&self, samples: &Samples<'_>, span: Span) -> bool {
        span.len() == self.kernel.grid.points() && is_long(self.context.workers, samples, span.len())
    }
}

/// Writes the results of one series for each evaluator, at its [span](RollupEvaluator::span) or a wider one.
/// All evaluators have the batch of the `cursor`. The `next` series is prefetched meanwhile.
///
/// Each evaluator has its own `histograms`, which are replaced if the series is mixed, and else not touched.
#[inline]
pub(super) fn write_row<'o>(
    evaluators: &[RollupEvaluator<'_>],
    [row, next]: [u32; 2],
    outputs: impl Iterator<Item = RowMut<'o>>,
    histograms: &mut [HistogramPoints],
    cursor: &mut BatchCursor<'_>,
    scratch: &mut Scratch,
) -> Result<()> {
    let RollupEvaluator { context, batch, .. } = evaluators[0];
    if let Some(following) = batch.first_run(next) {
        match evaluators[0].found_windows(next) {
            Some(windows) => windows.prefetch(&following, scratch),
            None => scratch.prefetch(&following),
        }
    }
    let outputs = evaluators.iter().zip(outputs);
    if batch.is_mixed(context, row) {
        let samples = cursor.mixed(row)?;
        for ((RollupEvaluator { kernel, .. }, out), histograms) in outputs.zip(histograms) {
            histograms.set_limit(context.memory.room());
            let first = out.span().start();
            let notes =
                kernel.rollup.evaluate_mixed_span(samples, first, out.into_points(), histograms, scratch)?;
            context.report.note(notes);
        }
        return Ok(());
    }
    if batch.has_long_series()
        && evaluators.iter().all(|evaluator| evaluator.kernel.rollup.has_tiles())
        && let Some(series) = batch.long_series(row)
    {
        let mut samples_read = 0;
        for (evaluator, out) in outputs {
            let samples =
                evaluate_in_tiles(context.workers, &evaluator.kernel.rollup, &series, out.into_points())?;
            samples_read = samples.max(samples_read);
        }
        batch.count_as_read(samples_read);
        return Ok(());
    }
    let samples = cursor.samples(row)?;
    // Several rollups of a series with timestamps of its own can at least share a search with each other.
    let shares_search = evaluators.len() > 1
        && evaluators.iter().all(|evaluator| {
            evaluator.windows(row, scratch).is_none()
                && !is_long(context.workers, &samples, evaluator.kernel.grid.points())
        });
    if shares_search {
        let spans =
            outputs.map(|(evaluator, out)| (&evaluator.kernel.rollup, out.span().start(), out.into_points()));
        return Ok(Rollup::evaluate_spans(samples, spans, scratch)?);
    }
    for (evaluator, out) in outputs {
        evaluator.write(row, samples, out, scratch)?;
    }
    Ok(())
}
