//! Samples in a temporary file, sorted so that a batch of series is read without touching the others.
//!
//! Fragments are appended as they arrive, in *pages* that fit in memory. Once all series and their sizes are
//! known, they are cut into batches, and each page is sorted in its place. A batch is then one range
//! of each page.
//!
//! ```text
//! as written    │ c a b d │ d b a │
//! sorted        │ a b c d │ a b d │
//! batch a, b      ───       ───
//! ```
//!
//! A page is a list of runs. A run is one word with its series, its length and its kind, and then either
//! its timestamps and values, or samples with histograms or start times in the kernels' encoding.

use std::ops::Range;
use std::sync::Mutex;

use windrow_kernels::TimeUnit;
use windrow_kernels::mixed::{MixedBuffer, MixedSamples};

use super::catalog::{ArrivalNumber, CatalogBuilder, RowsByArrival, SeriesCatalog, SeriesStats};
use crate::error::{Result, TIME_OVERFLOW};
use crate::io::order::Order;
use crate::io::read::sink::InputPosition;
use crate::io::scan::{Extras, ScanFilter, StoredSeries, cut_by_size};
use crate::io::spill::{Spill, SpillAddress};
use crate::labels::LabelTable;
use crate::parallel;
use crate::series::{SeriesId, SeriesSet, SeriesSetBuilder, mixed_at, push_scaled};
use crate::sync::lock;

/// A run has no more samples than this, so that its words can be counted in 31 bits.
const LONGEST_RUN: usize = 1 << 12;

struct SpillPage {
    /// Where its fragment starts in the input, and its number among that fragment's pages.
    input_order: (InputPosition, usize),
    address: SpillAddress,
    words: usize,
    unit: TimeUnit,
}

/// The words of one batch in one page.
#[derive(Clone)]
struct PageRange {
    page: u32,
    words: Range<u32>,
}

/// How the words of a run hold its samples.
#[derive(Clone, Copy, PartialEq)]
enum RunEncoding {
    /// The timestamps, and then the values.
    Floats,
    /// The kernels' encoding of samples with histograms or start times.
    Mixed,
}

/// In a page, a run starts with a header word:
///
/// ```text
/// │ series: 32 bits │ number of words: 31 bits │ 1 if it is mixed │
/// ```
struct EncodedRun<'a> {
    /// Its [`ArrivalNumber`] until the page is sorted, and then its row.
    series: u32,
    encoding: RunEncoding,
    words: &'a [u64],
}

impl<'a> EncodedRun<'a> {
    fn all_in(mut page: &'a [u64]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let header = *page.split_off_first()?;
            let words = page.split_off(..(header as u32 >> 1) as usize)?;
            let encoding = if header & 1 == 1 { RunEncoding::Mixed } else { RunEncoding::Floats };
            Some(Self { series: (header >> 32) as u32, encoding, words })
        })
    }

    fn append_to(&self, page: &mut Vec<u64>) {
        let is_mixed = self.encoding == RunEncoding::Mixed;
        page.push(u64::from(self.series) << 32 | (self.words.len() as u64) << 1 | u64::from(is_mixed));
        page.extend_from_slice(self.words);
    }

    /// Adds its samples, which are in `unit`, to a series of `builder`.
    fn copy_to(&self, builder: &mut SeriesSetBuilder, series: SeriesId, unit: TimeUnit) -> Result<()> {
        let scale = builder.unit().per_millisecond() / unit.per_millisecond();
        if self.encoding == RunEncoding::Mixed {
            let mut scaled = MixedBuffer::new();
            push_scaled(&mut scaled, MixedBuffer::from_words(self.words)?.iter(), scale)?;
            return builder.extend_mixed(series, scaled.samples(builder.unit())?);
        }
        let (timestamps, values) = self.words.split_at(self.words.len() / 2);
        let timestamps: &[i64] = bytemuck::cast_slice(timestamps);
        let values: &[f64] = bytemuck::cast_slice(values);
        if scale == 1 {
            return builder.extend(series, timestamps, values);
        }
        for (time, &value) in timestamps.iter().zip(values) {
            builder.push(series, time.checked_mul(scale).ok_or(TIME_OVERFLOW)?, value)?;
        }
        Ok(())
    }
}

/// Takes fragments from any thread.
pub(super) struct SpillWriter {
    file: Spill,
    page_words: usize,
    catalog: Mutex<CatalogBuilder>,
    pages: Mutex<Vec<SpillPage>>,
}

impl SpillWriter {
    pub(super) fn new(page_bytes: usize, catalog: CatalogBuilder) -> Self {
        let page_words = page_bytes / size_of::<u64>();
        Self { file: Spill::default(), page_words, catalog: Mutex::new(catalog), pages: Mutex::default() }
    }

    /// Stores the `wanted` samples of the fragment at `position`.
    pub(super) fn write(
        &self,
        position: InputPosition,
        fragment: &SeriesSet,
        wanted: &ScanFilter,
    ) -> Result<()> {
        let rows = wanted.rows_of(fragment.label_table());
        let numbers = {
            let mut catalog = lock(&self.catalog);
            let number = |&row: &u32| {
                let series = row as usize;
                let stats = SeriesStats {
                    first: (position, row),
                    bytes: fragment.bytes_of(series),
                    extras: Extras::of(fragment, series),
                };
                catalog.add(fragment.label_table().row(series), stats, fragment.unit())
            };
            rows.iter().map(number).collect::<Result<Vec<ArrivalNumber>>>()?
        };
        let mut page = Vec::new();
        let mut written_pages = 0;
        let mut flush = |page: &mut Vec<u64>| -> Result<()> {
            let address = self.file.append(page)?;
            let input_order = (position, written_pages);
            lock(&self.pages).push(SpillPage {
                input_order,
                address,
                words: page.len(),
                unit: fragment.unit(),
            });
            written_pages += 1;
            page.clear();
            Ok(())
        };
        let times = wanted.ticks(fragment);
        for (&row, ArrivalNumber(series)) in rows.iter().zip(numbers) {
            for run in fragment.mixed_runs(row as usize) {
                for_each_short_run(mixed_at(&run, &times), |encoding, words| {
                    EncodedRun { series, encoding, words }.append_to(&mut page);
                    if page.len() >= self.page_words {
                        flush(&mut page)?;
                    }
                    Ok(())
                })?;
            }
        }
        if !page.is_empty() {
            flush(&mut page)?;
        }
        Ok(())
    }

