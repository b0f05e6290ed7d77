//! The series that one scan selects from all blocks, as a storage.
//!
//! A month of data has billions of samples in millions of chunks, which are too many to list. So the storage
//! lists *chunk groups*: consecutive chunks of one series, from any number of blocks. A group remembers only
//! its *members*, which are the series' id in each of its blocks. It finds the chunks in the index again when
//! it is decoded.
//!
//! ```text
//! blocks      │ 00:00     │ 02:00     │ 04:00     │
//! series a     [][][][]    [][][][]    [][][][]       one group of three members
//! series b          [][]   [][][][]                   one group of two members,
//!                             [][][]                  and another for a block that overlaps
//! ```

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use windrow_tsdb::{SeriesId, read_floats};

use super::matchers::IndexMatcher;
use super::open::{BlockNumber, Blocks};
use crate::error::{Error, Result};
use crate::io::order::Order;
use crate::io::read::sink::{Fragment, FragmentSink, InputPosition};
use crate::io::scan::{Extras, SAMPLE_BYTES, Scan, ScanFilter, StoredSeries};
use crate::io::tsdb_samples::FromTsdb;
use crate::labels::{LabelIndex, LabelTable, Matcher};
use crate::parallel;
use crate::series::{Duplicates, SeriesSet};
use crate::storage::source::copy_all;
use crate::storage::{Chunk, ChunkBuffer, Decoder, Listing, ScanRequest, Storage};
use crate::time::meet;

/// A chunk group is full at this many samples, so that threads can share a long series.
const GROUP_SAMPLES: usize = 1 << 16;

/// In one *lookup*, a thread reads the index entries of this many series.
const LOOKUP_SERIES: usize = 1 << 10;

/// The results of lookups are joined after each thread has made this many, which bounds their memory.
const LOOKUPS_PER_THREAD: usize = 32;

/// A histogram is taken to need the memory of this many floats.
const FLOATS_PER_HISTOGRAM: usize = 20;

pub(crate) struct IndexSelection<'a> {
    blocks: &'a Blocks,
    labels: LabelTable,
    /// The rows of `labels`, in the order of their labels.
    rows: Vec<u32>,
    /// Sorted by row.
    groups: Vec<ChunkGroup>,
    members: GroupMembers,
}

/// What is known of consecutive chunks of one series without decoding them.
#[derive(Clone)]
struct ChunkStats {
    times: RangeInclusive<i64>,
    samples: usize,
    extras: Extras,
}

struct ChunkGroup {
    row: u32,
    stats: ChunkStats,
    first_member: MemberIndex,
    last_member: MemberIndex,
}

/// A series in one block.
struct Member {
    block: BlockNumber,
    series: SeriesId,
    /// The next member of its group. It means nothing in the last member.
    next: MemberIndex,
}

impl Member {
    fn is_of(&self, block: BlockNumber, series: SeriesId) -> bool {
        self.block == block && self.series == series
    }
}

/// A position in [`GroupMembers`].
#[derive(Clone, Copy, PartialEq)]
struct MemberIndex(u32);

/// The members of all groups, as linked lists in one vector.
#[derive(Default)]
struct GroupMembers {
    all: Vec<Member>,
}

impl GroupMembers {
    fn push(&mut self, block: BlockNumber, series: SeriesId) -> MemberIndex {
        let index = MemberIndex(self.all.len() as u32);
        self.all.push(Member { block, series, next: index });
        index
    }

    fn get(&self, MemberIndex(index): MemberIndex) -> &Member {
        &self.all[index as usize]
    }

    fn link(&mut self, MemberIndex(index): MemberIndex, next: MemberIndex) {
        self.all[index as usize].next = next;
    }

    fn of_group(&self, group: &ChunkGroup) -> impl Iterator<Item = &Member> {
        let last = group.last_member;
        let next = move |&index: &MemberIndex| (index != last).then(|| self.get(index).next);
        std::iter::successors(Some(group.first_member), next).map(|index| self.get(index))
    }
}

/// What some series of one block have at the wanted times.
#[derive(Default)]
struct LookupResult<'a> {
    /// The labels of all these series, end to end.
    labels: Vec<(&'a str, &'a str)>,
    chunks: Vec<FoundChunks>,
}

/// Consecutive chunks of one series in one block.
struct FoundChunks {
    series: SeriesId,
    /// Where the series' labels are in [`LookupResult::labels`].
    labels: Range<usize>,
    stats: ChunkStats,
}

