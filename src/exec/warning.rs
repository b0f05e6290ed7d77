//! What a query probably did by mistake.

use std::fmt;

windrow_kernels::named_enum! {
    /// What a [`Warning`] is about.
    pub enum WarningKind {
        QuantileOutOfRange = "quantile_out_of_range",
        InvalidBucketBound = "invalid_bucket_bound",
        SortInRangeQuery = "sort_in_range_query",
        EvaluatedPerPoint = "evaluated_per_point",
    }
}

/// Something that was probably a mistake, though it did not fail the query.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    kind: WarningKind,
    message: String,
}

impl Warning {
    pub(crate) fn new(kind: WarningKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// What it is about, for a program.
    pub const fn kind(&self) -> WarningKind {
        self.kind
    }

    /// What happened, for a person. The wording may change in a later release.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
