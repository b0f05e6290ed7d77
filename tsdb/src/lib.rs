//! Prometheus's storage format: reading blocks and the log, and writing blocks.
//!
//! ```text
//! data/                     a Directory
//!   01HF…/                  a Block, which never changes
//!     meta.json             its times, and which blocks it replaces
//!     index                 label pair ─▶ series ─▶ where its chunks are
//!     chunks/000001 …       Chunks of about 120 samples, compressed bit by bit
//!     tombstones            deleted times of some series
//!   wal/  wbl/              the Log: whatever is newer than the blocks, and late samples
//! ```
//!
//! A *block* holds the samples of all series for a period of time. A *chunk* holds some consecutive samples
//! of one series, and a *segment* is a numbered file of chunks, or of the log's records. The *log* is the
//! write-ahead log. Every checksum is verified before samples or labels are taken from what it covers.
//!
//! # Reading
//!
//! 1. [`Directory::open`] gives the log and the blocks, less those that are replaced, unfinished or at other
//!    times. A server may be running meanwhile.
//! 2. [`Log::replay`] turns the log into blocks too, which lie in memory.
//! 3. [`Block::select`] finds the series that pass some [`Matcher`]s, and [`Block::labels`] names them.
//! 4. [`read_floats`] decodes a series into two columns, which is the fast way. [`Block::read`] gives one
//!    [`Sample`] at a time, with histograms and start times.
//!
//! Times are milliseconds. Nothing is written or locked in a directory that is read. Blocks may overlap, and
//! merging their samples is left to the caller.
//!
//! # Writing
//!
//! Encode each series as [`EncodedChunks`], and add them to a [`BlockWriter`] in the order of their labels.
//! No server sees the block until [`FinishedBlock::publish`].
//!
//! # Example
//!
//! ```
//! use windrow_tsdb::{BlockWriter, Candidate, Directory, EncodedChunks, Matcher, read_floats};
//!
//! let folder = tempfile::tempdir()?;
//! let mut chunks = EncodedChunks::default();
//! chunks.push_floats(&[1_000, 16_000], &[0.5, 0.75])?;
//! let mut writer = BlockWriter::create(folder.path(), "example")?;
//! writer.add(&chunks)?;
//! writer.finish([[("__name__", "load"), ("job", "api")]], &[])?.publish()?;
//!
//! let all_times = i64::MIN..=i64::MAX;
//! let block = &Directory::open(folder.path(), &all_times)?.blocks[0];
//! let (mut times, mut values) = (Vec::new(), Vec::new());
//! let is_api = Matcher { name: "job", test: &|job| job == "api", candidates: &[Candidate::Value(b"api")] };
//! for series in block.select(&[is_api])? {
//!     read_floats([(block, series)], &all_times, &mut times, &mut values)?;
//! }
//! assert_eq!(values, [0.5, 0.75]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod block;
mod bytes;
mod chunk;
mod directory;
mod error;
mod file;
mod floats;
mod index;
mod log;
mod meta;
mod sample;
mod tombstones;
mod writer;

pub use block::{Block, ChunkSummary};
pub use chunk::{Chunk, EncodedChunks};
pub use directory::{Directory, Skipped};
pub use error::{Error, Result};
pub use floats::read_floats;
pub use index::{Candidate, Matcher, SeriesId};
pub use log::{Log, MAX_RECORD_BYTES, PassedOver, Replayed};
pub use sample::{Histogram, Layout, MAX_BUCKETS, ResetHint, Sample, Value};
pub use writer::{BlockWriter, FinishedBlock};
