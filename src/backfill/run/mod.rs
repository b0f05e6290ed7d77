//! One run: finding what is left to do, reading the input, and going through the chunks.
//!
//! The chunks that are not finished yet are *pending*. They are done in *waves*: as many neighbouring chunks
//! as the threads and the memory budget allow side by side. Each wave is evaluated, written and recorded in
//! the manifest before the next begins.

#[cfg_attr(not(feature = "remote-write"), path = "no_delivery.rs")]
mod delivery;
mod schedule;
mod state;
mod write;

use std::collections::BTreeMap;
use std::path::Path;

use self::state::Run;
use self::write::Work;
use super::budget::Budget;
use super::compile::Compiled;
use super::input::{self, Input, Owners, Wanted, stand_in};
use super::manifest::Manifest;
use super::output::Output;
use super::program::{Method, Program};
use super::rules::Rule;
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
    Compiled { rules, plan, notes }: Compiled,
    manifest: Manifest,
    paths: impl IntoIterator<Item = P>,
    folder: &Path,
) -> Result<Summary> {
    let paths: Vec<P> = paths.into_iter().collect();
    paths.iter().try_for_each(|path| expect_outside(folder, path.as_ref()))?;
    if let Some(blocks) = &backfill.blocks {
        blocks.expect_usable(folder)?;
        backfill.end_ms.map_or(Ok(()), |end_ms| blocks.expect_old_enough(end_ms, folder))?;
    }
    let begun_chunk_ms = manifest.job.as_ref().map(|job| job.chunk_ms);
    let chunk_ms = backfill.chunk_ms.or(begun_chunk_ms).unwrap_or(Budget::of(&backfill.executor).chunk_ms());
    let program = Program::new(&rules, &plan, backfill.compiler.dialect, chunk_ms)?;
    if backfill.shard.1 > 1 {
        expect_no_cycle(&rules, &program)?;
    }
    let format = backfill.format;
    let is_lossless = backfill.is_lossless && format == Format::JsonLines;
    let output = Output { folder, format, blocks: backfill.blocks.as_ref(), is_lossless, chunk_ms };
    let mut run = Run { backfill, rules: &rules, program: &program, output, manifest, notes: Vec::new() };
    notes.into_iter().for_each(|note| run.note(note));

    // All but the input can be compared before that is read.
    if let Some(begun) = &run.manifest.job {
        let range = (backfill.start_ms.unwrap_or(begun.start_ms), backfill.end_ms.unwrap_or(begun.end_ms));
        run.manifest.expect(&run.job(range, begun.input.clone()))?;
    }
    let (chunks, resumed_chunks) = run.read_and_write(paths)?;
    let finished: Vec<_> = chunks.iter().map(|chunk| &run.manifest.chunks[&chunk.first]).collect();
    let import_message = chunks.last().and_then(|chunk| format.import_message(chunk.last));
    let summary = Summary {
        range_ms: chunks.iter().copied().reduce(Period::hull).map(|range| range.first..=range.last),
        resumed_chunks,
        notes: run.notes,
        import_warning: import_message.as_ref().map(ToString::to_string),
        import_message,
        ..Summary::of(&rules, &finished)
    };
    delivery::conclude(backfill, &finished, summary)
}

