//! Running a plan on the input, and telling why its result is not what the user may expect.

use windrow::host::{is_empty, narrowed, why_no_points};
use windrow::io::{Dataset, Reader};
use windrow::{Answer, Executor, Grid, Plan, Result, ScanRequest, SeriesSet, Source};

use crate::arguments::Engine;
use crate::console::tell;
use crate::input::Input;
use crate::range::Range;

/// The most that files may decode to if they are to be read again, only to explain an empty result.
const SECOND_READING_BYTES: usize = 4 << 20;

/// A reader that skips what `plan` does not need in `range`.
pub fn reader_for(input: &Input, engine: &Engine, plan: &Plan, range: &Range) -> Result<Reader> {
    narrowed(input.reader_for(engine)?, plan, &range.times(), input.has_server())
}

/// Runs `plan` on what it needs of the input, and notes what the defaults hide and why a result is empty.
pub fn answer(
    input: &Input,
    engine: &Engine,
    executor: &Executor,
    plan: &Plan,
    range: &Range,
) -> Result<Answer> {
    let dataset = input.open(&reader_for(input, engine, plan, range)?)?;
    let times = range.times();
    let grid = times.grid_over(if times.needs_span() { dataset.span_ms()? } else { None })?;
    let answer = times.run(executor, plan, &dataset, grid)?;
    let has_selected = answer.statistics().series() > 0;
    let is_on_grid = answer.results().iter().all(|result| result.as_range().is_none());
    let blind_spots = if has_selected && is_on_grid {
        range.blind_spots(grid, || some_series(&dataset, plan, range, grid))
    } else {
        Vec::new()
    };
    for note in &blind_spots {
        tell("note", note);
    }
    if answer.results().iter().any(is_empty) {
        let mut reasons = why_empty(input, &dataset, plan, grid);
        if reasons.is_empty() && answer.results().iter().all(is_empty) {
            reasons.push(match answer.statistics().series() {
                series if series > 0 && !blind_spots.is_empty() => {
                    format!(
                        "{series} series were selected, but gave no value at these {} points",
                        grid.points()
                    )
                }
                _ => why_no_points(&answer),
            });
        }
        for reason in &reasons {
            tell("note", reason);
        }
    }
    // Unmapping many files takes a while, in which the result can be written.
    rayon::spawn(move || drop(dataset));
    Ok(answer)
}

/// Series that show how often the input was scraped: all if they are in memory, and else a few at the last step.
fn some_series(dataset: &Dataset, plan: &Plan, range: &Range, grid: Grid) -> Option<SeriesSet> {
    if let Some(loaded) = dataset.loaded() {
        return Some(loaded.series.clone());
    }
    let scans = plan.scans(grid, range.times().mode).ok()?;
    let last_ms = *scans.first()?.times_ms().end();
    let request = ScanRequest::new(scans.first()?.matchers(), last_ms.saturating_sub(grid.step())..=last_ms);
    dataset.scan(&request).ok()?.next()?.ok()
}

/// The nearest names lie in what the reader skipped, so small files are read again, whole.
fn why_empty(input: &Input, dataset: &Dataset, plan: &Plan, grid: Grid) -> Vec<String> {
    let reasons = dataset.why_empty(plan, grid);
    // A pipe cannot be read again, and only Parquet tells what it decodes to before that is done.
    let is_repeatable = input.files().iter().all(|path| path.is_file() || path.is_dir())
        && dataset.files().iter().all(|file| file.format == "Parquet");
    if reasons.is_empty() || dataset.loaded().is_none_or(|loaded| !loaded.is_partial) || !is_repeatable {
        return reasons;
    }
    let bytes_each = SECOND_READING_BYTES / dataset.files().len();
    let whole = input.reader().and_then(|reader| reader.memory_budget(bytes_each).read(input.files()));
    whole.map_or(reasons, |whole| whole.why_empty(plan, grid))
}
