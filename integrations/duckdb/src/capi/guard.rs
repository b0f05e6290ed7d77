//! What crosses the border to DuckDB: errors as text, and boxes as pointers.

use std::ffi::{CString, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

use windrow::Result;

/// Runs `work`, and gives `report` the message if it fails. A panic must not unwind into C++, so it fails
/// too.
pub(super) fn guard(work: impl FnOnce() -> Result<()>, report: impl FnOnce(*const c_char)) {
    let message = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(())) => return,
        Ok(Err(error)) => error.to_string(),
        Err(_) => "windrow has panicked, which is a bug; standard error tells where".to_owned(),
    };
    report(c_string(&message).as_ptr());
}

/// `text` for C, where a zero would end it early.
pub(super) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// Gives `value` to DuckDB, which frees it with [`free`].
pub(super) fn give<T>(value: T) -> *mut c_void {
    Box::into_raw(Box::new(value)).cast()
}

/// # Safety
///
/// `pointer` comes from [`give`] for the same `T`, and is not used again.
pub(super) unsafe extern "C" fn free<T>(pointer: *mut c_void) {
    // SAFETY: as the caller promises.
    let value = unsafe { Box::from_raw(pointer.cast::<T>()) };
    // There is nobody to tell of a panic here.
    let _ = catch_unwind(AssertUnwindSafe(|| drop(value)));
}
