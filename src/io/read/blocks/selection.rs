//! The series that one scan selects from all blocks, as a storage.
//!
//! A month of data has billions of samples in millions of chunks, which are too many to list. So the storage
//! lists *stretches*: consecutive chunks of one series, from any number of blocks. A stretch remembers only
//! the series' id in each of its blocks, and finds the chunks in the index again when it is decoded.
//!
//! ```text
//! blocks      │ 00:00     │ 02:00     │ 04:00     │
//! series a     [][][][]    [][][][]    [][][][]       one stretch of three parts
//! series b          [][]   [][][][]                   one of two parts,
//!                             [][][]                  and another for a block that overlaps
//! ```

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use rayon::prelude::*;
use windrow_tsdb::{SeriesId, read_floats};

use super::matchers::IndexMatcher;
use super::open::Blocks;
use crate::error::{Error, Result};
use crate::io::order::Order;
use crate::io::parallel::in_order;
use crate::io::read::sink::{Piece, Place, Sink};
use crate::io::scan::{Extras, SAMPLE_BYTES, Scan, StoredSeries, Wanted};
use crate::io::tsdb_samples::FromTsdb;
use crate::labels::{LabelIndex, LabelTable, Matcher};
use crate::series::{Duplicates, SeriesSet};
use crate::storage::source::copy_all;
use crate::storage::{Chunk, ChunkBuffer, Decoder, Listing, ScanRequest, Storage};
use crate::time::meet;

/// A stretch is full at this many samples, so that threads can share a long series.
const STRETCH_SAMPLES: usize = 1 << 16;

/// A thread reads the index entries of this many series at a time, and has this many such tasks in a wave.
const TASK_SERIES: usize = 1 << 10;
const TASKS_PER_THREAD: usize = 32;

/// A histogram is taken to need the memory of this many floats.
const FLOATS_PER_HISTOGRAM: usize = 20;

pub(crate) struct Selection<'a> {
    blocks: &'a Blocks,
    labels: LabelTable,
    /// The rows of `labels`, in the order of their labels.
    rows: Vec<u32>,
    /// By row.
    stretches: Vec<Stretch>,
    parts: Vec<Part>,
}

/// Consecutive chunks of one series.
#[derive(Clone)]
struct Extent {
    times: RangeInclusive<i64>,
    samples: usize,
    extras: Extras,
}

struct Stretch {
    row: u32,
    extent: Extent,
    /// Positions among the parts.
    first_part: u32,
    last_part: u32,
}

/// A series in one block.
struct Part {
    block: u32,
    series: SeriesId,
    /// The next part of its stretch, unless it is the last.
    next: u32,
}

impl Part {
    fn is_of(&self, block: u32, series: SeriesId) -> bool {
        (self.block, self.series) == (block, series)
    }
}

/// What some series of one block have at the wanted times.
#[derive(Default)]
struct Found<'a> {
    labels: Vec<(&'a str, &'a str)>,
    /// Each with the positions of its series' labels.
    extents: Vec<(SeriesId, Range<usize>, Extent)>,
}

impl Extent {
    /// Adds `later`, if that begins after it and there is room.
    fn absorb(&mut self, later: &Self) -> bool {
        let fits = later.times.start() > self.times.end() && self.samples + later.samples <= STRETCH_SAMPLES;
        if fits {
            self.times = *self.times.start()..=*later.times.end();
            self.samples += later.samples;
            self.extras = self.extras.or(later.extras);
        }
        fits
    }

    fn is_mixed(&self) -> bool {
        self.extras.histograms || self.extras.starts
    }
}

