//! PromQL and MetricsQL as a loadable extension of DuckDB. The README describes the SQL.
//!
//! | Module | Job |
//! |---|---|
//! | `capi` | A safe face on DuckDB's C API. No other module has unsafe code |
//! | `calls` | Making sense of constant arguments, which DuckDB repeats for every row |
//! | `rollup` | `promql_rollup` and `promql_rollup_list`: one rollup of each series |
//! | `query` | `windrow.promql` and `read_promql`: whole queries, on tables and on paths |

mod calls;
#[allow(unsafe_code)]
mod capi;
mod query;
mod rollup;
mod timestamps;

use windrow::{Dialect, Result};

use crate::capi::Connection;

/// Adds all functions to the database.
fn register(connection: &Connection) -> Result<()> {
    for dialect in [Dialect::PromQl, Dialect::MetricsQl] {
        rollup::register(connection, dialect)?;
        query::register(connection, dialect)?;
    }
    query::create_macros(connection)
}

#[allow(unsafe_code)]
mod entry {
    use libduckdb_sys::{duckdb_extension_access, duckdb_extension_info};

    /// DuckDB calls this on `LOAD`, and finds it by the name of the file.
    #[unsafe(no_mangle)]
    unsafe extern "C" fn windrow_init_c_api(
        info: duckdb_extension_info,
        access: *const duckdb_extension_access,
    ) -> bool {
        // SAFETY: both are as DuckDB gave them.
        unsafe { crate::capi::load(info, access, crate::register) }
    }
}
