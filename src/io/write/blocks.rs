//! Writing samples as blocks that Prometheus, Thanos and Mimir load.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use windrow_kernels::mixed::MixedSamples;
use windrow_tsdb::{BlockWriter, EncodedChunks};

use super::head::{HeadDanger, danger_to_head};
use super::rows::expect_whole_milliseconds;
use crate::error::{Error, Message, Result, Setting};
use crate::io::order::Order;
use crate::io::tsdb_samples::to_tsdb;
use crate::labels::LabelTable;
use crate::limits::MAX_BLOCKS;
use crate::parallel;
use crate::printable::name_of;
use crate::series::{Duplicates, SeriesSet};

/// The time that a server's own first blocks cover. It compacts three of them at a time.
const SHORTEST_BLOCK_MS: i64 = 2 * 3_600_000;

/// Writes blocks directly into a folder. They appear, each by a rename, only once all are whole.
///
/// ```
/// use windrow::io::{Reader, TsdbWriter};
/// use windrow::{SeriesSet, TimeUnit};
///
/// let mut builder = SeriesSet::builder(TimeUnit::Milliseconds);
/// let series = builder.series([("__name__", "load")])?;
/// builder.extend(series, &[1_000, 7_201_000], &[0.25, 0.5])?;
/// let folder = tempfile::tempdir()?;
/// assert_eq!(TsdbWriter::new().write_series(&builder.build()?, &folder)?.len(), 2);
/// assert_eq!(Reader::new().read([&folder])?.series.sample_count(), 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct TsdbWriter {
    pub(crate) block_duration_ms: i64,
    pub(crate) external_labels: BTreeMap<String, String>,
    allows_live: bool,
    allows_recent: bool,
}

impl Default for TsdbWriter {
    fn default() -> Self {
        Self::new()
    }
}

impl TsdbWriter {
    /// A writer of two-hour blocks.
    pub fn new() -> Self {
        Self {
            block_duration_ms: SHORTEST_BLOCK_MS,
            external_labels: BTreeMap::new(),
            allows_live: false,
            allows_recent: false,
        }
    }

    /// The time that one block covers: two hours times a power of three, as Prometheus's own blocks do.
    pub fn block_duration_ms(self, block_duration_ms: i64) -> Self {
        Self { block_duration_ms, ..self }
    }

    /// Adds an external label, without which Thanos takes no block.
    pub fn external_label(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.external_labels.insert(name.into(), value.into());
        self
    }

    /// Allows writing into a server's data directory, where the blocks are served and compacted at once.
    pub fn allow_live(self, allows_live: bool) -> Self {
        Self { allows_live, ..self }
    }

    /// Allows blocks that reach into the last three hours. At its next start, a Prometheus that has such a
    /// block drops the samples of all series that only its log has, up to the block's end.
    pub fn allow_recent(self, allows_recent: bool) -> Self {
        Self { allows_recent, ..self }
    }

    /// Writes `series` into `folder`, which is made if need be, and returns the names of the blocks.
    /// Writing the same samples again adds no block.
    ///
    /// If a sample has a start time, its block is one that only Prometheus 3 reads, with its feature for
    /// start times.
    ///
    /// # Errors
    ///
    /// [`Error::Input`] if the folder or the times are not allowed, [`Error::ConflictingSamples`],
    /// [`Error::Unsupported`] for times finer than milliseconds, and [`Error::Io`].
    pub fn write_series(&self, series: &SeriesSet, folder: impl AsRef<Path>) -> Result<Vec<String>> {
        self.write_as(series, folder.as_ref(), &unique_draft_name())
    }

    /// Like [`write_series`](Self::write_series), with drafts that are named for `draft_name` and replace
    /// the drafts that a killed run has left.
    pub(crate) fn write_as(
        &self,
        series: &SeriesSet,
        folder: &Path,
        draft_name: &str,
    ) -> Result<Vec<String>> {
        self.expect_usable(folder)?;
        let batch = self.encode(Order::Labels.arrange(series.deduplicated(Duplicates::Refuse)?)?, folder)?;
        self.write_batches(std::iter::once(Ok(batch)), folder, draft_name)
    }

    /// Fails unless the settings are valid, and blocks may be written into `folder`.
    pub(crate) fn expect_usable(&self, folder: &Path) -> Result<()> {
        let mut durations = std::iter::successors(Some(SHORTEST_BLOCK_MS), |ms| ms.checked_mul(3));
        if !durations.any(|ms| ms == self.block_duration_ms) {
            let reason =
                Message::naming("", Setting::BlockDuration).and(" must be 2h, 6h, 18h, 54h or so on");
            return Err(Error::hinted_input("blocks", reason));
        }
        if self.external_labels.iter().any(|(name, value)| name.is_empty() || value.is_empty()) {
            return Err(Error::input("blocks", "an external label needs a name and a value"));
        }
        // Testing the lock would take it. And a server may run without one, but never without its log.
        if !self.allows_live && ["lock", "wal"].iter().any(|name| folder.join(name).exists()) {
            let reason = "this is the data directory of a server, which would serve the blocks and compact \
                          them with its own at once; write them elsewhere and move them in, or use ";
            return Err(Error::hinted_input(name_of(folder), Message::naming(reason, Setting::AllowLive)));
        }
        Ok(())
    }

