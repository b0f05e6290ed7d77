//! One run: finding what is left to do, reading the input, and going through the chunks.

#[cfg_attr(not(feature = "remote-write"), path = "no_delivery.rs")]
mod delivery;
mod schedule;
mod write;

use std::collections::BTreeMap;
use std::path::Path;

use super::budget::Budget;
use super::clock::Period;
use super::input::{self, Input, Wanted};
use super::manifest::{Job, Manifest};
use super::output::Output;
use super::program::Program;
use super::rules::{Rule, Rules};
use super::source::Stores;
use super::{Backfill, Summary, stand_in};
use crate::error::{Error, Result};
use crate::io::Format;
use crate::plan::Plan;

struct Run<'a> {
    backfill: &'a Backfill,
    rules: &'a [Rule],
    program: &'a Program,
    stores: &'a Stores,
    output: Output<'a>,
    manifest: Manifest,
    notes: Vec<String>,
}

pub(super) fn run<P: AsRef<Path>>(
    backfill: &Backfill,
    Rules { rules, notes, .. }: Rules,
    plan: &Plan,
    paths: impl IntoIterator<Item = P>,
    folder: &Path,
) -> Result<Summary> {
    let paths: Vec<P> = paths.into_iter().collect();
    paths.iter().try_for_each(|path| expect_outside(folder, path.as_ref()))?;
    let (manifest, budget) = (Manifest::open(folder)?, Budget::of(&backfill.executor));
    let chunk_ms =
        backfill.chunk_ms.or(manifest.job.as_ref().map(|job| job.chunk_ms)).unwrap_or(budget.chunk_ms());
    let program = Program::new(&rules, plan, backfill.compiler.dialect, chunk_ms)?;
    let (stores, format) = (Stores::new(&program), backfill.format);
    let output =
        Output { folder, format, is_lossless: backfill.is_lossless && format == Format::JsonLines, chunk_ms };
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
    let wanted =
        Wanted { program: &program, rules: &rules, times, start: backfill.start_ms.unwrap_or(i64::MIN) };
    let Input { loaded, recorded } =
        input::copy(backfill.reader.clone(), paths, &wanted, &stores.shared, budget)?;
    loaded.notes.into_iter().for_each(|note| run.note(note));

    let range = run.range(loaded.span_ms.as_ref())?;
    let replaced =
        stand_in::take_over(recorded, &rules, &run.extents(range)?, &stores.shared, |note| run.note(note))?;
    let extents = program.extents(range, |rule| replaced.contains(&rules[rule].definition.record));
    let chunks = run.chunks(range);
    run.begin(range, &chunks, loaded.files.into_iter().map(|file| file.checksum).collect())?;
    run.note_limits(&extents, &chunks, loaded.span_ms.map(|span| *span.start()));
    let pending = run.pending(&chunks);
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
    let summary = Summary {
        resumed_chunks: chunks.len() - pending.len(),
        notes: run.notes,
        import_warning: chunks.last().and_then(|chunk| format.import_warning(chunk.last)),
        ..Summary::of(&rules, &finished)
    };
    delivery::conclude(backfill, &finished, summary)
}

/// The next run would read its own output, and so could never resume.
fn expect_outside(folder: &Path, input: &Path) -> Result<()> {
    let existing = std::path::absolute(folder)
        .ok()
        .and_then(|folder| folder.ancestors().find_map(|path| path.canonicalize().ok()));
    match existing.zip(input.canonicalize().ok()) {
        Some((existing, whole)) if existing.starts_with(&whole) => {
            Err(Error::input(input.display(), "the output folder must not lie within an input folder"))
        }
        _ => Ok(()),
    }
}

impl Run<'_> {
    fn job(&self, (start_ms, end_ms): (i64, i64), input: Vec<String>) -> Job {
        let backfill = self.backfill;
        let settings = [
            ("dialect", backfill.compiler.dialect.name().to_owned()),
            ("lookback", backfill.compiler.lookback_ms.to_string()),
            ("subquery-step", backfill.compiler.subquery_step_ms.to_string()),
            ("duplicates", backfill.executor.duplicates.name().to_owned()),
            ("format", backfill.format.name().to_owned()),
            ("lossless", self.output.is_lossless.to_string()),
        ];
        let settings = settings.into_iter().chain(backfill.reader.settings());

        let settings: BTreeMap<_, _> = settings.map(|(name, value)| (name.to_owned(), value)).collect();
        let rules = self.rules.iter().map(|rule| rule.definition.clone()).collect();
        Job { chunk_ms: self.output.chunk_ms, start_ms, end_ms, settings, rules, input }
    }

    fn note(&mut self, note: String) {
        (self.backfill.listener)(&note);
        self.notes.push(note);
    }

    fn begin(&mut self, range: Period, chunks: &[Period], checksums: Vec<String>) -> Result<()> {
        let folder = self.output.folder;
        let foreign = chunks.iter().map(|&chunk| self.output.path(chunk)).find(|path| path.exists());
        // Another run may have begun while the input was read.
        if let Some(path) = foreign.filter(|_| Manifest::open(folder).is_ok_and(|now| now.job.is_none())) {
            let reason = format!("it has no manifest, and {} would be overwritten", path.display());
            return Err(Error::Resume { folder: folder.to_owned(), reason });
        }
        std::fs::create_dir_all(folder).map_err(|cause| Error::io(folder.display(), cause))?;

        self.manifest.begin(self.job((range.first, range.last), checksums))
    }
}
