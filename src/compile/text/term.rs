//! A translated expression, and how it becomes a node once its use is known.

use windrow_kernels::Function;

use super::shift::Shift;
use super::translator::QueryTranslator;
use crate::error::{Result, TextSpan};
use crate::labels::Matcher;
use crate::plan::{Duration, NodeIndex, NodeKind, Op, Rollup, Selection};

/// What an expression has been translated to, with its place in the query.
pub(super) struct Term {
    pub(super) form: Form,
    pub(super) span: TextSpan,
    /// The shift of the first selector in the term.
    pub(super) shift: Option<Shift>,
}

/// What a term is.
pub(super) enum Form {
    /// A scalar or a vector.
    Node(NodeIndex),
    /// Nothing but numbers and operators, which MetricsQL tells apart from `pi()` and `1m`.
    Number(NodeIndex),
    /// A vector that is written as a MetricsQL union, which `==` and `!=` treat in their own way.
    Union(NodeIndex),
    /// A selector or a subquery, which becomes a node only once it is known which rollup reads it.
    RollupInput(Box<RollupInput>),
    Text(String),
    /// MetricsQL's `("a", "b")`.
    Texts(Vec<String>),
    /// The second argument of `info`.
    Matchers(Vec<Matcher>),
}

impl Form {
    /// The result of an operator, which is a number if its operands are.
    pub(super) fn result(node: NodeIndex, of_numbers: bool) -> Self {
        if of_numbers { Self::Number(node) } else { Self::Node(node) }
    }
}

impl Term {
    pub(super) fn is_number(&self) -> bool {
        matches!(self.form, Form::Number(_))
    }
}

/// A selector or subquery with its modifiers.
pub(super) struct RollupInput {
    /// The scan of each of a selector's groups, or the vector of a subquery.
    pub(super) inputs: Vec<NodeIndex>,
    /// The matchers of a selector, as written. A subquery has none.
    pub(super) matchers: Option<Vec<Matcher>>,
    pub(super) selection: Selection,
    /// The scalar of an `@` that has an expression.
    pub(super) time: Option<NodeIndex>,
    /// For a subquery directly over a selector, as in `m[5m:1m]`, the scans of that selector.
    pub(super) bare_scans: Option<Vec<NodeIndex>>,
    pub(super) has_brackets: bool,
    pub(super) has_offset: bool,
    /// Parentheses closed it, so later modifiers are not its own.
    pub(super) is_closed: bool,
}

impl RollupInput {
    pub(super) fn subquery(input: NodeIndex) -> Box<Self> {
        Self::new(vec![input], None)
    }

    pub(super) fn new(inputs: Vec<NodeIndex>, matchers: Option<Vec<Matcher>>) -> Box<Self> {
        Box::new(Self {
            inputs,
            matchers,
            selection: Selection::default(),
            time: None,
            bare_scans: None,
            has_brackets: false,
            has_offset: false,
            is_closed: false,
        })
    }

    /// Whether it is a selector that brackets may still follow.
    pub(super) fn is_bare_selector(&self) -> bool {
        self.matchers.is_some()
            && !self.has_brackets
            && !self.has_offset
            && !self.is_closed
            && self.selection.at.is_none()
            && self.time.is_none()
    }
}

/// A rollup whose input and selection are still to be set, by [`QueryTranslator::rollup_over`].
pub(super) fn without_input(function: Function) -> Rollup {
    Rollup::new(function, NodeIndex::default(), Selection::default(), Vec::new())
}

impl QueryTranslator<'_> {
    /// The node that answers a whole query.
    pub(super) fn root(&mut self, term: Term) -> Result<NodeIndex> {
        let takes_any = self.builder.takes_any_result_type && self.is_promql();
        match term.form {
            Form::RollupInput(selected) if takes_any && selected.has_brackets => {
                if let Some(modifier) = selected.selection.modifier {
                    let reason =
                        format!("a range that is {modifier} must be passed to a function such as rate");
                    return Err(self.query.error(&term.span, reason));
                }
                let rollup =
                    Rollup::new(Function::LastOverTime, selected.inputs[0], selected.selection, Vec::new());
                self.add(&term.span, Op::Rollup(Rollup { raw: true, ..rollup }))
            }
            Form::Text(text) if takes_any => self.add(&term.span, Op::Text(text)),
            Form::Text(_) if !self.is_promql() => self.empty_series(&term.span),
            _ => self.node(term),
        }
    }

    /// The term as a scalar or vector.
    pub(super) fn node(&mut self, term: Term) -> Result<NodeIndex> {
        match term.form {
            Form::Node(node) | Form::Number(node) | Form::Union(node) => Ok(node),
            Form::RollupInput(selected) if self.is_promql() && selected.has_brackets => {
                Err(self.query.error(
                    &term.span,
                    "expected a scalar or a vector, found a range; pass it to a function such as rate",
                ))
            }
            Form::RollupInput(selected) if self.is_promql() => {
                self.instant(Function::InstantSelector, *selected, &term.span)
            }
            Form::RollupInput(mut selected) => {
                // To MetricsQL, `m[w:s]` is a subquery only as the argument of a rollup. Here it is `m[w]`.
                if let Some(scans) = selected.bare_scans.take() {
                    selected.inputs = scans;
                    selected.selection.step = None;
                }
                let op = self.rollup_over(without_input(Function::DefaultRollup), *selected, &term.span)?;
                self.add(&term.span, op)
            }
            Form::Text(_) | Form::Texts(_) | Form::Matchers(_) => {
                Err(self.query.error(&term.span, "expected a scalar or a vector, found a string"))
            }
        }
    }

    /// A PromQL function of a selector's newest sample within the lookback.
    pub(super) fn instant(
        &mut self,
        function: Function,
        selected: RollupInput,
        span: &TextSpan,
    ) -> Result<NodeIndex> {
        let selection = Selection {
            window: Some(Duration::Fixed(self.builder.lookback_ms)),
            lookback_ms: None,
            ..selected.selection
        };
        self.add(span, Op::Rollup(Rollup::new(function, selected.inputs[0], selection, Vec::new())))
    }

    pub(super) fn vector(&mut self, term: Term) -> Result<NodeIndex> {
        self.of_kind(term, NodeKind::Vector)
    }

    pub(super) fn scalar(&mut self, term: Term) -> Result<NodeIndex> {
        self.of_kind(term, NodeKind::Scalar)
    }

    /// MetricsQL has no scalar type, so there either kind serves as the other.
    fn of_kind(&mut self, term: Term, wanted: NodeKind) -> Result<NodeIndex> {
        let span = term.span.clone();
        let input = self.node(term)?;
        match self.builder.kinds[input] {
            kind if kind == wanted => Ok(input),
            kind if self.is_promql() => {
                Err(self.query.error(&span, format!("expected {wanted}, found {kind}")))
            }
            NodeKind::Scalar => self.add(&span, Op::ToVector { input }),
            _ => self.add(&span, Op::ToScalar { input, exactly_one: true }),
        }
    }

    pub(super) fn text(&self, term: Term) -> Result<String> {
        match term.form {
            Form::Text(text) => Ok(text),
            _ => Err(self.query.error(&term.span, "expected a string")),
        }
    }

    /// The value of a term that is nothing but written numbers.
    pub(super) fn written_number(&self, term: &Term) -> Option<f64> {
        match term.form {
            Form::Number(node) => self.constant(node),
            _ => None,
        }
    }

    /// The value of a node that is a number.
    pub(super) fn constant(&self, node: NodeIndex) -> Option<f64> {
        self.builder.nodes[node].op.constant()
    }
}
