//! A whole query: reading what it needs, running it, and telling what the user should know.

use std::path::Path;

use super::diagnostic::{Diagnostic, Level};
use super::range::{QueryRange, end_for_server, now_ms};
use crate::error::Result;
use crate::exec::{Answer, Executor};
use crate::io::read::url_of;
use crate::io::{Dataset, Reader};
use crate::plan::Plan;
use crate::series::{Matrix, SeriesSet};

/// A plan of one query, and its times.
#[derive(Clone, Debug)]
pub struct QueryRequest {
    /// What to evaluate.
    pub plan: Plan,
    /// When to evaluate it.
    pub range: QueryRange,
}

/// The answer to a [`QueryRequest`].
#[derive(Debug)]
pub struct QueryResponse {
    /// Its series are sorted by their labels, unless an instant query has ordered them.
    pub result: Matrix,
    /// The query's warnings, and why its result is empty.
    pub diagnostics: Vec<Diagnostic>,
}

impl QueryRequest {
    /// Answers from files, blocks or servers. The diagnostics begin with those on how they were read.
    ///
    /// # Errors
    ///
    /// As [`Reader::open`] and [`Executor::run`].
    pub fn run_on_paths(
        mut self,
        executor: &Executor,
        reader: Reader,
        paths: &[impl AsRef<Path>],
    ) -> Result<QueryResponse> {
        let has_server = has_server(paths);
        if has_server {
            self.range.end_ms = end_for_server(self.range.start_ms, self.range.end_ms, now_ms());
        }
        let dataset = narrowed(reader, &self.plan, &self.range, has_server)?.open(paths)?;
        self.run_on_new_dataset(executor, &dataset)
    }

    /// Answers from a dataset that was opened for this query. The diagnostics begin with those on how it was
    /// read.
    ///
    /// # Errors
    ///
    /// As [`Executor::run`].
    pub fn run_on_new_dataset(&self, executor: &Executor, dataset: &Dataset) -> Result<QueryResponse> {
        let mut response = self.run(executor, dataset)?;
        response.diagnostics.splice(..0, reading_diagnostics(dataset));
        Ok(response)
    }

    /// Answers from a dataset that is open already.
    ///
    /// # Errors
    ///
    /// As [`Executor::run`].
    pub fn run(&self, executor: &Executor, dataset: &Dataset) -> Result<QueryResponse> {
        let Self { plan, range } = self;
        let grid = range.grid_over(if range.needs_span() { dataset.span_ms()? } else { None })?;
        let answer = range.run(executor, plan, dataset, grid)?;
        let mut diagnostics = warnings_of(&answer);
        if answer.results().iter().all(is_empty) {
            let mut reasons = dataset.why_empty(plan, grid);
            if reasons.is_empty() {
                reasons.push(why_no_points(&answer));
            }
            diagnostics.extend(reasons.into_iter().map(|reason| Level::Note.diagnostic(reason)));
        }
        let mut result = answer.into_results().pop().unwrap_or_else(|| Matrix::builder(grid).build());
        if grid.points() > 1 || !plan.is_ordered(0) {
            result.sort_by_labels();
        }
        Ok(QueryResponse { result, diagnostics })
    }
}

/// Whether one of the `paths` is a URL.
pub fn has_server(paths: &[impl AsRef<Path>]) -> bool {
    paths.iter().any(|path| url_of(path.as_ref()).is_some())
}

/// `reader`, allowed to skip what `plan` does not need in `range`.
///
/// # Errors
///
/// If the input has a server, and the plan cannot run on the range. For files that error waits for the run,
/// since their times may show a better reason.
pub fn narrowed(reader: Reader, plan: &Plan, range: &QueryRange, has_server: bool) -> Result<Reader> {
    let reader = reader.needed_by(plan);
    match range.scans(plan) {
        Some(Ok(scans)) => Ok(reader.needed_by_scans(&scans)),
        Some(Err(error)) if has_server => Err(error),
        _ => Ok(reader),
    }
}

/// What the user should know about how `dataset` was read.
pub fn reading_diagnostics(dataset: &Dataset) -> Vec<Diagnostic> {
    dataset.messages().iter().map(|message| Level::Note.diagnostic(message.clone())).collect()
}

/// The warnings of a query. What Prometheus calls an info is a note.
pub fn warnings_of(answer: &Answer) -> Vec<Diagnostic> {
    let warnings = answer.typed_warnings().iter().map(|warning| {
        let level = if warning.kind().is_info() { Level::Note } else { Level::Warning };
        level.diagnostic(warning.to_string())
    });
    warnings.collect()
}

/// Whether `result` has no points, no samples and no string.
pub fn is_empty(result: &Matrix) -> bool {
    result.is_empty() && result.as_range().is_none_or(SeriesSet::is_empty) && result.as_text().is_none()
}

/// Why an answer is empty although each selector matches some series.
pub fn why_no_points(answer: &Answer) -> String {
    match answer.statistics().series() {
        0 => "no series has samples at the times that the query reads".to_owned(),
        series => format!(
            "{series} series were selected, but a filter, a match, their type or too short a window left \
             no point"
        ),
    }
}
