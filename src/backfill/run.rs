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
use super::{Backfill, Summary};
use crate::error::{Error, Result};
use crate::exec::lock;
use crate::limits::{self, MAX_CHUNKS};
use crate::plan::Plan;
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
    let (manifest, budget) = (Manifest::open(folder)?, Budget::of(&backfill.executor));
    let chunk_ms =
        backfill.chunk_ms.or(manifest.job.as_ref().map(|job| job.chunk_ms)).unwrap_or(budget.chunk_ms());
    let program = Program::new(&rules, plan, backfill.compiler.dialect, chunk_ms)?;
    let (stores, format, is_lossless) = (Stores::new(&program), backfill.format, backfill.is_lossless);
    let output = Output { folder, format, is_lossless, chunk_ms };
    let mut run =
        Run { backfill, rules: &rules, program: &program, stores: &stores, output, manifest, notes };

    // All but the input can be compared before that is read.
    if let Some(begun) = &run.manifest.job {
        let range = (backfill.start_ms.unwrap_or(begun.start_ms), backfill.end_ms.unwrap_or(begun.end_ms));
        run.manifest.expect(&run.job(range, begun.input.clone()))?;
    }
    let start = backfill.start_ms.unwrap_or(i64::MIN);
    let wanted = Wanted { program: &program, rules: &rules, times: run.input_times()?, start };
    let input = input::copy(backfill.reader.clone(), paths, &wanted, &stores.shared, budget)?;
    let range = run.range(input.loaded.span_ms.as_ref())?;
    let (extents, chunks) = (run.extents(range, &input)?, run.chunks(range));
    run.begin(range, &chunks, input)?;

    let pending = run.pending(&chunks);
    run.write(&extents, &pending)?;
    let finished: Vec<_> = chunks.iter().map(|chunk| &run.manifest.chunks[&chunk.first]).collect();
    Ok(Summary {
        resumed_chunks: chunks.len() - pending.len(),
        notes: run.notes,
        ..Summary::of(&rules, &finished)
    })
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
            ("lossless", backfill.is_lossless.to_string()),
        ];
        let settings = settings.into_iter().chain(backfill.reader.settings());
        #[cfg(feature = "remote-write")]
        let settings =
            settings.chain(backfill.remote.iter().map(|remote| ("remote-write", remote.to_string())));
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

    /// The times of the input that this run needs. Unless the range is given, that is all.
    fn input_times(&self) -> Result<Option<Period>> {
        if self.backfill.start_ms.and(self.backfill.end_ms).is_none() {
            return Ok(Some(Period::ALL));
        }
        let range = self.range(None)?;
        let extents = self.checked(self.program.extents(range, |_| false))?;
        let Some(pending) = self.pending(&self.chunks(range)).into_iter().reduce(Period::hull) else {
            return Ok(None);
        };
        let demand = self.program.demand(&extents, pending);
        // Whether input stands in for a warm-up must not depend on how much of that a run needs.
        let is_warming_up = demand.stages.iter().flatten().any(|times| times.first < range.first);
        let warm_up = extents.units.iter().flatten().copied().filter(|_| is_warming_up);
        let warm_up = warm_up.map(|extent| Period::at(extent.first).hull(Period::at(range.first)));
        Ok(demand.input.into_iter().chain(warm_up).reduce(Period::hull))
    }

    fn checked(&self, extents: Extents) -> Result<Extents> {
        let whole = extents.units.iter().flatten().copied().fold(extents.output, Period::hull);
        let chunks = whole.last.abs_diff(whole.first) / self.output.chunk_ms as u64;
        limits::check("chunks, with the warm-up", chunks.try_into().unwrap_or(usize::MAX), MAX_CHUNKS)
            .map(|()| extents)
    }

    fn extents(&mut self, range: Period, input: &Input) -> Result<Extents> {
        let (evaluated, mut needed_from) = (self.program.extents(range, |_| false), BTreeMap::new());
        for (rule, extent) in self.rules.iter().zip(evaluated.units) {
            let from = needed_from.entry(rule.definition.record.as_str()).or_insert(range.first);
            *from = extent.map_or(*from, |extent| extent.first.min(*from));
        }
        let stands_in =
            |name: &str| input.recorded.get(name).is_some_and(|&last| last >= Some(needed_from[name]));
        self.notes.extend(input.recorded.keys().map(|name| {
            let before = if stands_in(name) { " stand in for the warm-up, and" } else { "" };
            format!("a rule records {name:?}, so the input's series of that name{before} are ignored from the start on")
        }));
        self.checked(self.program.extents(range, |rule| stands_in(&self.rules[rule].definition.record)))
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
            self.manifest.chunks.get(&chunk.first).is_some_and(|known| Some(known.written.bytes) == size())
        };
        chunks.iter().copied().filter(|chunk| !is_finished(chunk)).collect()
    }

    fn begin(&mut self, range: Period, chunks: &[Period], input: Input) -> Result<()> {
        let folder = self.output.folder;
        let foreign = chunks.iter().map(|&chunk| self.output.path(chunk)).find(|path| path.exists());
        // Another run may have begun while the input was read.
        if let Some(path) = foreign.filter(|_| Manifest::open(folder).is_ok_and(|now| now.job.is_none())) {
            let reason = format!("it has no manifest, and {} would be overwritten", path.display());
            return Err(Error::Resume { folder: folder.to_owned(), reason });
        }
        std::fs::create_dir_all(folder).map_err(|cause| Error::io(folder.display(), cause))?;
        self.notes.extend(input.loaded.notes);
        let checksums = input.loaded.files.into_iter().map(|file| file.checksum).collect();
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
                let written = written?;
                #[cfg(feature = "remote-write")]
                if let Some(remote) = &backfill.remote {
                    let (series, _) = self.output.read(&stores.shared, chunk, budget.bytes)?;
                    remote.send(&series, &self.output.path(chunk), &backfill.executor)?;
                }
                self.manifest.finish(Chunk {
                    start_ms: chunk.first,
                    written,
                    rules: stages.take_tallies(chunk),
                })?;
                #[cfg(feature = "remote-write")]
                super::remote::forget(&self.output.path(chunk));
            }
            advance(writing(times));
        }
        advance(total);
        self.notes.extend(std::mem::take(&mut *lock(&stages.evaluator.warnings)));
        Ok(())
    }
}
