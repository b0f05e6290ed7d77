//! A page of samples, all from one origin and one bucket of time.
//!
//! A page is some runs, each of one series, and after them its *directory*, with a word for each run:
//!
//! ```text
//! [ run of series 7 ][ run of series 2 ][ 7, its words ][ 2, its words ]
//! ```
//!
//! A run is timestamps and then values, except in a *mixed* page, whose runs have histograms or start times
//! in the kernels' encoding.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use windrow_kernels::TimeUnit;

use super::labels::StoredSeriesId;
use crate::backfill::ids::{ProducerId, RuleId};
use crate::error::Result;
use crate::io::spill::SpillAddress;

/// Where samples come from. Those of one series and time are read in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::backfill) enum SampleOrigin {
    /// A file's number, and a place in it.
    Input { file: usize, offset: usize },
    /// The markers that end the input's series which this rule owns, at the time when the rule takes over.
    Handover(RuleId),
    /// The producer that gave the samples, and whether they are part of the output.
    Producer { producer: ProducerId, is_written: bool },
}

#[derive(Clone)]
pub(super) struct SamplePage {
    pub(super) origin: SampleOrigin,
    pub(super) unit: TimeUnit,
    pub(super) location: PageLocation,
    pub(super) is_mixed: bool,
    /// The words at which its directory lies.
    pub(super) directory: Range<usize>,
    /// From the least to the greatest series in it.
    pub(super) series: RangeInclusive<StoredSeriesId>,
    /// The time of its last sample, rounded down.
    pub(super) last_ms: i64,
}

#[derive(Clone)]
pub(super) enum PageLocation {
    Memory(Arc<[u64]>),
    Disk(SpillAddress),
}

/// The word that a directory has for a run of `series` with this many `words`.
pub(super) fn directory_entry(series: StoredSeriesId, words: usize) -> u64 {
    u64::from(series.number) << 32 | words as u64
}

impl SamplePage {
    /// Some of its `words`, for which it may use `buffer`.
    pub(super) fn read<'a>(&'a self, words: Range<usize>, buffer: &'a mut Vec<u64>) -> Result<&'a [u64]> {
        match &self.location {
            PageLocation::Memory(all) => Ok(&all[words]),
            PageLocation::Disk(address) => address.read(words, buffer),
        }
    }

    /// The series of each run, and the words at which the run lies.
    pub(super) fn runs<'a>(
        &'a self,
        buffer: &'a mut Vec<u64>,
    ) -> Result<impl Iterator<Item = (StoredSeriesId, Range<usize>)>> {
        let entries = self.read(self.directory.clone(), buffer)?;
        let mut end = 0;
        Ok(entries.iter().map(move |&entry| {
            let start = end;
            end += entry as u32 as usize;
            (StoredSeriesId { number: (entry >> 32) as u32 }, start..end)
        }))
    }
}
