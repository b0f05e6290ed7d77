//! Scalar functions that give a list.

use arrow_schema::DataType;
use libduckdb_sys::*;
use windrow::Result;

use super::connection::{Connection, expect};
use super::guard::{c_string, free, give, guard};
use super::types::LogicalType;
use super::vector::Vector;
use super::write::{ListWriter, write_list};

/// A scalar function whose result is a list.
pub(crate) trait ListFunction: Send + Sync + 'static {
    fn item_type(&self) -> &DataType;

    /// Reads the `arguments` of some rows, and returns what then writes the list of each row in turn.
    fn prepare<'a>(
        &'a self,
        arguments: &'a [Vector<'a>],
    ) -> Result<impl FnMut(usize, &mut ListWriter<'_>) -> Result<()> + 'a>;
}

impl Connection {
    /// Adds a function that takes the `parameters`, and then any number of further arguments.
    pub(crate) fn add_scalar<F: ListFunction>(
        &self,
        name: &str,
        parameters: &[LogicalType],
        body: F,
    ) -> Result<()> {
        let result = LogicalType::of(body.item_type())?.list();
        // SAFETY: DuckDB copies the types and the function, and keeps `body` for as long as it may call it.
        unsafe {
            let mut function = duckdb_create_scalar_function();
            duckdb_scalar_function_set_name(function, c_string(name).as_ptr());
            for parameter in parameters {
                duckdb_scalar_function_add_parameter(function, parameter.0);
            }
            duckdb_scalar_function_set_varargs(function, LogicalType::any().0);
            duckdb_scalar_function_set_return_type(function, result.0);
            // Otherwise a null setting would give a null result, and no error.
            duckdb_scalar_function_set_special_handling(function);
            duckdb_scalar_function_set_extra_info(function, give(body), Some(free::<F>));
            duckdb_scalar_function_set_function(function, Some(evaluate::<F>));
            let state = duckdb_register_scalar_function(self.0, function);
            duckdb_destroy_scalar_function(&mut function);
            expect(state == DuckDBSuccess, name)
        }
    }
}

unsafe extern "C" fn evaluate<F: ListFunction>(
    info: duckdb_function_info,
    input: duckdb_data_chunk,
    output: duckdb_vector,
) {
    // SAFETY: the extra info is the `F` that was registered, and the output has a row for each of the input.
    unsafe {
        let work = || {
            let body = &*duckdb_scalar_function_get_extra_info(info).cast::<F>();
            let arguments = Vector::all_of(input);
            let mut write_row = body.prepare(&arguments)?;
            for row in 0..duckdb_data_chunk_get_size(input) as usize {
                write_list(output, row, body.item_type(), |list| write_row(row, list))?;
            }
            Ok(())
        };
        guard(work, |message| duckdb_scalar_function_set_error(info, message));
    }
}
