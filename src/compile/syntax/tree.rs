//! The syntax tree of a query.

use windrow_kernels::{Modifier, Signature};

use crate::error::Span;
use crate::labels::{Grouping, MatchOperator};
use crate::plan::{Aggregation, At, Duration, Matching, Operator, SetOperator, Transform};

/// Every expression of a query with its place in the text, each after its operands. The last is the
/// whole query. Since it is flat, neither walking it nor dropping it recurses.
///
/// ```text
/// rate(m[5m]) * 2      0 Selector m     1 Brackets 0 [5m]     2 Call rate(1)
///                      3 Number 2       4 Binary 2 * 3
/// ```
pub(crate) type Tree = Vec<(Expression, Span)>;

/// A position in a [`Tree`].
#[derive(Clone, Copy)]
pub(crate) struct Id(pub(crate) usize);

pub(crate) enum Expression {
    Number(f64),
    /// Milliseconds, and MetricsQL's steps.
    Duration {
        ms: f64,
        steps: f64,
    },
    Text(String),
    /// Groups of filters, of which only MetricsQL has several. A metric name before the braces is the first
    /// of each.
    Selector(Vec<Vec<Filter>>),
    /// The second argument of `info`.
    Matchers(Vec<Filter>),
    Parenthesised(Id),
    /// MetricsQL's `(a, b)`.
    List(Vec<Id>),
    Signed {
        negates: bool,
        operand: Id,
    },
    Binary {
        infix: Infix,
        modifiers: Box<OperatorModifiers>,
        left: Id,
        right: Id,
    },
    Call {
        callee: Callee,
        arguments: Vec<Id>,
    },
    Aggregate {
        function: Aggregation,
        grouping: Grouping,
        arguments: Vec<Id>,
        /// MetricsQL's `limit`, or 0.
        limit: usize,
    },
    /// MetricsQL's `keep_metric_names`.
    KeepNames(Id),
    Brackets(Id, Brackets),
    /// With the place of its keyword.
    Postfix(Id, Postfix, Span),
}

/// A condition on a label, as it is written.
#[derive(Clone)]
pub(crate) struct Filter {
    pub(crate) label: String,
    pub(crate) operator: MatchOperator,
    pub(crate) value: String,
    /// The place of the value.
    pub(crate) span: Span,
}

#[derive(Clone, Copy)]
pub(crate) enum Infix {
    Values(Operator),
    Set(SetOperator),
}

/// What stands between an operator and its right side.
#[derive(Default)]
pub(crate) struct OperatorModifiers {
    pub(crate) returns_bool: bool,
    /// Without its fill values.
    pub(crate) matching: Matching,
    pub(crate) fills: Vec<Fill>,
}

/// `fill`, `fill_left` or `fill_right`.
pub(crate) struct Fill {
    pub(crate) value: Id,
    pub(crate) left: bool,
    pub(crate) right: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Callee {
    Rollup(&'static Signature),
    Transform(Transform),
}

impl Callee {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Rollup(signature) => signature.function().name(),
            Self::Transform(transform) => transform.row().name,
        }
    }
}

/// `[window]` or `[window:step]`.
pub(crate) struct Brackets {
    pub(crate) window: Option<Duration>,
    pub(crate) is_subquery: bool,
    pub(crate) step: Option<Duration>,
    pub(crate) span: Span,
}

pub(crate) enum Postfix {
    Offset(Duration),
    At(At),
    /// MetricsQL's `@` with anything but a number.
    AtExpression(Id),
    Extended(Modifier),
}
