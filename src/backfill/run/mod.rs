//! One run: finding what is left to do, reading the input, and going through the chunks.

#[cfg_attr(not(feature = "remote-write"), path = "no_delivery.rs")]
mod delivery;
mod schedule;
mod state;
mod write;

use std::path::Path;

use self::state::Run;
use super::budget::Budget;
use super::input::{self, Input, Wanted};
use super::manifest::Manifest;
use super::output::Output;
use super::program::Program;
use super::rules::Rules;
use super::settings::Backfill;
use super::source::Stores;
use super::stand_in;
use super::summary::Summary;
use crate::error::{Error, Result};
use crate::io::Format;
use crate::period::Period;
use crate::plan::Plan;

pub(super) fn run<P: AsRef<Path>>(
    backfill: &Backfill,
    Rules { rules, notes, .. }: Rules,
    plan: &Plan,
    paths: impl IntoIterator<Item = P>,
    folder: &Path,
) -> Result<Summary> {
    let paths: Vec<P> = paths.into_iter().collect();
    paths.iter().try_for_each(|path| expect_outside(folder, path.as_ref()))?;
    if let Some(blocks) = &backfill.blocks {
        blocks.expect_usable(folder)?;
        backfill.end_ms.map_or(Ok(()), |end_ms| blocks.expect_old_enough(end_ms, folder))?;
    }
    let (manifest, budget) = (Manifest::open(folder)?, Budget::of(&backfill.executor));
    let chunk_ms =
        backfill.chunk_ms.or(manifest.job.as_ref().map(|job| job.chunk_ms)).unwrap_or(budget.chunk_ms());
    let program = Program::new(&rules, plan, backfill.compiler.dialect, chunk_ms)?;
    let (stores, format) = (Stores::new(&program), backfill.format);
    let is_lossless = backfill.is_lossless && format == Format::JsonLines;
    let output = Output { folder, format, blocks: backfill.blocks.as_ref(), is_lossless, chunk_ms };
    let mut run = Run {
        backfill,
        rules: &rules,
        program: &program,
        stores: &stores,
        output,
        manifest,
        notes: Vec::new(),
    };
    notes.into_iter().for_each(|note| run.note(note));

    // All but the input can be compared before that is read.
    if let Some(begun) = &run.manifest.job {
        let range = (backfill.start_ms.unwrap_or(begun.start_ms), backfill.end_ms.unwrap_or(begun.end_ms));
        run.manifest.expect(&run.job(range, begun.input.clone()))?;
    }
    // Unless the range is given, all input is needed to find it.
    let given = backfill.start_ms.and(backfill.end_ms).map(|_| run.range(None)).transpose()?;
    let planned = given.map(|range| run.plan(range)).transpose()?;
    let times = planned.as_ref().map_or(Some(Period::ALL), |planned| planned.input);
    let wanted = Wanted {
        program: &program,
        rules: &rules,
        times,
        start: backfill.start_ms.unwrap_or(i64::MIN),
        has_starts: backfill.executor.uses_starts,
    };
    let Input { report, checksums, has_database, recorded } =
        input::copy(backfill.reader.clone(), paths, &wanted, &stores.shared, budget)?;
    for note in report.notes {
        run.note(note);
    }

    let range = run.range(report.span_ms.as_ref())?;
    let replaced =
        stand_in::take_over(recorded, &rules, &run.extents(range)?, &stores.shared, |note| run.note(note))?;
    let extents = program.extents(range, |rule| replaced.contains(&rules[rule].definition.record));
    let chunks = run.chunks(range);
    run.begin(range, &chunks, checksums)?;
    run.note_limits(&extents, &chunks, report.span_ms.as_ref().map(|span| *span.start()));
    let pending = run.pending(&chunks);
    if has_database {
        run.note_early_end(&pending, report.span_ms.map(|span| *span.end()));
    }
    if planned.is_some_and(|planned| !planned.has_all(&pending)) {
        let reason = "a finished chunk was removed while the input was read".to_owned();
        return Err(Error::Resume { folder: folder.to_owned(), reason });
    }
    #[cfg(feature = "remote-write")]
    if let Some(remote) = backfill.remote.as_ref().filter(|_| pending.len() < chunks.len()) {
        run.note(format!(
            "{} chunks were sent to {remote} before, and are not sent again",
            chunks.len() - pending.len()
        ));
    }
    run.write(&extents, &pending)?;
    let finished: Vec<_> = chunks.iter().map(|chunk| &run.manifest.chunks[&chunk.first]).collect();
    let import_message = chunks.last().and_then(|chunk| format.import_message(chunk.last));
    let summary = Summary {
        resumed_chunks: chunks.len() - pending.len(),
        notes: run.notes,
        import_warning: import_message.as_ref().map(ToString::to_string),
        import_message,
        ..Summary::of(&rules, &finished)
    };
    delivery::conclude(backfill, &finished, summary)
}

/// The next run would read its own output, and so could never resume. A server's data directory is known by its
/// path, and may grow.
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
