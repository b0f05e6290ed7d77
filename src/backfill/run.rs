//! One run: finding what is left to do, reading the input, and going through the chunks.

use std::collections::BTreeMap;
use std::path::Path;

use super::budget::Budget;
use super::clock::Period;
use super::evaluate::Evaluator;
use super::input::{self, Input, Wanted};
use super::manifest::{Chunk, Job, Manifest};
use super::output::Output;
use super::program::{Extents, Program};
use super::rules::{Rule, Rules};
use super::source::Stores;
use super::stages::Stages;
use super::{Backfill, Summary, stand_in};
use crate::error::{Error, Result};
use crate::io::Format;
use crate::limits::{self, MAX_CHUNKS};
use crate::plan::Plan;
use crate::series::SeriesSet;
use crate::sync::lock;
use crate::time::format_time;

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
    Ok(Summary {
        resumed_chunks: chunks.len() - pending.len(),
        notes: run.notes,
        ..Summary::of(&rules, &finished)
    })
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

/// What is left to do before the input is read, and the times of the input that this needs.
struct Planned {
    chunks: Vec<Period>,
    input: Option<Period>,
}

impl Planned {
    fn has_all(&self, chunks: &[Period]) -> bool {
        chunks.iter().all(|chunk| self.chunks.binary_search_by_key(&chunk.first, |own| own.first).is_ok())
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

    /// The times to write, given those of the input.
    fn range(&self, span_ms: Option<&std::ops::RangeInclusive<i64>>) -> Result<Period> {
        let start = self.backfill.start_ms.or(span_ms.map(|span| *span.start()));
        let end = self.backfill.end_ms.or(span_ms.map(|span| *span.end()));
        let no_range = || Error::input("backfill", "the input has no samples, so it gives no range");
        let (start, end) = start.zip(end).ok_or_else(no_range)?;
        Period::new(start, end).ok_or_else(|| {
            Error::input(
                "backfill",
                format_args!("the end, {}, is before the start, {}", format_time(end), format_time(start)),
            )
        })
    }

    fn plan(&self, range: Period) -> Result<Planned> {
        let extents = self.extents(range)?;
        let chunks = self.pending(&self.chunks(range));
        let input = chunks.iter().copied().reduce(Period::hull).and_then(|pending| {
            let demand = self.program.demand(&extents, pending);
            // Whether input stands in for a warm-up must not depend on how much of that a run needs.
            let is_warming_up = demand.stages.iter().flatten().any(|times| times.first < range.first);
            let warm_up = extents.units.iter().flatten().copied().filter(|_| is_warming_up);
            let warm_up = warm_up.map(|extent| Period::at(extent.first).hull(Period::at(range.first)));
            demand.input.into_iter().chain(warm_up).reduce(Period::hull)
        });
        Ok(Planned { chunks, input })
    }

    /// With every rule's whole warm-up.
    fn extents(&self, range: Period) -> Result<Extents> {
        let extents = self.program.extents(range, |_| false);
        let whole = extents.units.iter().flatten().copied().fold(extents.output, Period::hull);
        let chunks = whole.last.abs_diff(whole.first) / self.output.chunk_ms as u64;
        limits::check("chunks, with the warm-up", chunks.try_into().unwrap_or(usize::MAX), MAX_CHUNKS)
            .map(|()| extents)
    }

    fn note(&mut self, note: String) {
        (self.backfill.listener)(&note);
        self.notes.push(note);
    }

    /// This shard's.
    fn chunks(&self, range: Period) -> Vec<Period> {
        let (chunks, (shard, shards)) =
            (range.cut(self.output.chunk_ms).collect::<Vec<_>>(), self.backfill.shard);
        let bound = |shard: usize| (chunks.len() as u128 * shard as u128).div_ceil(shards as u128) as usize;
        chunks[bound(shard)..bound(shard + 1)].to_vec()
    }

    fn pending(&self, chunks: &[Period]) -> Vec<Period> {
        let is_finished = |&chunk: &Period| {
            let size = || self.output.path(chunk).metadata().ok().map(|file| file.len());
            self.manifest
                .chunks
                .get(&chunk.first)
                .is_some_and(|known| Some(known.written.bytes) == size() && self.is_delivered(known))
        };
        chunks.iter().copied().filter(|chunk| !is_finished(chunk)).collect()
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

    fn write(&mut self, extents: &Extents, chunks: &[Period]) -> Result<()> {
        let Self { backfill, rules, program, stores, .. } = *self;
        let evaluator =
            Evaluator { rules, program, stores, executor: &backfill.executor, warnings: Default::default() };
        let (mut stages, budget) = (Stages::new(evaluator, extents), Budget::of(&backfill.executor));
        let Some(all) = chunks.iter().copied().reduce(Period::hull) else { return Ok(()) };
        // Writing a rule's samples is taken to cost what evaluating it does.
        let writing = |times: Period| times.last.abs_diff(times.first) as f64 * rules.len() as f64;
        let demanded = program.stages.iter().zip(program.demand(extents, all).stages);
        let evaluating: f64 =
            demanded.filter_map(|(stage, times)| Some(program.work(stage, extents, times?))).sum();
        let (total, mut done) = (evaluating + writing(all), 0.0);
        let mut advance = |work: f64| {
            done += work;
            (backfill.observer)((done / total.max(1.0)).min(1.0));
        };
        advance(0.0);
        let neighbours = chunks.chunk_by(|earlier, later| earlier.last + 1 == later.first);
        for wave in neighbours.flat_map(|neighbours| neighbours.chunks(budget.tasks)) {
            let times = wave[0].hull(wave[wave.len() - 1]);
            stages.prepare(times, &mut advance)?;
            let files = budget.each(wave, |&chunk, bytes| self.output.write(&stores.shared, chunk, bytes));
            for (&chunk, written) in wave.iter().zip(files) {
                let (written, series) = written?;
                let sent = self
                    .manifest
                    .chunks
                    .get(&chunk.first)
                    .map(|known| known.sent.clone())
                    .unwrap_or_default();
                let finished =
                    Chunk { start_ms: chunk.first, written, rules: stages.take_tallies(chunk), sent };
                self.deliver(chunk, finished, &series)?;
            }
            advance(writing(times));
        }
        advance(total);
        std::mem::take(&mut *lock(&stages.evaluator.warnings))
            .into_iter()
            .for_each(|warning| self.note(warning));
        Ok(())
    }
}

#[cfg(feature = "remote-write")]
impl Run<'_> {
    fn is_delivered(&self, chunk: &Chunk) -> bool {
        self.backfill
            .remote
            .iter()
            .all(|remote| chunk.sent.iter().any(|sent| sent.to == remote.destination()))
    }

    /// Sends a written chunk if that is due, and records it as finished.
    fn deliver(&mut self, times: Period, mut chunk: Chunk, series: &SeriesSet) -> Result<()> {
        let Some(remote) = self.backfill.remote.as_ref().filter(|_| !self.is_delivered(&chunk)) else {
            return self.manifest.finish(chunk);
        };
        let path = self.output.path(times);
        chunk.sent.push(remote.send(series, &path, &self.backfill.executor)?);
        self.manifest.finish(chunk).map(|()| super::remote::forget(&path))
    }
}

#[cfg(not(feature = "remote-write"))]
impl Run<'_> {
    fn is_delivered(&self, _: &Chunk) -> bool {
        true
    }

    fn deliver(&mut self, _: Period, chunk: Chunk, _: &SeriesSet) -> Result<()> {
        self.manifest.finish(chunk)
    }
}