impl ChunkStats {
    /// Adds `later` if it begins after these chunks and there is room, and says whether it did.
    fn absorb(&mut self, later: &Self) -> bool {
        let fits = later.times.start() > self.times.end() && self.samples + later.samples <= GROUP_SAMPLES;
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

impl<'a> IndexSelection<'a> {
    /// Finds the `wanted` series. `check` is called now and then, and may stop the work.
    pub(crate) fn new(
        blocks: &'a Blocks,
        wanted: &ScanFilter,
        check: &(dyn Fn() -> Result<()> + Sync),
    ) -> Result<Self> {
        let times = &wanted.times_ms;
        let selectors: Vec<Vec<_>> = wanted
            .selectors
            .iter()
            .map(|matchers| matchers.iter().map(IndexMatcher::new).collect())
            .collect();
        let selected = parallel::try_map(&blocks.blocks, |block| -> Result<_> {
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
        })?;
        let mut lookups: Vec<(BlockNumber, &[SeriesId])> = Vec::new();
        for (block, series) in (0..).map(BlockNumber).zip(&selected) {
            lookups.extend(series.chunks(LOOKUP_SERIES).map(|series| (block, series)));
        }

        let mut joiner = SeriesJoiner::default();
        for round in lookups.chunks(LOOKUPS_PER_THREAD * rayon::current_num_threads()) {
            check()?;
            let found =
                parallel::try_map(round.iter(), |&(block, series)| look_up(blocks, block, series, times))?;
            for (&(block, _), found) in round.iter().zip(found) {
                joiner.add(block, found)?;
            }
        }
        let SeriesJoiner { labels, mut groups, members, .. } = joiner;
        let labels = labels.into_table();
        let mut rows = labels.all_rows();
        Order::Labels.sort(&labels, &mut rows);
        groups.sort_by_key(|group| group.row);
        Ok(Self { blocks, labels, rows, groups, members })
    }

    /// The `wanted` series of `blocks`, to be loaded in the order of their labels.
    pub(crate) fn scan(blocks: &'a Blocks, wanted: ScanFilter) -> Result<Scan<'a>> {
        let mut selection = Self::new(blocks, &wanted, &|| Ok(()))?;
        Ok(Scan { rows: std::mem::take(&mut selection.rows), series: Arc::new(selection), wanted })
    }

    /// The groups of a series, each with its position.
    fn groups_of(&self, row: u32) -> impl Iterator<Item = (usize, &ChunkStats)> {
        // Every row has a group, so where most have just one, the search ends at once.
        let surplus = self.groups.len() - self.labels.len();
        let candidates = &self.groups[row as usize..=row as usize + surplus];
        let first = row as usize + candidates.partition_point(|group| group.row < row);
        let own = self.groups[first..].iter().take_while(move |group| group.row == row);
        (first..).zip(own.map(|group| &group.stats))
    }

    fn list_rows<'s>(&'s self, rows: &[u32], listing: &mut Listing<'s>) -> Result<()> {
        listing.reserve(rows.len(), rows.len());
        for (id, &row) in (0..).zip(rows) {
            let chunks = self.groups_of(row).map(|(position, stats)| {
                let chunk = if stats.is_mixed() { Chunk::encoded_mixed } else { Chunk::encoded };
                chunk(self, position as u64, stats.times.clone(), stats.samples)
            });
            listing.add_with_id(id, self.labels.row(row as usize).iter(), chunks)?;
        }
        Ok(())
    }
}

impl Blocks {
    /// Writes the `wanted` samples to `sink`, as the file with this number.
    pub(crate) fn copy_to(&self, sink: &dyn FragmentSink, file: usize, wanted: ScanFilter) -> Result<()> {
        // Each series lies in one batch, so the fragments need no order.
        let write =
            |series: SeriesSet| sink.write(Fragment::owned(InputPosition { file, offset: 0 }, series));
        IndexSelection::scan(self, wanted)?.load_and(write).collect()
    }
}

/// Reads the index entries of some `series` of a block, and the headers of their chunks at `times`.
fn look_up<'a>(
    blocks: &'a Blocks,
    block: BlockNumber,
    series: &[SeriesId],
    times: &RangeInclusive<i64>,
) -> Result<LookupResult<'a>> {
    let block = &blocks[block];
    let mut found = LookupResult::default();
    let mut all_stats: Vec<ChunkStats> = Vec::new();
    for &series in series {
        let listed = block.summaries(series, times, !blocks.skips_starts, |chunk| {
            let extras =
                Extras { histograms: chunk.has_histograms, starts: chunk.has_starts && !blocks.skips_starts };
            let stats = ChunkStats { times: chunk.times, samples: chunk.samples, extras };
            if !all_stats.last_mut().is_some_and(|open| open.absorb(&stats)) {
                all_stats.push(stats);
            }
        });
        listed.map_err(Error::of_tsdb)?;
        if !all_stats.is_empty() {
            let first = found.labels.len();
            blocks.labels(block, series, &mut found.labels)?;
            let labels = first..found.labels.len();
            found.chunks.extend(all_stats.drain(..).map(|stats| FoundChunks {
                series,
                labels: labels.clone(),
                stats,
            }));
        }
    }
    Ok(found)
}

