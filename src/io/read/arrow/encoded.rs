//! Dictionary-encoded and run-end-encoded arrays, whose rows point into an array of values.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{ArrowPrimitiveType, Int16Type, Int32Type, Int64Type, RunEndIndexType};
use arrow_array::{Array, ArrayRef, DictionaryArray, PrimitiveArray, UInt64Array};
use arrow_buffer::ArrowNativeType;

/// `array` as a dictionary, if it has either encoding.
pub(super) fn as_dictionary(array: &ArrayRef) -> Option<ArrayRef> {
    if array.as_any_dictionary_opt().is_some() {
        return Some(Arc::clone(array));
    }
    of_runs::<Int16Type>(array)
        .or_else(|| of_runs::<Int32Type>(array))
        .or_else(|| of_runs::<Int64Type>(array))
}

fn of_runs<R: RunEndIndexType>(array: &ArrayRef) -> Option<ArrayRef> {
    let runs = array.as_run_opt::<R>()?;
    // A slice of an array keeps the run ends of the whole.
    let rows = runs.run_ends().offset()..runs.run_ends().offset() + runs.len();
    let mut keys = Vec::with_capacity(rows.len());
    for (run, end) in (0..).zip(runs.run_ends().values()) {
        keys.resize(end.as_usize().clamp(rows.start, rows.end) - rows.start, run);
    }
    Some(Arc::new(DictionaryArray::try_new(UInt64Array::from(keys), Arc::clone(runs.values())).ok()?))
}

/// The rows of `dictionary`, given what its values were converted to.
pub(super) fn look_up<T: ArrowPrimitiveType>(
    dictionary: &ArrayRef,
    values: &PrimitiveArray<T>,
) -> PrimitiveArray<T> {
    if values.is_empty() {
        return PrimitiveArray::new_null(dictionary.len());
    }
    let keys = dictionary.as_any_dictionary().normalized_keys().into_iter().enumerate();
    keys.map(|(row, key)| (dictionary.is_valid(row) && values.is_valid(key)).then(|| values.value(key)))
        .collect()
}
