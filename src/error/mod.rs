//! Everything that the library refuses or fails with.

#[cfg(feature = "backfill")]
mod rule;
mod syntax;
mod unavailable;

#[cfg(feature = "backfill")]
pub use rule::RuleError;
pub(crate) use syntax::Span;
pub use syntax::SyntaxError;
pub use unavailable::{Reason, Unavailable};

/// A result with the library's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a query, plan or input was refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Error {
    /// A kernel refused its input.
    #[error(transparent)]
    Kernel(windrow_kernels::Error),

    /// Query text that does not parse, or whose types do not fit.
    #[error(transparent)]
    Syntax(#[from] SyntaxError),

    /// A plan that is not valid, because of `node` if there is one.
    #[error("invalid plan: {}{reason}", node.map(|node| format!("node {node}: ")).unwrap_or_default())]
    #[non_exhaustive]
    Plan { node: Option<usize>, reason: String },

    /// A workload that cannot be planned, because of the query with this number.
    #[error("query {query}: {reason}")]
    #[non_exhaustive]
    Workload { query: usize, reason: String },

    /// The ingestion runtime does not hold what an evaluation needs.
    #[error(transparent)]
    Unavailable(#[from] Unavailable),

    /// Saved runtime state that cannot be restored, and why.
    #[error("the saved state is refused: {0}")]
    SavedState(String),

    /// The recording rules that are refused.
    #[cfg(feature = "backfill")]
    #[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))]
    Rules(Vec<RuleError>),

    /// A backfill's folder holds other work, which is left as it is.
    #[cfg(feature = "backfill")]
    #[error("cannot go on in {}: {reason}", folder.display())]
    #[non_exhaustive]
    Resume { folder: std::path::PathBuf, reason: String },

    /// Something that exists elsewhere, but not here. The text names it.
    #[error("{0} is not supported")]
    Unsupported(String),

    /// A regular expression that is invalid or too large.
    #[error("invalid regular expression {pattern:?}: {reason}")]
    #[non_exhaustive]
    Regex { pattern: String, reason: String },

    /// Series that cannot be read. `place` is a file with its line or row, or a column.
    #[error("{place}: {reason}")]
    #[non_exhaustive]
    Input { place: String, reason: String },

    /// PromQL met two different values of one series at one time, given in milliseconds.
    #[error("{series} has two values at {}", crate::time::format_time(*time_ms))]
    #[non_exhaustive]
    ConflictingSamples { series: String, time_ms: i64 },

    /// Two series of one result have the same labels.
    #[error("the result has more than one series {labels}")]
    #[non_exhaustive]
    DuplicateSeries { labels: String },

    /// The two sides of an operator do not match as the query says they do.
    #[error("{reason}: {labels}")]
    #[non_exhaustive]
    Matching { reason: &'static str, labels: String },

    /// A value on which the query must fail.
    #[error("{0}")]
    Value(String),

    /// More of `what` than the documented limit.
    #[error("too many {what}: the limit is {limit}")]
    Limit { what: &'static str, limit: usize },

    /// The query needs at least `needed` bytes at once.
    #[error("the query needs more than its memory budget: {needed} of {budget} bytes")]
    Memory { needed: usize, budget: usize },

    /// The host cancelled the query.
    #[error("the query was cancelled")]
    Cancelled,

    /// The deadline passed.
    #[error("the query passed its deadline")]
    Deadline,

    /// A host's [`Source`](crate::Source) failed.
    #[error("the source failed: {0}")]
    Source(#[source] Box<dyn std::error::Error + Send + Sync>),

    /// Reading or writing `place` failed.
    #[error("{place}: {cause}")]
    Io { place: String, cause: std::io::Error },
}

impl From<windrow_kernels::Error> for Error {
    fn from(error: windrow_kernels::Error) -> Self {
        Self::Kernel(error)
    }
}

impl Error {
    pub(crate) fn plan(node: impl Into<Option<usize>>, reason: impl Into<String>) -> Self {
        Self::Plan { node: node.into(), reason: reason.into() }
    }

    /// An [`Error::Input`].
    pub fn input(place: impl std::fmt::Display, reason: impl std::fmt::Display) -> Self {
        Self::Input { place: place.to_string(), reason: reason.to_string() }
    }

    pub(crate) fn io(place: impl std::fmt::Display, cause: std::io::Error) -> Self {
        Self::Io { place: place.to_string(), cause }
    }
}

pub(crate) const TIME_OVERFLOW: Error = Error::Kernel(windrow_kernels::Error::TimeOverflow);
