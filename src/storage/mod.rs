//! Reading series from a host's own storage, as it is: in chunks, spread over files that may overlap.
//!
//! A scan has two phases.
//!
//! 1. Each *shard* of the [`Storage`], such as a file, a block or a memtable, lists the series that it
//!    holds, and where their [`Chunk`]s are. No sample is copied or decoded. Shards are listed in parallel.
//! 2. The thread that evaluates a series first decodes and merges its chunks, into a buffer that it
//!    uses again for the next series. A series in one borrowed chunk is read in place.
//!
//! ```text
//! shard 0    a: [chunk][chunk]              b: [chunk]
//! shard 1    a:             [chunk][chunk]
//!                              │
//! one thread a: [ in time order, one sample per time ] ─▶ rate ─▶ sum
//! ```
//!
//! So memory holds the list of chunks and one series per thread, however many samples are scanned.
//!
//! ```
//! use windrow::kernels::Samples;
//! use windrow::storage::{Chunk, Listing, Storage};
//! use windrow::{Dialect, Executor, Plan, Result, ScanRequest, TimeUnit};
//!
//! /// Files that each hold a period of the same series.
//! struct Files<'a>(Vec<Samples<'a>>);
//!
//! impl Storage for Files<'_> {
//!     fn shards(&self) -> usize {
//!         self.0.len()
//!     }
//!
//!     fn list<'a>(&'a self, shard: usize, _: &ScanRequest<'_>, listing: &mut Listing<'a>) -> Result<()> {
//!         listing.add([("__name__", "m")], [Chunk::borrowed(self.0[shard])])
//!     }
//! }
//!
//! // Both files have the sample at 20 s.
//! let older = Samples::new(&[10_000, 20_000], &[1.0, 2.0], TimeUnit::Milliseconds)?;
//! let newer = Samples::new(&[20_000, 30_000], &[2.0, 4.0], TimeUnit::Milliseconds)?;
//! let plan = Plan::compile(Dialect::PromQl, ["sum_over_time(m[1m])"])?;
//! let answer = Executor::new().run_instant(&plan, &Files(vec![older, newer]), 30_000)?;
//! assert_eq!(answer.results()[0].get(0).unwrap().1.get(0), Some(7.0));
//! # Ok::<(), windrow::Error>(())
//! ```
//!
//! Chunks of native histograms, or with start times, are [`Chunk::mixed`] or [`Chunk::encoded_mixed`].
//!
//! A host that can only stream whole series implements [`Source`] instead.

mod catalog;
mod chunk;
mod interleave;
mod joined;
mod listing;
mod long_series;
mod merge;
pub(crate) mod request;
pub(crate) mod source;

pub(crate) use catalog::Catalog;
pub use chunk::{Chunk, ChunkBuffer, Decoder};
pub use listing::Listing;
pub(crate) use long_series::LongSeries;
pub(crate) use merge::MergeBuffers;
pub(crate) use request::ScanRequest;
pub(crate) use source::{Batches, Source};
use windrow_kernels::TimeUnit;

use crate::error::Result;
use crate::labels::Matcher;
use crate::series::Duplicates;

/// Series that lie in chunks. Every storage is a [`Source`], so an [`Executor`](crate::Executor) runs on it.
///
/// A query may scan several times, so a database that takes writes gives it a snapshot. A host's own
/// error goes in [`Error::Source`](crate::Error::Source). See the [module's example](self).
pub trait Storage: Sync {
    /// Adds to `listing` at least the series and chunks of one shard that `request` asks for.
    /// More does no harm, unless it fails a matcher that the storage [applies](Self::applies).
    ///
    /// # Errors
    ///
    /// If the shard cannot be read, or `listing` refuses a series. Any error fails the query.
    fn list<'a>(&'a self, shard: usize, request: &ScanRequest<'_>, listing: &mut Listing<'a>) -> Result<()>;

    /// How many shards there are. A series may lie in any number of them. One by default.
    fn shards(&self) -> usize {
        1
    }

    /// Whether [`list`](Self::list) leaves out every series that fails this matcher, for instance
    /// through an index. The matcher's label then need not be given. By default none is applied.
    fn applies(&self, _matcher: &Matcher) -> bool {
        false
    }

    /// What to do with two values of a series at one time, in both dialects. Of two samples, the
    /// first is the one in the lower shard, or else the one that was listed first. By default they
    /// are refused.
    fn duplicates(&self) -> Duplicates {
        Duplicates::Refuse
    }

    /// The unit of all timestamps. Milliseconds by default.
    fn unit(&self) -> TimeUnit {
        TimeUnit::Milliseconds
    }
}