/// Joins what the blocks have, in time order, by the labels of the series.
#[derive(Default)]
struct SeriesJoiner {
    labels: LabelIndex,
    /// For each row of `labels`, the position of its newest group.
    newest: Vec<usize>,
    groups: Vec<ChunkGroup>,
    members: GroupMembers,
}

impl SeriesJoiner {
    fn add(&mut self, block: BlockNumber, found: LookupResult<'_>) -> Result<()> {
        let members = self.members.all.len() + found.chunks.len();
        crate::limits::check("chunks in one scan", members, u32::MAX as usize)?;
        for FoundChunks { series, labels, stats } in found.chunks {
            let row = self.labels.intern(found.labels[labels].iter().copied());
            let member = self.members.push(block, series);
            if let Some(group) = self.newest.get(row as usize).map(|&newest| &mut self.groups[newest])
                // A member is read at all times of its group, so two equal members would give their samples
                // twice.
                && !self.members.get(group.last_member).is_of(block, series)
                && group.stats.absorb(&stats)
            {
                self.members.link(group.last_member, member);
                group.last_member = member;
            } else {
                self.newest.resize(self.labels.len(), 0);
                self.newest[row as usize] = self.groups.len();
                self.groups.push(ChunkGroup { row, stats, first_member: member, last_member: member });
            }
        }
        Ok(())
    }
}

impl Decoder for IndexSelection<'_> {
    fn decode(&self, key: u64, times: RangeInclusive<i64>, out: &mut ChunkBuffer) -> Result<()> {
        let group = &self.groups[key as usize];
        let stats = &group.stats;
        let times = *times.start().max(stats.times.start())..=*times.end().min(stats.times.end());
        let members = self.members.of_group(group).map(|member| (&self.blocks[member.block], member.series));
        if !stats.is_mixed() {
            let (timestamps, values) = out.float_columns();
            return read_floats(members, &times, timestamps, values).map_err(Error::of_tsdb);
        }
        let mut from_tsdb = FromTsdb::default();
        for (block, series) in members {
            let read = block.read(series, &times, |sample| {
                let start = if self.blocks.skips_starts { 0 } else { sample.start };
                from_tsdb.sample(sample).map(|sample| out.push_sample(sample.with_start(start)))
            });
            read.map_err(Error::of_tsdb)?;
        }
        Ok(())
    }
}

/// Prometheus keeps either of two samples at one time. Here it is the sample of the block that begins first.
const DUPLICATES: Duplicates = Duplicates::First;

impl Storage for IndexSelection<'_> {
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
struct SelectedRows<'a> {
    selection: &'a IndexSelection<'a>,
    rows: &'a [u32],
}

impl Storage for SelectedRows<'_> {
    fn list<'s>(&'s self, _: usize, _: &ScanRequest<'_>, listing: &mut Listing<'s>) -> Result<()> {
        self.selection.list_rows(self.rows, listing)
    }

    fn duplicates(&self) -> Duplicates {
        DUPLICATES
    }
}

impl StoredSeries for IndexSelection<'_> {
    fn labels(&self) -> &LabelTable {
        &self.labels
    }

    fn bytes_of(&self, row: u32) -> usize {
        let floats = |stats: &ChunkStats| {
            stats.samples * if stats.extras.histograms { FLOATS_PER_HISTOGRAM } else { 1 }
        };
        self.groups_of(row).map(|(_, stats)| floats(stats) * SAMPLE_BYTES).sum()
    }

    fn extras_of(&self, row: u32) -> Extras {
        self.groups_of(row).fold(Extras::default(), |extras, (_, stats)| extras.or(stats.extras))
    }

    fn load(&self, rows: &[u32], wanted: &ScanFilter) -> Result<SeriesSet> {
        copy_all(&SelectedRows { selection: self, rows }, &ScanRequest::new(&[], wanted.times_ms.clone()))
    }
}