    /// Fails unless blocks that end at `end_ms` may be written.
    pub(crate) fn expect_old_enough(&self, end_ms: i64, folder: &Path) -> Result<()> {
        if self.allows_recent {
            return Ok(());
        }
        let Some(HeadDanger { danger, safe_end }) = danger_to_head(end_ms) else { return Ok(()) };
        let reason =
            Message::suggesting(format!("the output is too recent: {danger}. "), Setting::End, safe_end);
        let remedy =
            Message::naming(" or earlier is safe; if the blocks are for another use, ", Setting::AllowRecent);
        Err(Error::hinted_input(name_of(folder), reason.and(remedy).and(" writes them")))
    }

    /// Cuts `series` into chunks for `folder`. They are sorted by their labels, and have one sample per time.
    pub(crate) fn encode(&self, series: SeriesSet, folder: &Path) -> Result<EncodedBatch> {
        expect_whole_milliseconds(&series)?;
        if let Some(span) = series.span_ms() {
            self.expect_old_enough(*span.end(), folder)?;
        }
        let per_ms = series.unit().per_millisecond();
        let block_of = |ticks: i64| (ticks / per_ms).div_euclid(self.block_duration_ms);
        let mut encoded: Vec<EncodedSeries> = Vec::new();
        for row in 0..series.len() as u32 {
            for mut rest in series.mixed_runs(row as usize) {
                while let Some(&first) = rest.timestamps().first() {
                    let block = block_of(first);
                    let len_in_block = rest.timestamps().partition_point(|&time| block_of(time) == block);
                    let last = rest.timestamps()[len_in_block - 1];
                    // An earlier run of the series may have begun the block.
                    let mut chunks = match encoded.pop_if(|open| open.row == row && open.block == block) {
                        Some(begun) => begun.chunks,
                        None => EncodedChunks::default(),
                    };
                    push_samples(&mut chunks, rest.until(last)).map_err(Error::of_tsdb)?;
                    encoded.push(EncodedSeries { row, block, chunks });
                    rest = rest.between(last, i64::MAX);
                }
            }
        }
        Ok(EncodedBatch { labels: series.label_table().clone(), series: encoded })
    }

    /// Writes `batches`, whose series come in the order of their labels, and returns the names of the blocks.
    pub(crate) fn write_batches(
        &self,
        batches: impl Iterator<Item = Result<EncodedBatch>>,
        folder: &Path,
        draft_name: &str,
    ) -> Result<Vec<String>> {
        let mut labels = LabelTable::default();
        // For each block: its writer, and the rows of its series.
        let mut blocks: BTreeMap<i64, (BlockWriter, Vec<u32>)> = BTreeMap::new();
        for batch in batches {
            let batch = batch?;
            for EncodedSeries { row, block, chunks } in &batch.series {
                let count = blocks.len();
                let (writer, rows) = match blocks.entry(*block) {
                    Entry::Occupied(open) => open.into_mut(),
                    Entry::Vacant(_) if count == MAX_BLOCKS => {
                        let reason = format!("the samples need more than {MAX_BLOCKS} blocks, the limit; ");
                        let reason =
                            Message::naming(reason, Setting::BlockDuration).and(" makes them longer");
                        return Err(Error::hinted_input(name_of(folder), reason));
                    }
                    Entry::Vacant(new) => {
                        let writer = BlockWriter::create(folder, &format!(".{draft_name}-{block}"));
                        new.insert((writer.map_err(Error::of_tsdb)?, Vec::new()))
                    }
                };
                writer.add(chunks).map_err(Error::of_tsdb)?;
                rows.push(labels.len() as u32 + row);
            }
            labels.append(batch.labels);
        }

        std::fs::create_dir_all(folder).map_err(|cause| Error::io(name_of(folder), cause))?;
        let external: Vec<_> =
            self.external_labels.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        let finished = parallel::try_map(blocks.into_values(), |(writer, rows)| {
            writer.finish(rows.iter().map(|&row| labels.row(row as usize).iter()), &external)
        });
        let finished = finished.map_err(Error::of_tsdb)?;
        finished.into_iter().map(|block| block.publish().map_err(Error::of_tsdb)).collect()
    }
}

/// Some series, cut into the chunks of their blocks.
pub(crate) struct EncodedBatch {
    labels: LabelTable,
    series: Vec<EncodedSeries>,
}

/// The samples that one series has in one block.
struct EncodedSeries {
    /// Its row among the labels of the batch.
    row: u32,
    /// The number of the block since 1970.
    block: i64,
    chunks: EncodedChunks,
}

/// A name for drafts that no other writer uses.
pub(crate) fn unique_draft_name() -> String {
    format!("{:016x}", RandomState::new().hash_one(std::process::id()))
}

fn push_samples(chunks: &mut EncodedChunks, samples: MixedSamples<'_>) -> windrow_tsdb::Result<()> {
    let per_ms = samples.unit().per_millisecond();
    if let Some(floats) = samples.as_floats()
        && per_ms == 1
        && !samples.has_starts()
    {
        return chunks.push_floats(floats.timestamps(), floats.values());
    }
    let in_milliseconds = samples.iter().map(to_tsdb).map(|sample| windrow_tsdb::Sample {
        time: sample.time / per_ms,
        start: sample.start.div_euclid(per_ms),
        ..sample
    });
    chunks.push(&in_milliseconds.collect::<Vec<_>>())
}
