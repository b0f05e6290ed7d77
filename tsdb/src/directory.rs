//! Finding the blocks that count in a directory, while a server may be changing it.
//!
//! A server deletes a block or a part of its log only once the successor is whole. So it is enough to
//! list the directory, open what is listed, and start over if a second listing differs.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use ulid::Ulid;

use crate::block::Block;
use crate::error::{Error, Result};
use crate::file::names_in;
use crate::log::{Log, LogFiles};
use crate::meta::{BlockMeta, META_FILE};

/// How often opening starts over before it gives up. A compaction changes the listing only a few times.
const MOST_TRIES: usize = 20;

/// A data directory of Prometheus, a folder of blocks, or one block, as it was at one moment.
#[derive(Debug)]
#[non_exhaustive]
pub struct Directory {
    /// The blocks that meet the wanted times, in the order of their names. They may overlap.
    pub blocks: Vec<Block>,
    /// The log, if there is one.
    pub log: Option<Log>,
    /// The blocks that were not opened, and why.
    pub skipped: Vec<(PathBuf, Skipped)>,
    /// The names in the directory that no server is known to put there.
    pub foreign: Vec<String>,
}

/// Why a block is not read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Skipped {
    /// It has samples only at these other times.
    OtherTimes(RangeInclusive<i64>),
    /// Another block has its samples.
    Replaced,
    /// Thanos or Mimir has marked it, since it was replaced or has expired.
    MarkedForDeletion,
    /// It holds Thanos's aggregates for these times, and no raw samples.
    Downsampled(RangeInclusive<i64>),
    /// It has no `meta.json`, which is uploaded last.
    Unfinished,
}

/// What Prometheus, Thanos and Mimir keep beside their blocks starts with one of these.
const BOOKKEEPING: [&str; 15] = [
    ".",
    "_",
    "bucket-index",
    "chunk_snapshot",
    "chunks_head",
    "debug",
    "lock",
    "lost+found",
    "markers",
    "mimir.",
    "queries.active",
    "snapshots",
    "thanos",
    "wal",
    "wbl",
];

/// The names in a directory at one moment.
#[derive(PartialEq)]
struct Listing {
    blocks: Vec<PathBuf>,
    log: Option<LogFiles>,
    foreign: Vec<String>,
}

impl Directory {
    /// Whether `path` is a block, or a folder with a block or a log in it.
    pub fn is_at(path: &Path) -> bool {
        let has_block =
            |names: Vec<String>| names.iter().any(|name| is_ulid(name) && has_block_files(&path.join(name)));
        is_block(path) || LogFiles::is_in(path) || names_in(path).is_ok_and(has_block)
    }

    /// Opens the log at `path`, and the blocks that may have samples at `times`, on the current rayon pool.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if a file or folder cannot be read. [`Error::Damaged`] if a block's metadata, file
    /// headers or tombstones are damaged or of an unsupported version, or a segment is missing.
    /// [`Error::Unsettled`] if the directory changed during each of 20 tries.
    pub fn open(path: &Path, times: &RangeInclusive<i64>) -> Result<Self> {
        let mut listing = Listing::of(path);
        for _ in 0..MOST_TRIES {
            let Ok(before) = listing else {
                // Listing fails if a server deletes a folder meanwhile, so only a second failure counts.
                listing = Ok(Listing::of(path)?);
                continue;
            };
            let opened = before.open(times);
            listing = Listing::of(path);
            if listing.as_ref().is_ok_and(|after| *after == before) {
                return opened;
            }
        }
        Err(Error::Unsettled { path: path.to_owned() })
    }
}

fn is_ulid(name: &str) -> bool {
    Ulid::from_string(name).is_ok()
}

fn is_block(path: &Path) -> bool {
    let has_block_name = path.file_name().and_then(|name| name.to_str()).is_some_and(is_ulid);
    path.join(META_FILE).is_file() && (has_block_name || path.join("chunks").is_dir())
}

