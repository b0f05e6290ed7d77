//! A host's tables, in and out, as Arrow batches.

use arrow_array::RecordBatch;

use crate::error::Result;
use crate::io::{Dataset, Loaded, Reader};
use crate::series::Matrix;
use crate::stop::Cancellation;

/// `reader`, made to fail soon after `cancellation` is triggered.
pub fn cancellable(mut reader: Reader, cancellation: Cancellation) -> Reader {
    reader.options.stop.cancellation = Some(cancellation);
    reader
}

/// Reads a table by the rules for an Arrow file. Samples that are sorted by series and time are not copied.
/// Messages call the table by `name`.
///
/// # Errors
///
/// As [`Reader::read`].
pub fn read_table(reader: &Reader, name: &str, batches: &[RecordBatch]) -> Result<Loaded> {
    reader.read_batches(name, batches)
}

/// `loaded` without any of what `reader` was allowed to skip, of which reading may have left some.
///
/// # Errors
///
/// If the samples cannot be copied.
pub fn needed_part(reader: &Reader, mut loaded: Loaded) -> Result<Loaded> {
    if reader.options.selectors.is_some() || reader.options.times_ms.is_some() {
        let wanted = reader.options.wanted();
        loaded.series = wanted.copy(&loaded.series, &wanted.rows_of(loaded.series.label_table()))?;
        loaded.is_partial = true;
    }
    Ok(loaded)
}

/// Series in memory, for a [`QueryRequest`](super::QueryRequest).
pub fn dataset_of(loaded: Loaded) -> Dataset {
    Dataset::in_memory(loaded)
}

/// A result with the columns of [`Format::Arrow`](crate::io::Format::Arrow), in at least one batch.
///
/// # Errors
///
/// If the result is a string, or has times finer than milliseconds.
pub fn result_batches(result: &Matrix) -> Result<Vec<RecordBatch>> {
    crate::io::write::record_batches(result)
}
