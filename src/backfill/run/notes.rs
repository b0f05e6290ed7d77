//! What a run tells the user about its range and its input.

use std::ops::RangeInclusive;

use super::execution::Execution;
use crate::backfill::budget::ParallelBudget;
use crate::backfill::program::Extents;
use crate::backfill::settings::Backfill;
use crate::period::Period;
use crate::time::{format_duration, format_time};

/// Every run without a start reads a few minutes before its input, which is not worth a note.
const USUAL_REACH_MS: i64 = 15 * 60_000;

impl Execution<'_> {
    /// Tells which part of the output the `chunks` are, if there are other shards.
    pub(super) fn note_shard(&mut self, extents: &Extents, chunks: &[Period]) {
        let Some(times) = Period::around(chunks.iter().copied()) else { return };
        let Backfill { shard_index, shard_count, .. } = *self.backfill;
        if shard_count <= 1 {
            return;
        }
        let chunk_ms = self.writer.chunk_ms;
        let advice = if self.backfill.chunk_ms.is_none() && chunk_ms != ParallelBudget::USUAL_CHUNK_MS {
            "; every shard needs the same chunk length, whose default follows the memory"
        } else {
            ""
        };
        let own = chunks.len();
        let all = extents.output.cut(chunk_ms).count();
        let length = format_duration(chunk_ms);
        let [first, last] = [times.first, times.last].map(format_time);
        self.note(format!(
            "shard {shard_index}/{shard_count} has {own} of {all} chunks of {length}, from {first} to \
             {last}{advice}"
        ));
    }

    /// Tells if the windows of the `chunks` reach back before the input.
    pub(super) fn note_late_start(&mut self, extents: &Extents, chunks: &[Period], input_from: i64) {
        if let Some(times) = Period::around(chunks.iter().copied())
            && let Some(read) = self.program.demand(extents, times).input()
            && read.first.saturating_add(USUAL_REACH_MS) < input_from
        {
            let [read, input] = [read.first, input_from].map(format_time);
            self.note(format!(
                "the rules read from {read} and the input begins at {input}, so early windows are incomplete"
            ));
        }
    }

    /// Tells if a database has nothing yet for the end of the `pending` chunks.
    pub(super) fn note_early_end(&mut self, pending: &[Period], input_until: i64) {
        if let Some(chunk) = pending.last()
            && input_until.saturating_add(USUAL_REACH_MS) < chunk.last
        {
            let [until, end] = [input_until, chunk.last].map(format_time);
            self.note(format!(
                "the input ends at {until}, before {end}; those chunks count as finished even if it grows \
                 later"
            ));
        }
    }

    /// Tells if a resumed run without an end of its own stops before the database does.
    pub(super) fn note_kept_end(&mut self, input_span: Option<&RangeInclusive<i64>>) {
        if self.backfill.end_ms.is_none()
            && let Some(begun) = &self.manifest.job
            && let Some(span) = input_span
            && *span.end() > begun.end_ms
        {
            let [end, until] = [begun.end_ms, *span.end()].map(format_time);
            self.note(format!(
                "this run ends at {end}, as the folder was begun, although the input goes on to {until}; \
                 backfill the rest into a new folder"
            ));
        }
    }
}
