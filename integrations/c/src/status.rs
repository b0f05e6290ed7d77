//! Errors and panics, as a status and a message.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use windrow::{Error, kernels};

/// How a call ended. Later versions may add failures.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindrowStatus {
    /// Success.
    Ok = 0,
    /// A null pointer, a wrong size or an invalid setting.
    Argument = 1,
    /// Query text or a plan that is invalid or not supported.
    Query = 2,
    /// Samples or Arrow data that cannot be read.
    Input = 3,
    /// The query fails on this data, as it would in Prometheus or VictoriaMetrics.
    Evaluation = 4,
    /// The memory budget or another limit was exceeded.
    Limit = 5,
    /// A cancellation or a callback stopped the call.
    Cancelled = 6,
    /// The timeout passed.
    Timeout = 7,
    /// A bug in windrow.
    Internal = 8,
}

pub(crate) type Result<T> = std::result::Result<T, Failure>;

pub(crate) struct Failure {
    status: WindrowStatus,
    message: String,
}

impl WindrowStatus {
    pub(crate) fn because(self, reason: impl Display) -> Failure {
        Failure { status: self, message: reason.to_string() }
    }
}

impl From<kernels::Error> for Failure {
    fn from(error: kernels::Error) -> Self {
        use kernels::Error::{
            DuplicateTimestamp, Interrupted, OverLimit, Parameter, TooManyBuckets, TooManySamples, Unsorted,
        };
        let status = match error {
            Unsorted { .. } | DuplicateTimestamp { .. } => WindrowStatus::Input,
            Parameter { .. } => WindrowStatus::Evaluation,
            TooManySamples { .. } | TooManyBuckets { .. } | OverLimit { .. } => WindrowStatus::Limit,
            Interrupted => WindrowStatus::Cancelled,
            _ => WindrowStatus::Argument,
        };
        status.because(error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Kernel(error) => return error.into(),
            Error::Syntax(_) | Error::Plan { .. } | Error::Unsupported(_) | Error::Regex { .. } => {
                WindrowStatus::Query
            }
            Error::Input { .. } | Error::InvalidHistogram { .. } | Error::ConflictingSamples { .. } => {
                WindrowStatus::Input
            }
            Error::Limit { .. } | Error::Memory { .. } => WindrowStatus::Limit,
            Error::Cancelled => WindrowStatus::Cancelled,
            Error::Deadline => WindrowStatus::Timeout,
            _ => WindrowStatus::Evaluation,
        };
        status.because(error)
    }
}

impl From<arrow_schema::ArrowError> for Failure {
    fn from(error: arrow_schema::ArrowError) -> Self {
        WindrowStatus::Input.because(error)
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// The message of the last call that failed on this thread, or `""`. It is valid until the next one fails.
#[unsafe(no_mangle)]
pub extern "C" fn windrow_last_error() -> *const c_char {
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Runs the body of an exported function, so that nothing unwinds out of it.
pub(crate) fn guard(body: impl FnOnce() -> Result<()>) -> WindrowStatus {
    let failure = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return WindrowStatus::Ok,
        Ok(Err(failure)) => failure,
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            WindrowStatus::Internal.because(format_args!("windrow panicked: {}", text.unwrap_or_default()))
        }
    };
    // This fails only while the thread is ending, and then the status has to do.
    let _ = LAST_ERROR.try_with(|message| message.replace(c_string(&failure.message)));
    failure.status
}

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_and_a_message() {
        assert_eq!(guard(|| panic!("a\0b")), WindrowStatus::Internal);
        LAST_ERROR.with_borrow(|message| assert_eq!(message.as_c_str(), c"windrow panicked: a\\0b"));
    }
}
