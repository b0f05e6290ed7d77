//! The few classes of errors that a host tells apart.

/// What went wrong, in terms of what a host can do about it. See [`Error::kind`](crate::Error::kind).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A query, plan, workload or rule is wrong, or the times to evaluate it at are. Its author must mend it.
    Query,
    /// What was asked for exists elsewhere, but not here. Another engine may be able to do it.
    Unsupported,
    /// Samples, a file or a setting are wrong, or can be read in two ways.
    Input,
    /// The query is valid, but its dialect makes it fail on this data.
    Evaluation,
    /// A documented limit is exceeded; see [`limits`](crate::limits).
    Limit,
    /// The work needs more than its memory budget. A larger budget or fewer points may do.
    Memory,
    /// The host cancelled the work, or its deadline passed.
    Stopped,
    /// The ingestion runtime does not hold the times that were asked for. The raw samples may.
    Unavailable,
    /// Stored state is damaged or belongs to other work: a saved runtime, a summary or a backfill's folder.
    StoredState,
    /// Reading or writing a file, or sending to a database, failed.
    Io,
    /// The host's own [`Source`](crate::Source) failed.
    Source,
}

impl ErrorKind {
    /// The kind of a kernel's refusal.
    pub(super) fn of_kernel(error: &windrow_kernels::Error) -> Self {
        use windrow_kernels::Error as Kernel;
        match error {
            Kernel::NotPositive { .. } | Kernel::EndBeforeStart { .. } | Kernel::TimeOverflow => Self::Query,
            Kernel::Unsupported { .. } => Self::Unsupported,
            Kernel::Unsorted { .. }
            | Kernel::Length { .. }
            | Kernel::DuplicateTimestamp { .. }
            | Kernel::UnitMismatch
            | Kernel::WrongWindow { .. }
            | Kernel::InvalidHistogram { .. }
            | Kernel::Overlap { .. } => Self::Input,
            Kernel::Parameter { .. } => Self::Evaluation,
            Kernel::TooManySamples { .. } | Kernel::TooManyPoints { .. } => Self::Limit,
            Kernel::TooManyBuckets { .. } => Self::Limit,
            Kernel::OverLimit { .. } => Self::Memory,
            Kernel::InvalidSummary => Self::StoredState,
            Kernel::Interrupted => Self::Stopped,
            // The enum is another crate's and may grow, so the compiler demands this arm.
            _ => Self::Evaluation,
        }
    }
}
