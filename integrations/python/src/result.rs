//! A query's result, and the forms that it can take.

use std::sync::Arc;

use arrow_array::RecordBatchIterator;
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use windrow::host::result_batches;
use windrow::io::{Format, Writer, plot};
use windrow::{Matrix, Result, SeriesSet};

use crate::borrowed::STREAM_CAPSULE;
use crate::errors::{Diagnostics, spelled};
use crate::threads::run;

/// Writes results, each with its query.
type WriteText = fn(&[(&str, &Matrix)], &mut Vec<u8>) -> Result<()>;

/// The result of one query.
#[pyclass(frozen, module = "windrow_promql._native")]
pub(crate) struct QueryResponse {
    #[pyo3(get)]
    query: String,
    matrix: Arc<Matrix>,
}

impl QueryResponse {
    pub(crate) fn of(query: String, response: windrow::host::QueryResponse) -> (Self, Diagnostics) {
        (Self { query, matrix: Arc::new(response.result) }, spelled(&response.diagnostics))
    }

    fn text(&self, py: Python<'_>, write: WriteText) -> PyResult<String> {
        let query = self.query.clone();
        let matrix = Arc::clone(&self.matrix);
        run(py, move |_| {
            let mut bytes = Vec::new();
            write(&[(&query, &matrix)], &mut bytes)?;
            Ok(String::from_utf8_lossy(&bytes).into_owned())
        })
    }
}

#[pymethods]
impl QueryResponse {
    #[getter]
    fn series(&self) -> usize {
        self.matrix.as_range().map_or(self.matrix.len(), SeriesSet::len)
    }

    #[getter]
    fn points(&self) -> usize {
        self.matrix.grid().points()
    }

    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let matrix = Arc::clone(&self.matrix);
        let batches = run(py, move |_| result_batches(&matrix))?;
        let schema = batches[0].schema();
        let stream = FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(
            batches.into_iter().map(Ok),
            schema,
        )));
        PyCapsule::new_with_value(py, stream, STREAM_CAPSULE)
    }

    fn svg(&self, py: Python<'_>) -> PyResult<String> {
        self.text(py, |results, out| plot(results, out))
    }

    fn table(&self, py: Python<'_>) -> PyResult<String> {
        self.text(py, |results, out| Writer::new(Format::Table).write(results, out))
    }
}