fn has_block_files(path: &Path) -> bool {
    [META_FILE, "index", "chunks"].iter().any(|name| path.join(name).exists())
}

impl Listing {
    fn of(path: &Path) -> Result<Self> {
        if is_block(path) {
            return Ok(Self { blocks: vec![path.to_owned()], log: None, foreign: Vec::new() });
        }
        let (blocks, mut foreign): (Vec<_>, Vec<_>) =
            names_in(path)?.into_iter().partition(|name| is_ulid(name));
        foreign.retain(|name| {
            !name.contains(".tmp") && !BOOKKEEPING.iter().any(|known| name.starts_with(known))
        });
        Ok(Self {
            blocks: blocks.iter().map(|name| path.join(name)).collect(),
            log: LogFiles::list(path)?,
            foreign,
        })
    }

    /// Opens the listed blocks and the log. A server keeps hundreds of blocks and a bucket thousands, so they
    /// are opened in parallel.
    fn open(&self, times: &RangeInclusive<i64>) -> Result<Directory> {
        let mut skipped = Vec::new();
        let mut readable = Vec::new();
        let examined: Vec<_> = self.blocks.par_iter().map(|path| examine(path)).collect();
        for (path, verdict) in self.blocks.iter().cloned().zip(examined) {
            match verdict? {
                Verdict::Readable(meta) => readable.push((path, *meta)),
                Verdict::Skipped(reason) => skipped.push((path, reason)),
            }
        }

        let replaced = find_replaced(&readable);
        let mut wanted = Vec::new();
        let mut log_from = i64::MIN;
        for ((path, meta), is_replaced) in readable.into_iter().zip(replaced) {
            if is_replaced {
                skipped.push((path, Skipped::Replaced));
                continue;
            }
            if meta.continues_in_log() {
                log_from = log_from.max(meta.max_time);
            }
            if meta.min_time <= *times.end() && *times.start() < meta.max_time {
                wanted.push((path, meta));
            } else {
                skipped.push((path, Skipped::OtherTimes(meta.times())));
            }
        }
        // Collecting twice makes the error that of the first block, whichever thread found it.
        let blocks: Vec<_> = wanted.into_par_iter().map(|(path, meta)| Block::open(path, meta)).collect();
        let blocks = blocks.into_iter().collect::<Result<_>>()?;
        let log = match &self.log {
            Some(files) => Some(Log::open(files, log_from)?),
            None => None,
        };
        Ok(Directory { blocks, log, skipped, foreign: self.foreign.clone() })
    }
}

/// For each of `blocks`, whether another block has its samples.
fn find_replaced(blocks: &[(PathBuf, BlockMeta)]) -> Vec<bool> {
    let metas = || blocks.iter().map(|(_, meta)| meta);
    let parents: HashSet<&str> = metas().flat_map(BlockMeta::whole_parents).collect();
    let is_replaced = |meta: &BlockMeta| {
        meta.compaction.deletable || parents.contains(&*meta.ulid) || metas().any(|other| other.covers(meta))
    };
    metas().map(is_replaced).collect()
}

/// What a block's own files say of it, whatever the other blocks are.
enum Verdict {
    Readable(Box<BlockMeta>),
    Skipped(Skipped),
}

fn examine(path: &Path) -> Result<Verdict> {
    let is_there = |name: &str| path.join(name).try_exists().map_err(Error::io(path));
    if is_there("deletion-mark.json")? {
        return Ok(Verdict::Skipped(Skipped::MarkedForDeletion));
    }
    if !is_there(META_FILE)? {
        return Ok(Verdict::Skipped(Skipped::Unfinished));
    }
    let meta = BlockMeta::read(path)?;
    if meta.is_downsampled() {
        return Ok(Verdict::Skipped(Skipped::Downsampled(meta.times())));
    }
    Ok(Verdict::Readable(Box::new(meta)))
}