    /// Sorts the samples for batches that come in `order`.
    pub(super) fn finish(self, order: Order) -> Result<SpilledSeries> {
        let builder = std::mem::replace(&mut *lock(&self.catalog), CatalogBuilder::new(0));
        let (catalog, rows) = builder.finish(order);
        let batches = cut_by_size(catalog.stats.iter().map(|stats| stats.bytes));
        let ends = batches.iter().map(|batch| batch.end as u32).collect();
        let mut pages = std::mem::take(&mut *lock(&self.pages));
        pages.sort_by_key(|page| page.input_order);
        let mut spilled = SpilledSeries { catalog, pages, ends, ranges: vec![Vec::new(); batches.len()] };

        let by_page = parallel::try_map(&spilled.pages, |page| spilled.sort(page, &rows))?;
        for (page, ranges) in (0..).zip(by_page) {
            for (batch, words) in ranges {
                spilled.ranges[batch].push(PageRange { page, words });
            }
        }
        Ok(spilled)
    }
}

/// Shows `visit` the words of `samples`, at most [`LONGEST_RUN`] samples at a time, and their encoding.
fn for_each_short_run(
    samples: MixedSamples<'_>,
    mut visit: impl FnMut(RunEncoding, &[u64]) -> Result<()>,
) -> Result<()> {
    if let Some(floats) = samples.as_floats()
        && !samples.has_starts()
    {
        let runs = floats.timestamps().chunks(LONGEST_RUN).zip(floats.values().chunks(LONGEST_RUN));
        for (times, values) in runs {
            visit(
                RunEncoding::Floats,
                &[bytemuck::cast_slice(times), bytemuck::cast_slice(values)].concat(),
            )?;
        }
        return Ok(());
    }
    let mut run = MixedBuffer::new();
    for (nth, sample) in samples.iter().enumerate() {
        run.push(sample);
        if run.len() == LONGEST_RUN || nth + 1 == samples.len() {
            visit(RunEncoding::Mixed, &run.samples(samples.unit())?.to_words())?;
            run.clear();
        }
    }
    Ok(())
}

pub(super) struct SpilledSeries {
    catalog: SeriesCatalog,
    pages: Vec<SpillPage>,
    /// For each batch, the row after its last.
    ends: Vec<u32>,
    /// For each batch, its words in each page that has some.
    ranges: Vec<Vec<PageRange>>,
}

impl SpilledSeries {
    fn batch_of(&self, row: u32) -> usize {
        self.ends.partition_point(|&end| end <= row)
    }

    /// Gives the runs of a page the `rows` of their series, sorts them, and returns each batch's words.
    fn sort(&self, page: &SpillPage, rows: &RowsByArrival) -> Result<Vec<(usize, Range<u32>)>> {
        let mut buffer = Vec::new();
        let runs = EncodedRun::all_in(page.address.read(0..page.words, &mut buffer)?);
        let mut runs: Vec<EncodedRun<'_>> =
            runs.map(|run| EncodedRun { series: rows.row_of(ArrivalNumber(run.series)), ..run }).collect();
        runs.sort_by_key(|run| run.series);
        let mut sorted = Vec::with_capacity(page.words);
        let mut ranges = Vec::new();
        let mut rest = &runs[..];
        while let Some(first) = rest.first() {
            let batch = self.batch_of(first.series);
            let (own, later) = rest.split_at(rest.partition_point(|run| run.series < self.ends[batch]));
            let start = sorted.len() as u32;
            for run in own {
                run.append_to(&mut sorted);
            }
            ranges.push((batch, start..sorted.len() as u32));
            rest = later;
        }
        page.address.write(&sorted)?;
        Ok(ranges)
    }
}

impl StoredSeries for SpilledSeries {
    fn labels(&self) -> &LabelTable {
        &self.catalog.labels
    }

    fn bytes_of(&self, row: u32) -> usize {
        self.catalog.stats[row as usize].bytes
    }

    fn extras_of(&self, row: u32) -> Extras {
        self.catalog.stats[row as usize].extras
    }

    /// It gives the batches for which the file is sorted, so `rows` must ascend.
    fn cut(&self, rows: &[u32]) -> Vec<Range<usize>> {
        let mut batches = Vec::new();
        let mut start = 0;
        for &end_row in &self.ends {
            let end = rows.partition_point(|&row| row < end_row);
            if start < end {
                batches.push(start..end);
            }
            start = end;
        }
        batches
    }

    fn load(&self, rows: &[u32], _: &ScanFilter) -> Result<SeriesSet> {
        let (mut builder, ids) = self.catalog.builder(rows);
        let mut buffer = Vec::new();
        for PageRange { page, words } in &self.ranges[self.batch_of(rows[0])] {
            let page = &self.pages[*page as usize];
            let words = page.address.read(words.start as usize..words.end as usize, &mut buffer)?;
            for run in EncodedRun::all_in(words) {
                if let Ok(nth) = rows.binary_search(&run.series) {
                    run.copy_to(&mut builder, ids[nth], page.unit)?;
                }
            }
        }
        builder.build()
    }
}