impl<'a> Selection<'a> {
    /// Finds the `wanted` series. `check` is called now and then, and may stop the work.
    pub(crate) fn new(
        blocks: &'a Blocks,
        wanted: &Wanted,
        check: &(dyn Fn() -> Result<()> + Sync),
    ) -> Result<Self> {
        let times = &wanted.times_ms;
        let selectors: Vec<Vec<_>> = wanted
            .selectors
            .iter()
            .map(|matchers| matchers.iter().map(IndexMatcher::new).collect())
            .collect();
        let selected = in_order(blocks.blocks.par_iter().map(|block| -> Result<_> {
            let mut series = Vec::new();
            if meet(&block.times(), times) {
                for matchers in &selectors {
                    check()?;
                    series.extend(blocks.select(block, matchers)?);
                }
            }
            series.sort();
            series.dedup();
            Ok(series)
        }))?;
        let tasks = (0..)
            .zip(&selected)
            .flat_map(|(block, series)| series.chunks(TASK_SERIES).map(move |some| (block, some)));
        let tasks: Vec<(u32, &[SeriesId])> = tasks.collect();

        let mut joining = Joining::default();
        for wave in tasks.chunks(TASKS_PER_THREAD * rayon::current_num_threads()) {
            check()?;
            let found = in_order(wave.par_iter().map(|&(block, series)| find(blocks, block, series, times)))?;
            for (&(block, _), found) in wave.iter().zip(found) {
                joining.add(block, found)?;
            }
        }
        let Joining { labels, mut stretches, parts, .. } = joining;
        let labels = labels.into_table();
        let mut rows = labels.all_rows();
        Order::Labels.sort(&labels, &mut rows);
        stretches.sort_by_key(|stretch| stretch.row);
        Ok(Self { blocks, labels, rows, stretches, parts })
    }

    /// The `wanted` series of `blocks`, to be loaded in the order of their labels.
    pub(crate) fn scan(blocks: &'a Blocks, wanted: Wanted) -> Result<Scan<'a>> {
        let mut selection = Self::new(blocks, &wanted, &|| Ok(()))?;
        Ok(Scan { rows: std::mem::take(&mut selection.rows), series: Arc::new(selection), wanted })
    }

    /// The stretches of a series, each with its position.
    fn stretches_of(&self, row: u32) -> impl Iterator<Item = (usize, &Extent)> {
        // Every row has a stretch, so where most have just one, the search ends at once.
        let surplus = self.stretches.len() - self.labels.len();
        let candidates = &self.stretches[row as usize..=row as usize + surplus];
        let first = row as usize + candidates.partition_point(|stretch| stretch.row < row);
        let own = self.stretches[first..].iter().take_while(move |stretch| stretch.row == row);
        (first..).zip(own.map(|stretch| &stretch.extent))
    }

    fn list_rows<'s>(&'s self, rows: &[u32], listing: &mut Listing<'s>) -> Result<()> {
        listing.reserve(rows.len(), rows.len());
        for (id, &row) in (0..).zip(rows) {
            let chunks = self.stretches_of(row).map(|(position, extent)| {
                let chunk = if extent.is_mixed() { Chunk::encoded_mixed } else { Chunk::encoded };
                chunk(self, position as u64, extent.times.clone(), extent.samples)
            });
            listing.add_with_id(id, self.labels.row(row as usize).iter(), chunks)?;
        }
        Ok(())
    }
}

impl Blocks {
    /// Writes the `wanted` samples to `sink`, as the file with this number.
    pub(crate) fn copy_to(&self, sink: &dyn Sink, file: usize, wanted: Wanted) -> Result<()> {
        // Each series lies in one batch, so the pieces need no order.
        let write = |series: SeriesSet| {
            sink.write(Piece { place: Place { file, offset: 0 }, bytes: series.bytes_outside(&[]), series })
        };
        Selection::scan(self, wanted)?.load_and(write).collect()
    }
}

/// Reads the index entries of some `series` of a block, and the headers of their chunks at `times`.
fn find<'a>(
    blocks: &'a Blocks,
    block: u32,
    series: &[SeriesId],
    times: &RangeInclusive<i64>,
) -> Result<Found<'a>> {
    let block = &blocks.blocks[block as usize];
    let mut found = Found::default();
    let mut extents: Vec<Extent> = Vec::new();
    for &series in series {
        let listed = block.summaries(series, times, !blocks.skips_starts, |chunk| {
            let extras =
                Extras { histograms: chunk.has_histograms, starts: chunk.has_starts && !blocks.skips_starts };
            let extent = Extent { times: chunk.times, samples: chunk.samples, extras };
            if !extents.last_mut().is_some_and(|open| open.absorb(&extent)) {
                extents.push(extent);
            }
        });
        listed.map_err(Error::of_tsdb)?;
        if !extents.is_empty() {
            let first = found.labels.len();
            blocks.labels(block, series, &mut found.labels)?;
            let labels = first..found.labels.len();
            found.extents.extend(extents.drain(..).map(|extent| (series, labels.clone(), extent)));
        }
    }
    Ok(found)
}

