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
//! [`Directory::open`] gives the blocks that count, and the log. Replaying the log gives blocks too, which
//! lie in memory. [`Block::select`] finds series through the index, and [`Block::read`] decodes the chunks
//! that meet some times. Every checksum is verified before its content is used.
//!
//! Times are milliseconds. Nothing is written or locked in a directory that is read.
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
