//! Table functions.

use arrow_array::StructArray;
use arrow_schema::Fields;
use libduckdb_sys::*;
use windrow::Result;
use windrow::host::Constant;

use super::connection::{Connection, expect};
use super::guard::{c_string, free, give, guard};
use super::types::LogicalType;
use super::value::take_constants;
use super::write::write;

/// A table function that runs on one thread.
pub(crate) trait TableFunction: Send + Sync + 'static {
    /// A call whose arguments have been checked. A prepared statement runs it many times.
    type Call: Send + Sync;
    /// One run of a call.
    type Run: Send;

    /// Checks the arguments, and tells the columns of the result.
    fn bind(&self, arguments: &Arguments) -> Result<(Self::Call, Fields)>;

    fn begin(&self, call: &Self::Call, session: &Session) -> Result<Self::Run>;

    /// The next rows, and at most this many. None end the result.
    fn next(&self, run: &mut Self::Run, most_rows: usize) -> Result<StructArray>;
}

/// The arguments of a call. Each is the items of a list, or one constant.
pub(crate) struct Arguments(duckdb_bind_info);

impl Arguments {
    pub(crate) fn positional(&self) -> Vec<Vec<Constant>> {
        // SAFETY: the info is valid throughout the binding, and each value is a copy.
        unsafe {
            let positions = 0..duckdb_bind_get_parameter_count(self.0);
            positions.map(|position| take_constants(duckdb_bind_get_parameter(self.0, position))).collect()
        }
    }

    /// Empty if it was not given.
    pub(crate) fn named(&self, name: &str) -> Vec<Constant> {
        // SAFETY: as above.
        unsafe { take_constants(duckdb_bind_get_named_parameter(self.0, c_string(name).as_ptr())) }
    }
}

/// The connection that runs a statement. It outlives the statement's plan.
pub(crate) struct Session(duckdb_client_context);

impl Session {
    /// The value of one of DuckDB's settings.
    pub(crate) fn setting(&self, name: &str) -> Option<Constant> {
        let name = c_string(name);
        // SAFETY: the context is alive, and the value is a copy.
        unsafe {
            take_constants(duckdb_client_context_get_config_option(
                self.0,
                name.as_ptr(),
                std::ptr::null_mut(),
            ))
        }
        .pop()
    }

    /// Whether the local file system is disabled. That setting cannot be read, so this asks to open the root
    /// folder.
    pub(crate) fn forbids_local_files(&self) -> bool {
        // SAFETY: the context is alive, and each handle is destroyed after its last use.
        unsafe {
            let mut system = duckdb_client_context_get_file_system(self.0);
            let mut options = duckdb_create_file_open_options();
            duckdb_file_open_options_set_flag(options, duckdb_file_flag_DUCKDB_FILE_FLAG_READ, true);
            let mut file = std::ptr::null_mut();
            let mut is_forbidden = false;
            if duckdb_file_system_open(system, c"/".as_ptr(), options, &mut file) == DuckDBSuccess {
                duckdb_destroy_file_handle(&mut file);
            } else {
                let mut error = duckdb_file_system_error_data(system);
                is_forbidden =
                    duckdb_error_data_error_type(error) == duckdb_error_type_DUCKDB_ERROR_PERMISSION;
                duckdb_destroy_error_data(&mut error);
            }
            duckdb_destroy_file_open_options(&mut options);
            duckdb_destroy_file_system(&mut system);
            is_forbidden
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: this frees only our handle.
        unsafe { duckdb_destroy_client_context(&mut self.0) }
    }
}

struct Bound<F: TableFunction> {
    call: F::Call,
    columns: Fields,
    session: Session,
}

impl Connection {
    /// Adds a function with this many `positional` arguments, and optional `named` ones, all of any type.
    pub(crate) fn add_table_function<F: TableFunction>(
        &self,
        name: &str,
        positional: usize,
        named: &[&str],
        body: F,
    ) -> Result<()> {
        let any = LogicalType::any();
        // SAFETY: DuckDB copies the types and the function, and keeps `body` for as long as it may call it.
        unsafe {
            let mut function = duckdb_create_table_function();
            duckdb_table_function_set_name(function, c_string(name).as_ptr());
            for _ in 0..positional {
                duckdb_table_function_add_parameter(function, any.0);
            }
            for name in named {
                duckdb_table_function_add_named_parameter(function, c_string(name).as_ptr(), any.0);
            }
            duckdb_table_function_set_extra_info(function, give(body), Some(free::<F>));
            duckdb_table_function_set_bind(function, Some(bind::<F>));
            duckdb_table_function_set_init(function, Some(begin::<F>));
            duckdb_table_function_set_function(function, Some(next::<F>));
            let state = duckdb_register_table_function(self.0, function);
            duckdb_destroy_table_function(&mut function);
            expect(state == DuckDBSuccess, name)
        }
    }
}

unsafe extern "C" fn bind<F: TableFunction>(info: duckdb_bind_info) {
    // SAFETY: the extra info is the `F` that was registered.
    unsafe {
        let work = || {
            let (call, columns) = (*duckdb_bind_get_extra_info(info).cast::<F>()).bind(&Arguments(info))?;
            for column in &columns {
                let kind = LogicalType::of(column.data_type())?;
                duckdb_bind_add_result_column(info, c_string(column.name()).as_ptr(), kind.0);
            }
            let mut session = Session(std::ptr::null_mut());
            duckdb_table_function_get_client_context(info, &mut session.0);
            duckdb_bind_set_bind_data(
                info,
                give(Bound::<F> { call, columns, session }),
                Some(free::<Bound<F>>),
            );
            Ok(())
        };
        guard(work, |message| duckdb_bind_set_error(info, message));
    }
}

unsafe extern "C" fn begin<F: TableFunction>(info: duckdb_init_info) {
    // SAFETY: the extra info and the bind data are those that were set above.
    unsafe {
        let work = || {
            let bound = &*duckdb_init_get_bind_data(info).cast::<Bound<F>>();
            let run = (*duckdb_init_get_extra_info(info).cast::<F>()).begin(&bound.call, &bound.session)?;
            duckdb_init_set_init_data(info, give(run), Some(free::<F::Run>));
            duckdb_init_set_max_threads(info, 1);
            Ok(())
        };
        guard(work, |message| duckdb_init_set_error(info, message));
    }
}

unsafe extern "C" fn next<F: TableFunction>(info: duckdb_function_info, output: duckdb_data_chunk) {
    // SAFETY: as above; only one thread has the run; and the rows are checked against the output's size and
    // types.
    unsafe {
        let work = || {
            let bound = &*duckdb_function_get_bind_data(info).cast::<Bound<F>>();
            let run = &mut *duckdb_function_get_init_data(info).cast::<F::Run>();
            let most_rows = duckdb_vector_size() as usize;
            let rows = (*duckdb_function_get_extra_info(info).cast::<F>()).next(run, most_rows)?;
            let len = arrow_array::Array::len(&rows);
            expect(len <= most_rows && *rows.fields() == bound.columns, "rows of another shape")?;
            for (column, array) in (0..).zip(rows.columns()) {
                write(duckdb_data_chunk_get_vector(output, column), 0, array)?;
            }
            duckdb_data_chunk_set_size(output, len as idx_t);
            Ok(())
        };
        guard(work, |message| duckdb_function_set_error(info, message));
    }
}
