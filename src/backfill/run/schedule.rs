//! Which chunks a run has to write, and which input they need.

use super::delivery;
use super::state::Run;
use crate::backfill::budget::Budget;
use crate::backfill::program::Extents;
use crate::error::{Error, Result};
use crate::limits::{self, MAX_CHUNKS};
use crate::period::Period;
use crate::time::{format_duration, format_time};

const YEAR_10000_MS: i64 = 253_402_300_800_000;

/// Every run without a start reads a few minutes before its input, which is not worth a note.
const USUAL_REACH_MS: i64 = 15 * 60_000;

/// What is left to do before the input is read, and the times of the input that this needs.
pub(super) struct Planned {
    chunks: Vec<Period>,
    pub(super) input: Option<Period>,
}

impl Planned {
    pub(super) fn has_all(&self, chunks: &[Period]) -> bool {
        chunks.iter().all(|chunk| self.chunks.binary_search_by_key(&chunk.first, |own| own.first).is_ok())
    }
}

impl Run<'_> {
    /// The times to write, given those of the input.
    pub(super) fn range(&self, span_ms: Option<&std::ops::RangeInclusive<i64>>) -> Result<Period> {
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

    pub(super) fn plan(&self, range: Period) -> Result<Planned> {
        let extents = self.extents(range)?;
        let chunks = self.pending(&self.chunks(range));
        let input = self.evaluated(range, &chunks).and_then(|evaluated| {
            let demand = self.program.demand(&extents, evaluated);
            // Whether input stands in for a warm-up must not depend on how much of that a run needs.
            let is_warming_up = demand.units.iter().flatten().any(|times| times.first < range.first);
            let warm_up = extents.read.iter().flatten().copied().filter(|_| is_warming_up);
            let warm_up = warm_up.map(|extent| Period::at(extent.first).hull(Period::at(range.first)));
            demand.input().into_iter().chain(warm_up).reduce(Period::hull)
        });
        Ok(Planned { chunks, input })
    }

    /// The times to go through in order to write the `pending` chunks. Rules with state need all from the
    /// start on.
    pub(super) fn evaluated(&self, range: Period, pending: &[Period]) -> Option<Period> {
        let written = pending.iter().copied().reduce(Period::hull)?;
        let has_state = self.program.units.iter().any(|unit| unit.has_state);
        Some(if has_state { Period { first: range.first, ..written } } else { written })
    }

    /// The extents of the units with every rule's whole warm-up. It fails if they span too many chunks.
    pub(super) fn extents(&self, range: Period) -> Result<Extents> {
        let extents = self.program.extents(range, |_| false);
        let whole = extents.units.iter().flatten().copied().fold(extents.output, Period::hull);
        let chunks = whole.last.abs_diff(whole.first) / self.output.chunk_ms as u64;
        limits::check("chunks, with the warm-up", chunks.try_into().unwrap_or(usize::MAX), MAX_CHUNKS)
            .map(|()| extents)
    }

    /// The chunks of `range` that belong to this shard.
    pub(super) fn chunks(&self, range: Period) -> Vec<Period> {
        let chunks = range.cut(self.output.chunk_ms).collect::<Vec<_>>();
        let (shard, shards) = self.backfill.shard;
        let bound = |shard: usize| (chunks.len() as u128 * shard as u128).div_ceil(shards as u128) as usize;
        chunks[bound(shard)..bound(shard + 1)].to_vec()
    }

    /// Tells which part of the output the `chunks` are, if there are other shards.
    pub(super) fn note_shard(&mut self, extents: &Extents, chunks: &[Period]) {
        let Some(times) = chunks.iter().copied().reduce(Period::hull) else { return };
        let (shard, shards) = self.backfill.shard;
        let chunk_ms = self.output.chunk_ms;
        if shards > 1 {
            let all = extents.output.cut(chunk_ms).count();
            let [first, last] = [times.first, times.last].map(format_time);
            let advice = match self.backfill.chunk_ms {
                None if chunk_ms != Budget::USUAL_CHUNK_MS => {
                    "; every shard needs the same chunk length, whose default follows the memory"
                }
                _ => "",
            };
            let own = chunks.len();
            let length = format_duration(chunk_ms);
            self.note(format!(
                "shard {shard}/{shards} has {own} of {all} chunks of {length}, from {first} to {last}{advice}"
            ));
        }
    }

    /// Tells if the windows of the `chunks` reach back before the input.
    pub(super) fn note_late_start(&mut self, extents: &Extents, chunks: &[Period], input_from: Option<i64>) {
        let Some(times) = chunks.iter().copied().reduce(Period::hull) else { return };
        if let Some((read, input_from)) = self.program.demand(extents, times).input().zip(input_from)
            && read.first.saturating_add(USUAL_REACH_MS) < input_from
        {
            let [read, input] = [read.first, input_from].map(format_time);
            self.note(format!(
                "the rules read from {read} and the input begins at {input}, so early windows are incomplete"
            ));
        }
    }

    /// Tells if a database has nothing yet for the end of the `pending` chunks.
    pub(super) fn note_early_end(&mut self, pending: &[Period], input_until: Option<i64>) {
        if let Some((chunk, until)) = pending.last().zip(input_until)
            && until.saturating_add(USUAL_REACH_MS) < chunk.last
        {
            let [until, end] = [until, chunk.last].map(format_time);
            self.note(format!(
                "the input ends at {until}, before {end}; those chunks count as finished even if it grows later"
            ));
        }
    }

    /// The `chunks` that still have to be written or sent.
    pub(super) fn pending(&self, chunks: &[Period]) -> Vec<Period> {
        let is_finished = |&chunk: &Period| {
            self.manifest.chunks.get(&chunk.first).is_some_and(|known| {
                self.output.has(chunk, &known.written) && delivery::is_delivered(self.backfill, known)
            })
        };
        chunks.iter().copied().filter(|chunk| !is_finished(chunk)).collect()
    }
}
