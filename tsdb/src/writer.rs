//! Writing one block.

use std::fs::{self, File};
use std::hash::Hasher;
use std::io::Write;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use twox_hash::XxHash64;
use ulid::Ulid;

use crate::block::SEGMENT_HEADER;
use crate::chunk::EncodedChunks;
use crate::error::{Error, Result};
use crate::index::{ChunkLocation, IndexWriter};
use crate::meta::{BlockMeta, Compaction, META_FILE, Stats, Thanos};
use crate::tombstones::EMPTY_FILE;

/// A segment is full at the size at which Prometheus begins a new one.
pub(crate) const SEGMENT_BYTES: usize = 512 << 20;

/// Chunks wait in memory until there are this many bytes. No file stays open, so thousands of blocks can be
/// written side by side.
const BUFFER_BYTES: usize = 1 << 16;

/// Writes a block in a folder that servers ignore. Dropping it removes that folder.
#[derive(Debug)]
pub struct BlockWriter {
    draft: Draft,
    index: IndexWriter,
    stats: Stats,
    span: Option<RangeInclusive<i64>>,
    /// The number of the open segment, from 0.
    segment: usize,
    /// The length of the open segment, including what waits in `buffer`.
    segment_len: usize,
    buffer: Vec<u8>,
    /// The hash of all that has been written, which becomes part of the block's name.
    hasher: XxHash64,
}

/// A whole block that no server sees yet. Dropping it removes it.
#[derive(Debug)]
pub struct FinishedBlock {
    draft: Draft,
    ulid: String,
}

/// The folder of a block that is not published yet. Dropping it removes the folder.
#[derive(Debug)]
struct Draft {
    folder: PathBuf,
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}

impl BlockWriter {
    /// Begins a block in `folder`, as `DRAFT_NAME.tmp-for-creation`. It replaces an earlier draft of that
    /// name.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if the draft's folder cannot be created.
    pub fn create(folder: &Path, draft_name: &str) -> Result<Self> {
        let draft = Draft { folder: folder.join(format!("{draft_name}.tmp-for-creation")) };
        let _ = fs::remove_dir_all(&draft.folder);
        fs::create_dir_all(draft.folder.join("chunks")).map_err(Error::io(folder))?;
        Ok(Self {
            draft,
            index: IndexWriter::default(),
            stats: Stats::default(),
            span: None,
            segment: 0,
            segment_len: SEGMENT_HEADER.len(),
            buffer: SEGMENT_HEADER.to_vec(),
            hasher: XxHash64::with_seed(0),
        })
    }

