//! Where the samples of a query are.

use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{ArrayRef, DictionaryArray, RecordBatch};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList};

use crate::borrowed::batches_of;
use crate::errors::unreadable_table;

pub(crate) enum Data {
    Paths(Vec<PathBuf>),
    Table(Vec<RecordBatch>),
}

/// The capsule of an Arrow stream.
type Stream<'py> = Bound<'py, PyCapsule>;

impl Data {
    /// From a list of paths; or from a table's stream, with the categories of each column that has only their
    /// numbers.
    pub(crate) fn of(data: &Bound<'_, PyAny>) -> PyResult<Self> {
        if data.is_instance_of::<PyList>() {
            return data.extract().map(Self::Paths);
        }
        let (table, coded): (Stream<'_>, Vec<(usize, Stream<'_>)>) = data.extract()?;
        let mut batches = batches_of(&table)?;
        for (column, categories) in coded {
            let categories = batches_of(&categories)?;
            for batch in &mut batches {
                *batch = with_dictionary(batch, column, &categories)?;
            }
        }
        Ok(Self::Table(batches))
    }
}

/// `batch`, with the numbers in a `column` as the keys of a dictionary, whose values are one batch of
/// `categories`.
fn with_dictionary(batch: &RecordBatch, column: usize, categories: &[RecordBatch]) -> PyResult<RecordBatch> {
    let mut columns = batch.columns().to_vec();
    let keys = columns.get(column).and_then(|keys| keys.as_primitive_opt::<UInt32Type>());
    let values = categories.first().and_then(|batch| batch.columns().first());
    let (keys, values) = keys.zip(values).ok_or_else(|| unreadable_table("a column lacks its categories"))?;
    let dictionary = DictionaryArray::try_new(keys.clone(), Arc::clone(values)).map_err(unreadable_table)?;
    columns[column] = Arc::new(dictionary) as ArrayRef;
    let fields = batch.schema_ref().fields().iter().zip(columns);
    RecordBatch::try_from_iter_with_nullable(fields.map(|(field, array)| (field.name(), array, true)))
        .map_err(unreadable_table)
}
