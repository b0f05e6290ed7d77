//! The types of the columns that the tables of transforms and aggregations have in common.

use windrow_kernels::Dialect;

/// The dialects in which something holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialects {
    Neither,
    PromQl,
    MetricsQl,
    Both,
}

impl Dialects {
    /// Whether `dialect` is one of them.
    pub(crate) fn contains(self, dialect: Dialect) -> bool {
        match self {
            Self::Neither => false,
            Self::PromQl => dialect == Dialect::PromQl,
            Self::MetricsQl => dialect == Dialect::MetricsQl,
            Self::Both => true,
        }
    }
}

/// What a query writes at one position of a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Argument {
    /// The series that the function works on.
    Vector,
    /// The series that the function works on, or nothing, which means `vector(time())`.
    VectorOrTime,
    /// One or more lists of series, up to the end of the call, which are joined.
    Vectors,
    /// Any number of lists of series, which stay apart.
    SeparateVectors,
    /// A number, which may differ from point to point.
    Scalar,
    /// A number, or nothing, which means this default.
    ScalarOr(f64),
    /// One or more numbers, up to the end of the call.
    Scalars,
    /// One or more numbers, up to the last argument.
    ScalarsBeforeLast,
    /// A number, or nothing, which means one that differs from call to call.
    Seed,
    /// The name of the label that the function writes.
    Label,
    /// Any other string.
    Text,
    /// A string, or nothing.
    OptionalText,
    /// Any number of strings, up to the end of the call.
    Texts,
    /// Any number of pairs of strings, up to the end of the call.
    TextPairs,
    /// A regular expression.
    Regex,
    /// Label matchers in braces, or nothing.
    Matchers,
}
