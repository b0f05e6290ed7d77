//! One run: finding what is left to do, reading the input, and going through the chunks.
//!
//! The chunks that are not finished yet are *pending*. They are done in *rounds*: as many neighbouring chunks
//! as the threads and the memory budget allow side by side. Each round is evaluated, written and recorded in
//! the manifest before the next begins.

#[cfg_attr(not(feature = "remote-write"), path = "no_delivery.rs")]
mod delivery;
mod execution;
mod notes;
mod rounds;
mod schedule;

use std::collections::BTreeMap;
use std::path::Path;

use self::execution::Execution;
use self::rounds::RoundInputs;
use super::budget::ParallelBudget;
use super::compile::CompiledRules;
use super::input::{self, InputNeeds, OpenedInput, Owners};
use super::manifest::Manifest;
use super::output::ChunkWriter;
use super::program::Program;
use super::rules::Rules;
use super::settings::Backfill;
use super::source::Stores;
use super::store::Store;
use super::summary::Summary;
use crate::error::{Error, Result};
use crate::io::Format;
use crate::io::read::joined_spans;
use crate::period::Period;

pub(super) fn run<P: AsRef<Path>>(
    backfill: &Backfill,
    CompiledRules { rules, plan, notes }: CompiledRules,
    manifest: Manifest,
    paths: impl IntoIterator<Item = P>,
    folder: &Path,
) -> Result<Summary> {
    let paths: Vec<P> = paths.into_iter().collect();
    for path in &paths {
        check_outside(folder, path.as_ref())?;
    }
    if let Some(blocks) = &backfill.blocks {
        blocks.expect_usable(folder)?;
        if let Some(end_ms) = backfill.end_ms {
            blocks.expect_old_enough(end_ms, folder)?;
        }
    }
    let begun_chunk_ms = manifest.job.as_ref().map(|job| job.chunk_ms);
    let default_chunk_ms = ParallelBudget::of(&backfill.executor).chunk_ms();
    let chunk_ms = backfill.chunk_ms.or(begun_chunk_ms).unwrap_or(default_chunk_ms);
    let program = Program::new(&rules, &plan, backfill.compiler.dialect, chunk_ms)?;
    if backfill.shard_count > 1 {
        check_no_cycle(&rules, &program)?;
    }
    let format = backfill.format;
    let is_lossless = backfill.is_lossless && format == Format::JsonLines;
    let writer = ChunkWriter { folder, format, blocks: backfill.blocks.as_ref(), is_lossless, chunk_ms };
    let mut execution =
        Execution { backfill, rules: &rules, program: &program, writer, manifest, notes: Vec::new() };
    for note in notes {
        execution.note(note);
    }

    // All but the input can be compared before the input is read.
    if let Some(begun) = &execution.manifest.job {
        let start_ms = backfill.start_ms.unwrap_or(begun.start_ms);
        let end_ms = backfill.end_ms.unwrap_or(begun.end_ms);
        execution.manifest.check_same_job(&execution.job(start_ms, end_ms, begun.input.clone()))?;
    }
    let (chunks, resumed_chunks) = execution.read_and_write(paths)?;
    let finished: Vec<_> = chunks.iter().map(|chunk| &execution.manifest.chunks[&chunk.first]).collect();
    let import_message = chunks.last().and_then(|chunk| format.import_message(chunk.last));
    let summary = Summary {
        range_ms: Period::around(chunks.iter().copied()).map(Period::to_range),
        resumed_chunks,
        notes: execution.notes,
        import_warning: import_message.as_ref().map(ToString::to_string),
        import_message,
        ..Summary::of(&rules, &finished)
    };
    delivery::report_refusals(backfill, &finished, summary)
}

