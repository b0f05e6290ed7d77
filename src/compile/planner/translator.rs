//! The state of a translation, and the nodes that several operators add.

use std::collections::HashMap;

use windrow_kernels::{Dialect, Function};

use super::file::PlannerNode;
use super::json::JsonField;
use super::output::{NodeOutput, SampleSource};
use crate::error::Result;
use crate::labels::{Grouping, Pattern};
use crate::plan::{Aggregate, Aggregation, Float, NodeIndex, Op, PlanBuilder, Refresh, Rollup, StateKind};

/// The plan so far, and what each of the planner's nodes has become.
pub(super) struct PlannerTranslator<'a> {
    pub(super) builder: PlanBuilder,
    /// By the planner's ids.
    done: HashMap<usize, (&'a PlannerNode, NodeOutput)>,
}

impl<'a> PlannerTranslator<'a> {
    pub(super) fn new() -> Self {
        Self { builder: PlanBuilder::new(Dialect::PromQl), done: HashMap::new() }
    }

    /// Notes what `node` gives, for the nodes that read it.
    pub(super) fn record(&mut self, node: &'a PlannerNode, output: NodeOutput) {
        self.done.insert(node.id, (node, output));
    }

    /// The node with this id, and what it gives.
    pub(super) fn input(&self, id: JsonField<'_>) -> Result<(&'a PlannerNode, &NodeOutput)> {
        let (node, output) = self.done.get(&id.position()?).ok_or_else(|| id.invalid())?;
        Ok((node, output))
    }

    /// What the node with this id gives.
    pub(super) fn output_of(&self, id: JsonField<'_>) -> Result<&NodeOutput> {
        self.input(id).map(|(_, output)| output)
    }

    /// The vector that the node with this id gives. It must give values.
    pub(super) fn vector_of(&self, id: JsonField<'_>) -> Result<NodeIndex> {
        self.output_of(id)?.vector()
    }

    /// The `child` of `operator` and its vector. It must give values.
    pub(super) fn child_vector(&self, operator: JsonField<'_>) -> Result<(&'a PlannerNode, NodeIndex)> {
        let (node, output) = self.input(operator.get("child")?)?;
        Ok((node, output.vector()?))
    }

    pub(super) fn rollup(
        &mut self,
        function: Function,
        window: &SampleSource,
        parameters: &[f64],
    ) -> Result<NodeIndex> {
        let parameters = self.numbers(parameters)?;
        let rollup = Rollup::new(function, window.input, window.selection.clone(), parameters);
        self.builder.add(Op::Rollup(rollup))
    }

    pub(super) fn number(&mut self, number: f64) -> Result<NodeIndex> {
        self.builder.add(Op::Number(Float(number)))
    }

    pub(super) fn numbers(&mut self, numbers: &[f64]) -> Result<Vec<NodeIndex>> {
        numbers.iter().map(|&number| self.number(number)).collect()
    }

    /// Compiles a regular expression, and counts it towards the plan's limit.
    pub(super) fn pattern(&mut self, text: &str) -> Result<Pattern> {
        let pattern = Pattern::new(text)?;
        self.builder.patterns.count(&pattern)?;
        Ok(pattern)
    }

    /// A chain of panes over `scan`, which is kept for at least `retention_ms`.
    pub(super) fn panes(
        &mut self,
        scan: NodeIndex,
        state: StateKind,
        width_ms: i64,
        refresh: Refresh,
        retention_ms: Option<i64>,
    ) -> Result<NodeIndex> {
        let panes = self.builder.add_shared(Op::Panes { input: scan, state, width_ms }, Some(refresh))?;
        self.builder.nodes[panes].keep_for(retention_ms.unwrap_or(0));
        Ok(panes)
    }

    /// An aggregation across series.
    pub(super) fn across_series(
        &mut self,
        function: Aggregation,
        grouping: &Grouping,
        input: NodeIndex,
        parameter: Option<f64>,
    ) -> Result<NodeIndex> {
        let mut aggregate = Aggregate::new(function, input, grouping.clone());
        if let Some(number) = parameter {
            aggregate.parameter = Some(self.number(number)?);
        }
        self.builder.add(Op::Aggregate(aggregate))
    }
}
