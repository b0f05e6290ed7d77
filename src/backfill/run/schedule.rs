//! Which chunks a run has to write, and which input they need.

use std::ops::RangeInclusive;

use super::delivery;
use super::execution::Execution;
use crate::backfill::program::Extents;
use crate::backfill::settings::Backfill;
use crate::error::{Error, Result};
use crate::limits::{self, MAX_CHUNKS};
use crate::period::Period;
use crate::time::format_time;

const YEAR_10000_MS: i64 = 253_402_300_800_000;

/// What is left to do before the input is read, and the times of the input that this needs.
pub(super) struct PendingWork {
    chunks: Vec<Period>,
    pub(super) input: Option<Period>,
}

impl PendingWork {
    pub(super) fn has_all(&self, chunks: &[Period]) -> bool {
        chunks.iter().all(|chunk| is_among(chunk, &self.chunks))
    }
}

/// Whether `chunk` is one of the ascending `chunks`.
pub(super) fn is_among(chunk: &Period, chunks: &[Period]) -> bool {
    chunks.binary_search_by_key(&chunk.first, |other| other.first).is_ok()
}

impl Execution<'_> {
    /// The times to write, given those of the input.
    pub(super) fn range(&self, span_ms: Option<&RangeInclusive<i64>>) -> Result<Period> {
        let start = self.backfill.start_ms.or(span_ms.map(|span| *span.start()));
        let end = self.backfill.end_ms.or(span_ms.map(|span| *span.end()));
        let no_range = || Error::input("backfill", "the input has no samples, so it gives no range");
        let (start, end) = start.zip(end).ok_or_else(no_range)?;
        for (bound, ms) in [("start", start), ("end", end)] {
            if (YEAR_10000_MS..1000 * YEAR_10000_MS).contains(&ms) || start >= YEAR_10000_MS {
                let reason = format_args!(
                    "the {bound}, {} s, is after the year 9999; is it in milliseconds?",
                    ms / 1000
                );
                return Err(Error::input("backfill", reason));
            }
        }
        Period::new(start, end).ok_or_else(|| {
            Error::input(
                "backfill",
                format_args!("the end, {}, is before the start, {}", format_time(end), format_time(start)),
            )
        })
    }

    pub(super) fn pending_work(&self, range: Period) -> Result<PendingWork> {
        let extents = self.full_extents(range)?;
        let chunks = self.pending(&self.shard_chunks(range));
        let Some(evaluated) = self.evaluated(range, &chunks) else {
            return Ok(PendingWork { chunks, input: None });
        };
        let demand = self.program.demand(&extents, evaluated);
        let mut input = demand.input();
        // Whether the input replaces a warm-up must not depend on how much of the warm-up a run needs. So a
        // run that needs any of it reads the input for all of it.
        let is_warming_up = demand.producers.iter().flatten().any(|times| times.first < range.first);
        if is_warming_up {
            for read in extents.read.iter().flatten() {
                Period::at(read.first).hull(Period::at(range.first)).add_to(&mut input);
            }
        }
        Ok(PendingWork { chunks, input })
    }

    /// The times to go through in order to write the `pending` chunks. Rules with state need all from the
    /// start on.
    pub(super) fn evaluated(&self, range: Period, pending: &[Period]) -> Option<Period> {
        let written = Period::around(pending.iter().copied())?;
        Some(if self.program.has_state() { Period { first: range.first, ..written } } else { written })
    }

    /// The extents with every rule's whole warm-up. It fails if they span too many chunks.
    pub(super) fn full_extents(&self, range: Period) -> Result<Extents> {
        let extents = self.program.extents(range, |_| false);
        let whole = extents.evaluated.iter().flatten().copied().fold(extents.output, Period::hull);
        let chunks = whole.duration_ms() / self.writer.chunk_ms as u64;
        limits::check("chunks, with the warm-up", chunks.try_into().unwrap_or(usize::MAX), MAX_CHUNKS)?;
        Ok(extents)
    }

    /// The chunks of `range` that belong to this shard.
    pub(super) fn shard_chunks(&self, range: Period) -> Vec<Period> {
        let chunks = range.cut(self.writer.chunk_ms).collect::<Vec<_>>();
        let Backfill { shard_index, shard_count, .. } = *self.backfill;
        let first_of =
            |shard: usize| (chunks.len() as u128 * shard as u128).div_ceil(shard_count as u128) as usize;
        chunks[first_of(shard_index)..first_of(shard_index + 1)].to_vec()
    }

    /// The `chunks` that still have to be written or sent.
    pub(super) fn pending(&self, chunks: &[Period]) -> Vec<Period> {
        let is_finished = |&chunk: &Period| {
            self.manifest.chunks.get(&chunk.first).is_some_and(|known| {
                self.writer.has(chunk, &known.written) && delivery::is_delivered(self.backfill, known)
            })
        };
        chunks.iter().copied().filter(|chunk| !is_finished(chunk)).collect()
    }
}
