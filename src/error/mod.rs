//! Everything that the library refuses or fails with.

mod kind;
mod message;
#[cfg(feature = "backfill")]
mod rule;
mod syntax;
mod unavailable;

pub use kind::ErrorKind;
pub use message::{Message, Setting};
#[cfg(feature = "backfill")]
pub use rule::RuleError;
pub use syntax::SyntaxError;
pub(crate) use syntax::TextSpan;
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

    /// An argument of a host's function that makes no sense, such as the name of no rollup.
    #[error("{0}")]
    Argument(String),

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
    ///
    /// If the reason names settings that would help, `hint` is the same reason as a [`Message`].
    #[error("{place}: {reason}")]
    #[non_exhaustive]
    Input { place: String, reason: String, hint: Option<Message> },

    /// A series has two different values at one time, given in milliseconds. To keep one of them instead, set
    /// [`Executor::duplicates`](crate::Executor::duplicates) or, for a storage,
    /// [`Storage::duplicates`](crate::storage::Storage::duplicates).
    #[error("{series} has two values at {}", crate::time::format_time(*time_ms))]
    #[non_exhaustive]
    ConflictingSamples { series: String, time_ms: i64 },

    /// A native histogram is not valid, or has too many buckets. `place` is its file and line or row, if it
    /// has one.
    #[error(
        "{}{series} has an invalid histogram at {}: {cause}",
        place.as_ref().map(|place| format!("{place}: ")).unwrap_or_default(),
        crate::time::format_time(*time_ms)
    )]
    #[non_exhaustive]
    InvalidHistogram { place: Option<String>, series: String, time_ms: i64, cause: windrow_kernels::Error },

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

#[cfg(feature = "io")]
impl Error {
    /// The same error, in this crate's terms. It is no `From`, which would make the other crate's type
    /// public.
    pub(crate) fn of_tsdb(error: windrow_tsdb::Error) -> Self {
        use windrow_tsdb::Error as Tsdb;
        let name_of = crate::printable::name_of;
        match error {
            Tsdb::Io { path, cause } => Self::io(name_of(&path), cause),
            Tsdb::Damaged { path, offset, reason } => {
                Self::input(format_args!("{}, offset {offset}", name_of(&path)), reason)
            }
            Tsdb::Unsettled { path } => {
                Self::input(name_of(&path), "its blocks or log segments keep changing")
            }
            other => Self::input("blocks", other),
        }
    }
}

impl Error {
    /// The class of this error, from which a host can choose a status code or a remedy.
    ///
    /// ```
    /// use windrow::{Dialect, ErrorKind, Plan};
    ///
    /// let error = Plan::compile(Dialect::PromQl, ["rate(up"]).unwrap_err();
    /// assert_eq!(error.kind(), ErrorKind::Query);
    /// ```
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Kernel(error) => ErrorKind::of_kernel(error),
            Self::Syntax(_)
            | Self::Argument(_)
            | Self::Plan { .. }
            | Self::Workload { .. }
            | Self::Regex { .. } => ErrorKind::Query,
            #[cfg(feature = "backfill")]
            Self::Rules(_) => ErrorKind::Query,
            Self::Unsupported(_) => ErrorKind::Unsupported,
            Self::Input { .. } | Self::ConflictingSamples { .. } => ErrorKind::Input,
            Self::InvalidHistogram { cause, .. } => ErrorKind::of_kernel(cause),
            Self::DuplicateSeries { .. } | Self::Matching { .. } | Self::Value(_) => ErrorKind::Evaluation,
            Self::Limit { .. } => ErrorKind::Limit,
            Self::Memory { .. } => ErrorKind::Memory,
            Self::Cancelled | Self::Deadline => ErrorKind::Stopped,
            Self::Unavailable(_) => ErrorKind::Unavailable,
            Self::SavedState(_) => ErrorKind::StoredState,
            #[cfg(feature = "backfill")]
            Self::Resume { .. } => ErrorKind::StoredState,
            Self::Io { .. } => ErrorKind::Io,
            Self::Source(_) => ErrorKind::Source,
        }
    }

    /// What this error displays, as a [`Message`] that tells which settings it names.
    pub fn message(&self) -> Message {
        match self {
            Self::Input { place, hint: Some(hint), .. } => {
                Message::from(format!("{place}: ")).and(hint.clone())
            }
            _ => self.to_string().into(),
        }
    }

    /// Whether another run of the same query on the same data might not meet this error. Such an error
    /// must end a backfill, where any other is recorded as a rule's failure.
    #[cfg(feature = "backfill")]
    pub(crate) fn is_fatal(&self) -> bool {
        match self.kind() {
            ErrorKind::Io | ErrorKind::Source | ErrorKind::Memory | ErrorKind::Stopped => true,
            ErrorKind::Query
            | ErrorKind::Unsupported
            | ErrorKind::Input
            | ErrorKind::Evaluation
            | ErrorKind::Limit
            | ErrorKind::Unavailable
            | ErrorKind::StoredState => false,
        }
    }

    pub(crate) fn plan(node: impl Into<Option<usize>>, reason: impl Into<String>) -> Self {
        Self::Plan { node: node.into(), reason: reason.into() }
    }

    /// An [`Error::Input`].
    pub fn input(place: impl std::fmt::Display, reason: impl std::fmt::Display) -> Self {
        Self::Input { place: place.to_string(), reason: reason.to_string(), hint: None }
    }

    /// An [`Error::Input`] whose reason may name settings.
    #[cfg_attr(not(feature = "io"), allow(dead_code, reason = "only files have settings to name"))]
    pub(crate) fn hinted_input(place: impl std::fmt::Display, reason: Message) -> Self {
        let names_a_setting = reason.settings().next().is_some();
        Self::Input {
            place: place.to_string(),
            reason: reason.to_string(),
            hint: names_a_setting.then_some(reason),
        }
    }

    /// Says where an error about one sample lies in the input.
    #[cfg(any(feature = "io", feature = "arrow_60"))]
    pub(crate) fn at_place(self, place: String) -> Self {
        match self {
            Self::InvalidHistogram { series, time_ms, cause, .. } => {
                Self::InvalidHistogram { place: Some(place), series, time_ms, cause }
            }
            _ => Self::input(place, self),
        }
    }

    pub(crate) fn io(place: impl std::fmt::Display, cause: std::io::Error) -> Self {
        Self::Io { place: place.to_string(), cause }
    }
}

impl SyntaxError {
    /// An [`Error::Syntax`] about the bytes `span` of the query `text`.
    pub(crate) fn at(text: &str, span: TextSpan, message: impl Into<String>) -> Error {
        Error::Syntax(Self::new(text, span, message.into()))
    }
}

pub(crate) const TIME_OVERFLOW: Error = Error::Kernel(windrow_kernels::Error::TimeOverflow);
