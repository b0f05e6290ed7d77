//! The state of a translation: the query, and the plan that its nodes are added to.

use windrow_kernels::Dialect;

use crate::compile::syntax::QueryText;
use crate::error::{Result, TextSpan};
use crate::plan::{Float, NodeIndex, Op, PlanBuilder};

pub(super) struct QueryTranslator<'a> {
    pub(super) query: QueryText<'a>,
    pub(super) builder: &'a mut PlanBuilder,
}

impl QueryTranslator<'_> {
    pub(super) fn is_promql(&self) -> bool {
        self.builder.dialect == Dialect::PromQl
    }

    /// Adds a node for the text at `span`.
    pub(super) fn add(&mut self, span: &TextSpan, op: Op) -> Result<NodeIndex> {
        self.query.locate(span, self.builder.add(op))
    }

    pub(super) fn number(&mut self, span: &TextSpan, value: f64) -> Result<NodeIndex> {
        self.add(span, Op::Number(Float(value)))
    }
}
