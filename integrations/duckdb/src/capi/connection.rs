//! Loading: the connection through which functions are registered.

use std::ffi::CStr;
use std::mem::MaybeUninit;

use libduckdb_sys::*;
use windrow::{Error, Result};

use super::guard::{c_string, guard};

/// The oldest version of the C API in which a table function can read the session's settings. The script
/// `build` writes it into the file's footer too.
const API_VERSION: &str = "v1.5.6";

/// A connection that lasts only for the loading, since a kept one would keep the database open.
pub(crate) struct Connection(pub(super) duckdb_connection);

/// Gets the C API's functions from DuckDB, and calls `register`. Says whether all went well.
///
/// # Safety
///
/// `info` and `access` are the arguments of the extension's entry point.
pub(crate) unsafe fn load(
    info: duckdb_extension_info,
    access: *const duckdb_extension_access,
    register: fn(&Connection) -> Result<()>,
) -> bool {
    // SAFETY: `access` is valid throughout the loading.
    let (Some(set_error), Some(get_database)) = (unsafe { ((*access).set_error, (*access).get_database) })
    else {
        return false;
    };
    let mut is_loaded = false;
    let work = || {
        let mut connection = Connection(std::ptr::null_mut());
        // SAFETY: no other function of the API is called before it has been fetched.
        unsafe {
            // DuckDB has set its own error if it lacks the version.
            if duckdb_rs_extension_api_init(info, access, API_VERSION) != Ok(true) {
                return Ok(());
            }
            let database = get_database(info);
            let is_connected =
                !database.is_null() && duckdb_connect(*database, &mut connection.0) == DuckDBSuccess;
            expect(is_connected, "a connection")?;
        }
        register(&connection)?;
        is_loaded = true;
        Ok(())
    };
    // SAFETY: DuckDB copies the message.
    guard(work, |message| unsafe { set_error(info, message) });
    is_loaded
}

/// Fails unless DuckDB has accepted `what` we asked for.
pub(super) fn expect(is_accepted: bool, what: &str) -> Result<()> {
    if is_accepted { Ok(()) } else { Err(Error::Argument(format!("DuckDB refused {what}"))) }
}

impl Connection {
    /// Runs statements whose results are not needed.
    pub(crate) fn execute(&self, sql: &str) -> Result<()> {
        let mut result = MaybeUninit::zeroed();
        // SAFETY: DuckDB fills the result even if the query fails, and it is destroyed after its message is
        // copied.
        unsafe {
            let has_failed =
                duckdb_query(self.0, c_string(sql).as_ptr(), result.as_mut_ptr()) != DuckDBSuccess;
            let message = duckdb_result_error(result.as_mut_ptr());
            let message =
                (!message.is_null()).then(|| CStr::from_ptr(message).to_string_lossy().into_owned());
            duckdb_destroy_result(result.as_mut_ptr());
            if has_failed { Err(Error::Argument(message.unwrap_or_default())) } else { Ok(()) }
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: it is ours, and is not used again.
            unsafe { duckdb_disconnect(&mut self.0) }
        }
    }
}
