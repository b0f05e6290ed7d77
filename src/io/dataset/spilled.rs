//! Samples in a temporary file, sorted so that a batch of series is read without touching the others.
//!
//! Pieces are appended as they arrive, in *segments* that fit in memory. Once all series and their sizes are
//! known, they are cut into batches, and each segment is sorted in its place. A batch is then one stretch
//! of each segment.
//!
//! ```text
//! as written    │ c a b d │ d b a │
//! sorted        │ a b c d │ a b d │
//! batch a, b      ───       ───
//! ```
//!
//! A segment is a list of runs. A run is one word with its series, its length and its kind, and then either
//! its timestamps and values, or samples with histograms or start times in the kernels' encoding.

use std::ops::Range;
use std::sync::Mutex;

use rayon::prelude::*;
use windrow_kernels::TimeUnit;
use windrow_kernels::mixed::{MixedBuffer, MixedSamples};

use super::directory::{Directory, DirectoryBuilder, Summary};
use crate::error::{Result, TIME_OVERFLOW};
use crate::io::order::Order;
use crate::io::parallel::in_order;
use crate::io::read::sink::Place;
use crate::io::scan::{Extras, StoredSeries, Wanted, cut_by_size};
use crate::io::spill::{Extent, Spill};
use crate::labels::LabelTable;
use crate::series::{SeriesId, SeriesSet, SeriesSetBuilder, mixed_at, push_scaled};
use crate::sync::lock;

/// A run has no more samples than this, so that its words can be counted in 31 bits.
const LONGEST_RUN: usize = 1 << 12;

struct Segment {
    /// The place of its piece, and its number among the segments of that.
    place: (Place, usize),
    extent: Extent,
    words: usize,
    unit: TimeUnit,
}

struct Run<'a> {
    series: u32,
    is_mixed: bool,
    words: &'a [u64],
}

impl<'a> Run<'a> {
    fn all_in(mut segment: &'a [u64]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let header = *segment.split_off_first()?;
            let words = segment.split_off(..(header as u32 >> 1) as usize)?;
            Some(Self { series: (header >> 32) as u32, is_mixed: header & 1 == 1, words })
        })
    }

    fn append_to(&self, segment: &mut Vec<u64>) {
        segment
            .push(u64::from(self.series) << 32 | (self.words.len() as u64) << 1 | u64::from(self.is_mixed));
        segment.extend_from_slice(self.words);
    }

    /// Adds its samples, which are in `unit`, to a series of `builder`.
    fn copy_to(&self, builder: &mut SeriesSetBuilder, series: SeriesId, unit: TimeUnit) -> Result<()> {
        let scale = builder.unit().per_millisecond() / unit.per_millisecond();
        if self.is_mixed {
            let mut scaled = MixedBuffer::new();
            push_scaled(&mut scaled, MixedBuffer::from_words(self.words)?.iter(), scale)?;
            return builder.extend_mixed(series, scaled.samples(builder.unit())?);
        }
        let (timestamps, values) = self.words.split_at(self.words.len() / 2);
        let (timestamps, values): (&[i64], &[f64]) =
            (bytemuck::cast_slice(timestamps), bytemuck::cast_slice(values));
        if scale == 1 {
            return builder.extend(series, timestamps, values);
        }
        for (time, &value) in timestamps.iter().zip(values) {
            builder.push(series, time.checked_mul(scale).ok_or(TIME_OVERFLOW)?, value)?;
        }
        Ok(())
    }
}

/// Takes pieces from any thread.
pub(super) struct SpillWriter {
    file: Spill,
    segment_words: usize,
    directory: Mutex<DirectoryBuilder>,
    segments: Mutex<Vec<Segment>>,
}

impl SpillWriter {
    pub(super) fn new(segment_bytes: usize, directory: DirectoryBuilder) -> Self {
        let segment_words = segment_bytes / size_of::<u64>();
        Self {
            file: Spill::default(),
            segment_words,
            directory: Mutex::new(directory),
            segments: Mutex::default(),
        }
    }

    /// Stores the `wanted` samples of the piece at `place`.
    pub(super) fn write(&self, place: Place, piece: &SeriesSet, wanted: &Wanted) -> Result<()> {
        let rows = wanted.rows_of(piece.label_table());
        let numbers = {
            let mut directory = lock(&self.directory);
            let number = |&row: &u32| {
                let series = row as usize;
                let summary = Summary {
                    first: (place, row),
                    bytes: piece.bytes_of(series),
                    extras: Extras::of(piece, series),
                };
                directory.add(piece.label_table().row(series), summary, piece.unit())
            };
            rows.iter().map(number).collect::<Result<Vec<u32>>>()?
        };
        let mut segment = Vec::new();
        let mut written_segments = 0;
        let mut flush = |segment: &mut Vec<u64>| -> Result<()> {
            let extent = self.file.append(segment)?;
            let place = (place, written_segments);
            lock(&self.segments).push(Segment { place, extent, words: segment.len(), unit: piece.unit() });
            written_segments += 1;
            segment.clear();
            Ok(())
        };
        let times = wanted.ticks(piece);
        for (&row, series) in rows.iter().zip(numbers) {
            for run in piece.mixed_runs(row as usize) {
                for_each_short_run(mixed_at(&run, &times), |is_mixed, words| {
                    Run { series, is_mixed, words }.append_to(&mut segment);
                    if segment.len() >= self.segment_words { flush(&mut segment) } else { Ok(()) }
                })?;
            }
        }
        if segment.is_empty() { Ok(()) } else { flush(&mut segment) }
    }

