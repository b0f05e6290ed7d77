//! Single values: the arguments of a table function, and settings.

use libduckdb_sys::*;
use windrow::host::Constant;

use super::types::LIST;
use super::vector::Vector;

/// The constant in `value`, or the items if it is a list. A missing value has none. This frees the value.
///
/// # Safety
///
/// `value` is null or is the caller's own, and is not used again.
pub(super) unsafe fn take_constants(mut value: duckdb_value) -> Vec<Constant> {
    if value.is_null() {
        return Vec::new();
    }
    // SAFETY: the value is alive until the end, and its type is only borrowed from it.
    unsafe {
        let kind = duckdb_get_value_type(value);
        let constants = if duckdb_is_null_value(value) {
            vec![Constant::Null]
        } else if duckdb_get_type_id(kind) == LIST {
            let items = 0..duckdb_get_list_size(value);
            items.flat_map(|item| take_constants(duckdb_get_list_child(value, item))).collect()
        } else {
            // As a vector of one row, it is read in the same way as the arguments of other functions.
            let mut vector = duckdb_create_vector(kind, 1);
            duckdb_vector_reference_value(vector, value);
            let constant = Vector::new(vector, 1).constant(0);
            duckdb_destroy_vector(&mut vector);
            vec![constant]
        };
        duckdb_destroy_value(&mut value);
        constants
    }
}
