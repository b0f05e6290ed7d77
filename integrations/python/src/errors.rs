//! The library's errors as the exceptions of `_errors.py`, and its diagnostics as text.

use std::fmt::Display;

use pyo3::prelude::*;
use windrow::host::{Diagnostic, explain, with_option_names};
use windrow::{Error, ErrorKind};

pyo3::import_exception!(windrow_promql._errors, WindrowError);
pyo3::import_exception!(windrow_promql._errors, QueryError);
pyo3::import_exception!(windrow_promql._errors, UnsupportedError);
pyo3::import_exception!(windrow_promql._errors, InputError);
pyo3::import_exception!(windrow_promql._errors, EvaluationError);
pyo3::import_exception!(windrow_promql._errors, LimitError);
pyo3::import_exception!(windrow_promql._errors, StoredStateError);
pyo3::import_exception!(windrow_promql._errors, IoError);
pyo3::import_exception!(windrow_promql._errors, PathNotFoundError);

pub(crate) fn exception(error: Error) -> PyErr {
    let message = explain(&error);
    match (error.kind(), error) {
        (_, Error::Io { cause, .. }) if cause.kind() == std::io::ErrorKind::NotFound => {
            PathNotFoundError::new_err(message)
        }
        (ErrorKind::Query, _) => QueryError::new_err(message),
        (ErrorKind::Unsupported, _) => UnsupportedError::new_err(message),
        (ErrorKind::Input, _) => InputError::new_err(message),
        (ErrorKind::Evaluation, _) => EvaluationError::new_err(message),
        (ErrorKind::Limit | ErrorKind::Memory, _) => LimitError::new_err(message),
        (ErrorKind::StoredState, _) => StoredStateError::new_err(message),
        (ErrorKind::Io, _) => IoError::new_err(message),
        _ => WindrowError::new_err(message),
    }
}

pub(crate) fn unreadable_table(cause: impl Display) -> PyErr {
    InputError::new_err(format!("the table cannot be read: {cause}"))
}

/// The level and the text of each diagnostic.
pub(crate) type Diagnostics = Vec<(&'static str, String)>;

pub(crate) fn spelled(diagnostics: &[Diagnostic]) -> Diagnostics {
    diagnostics
        .iter()
        .map(|diagnostic| (diagnostic.level.name(), with_option_names(&diagnostic.message)))
        .collect()
}
