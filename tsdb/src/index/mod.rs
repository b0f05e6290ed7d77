//! A block's index, which leads from labels to series and from series to chunks.
//!
//! ```text
//! symbols          every name and value once, sorted   0 "__name__"  1 "api"  2 "job"  3 "up"
//! series           in the order of their labels        id 4: (0, 3) (2, 1), and its chunks' locations
//! postings         for each label pair, its series     job="api": 4, 9, …
//! postings table   for each label pair, its postings   sorted by name and value
//! TOC              where those four sections start
//! ```

mod entry;
mod postings;
mod read;
mod write;

pub(crate) use entry::ChunkLocation;
pub use entry::SeriesId;
pub use postings::{Candidate, Matcher};
pub(crate) use read::Index;
pub(crate) use write::IndexWriter;
