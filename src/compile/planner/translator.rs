//! The state of a translation, and the nodes that several operators add.

use std::collections::HashMap;

use windrow_kernels::{Dialect, Function};

use super::file::{Json, Node};
use super::rows::{Rows, Stretch};
use crate::error::Result;
use crate::labels::Grouping;
use crate::plan::{Aggregation, Op, PlanBuilder, Rollup, Vector};

/// The plan so far, and what each of the planner's nodes has become.
pub(super) struct Translator<'a> {
    pub(super) builder: PlanBuilder,
    /// By the planner's ids.
    done: HashMap<usize, (&'a Node, Rows)>,
}

impl<'a> Translator<'a> {
    pub(super) fn new() -> Self {
        Self { builder: PlanBuilder::new(Dialect::PromQl), done: HashMap::new() }
    }

    /// Notes what `node` gives, for the nodes that read it.
    pub(super) fn record(&mut self, node: &'a Node, rows: Rows) {
        self.done.insert(node.id, (node, rows));
    }

    /// The node with this id, and what it gives.
    pub(super) fn input(&self, id: Json<'_>) -> Result<(&'a Node, &Rows)> {
        let (node, rows) = self.done.get(&id.position()?).ok_or_else(|| id.invalid())?;
        Ok((node, rows))
    }

    /// The input that `operator` calls `key`, which must give values.
    pub(super) fn vector(&self, operator: Json<'_>, key: &'static str) -> Result<(&'a Node, usize)> {
        let (node, rows) = self.input(operator.get(key)?)?;
        Ok((node, rows.clone().into_vector()?))
    }

    pub(super) fn rollup(
        &mut self,
        function: Function,
        window: &Stretch,
        parameters: &[f64],
    ) -> Result<usize> {
        let parameters = self.numbers(parameters)?;
        self.builder.add(Op::Rollup(Rollup::new(
            function,
            window.input,
            window.selection.clone(),
            parameters,
        )))
    }

    pub(super) fn numbers(&mut self, numbers: &[f64]) -> Result<Vec<usize>> {
        numbers.iter().map(|&number| Ok(self.builder.number(number)?.0)).collect()
    }

    /// An aggregation across series.
    pub(super) fn across(
        &mut self,
        function: Aggregation,
        grouping: &Grouping,
        input: usize,
        parameter: Option<f64>,
    ) -> Result<usize> {
        let parameter = parameter.map(|number| self.builder.number(number)).transpose()?;
        Ok(self.builder.aggregate(function, grouping.clone(), Vector(input), parameter)?.0)
    }
}