/// Joins what the blocks have, in time order, by the labels of the series.
#[derive(Default)]
struct Joining {
    labels: LabelIndex,
    /// For each row of `labels`, the position of its newest stretch.
    newest: Vec<usize>,
    stretches: Vec<Stretch>,
    parts: Vec<Part>,
}

impl Joining {
    fn add(&mut self, block: u32, found: Found<'_>) -> Result<()> {
        crate::limits::check(
            "chunks in one scan",
            self.parts.len() + found.extents.len(),
            u32::MAX as usize,
        )?;
        for (series, labels, extent) in found.extents {
            let row = self.labels.intern(found.labels[labels].iter().copied());
            let part = self.parts.len() as u32;
            self.parts.push(Part { block, series, next: 0 });
            if let Some(stretch) = self.newest.get(row as usize).map(|&newest| &mut self.stretches[newest])
                // A part is read at all times of its stretch, so it would give its samples twice.
                && !self.parts[stretch.last_part as usize].is_of(block, series)
                && stretch.extent.absorb(&extent)
            {
                self.parts[stretch.last_part as usize].next = part;
                stretch.last_part = part;
            } else {
                self.newest.resize(self.labels.len(), 0);
                self.newest[row as usize] = self.stretches.len();
                self.stretches.push(Stretch { row, extent, first_part: part, last_part: part });
            }
        }
        Ok(())
    }
}

impl Decoder for Selection<'_> {
    fn decode(&self, key: u64, times: RangeInclusive<i64>, out: &mut ChunkBuffer) -> Result<()> {
        let Stretch { extent, first_part, last_part, .. } = &self.stretches[key as usize];
        let times = *times.start().max(extent.times.start())..=*times.end().min(extent.times.end());
        let next = |&part: &u32| (part != *last_part).then(|| self.parts[part as usize].next);
        let parts = std::iter::successors(Some(*first_part), next).map(|part| {
            let Part { block, series, .. } = self.parts[part as usize];
            (&self.blocks.blocks[block as usize], series)
        });
        if !extent.is_mixed() {
            let (timestamps, values) = out.float_columns();
            return read_floats(parts, &times, timestamps, values).map_err(Error::of_tsdb);
        }
        let mut from_tsdb = FromTsdb::default();
        for (block, series) in parts {
            let read = block.read(series, &times, |sample| {
                let start = if self.blocks.skips_starts { 0 } else { sample.start };
                from_tsdb.sample(sample).map(|sample| out.push_sample(sample.with_start(start)))
            });
            read.map_err(Error::of_tsdb)?;
        }
        Ok(())
    }
}

/// Prometheus keeps either of two samples at one time. Here it is that of the block that begins first.
const DUPLICATES: Duplicates = Duplicates::First;

impl Storage for Selection<'_> {
    fn list<'s>(&'s self, _: usize, _: &ScanRequest<'_>, listing: &mut Listing<'s>) -> Result<()> {
        self.list_rows(&self.rows, listing)
    }

    fn applies(&self, _: &Matcher) -> bool {
        true
    }

    fn duplicates(&self) -> Duplicates {
        DUPLICATES
    }
}

/// One batch of a selection's rows.
struct Batch<'a>(&'a Selection<'a>, &'a [u32]);

impl Storage for Batch<'_> {
    fn list<'s>(&'s self, _: usize, _: &ScanRequest<'_>, listing: &mut Listing<'s>) -> Result<()> {
        self.0.list_rows(self.1, listing)
    }

    fn duplicates(&self) -> Duplicates {
        DUPLICATES
    }
}

impl StoredSeries for Selection<'_> {
    fn labels(&self) -> &LabelTable {
        &self.labels
    }

    fn bytes_of(&self, row: u32) -> usize {
        let floats = |extent: &Extent| {
            extent.samples * if extent.extras.histograms { FLOATS_PER_HISTOGRAM } else { 1 }
        };
        self.stretches_of(row).map(|(_, extent)| floats(extent) * SAMPLE_BYTES).sum()
    }

    fn extras_of(&self, row: u32) -> Extras {
        self.stretches_of(row).fold(Extras::default(), |extras, (_, extent)| extras.or(extent.extras))
    }

    fn load(&self, rows: &[u32], wanted: &Wanted) -> Result<SeriesSet> {
        copy_all(&Batch(self, rows), &ScanRequest::new(&[], wanted.times_ms.clone()))
    }
}
