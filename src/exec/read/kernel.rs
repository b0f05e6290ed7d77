//! From a rollup task to a *kernel*: the rollup of `windrow_kernels` that does its arithmetic.

use windrow_kernels::{Dialect, Function, Grid, Parameter, TimeUnit};

use crate::error::Result;
use crate::exec::context::Context;
use crate::exec::ops;
use crate::labels::goes_with_name;
use crate::plan::Rollup;
use crate::plan::lower::{Task, TaskId};
use crate::plan::reach::Timing;
use crate::series::Matrix;

/// A task's rollup, ready for samples in any unit.
pub(in crate::exec) struct Kernel {
    pub(super) task: TaskId,
    pub(super) dialect: Dialect,
    pub(in crate::exec) grid: Grid,
    pub(super) settings: KernelSettings,
    /// Built for the unit of the last batch.
    pub(in crate::exec) rollup: windrow_kernels::Rollup,
}

/// All that is needed to build a kernel but the unit of the samples.
pub(super) struct KernelSettings {
    pub(super) op: Rollup,
    pub(super) timing: Timing,
    parameters: Vec<Parameter>,
    subquery_grid: Option<Grid>,
}

impl Kernel {
    pub(super) fn new(
        context: Context<'_>,
        task: &Task,
        op: Rollup,
        parameters: &[&Matrix],
        subquery_grid: Option<Grid>,
    ) -> Result<Self> {
        if let (Function::QuantileOverTime, [quantiles]) = (op.function, parameters) {
            ops::warn_of_bad_quantile(context, quantiles);
        }
        let dialect = context.plan.nodes[task.node].dialect;
        let settings = KernelSettings {
            timing: Timing::new(context.query, &op.selection, dialect, task.grid)?,
            parameters: parameters.iter().map(|scalar| ops::numbers(scalar).into()).collect(),
            subquery_grid,
            op,
        };
        let rollup = settings.build(context, TimeUnit::Milliseconds)?;
        Ok(Self { task: task.id, dialect, grid: task.grid, settings, rollup })
    }

    /// The kernel of a subquery over points on the grid `inner`. Its parameters must be plain numbers.
    pub(in crate::exec) fn of_constants(
        context: Context<'_>,
        task: &Task,
        op: Rollup,
        inner: Grid,
    ) -> Result<Self> {
        let parameters =
            op.parameters.iter().map(|&node| ops::compute(context, node, task.grid, false, Vec::new()));
        let parameters = parameters.collect::<Result<Vec<_>>>()?;
        Self::new(context, task, op, &parameters.iter().collect::<Vec<_>>(), Some(inner))
    }

    /// The same rollup within another query, for samples in `unit`. Its parameters must be plain numbers.
    pub(in crate::exec) fn for_query(
        &self,
        context: Context<'_>,
        timing: Timing,
        subquery_grid: Option<Grid>,
        unit: TimeUnit,
    ) -> Result<windrow_kernels::Rollup> {
        let op = self.settings.op.clone();
        let constants = op.parameters.iter().filter_map(|&node| context.plan.constant(node));
        let parameters = constants.map(Parameter::from).collect();
        KernelSettings { op, timing, parameters, subquery_grid }.build(context, unit)
    }

    pub(super) fn set_unit(&mut self, context: Context<'_>, unit: TimeUnit) -> Result<()> {
        if self.rollup.unit() != unit {
            self.rollup = self.settings.build(context, unit)?;
        }
        Ok(())
    }

    /// Whether results have this label of the series that they come from.
    pub(in crate::exec) fn keeps(&self, name: &str) -> bool {
        !goes_with_name(self.dialect, name) || self.settings.op.keeps_name(self.dialect)
    }
}

impl KernelSettings {
    fn build(&self, context: Context<'_>, unit: TimeUnit) -> Result<windrow_kernels::Rollup> {
        let mut builder = self.timing.kernel(&self.op, unit)?;
        for parameter in &self.parameters {
            builder = builder.parameter(parameter.clone());
        }
        if let Some(grid) = self.subquery_grid {
            builder = builder.subquery(grid);
        }
        let stop = context.workers.stop.clone();
        Ok(builder.backend(context.backend).interrupt(move || stop.check().is_err()).build()?)
    }
}
