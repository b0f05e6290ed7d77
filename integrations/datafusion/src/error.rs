//! windrow's errors as DataFusion's.

use datafusion::error::DataFusionError;
use windrow::Error;

/// Wraps `error` so that a host can downcast it, unless DataFusion has a kind of its own for it.
pub(crate) fn from_windrow(error: impl Into<Error>) -> DataFusionError {
    match error.into() {
        Error::Source(cause) => cause.downcast().map_or_else(DataFusionError::External, |own| *own),
        error @ Error::Memory { .. } => DataFusionError::ResourcesExhausted(error.to_string()),
        error => DataFusionError::External(Box::new(error)),
    }
}

/// Carries DataFusion's own error through a run, until [`from_windrow`] takes it out again.
pub(crate) fn into_windrow(error: DataFusionError) -> Error {
    Error::Source(Box::new(error))
}

/// The error for a table that is not as it was declared to be.
pub(crate) fn false_declaration(reason: impl std::fmt::Display) -> DataFusionError {
    from_windrow(Error::input("the table is not as declared", reason))
}

/// For what is refused while a query is planned, which hosts report as the user's mistake.
pub(crate) fn bad_argument(error: impl Into<Error>) -> DataFusionError {
    DataFusionError::Plan(error.into().to_string())
}