impl Run<'_> {
    /// Returns the shard's chunks, and how many of them were finished before.
    fn read_and_write<P: AsRef<Path>>(&mut self, paths: Vec<P>) -> Result<(Vec<Period>, usize)> {
        let Self { backfill, rules, program, .. } = *self;
        let budget = backfill.executor.memory_budget;
        // Unless the range is given, all input is needed to find it.
        let given = backfill.start_ms.and(backfill.end_ms).map(|_| self.range(None)).transpose()?;
        let planned = given.map(|range| self.plan(range)).transpose()?;
        let wanted = Wanted {
            plan: &program.plan,
            owners: Owners::new(rules),
            times: planned.as_ref().map_or(Some(Period::ALL), |planned| planned.input),
            start: backfill.start_ms.unwrap_or(i64::MIN),
            has_starts: backfill.executor.uses_starts,
            budget,
        };
        let store = Store::new(program.chunk_ms, budget);
        let Input { report, checksums, recorded, blocks, servers } =
            input::open(backfill.reader.clone(), paths, &wanted, &store)?;
        report.notes.into_iter().for_each(|note| self.note(note));

        let is_database = blocks.is_some() || servers.is_some();
        // A database may have grown since the run was begun.
        let begun = self.manifest.job.as_ref().filter(|_| is_database).map(|job| job.start_ms..=job.end_ms);
        let range = self.range(begun.as_ref().or(report.span_ms.as_ref()))?;
        let replaced =
            stand_in::take_over(recorded, &wanted.owners, &self.extents(range)?, &store, |note| {
                self.note(note)
            })?;
        let extents = program.extents(range, |rule| replaced.contains(&rule));
        let chunks = self.chunks(range);
        let stores = Stores::new(program, &store, blocks, budget);
        let mut work = Work { stores: &stores, extents: &extents, servers, scans: BTreeMap::new() };
        // A server that cannot be read must not leave a folder that was begun with it.
        self.fetch_first(&mut work, &self.pending(&chunks))?;
        self.begin(range, &chunks, checksums)?;

        let span_ms = |work: &Work<'_>| {
            joined_spans(
                report.span_ms.clone(),
                work.servers.as_ref().and_then(|servers| servers.span_ms.clone()),
            )
        };
        self.note_shard(&extents, &chunks);
        let first_span_ms = span_ms(&work);
        self.note_late_start(&extents, &chunks, first_span_ms.as_ref().map(|span| *span.start()));
        let pending = self.pending(&chunks);
        if planned.is_some_and(|planned| !planned.has_all(&pending)) {
            let reason = "a finished chunk was removed while the input was read".to_owned();
            return Err(Error::Resume { folder: self.output.folder.to_owned(), reason });
        }
        let resumed = chunks.len() - pending.len();
        #[cfg(feature = "remote-write")]
        if let Some(remote) = backfill.remote.as_ref().filter(|_| resumed > 0) {
            self.note(format!("{resumed} chunks were sent to {remote} before, and are not sent again"));
        }
        self.write(&mut work, &pending)?;
        // A server may have had nothing for the first chunks.
        if first_span_ms.is_none() {
            self.note_late_start(&extents, &chunks, span_ms(&work).map(|span| *span.start()));
        }
        if is_database {
            self.note_early_end(&pending, span_ms(&work).map(|span| *span.end()));
        }
        Ok((chunks, resumed))
    }
}

/// Refuses to split rules that read themselves into shards: each of their evaluations needs all earlier ones.
fn expect_no_cycle(rules: &[Rule], program: &Program) -> Result<()> {
    let in_cycles =
        rules.iter().zip(&program.units).filter(|(_, unit)| matches!(unit.method, Method::Cycle { .. }));
    let reason = "it reads its own earlier output, so it cannot be split into shards; run it in one piece";
    let errors: Vec<_> = in_cycles.map(|(rule, _)| rule.refuse(reason)).collect();
    if errors.is_empty() { Ok(()) } else { Err(Error::Rules(errors)) }
}

/// Refuses an output folder within an input folder: the next run would read its own output, and so could
/// never resume. A server's data directory is exempt, since it is known by its path and may grow.
fn expect_outside(folder: &Path, input: &Path) -> Result<()> {
    let existing = std::path::absolute(folder)
        .ok()
        .and_then(|folder| folder.ancestors().find_map(|path| path.canonicalize().ok()));
    let is_data_directory = || input.join("wal").is_dir() && windrow_tsdb::Directory::is_at(input);
    match existing.zip(input.canonicalize().ok()) {
        Some((existing, whole)) if existing.starts_with(&whole) && !is_data_directory() => {
            Err(Error::input(input.display(), "the output folder must not lie within an input folder"))
        }
        _ => Ok(()),
    }
}