    /// Adds the chunks of one series. Series must come in the order of their labels, which are given to
    /// [`finish`](Self::finish).
    ///
    /// # Errors
    ///
    /// [`Error::Unwritable`] if `chunks` has no sample, and [`Error::Io`] if a segment cannot be written.
    pub fn add(&mut self, chunks: &EncodedChunks) -> Result<()> {
        let span = chunks.span().ok_or(Error::Unwritable("a series needs a sample"))?;
        let all = self.span.take().unwrap_or_else(|| span.clone());
        self.span = Some(*all.start().min(span.start())..=*all.end().max(span.end()));
        let mut locations = Vec::new();
        for (times, bytes) in chunks.iter() {
            if self.segment_len + bytes.len() > SEGMENT_BYTES {
                self.close_segment()?;
                self.segment += 1;
                self.segment_len = SEGMENT_HEADER.len();
                self.buffer.extend(SEGMENT_HEADER);
            }
            locations.push(ChunkLocation::new(times, self.segment, self.segment_len));
            self.segment_len += bytes.len();
            self.buffer.extend_from_slice(bytes);
        }
        self.stats.num_series += 1;
        self.stats.num_chunks += locations.len();
        self.stats.num_samples += chunks.floats + chunks.histograms;
        self.stats.num_float_samples += chunks.floats;
        self.stats.num_histogram_samples += chunks.histograms;
        self.index.add(&locations);
        if self.buffer.len() >= BUFFER_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    fn segment_path(&self) -> PathBuf {
        self.draft.folder.join(format!("chunks/{:06}", self.segment + 1))
    }

    /// Appends the buffer to the open segment, and returns that file.
    fn flush(&mut self) -> Result<File> {
        let path = self.segment_path();
        let mut file = File::options().append(true).create(true).open(&path).map_err(Error::io(&path))?;
        file.write_all(&self.buffer).map_err(Error::io(&path))?;
        self.hasher.write(&self.buffer);
        self.buffer.clear();
        Ok(file)
    }

    fn close_segment(&mut self) -> Result<()> {
        self.flush()?.sync_all().map_err(Error::io(&self.segment_path()))
    }

    /// Writes the index and the rest, and waits until all is on the disk.
    ///
    /// `labels` has those of each series that was added, sorted by name. If there are `external_labels`, the
    /// block is one of Thanos. The block's name follows from its first time and its content, so writing
    /// the same samples again gives no second block.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if a file cannot be written. [`Error::Unwritable`] if there is no series; if `labels`
    /// does not have one item per series; if the series or their labels are repeated or not sorted; if a name
    /// or value is empty; if a sample lies at `i64::MAX`; or if the index would outgrow its format.
    pub fn finish<'a>(
        mut self,
        labels: impl IntoIterator<Item = impl IntoIterator<Item = (&'a str, &'a str)>>,
        external_labels: &[(&str, &str)],
    ) -> Result<FinishedBlock> {
        let span = self.span.take().ok_or(Error::Unwritable("a block needs a series"))?;
        let max_time = span.end().checked_add(1).ok_or(Error::Unwritable("a sample's time is too great"))?;
        self.close_segment()?;
        let labels: Vec<Vec<_>> = labels.into_iter().map(|labels| labels.into_iter().collect()).collect();
        let index = self.index.finish(&labels).map_err(Error::Unwritable)?.bytes;
        self.hasher.write(&index);
        for (name, value) in external_labels {
            self.hasher.write(&[name.as_bytes(), &[0xff], value.as_bytes(), &[0xff]].concat());
        }

        let ulid = Ulid::from_parts(*span.start().max(&0) as u64, self.hasher.finish().into()).to_string();
        let thanos = (!external_labels.is_empty()).then(|| Thanos {
            labels: Some(external_labels.iter().map(|&(name, value)| (name.into(), value.into())).collect()),
            source: "windrow".to_owned(),
            ..Thanos::default()
        });
        let meta = BlockMeta {
            ulid: ulid.clone(),
            min_time: *span.start(),
            max_time,
            stats: self.stats,
            compaction: Compaction::of_new(&ulid),
            version: 1,
            thanos,
        };
        let meta =
            serde_json::to_vec_pretty(&meta).map_err(|cause| Error::io(&self.draft.folder)(cause.into()))?;
        for (name, content) in [("index", &index[..]), ("tombstones", &EMPTY_FILE), (META_FILE, &meta)] {
            let path = self.draft.folder.join(name);
            write_durably(&path, content).map_err(Error::io(&path))?;
        }
        sync_folder(&self.draft.folder.join("chunks"))?;
        sync_folder(&self.draft.folder)?;
        Ok(FinishedBlock { draft: self.draft, ulid })
    }
}

impl FinishedBlock {
    /// Gives the block its name, unless the same block is there already, and returns that name.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if the folder cannot be renamed, or the new name cannot be synced to the disk.
    pub fn publish(self) -> Result<String> {
        let target = self.draft.folder.with_file_name(&self.ulid);
        if !target.join(META_FILE).exists() {
            fs::rename(&self.draft.folder, &target).map_err(Error::io(&target))?;
            sync_folder(&target.join(".."))?;
        }
        Ok(self.ulid)
    }
}

fn write_durably(path: &Path, content: &[u8]) -> std::io::Result<()> {
    let mut file = File::create(path)?;
    file.write_all(content)?;
    file.sync_all()
}

/// Makes the names in a folder durable, on systems that can open a folder.
fn sync_folder(folder: &Path) -> Result<()> {
    let Ok(opened) = File::open(folder) else { return Ok(()) };
    opened.sync_all().map_err(Error::io(folder))
}
