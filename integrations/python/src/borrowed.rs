//! Memory that Python's libraries lend us. No other module has unsafe code.

use std::ffi::CStr;

use arrow_array::RecordBatch;
use arrow_array::ffi_stream::RecordBatchStreamReader;
use pyo3::buffer::{Element, PyBuffer};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::errors::unreadable_table;

/// The name that Arrow's PyCapsule interface gives a stream.
pub(crate) const STREAM_CAPSULE: &CStr = c"arrow_array_stream";

/// All batches of the stream in `capsule`, which share their memory with its maker.
///
/// They are fetched on the calling thread, since a stream may be bound to it, as a database's cursor is.
pub(crate) fn batches_of(capsule: &Bound<'_, PyCapsule>) -> PyResult<Vec<RecordBatch>> {
    let py = capsule.py();
    let pointer = capsule.pointer_checked(Some(STREAM_CAPSULE))?;
    // SAFETY: a capsule of this name holds such a stream. This moves it out, and leaves it marked as
    // released.
    let mut stream =
        unsafe { RecordBatchStreamReader::from_raw(pointer.cast().as_ptr()) }.map_err(unreadable_table)?;
    let mut batches = Vec::new();
    loop {
        let batch = py.detach(|| stream.next());
        py.check_signals()?;
        match batch {
            Some(batch) => batches.push(batch.map_err(unreadable_table)?),
            None => return Ok(batches),
        }
    }
}

/// A contiguous array, such as numpy's. As for numpy's own functions, no other thread may write to it
/// meanwhile.
pub(crate) struct Column<T>(PyBuffer<T>);

impl<T: Element> Column<T> {
    pub(crate) fn new(array: &Bound<'_, PyAny>) -> PyResult<Self> {
        let buffer = PyBuffer::get(array)?;
        if buffer.dimensions() != 1 || !buffer.is_c_contiguous() {
            return Err(PyValueError::new_err("the array must be contiguous, and have one dimension"));
        }
        Ok(Self(buffer))
    }

    pub(crate) fn as_slice(&self) -> &[T] {
        match self.0.item_count() {
            0 => &[],
            // SAFETY: `PyBuffer` has checked the type and the alignment, and holds the memory until it is
            // dropped.
            len => unsafe { std::slice::from_raw_parts(self.0.buf_ptr().cast(), len) },
        }
    }
}