impl Execution<'_> {
    /// Returns the shard's chunks, and how many of them were finished before.
    fn read_and_write<P: AsRef<Path>>(&mut self, paths: Vec<P>) -> Result<(Vec<Period>, usize)> {
        let Self { backfill, rules, program, .. } = *self;
        let budget = backfill.executor.memory_budget;
        // Unless the range is given, all input is needed to find it.
        let is_range_given = backfill.start_ms.is_some() && backfill.end_ms.is_some();
        let planned = if is_range_given { Some(self.pending_work(self.range(None)?)?) } else { None };
        let needs = InputNeeds {
            plan: &program.plan,
            owners: Owners::new(rules),
            times: planned.as_ref().map_or(Some(Period::ALL), |planned| planned.input),
            start: backfill.start_ms.unwrap_or(i64::MIN),
            has_starts: backfill.executor.uses_starts,
            budget,
        };
        let store = Store::new(program.chunk_ms, budget);
        let OpenedInput { report, checksums, histories, blocks, servers } =
            input::open(backfill.reader.clone(), paths, &needs, &store)?;
        for note in report.notes {
            self.note(note);
        }

        let is_database = blocks.is_some() || servers.is_some();
        let range = match &self.manifest.job {
            // A database may have grown since the run was begun.
            Some(begun) if is_database => self.range(Some(&(begun.start_ms..=begun.end_ms)))?,
            _ => self.range(report.span_ms.as_ref())?,
        };
        if is_database {
            self.note_kept_end(report.span_ms.as_ref());
        }
        let full_extents = self.full_extents(range)?;
        let rules_with_history =
            input::hand_over(histories, &needs.owners, &full_extents, &store, |note| self.note(note))?;
        let extents = program.extents(range, |rule| rules_with_history.contains(&rule));
        let chunks = self.shard_chunks(range);
        let stores = Stores::new(program, &store, blocks, budget);
        let mut inputs = RoundInputs { stores: &stores, extents: &extents, servers, scans: BTreeMap::new() };
        // A server that cannot be read must not leave a folder that was begun with it.
        self.fetch_first(&mut inputs, &self.pending(&chunks))?;
        self.begin(range, &chunks, checksums)?;

        // The span of the input grows as more is fetched from servers.
        let input_span = |inputs: &RoundInputs<'_>| {
            let of_servers = inputs.servers.as_ref().and_then(|servers| servers.span_ms.clone());
            joined_spans(report.span_ms.clone(), of_servers)
        };
        self.note_shard(&extents, &chunks);
        let first_span = input_span(&inputs);
        if let Some(span) = &first_span {
            self.note_late_start(&extents, &chunks, *span.start());
        }
        let pending = self.pending(&chunks);
        if planned.is_some_and(|planned| !planned.has_all(&pending)) {
            let reason = "a finished chunk was removed while the input was read".to_owned();
            return Err(Error::Resume { folder: self.writer.folder.to_owned(), reason });
        }
        let resumed = chunks.len() - pending.len();
        #[cfg(feature = "remote-write")]
        if let Some(remote) = &backfill.remote
            && resumed > 0
        {
            self.note(format!("{resumed} chunks were sent to {remote} before, and are not sent again"));
        }
        self.run_rounds(&mut inputs, &pending)?;
        if let Some(span) = input_span(&inputs) {
            // A server may have had nothing for the first chunks.
            if first_span.is_none() {
                self.note_late_start(&extents, &chunks, *span.start());
            }
            if is_database {
                self.note_early_end(&pending, *span.end());
            }
        }
        Ok((chunks, resumed))
    }
}

/// Refuses to split rules that read themselves into shards: each of their evaluations needs all earlier ones.
fn check_no_cycle(rules: &Rules, program: &Program) -> Result<()> {
    let in_cycles = rules.entries().filter(|&(id, _)| program.producers[id.into()].is_in_cycle());
    let reason = "it reads its own earlier output, so it cannot be split into shards; run it in one piece";
    let errors: Vec<_> = in_cycles.map(|(_, rule)| rule.refuse(reason)).collect();
    if errors.is_empty() { Ok(()) } else { Err(Error::Rules(errors)) }
}

/// Refuses an output folder within an input folder: the next run would read its own output, and so could
/// never resume. A server's data directory is exempt, since it is known by its path and may grow.
fn check_outside(folder: &Path, input: &Path) -> Result<()> {
    let is_data_directory = || input.join("wal").is_dir() && windrow_tsdb::Directory::is_at(input);
    // The folder may not exist yet, so its nearest ancestor that does is compared.
    if let Ok(folder) = std::path::absolute(folder)
        && let Some(existing) = folder.ancestors().find_map(|path| path.canonicalize().ok())
        && input.canonicalize().is_ok_and(|input| existing.starts_with(input))
        && !is_data_directory()
    {
        let reason = "the output folder must not lie within an input folder; write to another, and move \
                      the results afterwards";
        return Err(Error::input(input.display(), reason));
    }
    Ok(())
}
