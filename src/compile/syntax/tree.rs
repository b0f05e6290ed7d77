//! The syntax tree of a query.

use std::ops::{Index, IndexMut};

use windrow_kernels::{Modifier, Signature};

use crate::error::TextSpan;
use crate::labels::{Grouping, MatchOperator};
use crate::plan::{Aggregation, At, Duration, Matching, Operator, SetOperator, Transform};

/// Every expression of a query with its place in the text, each after its operands. The last is the
/// whole query. Since it is flat, neither walking it nor dropping it recurses.
///
/// ```text
/// rate(m[5m]) * 2      0 Selector m     1 Brackets 0 [5m]     2 Call rate(1)
///                      3 Number 2       4 Binary 2 * 3
/// ```
#[derive(Default)]
pub(crate) struct Tree {
    entries: Vec<TreeEntry>,
}

pub(crate) struct TreeEntry {
    pub(crate) expression: Expression,
    pub(crate) span: TextSpan,
}

/// A position in a [`Tree`].
#[derive(Clone, Copy)]
pub(crate) struct ExpressionId(usize);

impl ExpressionId {
    /// For a list that has an item for each entry of the tree.
    pub(crate) const fn index(self) -> usize {
        self.0
    }
}

impl Tree {
    pub(super) fn push(&mut self, expression: Expression, span: TextSpan) -> ExpressionId {
        self.entries.push(TreeEntry { expression, span });
        self.last()
    }

    /// The expression that was added last. In a finished tree, it is the whole query.
    pub(crate) fn last(&self) -> ExpressionId {
        ExpressionId(self.entries.len() - 1)
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn truncate(&mut self, len: usize) {
        self.entries.truncate(len);
    }

    pub(crate) fn into_entries(self) -> Vec<TreeEntry> {
        self.entries
    }
}

impl Index<ExpressionId> for Tree {
    type Output = TreeEntry;

    fn index(&self, id: ExpressionId) -> &TreeEntry {
        &self.entries[id.index()]
    }
}

impl IndexMut<ExpressionId> for Tree {
    fn index_mut(&mut self, id: ExpressionId) -> &mut TreeEntry {
        &mut self.entries[id.index()]
    }
}

pub(crate) enum Expression {
    Number(f64),
    /// Milliseconds, and MetricsQL's steps.
    Duration {
        ms: f64,
        steps: f64,
    },
    Text(String),
    /// Groups of filters, of which only MetricsQL has several. A metric name before the braces is the first
    /// filter of each group.
    Selector(Vec<Vec<LabelFilter>>),
    /// The second argument of `info`.
    Matchers(Vec<LabelFilter>),
    Parenthesised(ExpressionId),
    /// MetricsQL's `(a, b)`.
    List(Vec<ExpressionId>),
    Signed {
        negates: bool,
        operand: ExpressionId,
    },
    Binary {
        infix: Infix,
        modifiers: Box<OperatorModifiers>,
        left: ExpressionId,
        right: ExpressionId,
    },
    Call {
        callee: Callee,
        arguments: Vec<ExpressionId>,
    },
    Aggregate {
        function: Aggregation,
        grouping: Grouping,
        arguments: Vec<ExpressionId>,
        /// MetricsQL's `limit`, or 0.
        limit: usize,
    },
    /// MetricsQL's `keep_metric_names`.
    KeepNames(ExpressionId),
    Brackets(ExpressionId, Brackets),
    Postfix {
        operand: ExpressionId,
        postfix: Postfix,
        keyword: TextSpan,
    },
}

/// A condition on a label, as it is written.
#[derive(Clone)]
pub(crate) struct LabelFilter {
    pub(crate) label: String,
    pub(crate) operator: MatchOperator,
    pub(crate) value: String,
    /// The place of the value.
    pub(crate) span: TextSpan,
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
    pub(crate) value: ExpressionId,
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
    pub(crate) span: TextSpan,
}

/// A modifier that follows a selector or a subquery.
pub(crate) enum Postfix {
    Offset(Duration),
    At(At),
    /// MetricsQL's `@` with anything but a number.
    AtExpression(ExpressionId),
    /// PromQL's `anchored` or `smoothed`.
    Extended(Modifier),
}
