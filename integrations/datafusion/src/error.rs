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

/// For what is refused while a query is planned, which hosts report as the user's mistake.
pub(crate) fn bad_argument(error: impl Into<Error>) -> DataFusionError {
    DataFusionError::Plan(error.into().to_string())
}
