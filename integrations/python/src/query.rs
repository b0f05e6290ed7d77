//! Whole queries, and datasets to run them on.

use std::sync::Arc;

use pyo3::prelude::*;
use windrow::host::{
    dataset_of, end_for_server, has_server, needed_part, now_ms, read_table, reading_diagnostics,
};
use windrow::{Dialect, Executor, Matcher, Plan};

use crate::data::Data;
use crate::errors::{Diagnostics, spelled};
use crate::options::{self, Options};
use crate::result::QueryResponse;
use crate::threads::run;

/// What messages call data that has no path.
const TABLE: &str = "the table";

/// Series in memory.
#[pyclass(frozen, module = "windrow_promql._native")]
pub(crate) struct Dataset {
    dataset: Arc<windrow::io::Dataset>,
    /// It keeps its working memory from one query to the next.
    executor: Executor,
    #[pyo3(get)]
    series: usize,
    #[pyo3(get)]
    samples: usize,
    #[pyo3(get)]
    span_ms: Option<(i64, i64)>,
}

/// Answers one query from paths or from a table.
#[pyfunction]
pub(crate) fn query(
    data: &Bound<'_, PyAny>,
    text: String,
    dialect: String,
    options: Options,
) -> PyResult<(QueryResponse, Diagnostics)> {
    let input = Data::of(data)?;
    run(data.py(), move |cancellation| {
        let settings = options::settings(Executor::new(), options, cancellation)?;
        let request = settings.request(options::dialect(dialect)?, &text, true)?;
        let response = match input {
            Data::Paths(paths) => {
                request.run_on_paths(&settings.executor, settings.query_reader(), &paths)?
            }
            Data::Table(batches) => {
                let reader = settings.query_reader().needed_by(&request.plan);
                let dataset = dataset_of(read_table(&reader, TABLE, &batches)?);
                request.run_on_new_dataset(&settings.executor, &dataset)?
            }
        };
        Ok(QueryResponse::of(text, response))
    })
}

/// Reads the series that pass one of the `selectors`, or all if there are none.
#[pyfunction]
pub(crate) fn load(
    data: &Bound<'_, PyAny>,
    selectors: Vec<String>,
    options: Options,
) -> PyResult<(Dataset, Diagnostics)> {
    let input = Data::of(data)?;
    run(data.py(), move |cancellation| {
        let settings = options::settings(Executor::new(), options, cancellation)?;
        // A dataset lives long, and the system would kill the process if a mapped file were rewritten
        // meanwhile.
        let mut reader = settings.reader.copy_files(true);
        for selector in &selectors {
            Matcher::parse_selector(selector)?;
        }
        if !selectors.is_empty() {
            reader = reader.needed_by(&Plan::compile(Dialect::PromQl, &selectors)?);
        }
        let start_ms = settings.range.start_ms;
        let end_ms = match &input {
            Data::Paths(paths) if has_server(paths) => {
                end_for_server(start_ms, settings.range.end_ms, now_ms())
            }
            _ => settings.range.end_ms,
        };
        if start_ms.or(end_ms).is_some() {
            reader = reader.needed_times_ms(start_ms.unwrap_or(i64::MIN)..=end_ms.unwrap_or(i64::MAX));
        }
        let loaded = match input {
            Data::Paths(paths) => reader.read(paths)?,
            Data::Table(batches) => read_table(&reader, TABLE, &batches)?,
        };
        // This refuses the times that a query would.
        settings.range.grid_over(loaded.span_ms.clone())?;
        let mut loaded = needed_part(&reader, loaded)?;
        // Queries know nothing of what was left out.
        loaded.span_ms = loaded.series.span_ms();
        if std::mem::take(&mut loaded.is_partial) && loaded.span_ms.is_none() {
            loaded.messages.push("no sample was selected, so the dataset is empty".into());
        }
        let dataset = Dataset {
            series: loaded.series.len(),
            samples: loaded.series.sample_count(),
            span_ms: loaded.span_ms.clone().map(|span| span.into_inner()),
            executor: Executor::new(),
            dataset: Arc::new(dataset_of(loaded)),
        };
        let diagnostics = spelled(&reading_diagnostics(&dataset.dataset));
        Ok((dataset, diagnostics))
    })
}

#[pymethods]
impl Dataset {
    fn query(
        &self,
        py: Python<'_>,
        text: String,
        dialect: String,
        options: Options,
    ) -> PyResult<(QueryResponse, Diagnostics)> {
        let dataset = Arc::clone(&self.dataset);
        let executor = self.executor.clone();
        run(py, move |cancellation| {
            let settings = options::settings(executor, options, cancellation)?;
            let request = settings.request(options::dialect(dialect)?, &text, true)?;
            Ok(QueryResponse::of(text, request.run(&settings.executor, &dataset)?))
        })
    }
}
