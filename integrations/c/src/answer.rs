//! Arrow data out.

use std::ffi::{CString, c_char};

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{Array, RecordBatch, RecordBatchIterator, StructArray};
use windrow::{Answer, arrow_60};

use crate::pointer::{check, free, shared, write};
use crate::status::{Result, WindrowStatus, c_string, guard};

/// The results of a run, one per query, and its warnings.
pub struct WindrowAnswer {
    results: Vec<RecordBatch>,
    warnings: Vec<CString>,
}

impl WindrowAnswer {
    pub(crate) fn new(answer: Answer) -> Result<Self> {
        let warnings = answer.warnings().map(c_string).collect();
        let results = answer.into_results().into_iter().map(arrow_60::record_batch);
        Ok(Self { results: results.collect::<windrow::Result<_>>()?, warnings })
    }

    fn result(&self, query: usize) -> Result<(RecordBatch, FFI_ArrowSchema)> {
        let missing = || WindrowStatus::Argument.because(format_args!("the plan has no query {query}"));
        let batch = self.results.get(query).ok_or_else(missing)?;
        Ok((batch.clone(), FFI_ArrowSchema::try_from(batch.schema().as_ref())?))
    }
}

/// Exports one query's result as a record batch, without copying it.
///
/// It has a row per series: a dictionary column per label, and then `value`, a fixed-size list with
/// an item per grid point that is null where there is no point. You release both structs, which may
/// outlive the answer. On failure neither is written.
///
/// A result with native histograms also has `histogram`, a list of the same size whose items are structs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn windrow_answer_to_array(
    answer: *const WindrowAnswer,
    query: usize,
    out_array: *mut FFI_ArrowArray,
    out_schema: *mut FFI_ArrowSchema,
) -> WindrowStatus {
    // SAFETY: the crate's contract covers the three pointers.
    guard(|| unsafe {
        let (batch, schema) = shared("answer", answer)?.result(query)?;
        check("out_schema", out_schema, 1)?;
        write("out_array", out_array, FFI_ArrowArray::new(&StructArray::from(batch).into_data()))?;
        write("out_schema", out_schema, schema)
    })
}

/// The same as a stream of one batch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn windrow_answer_to_stream(
    answer: *const WindrowAnswer,
    query: usize,
    out: *mut FFI_ArrowArrayStream,
) -> WindrowStatus {
    // SAFETY: the crate's contract covers both pointers.
    guard(|| unsafe {
        // A schema that cannot be exported fails here, and not later in the stream's callback.
        let (batch, _) = shared("answer", answer)?.result(query)?;
        let schema = batch.schema();
        write("out", out, FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new([Ok(batch)], schema))))
    })
}

/// Gives warning number `index`, or null after the last. The answer owns the text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn windrow_answer_warning(
    answer: *const WindrowAnswer,
    index: usize,
    out: *mut *const c_char,
) -> WindrowStatus {
    // SAFETY: the crate's contract covers both pointers.
    guard(|| unsafe {
        let warning = shared("answer", answer)?.warnings.get(index);
        write("out", out, warning.map_or(std::ptr::null(), |text| text.as_ptr()))
    })
}

/// Frees an answer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn windrow_answer_free(answer: *mut WindrowAnswer) {
    // SAFETY: the crate's contract covers the handle.
    unsafe { free(answer) }
}