    /// Sorts the samples for batches that come in `order`.
    pub(super) fn finish(self, order: Order) -> Result<Spilled> {
        let builder = std::mem::replace(&mut *lock(&self.directory), DirectoryBuilder::new(0));
        let (directory, rows) = builder.finish(order);
        let batches = cut_by_size(directory.summaries.iter().map(|summary| summary.bytes));
        let ends = batches.iter().map(|batch| batch.end as u32).collect();
        let mut segments = std::mem::take(&mut *lock(&self.segments));
        segments.sort_by_key(|segment| segment.place);
        let mut spilled = Spilled { directory, segments, ends, stretches: vec![Vec::new(); batches.len()] };

        let by_segment = in_order(spilled.segments.par_iter().map(|segment| spilled.sort(segment, &rows)))?;
        for (segment, stretches) in (0..).zip(by_segment) {
            for (batch, words) in stretches {
                spilled.stretches[batch as usize].push((segment, words));
            }
        }
        Ok(spilled)
    }
}

/// Shows `visit` the words of `samples`, at most [`LONGEST_RUN`] samples at a time, and whether they are
/// mixed.
fn for_each_short_run(
    samples: MixedSamples<'_>,
    mut visit: impl FnMut(bool, &[u64]) -> Result<()>,
) -> Result<()> {
    if let Some(floats) = samples.as_floats().filter(|_| !samples.has_starts()) {
        let mut runs = floats.timestamps().chunks(LONGEST_RUN).zip(floats.values().chunks(LONGEST_RUN));
        return runs.try_for_each(|(times, values)| {
            visit(false, &[bytemuck::cast_slice(times), bytemuck::cast_slice(values)].concat())
        });
    }
    let mut run = MixedBuffer::new();
    for (nth, sample) in samples.iter().enumerate() {
        run.push(sample);
        if run.len() == LONGEST_RUN || nth + 1 == samples.len() {
            visit(true, &run.samples(samples.unit())?.to_words())?;
            run.clear();
        }
    }
    Ok(())
}

pub(super) struct Spilled {
    directory: Directory,
    segments: Vec<Segment>,
    /// For each batch: the row after its last, and its words in each segment that has some.
    ends: Vec<u32>,
    stretches: Vec<Vec<(u32, Range<u32>)>>,
}

impl Spilled {
    fn batch_of(&self, row: u32) -> usize {
        self.ends.partition_point(|&end| end <= row)
    }

    /// Gives the runs of a segment the `rows` of their series, sorts them, and returns each batch's words.
    fn sort(&self, segment: &Segment, rows: &[u32]) -> Result<Vec<(u32, Range<u32>)>> {
        let mut buffer = Vec::new();
        let runs = Run::all_in(segment.extent.read(0..segment.words, &mut buffer)?);
        let mut runs: Vec<Run<'_>> =
            runs.map(|run| Run { series: rows[run.series as usize], ..run }).collect();
        runs.sort_by_key(|run| run.series);
        let mut sorted = Vec::with_capacity(segment.words);
        let mut stretches = Vec::new();
        let mut rest = &runs[..];
        while let Some(first) = rest.first() {
            let batch = self.batch_of(first.series);
            let (own, later) = rest.split_at(rest.partition_point(|run| run.series < self.ends[batch]));
            let start = sorted.len() as u32;
            for run in own {
                run.append_to(&mut sorted);
            }
            stretches.push((batch as u32, start..sorted.len() as u32));
            rest = later;
        }
        segment.extent.write(&sorted).map(|()| stretches)
    }
}

impl StoredSeries for Spilled {
    fn labels(&self) -> &LabelTable {
        &self.directory.labels
    }

    fn bytes_of(&self, row: u32) -> usize {
        self.directory.summaries[row as usize].bytes
    }

    fn extras_of(&self, row: u32) -> Extras {
        self.directory.summaries[row as usize].extras
    }

    /// The batches are those for which the file is sorted, so `rows` must ascend.
    fn cut(&self, rows: &[u32]) -> Vec<Range<usize>> {
        let ends = self.ends.iter().map(|&end| rows.partition_point(|&row| row < end));
        let batches = ends.scan(0, |start, end| Some(std::mem::replace(start, end)..end));
        batches.filter(|batch| !batch.is_empty()).collect()
    }

    fn load(&self, rows: &[u32], _: &Wanted) -> Result<SeriesSet> {
        let (mut builder, ids) = self.directory.builder(rows);
        let mut buffer = Vec::new();
        for (segment, words) in &self.stretches[self.batch_of(rows[0])] {
            let segment = &self.segments[*segment as usize];
            for run in
                Run::all_in(segment.extent.read(words.start as usize..words.end as usize, &mut buffer)?)
            {
                if let Ok(nth) = rows.binary_search(&run.series) {
                    run.copy_to(&mut builder, ids[nth], segment.unit)?;
                }
            }
        }
        builder.build()
    }
}
