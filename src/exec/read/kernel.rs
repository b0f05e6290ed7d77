//! From a rollup node and its grid to a kernel.

use std::ops::RangeInclusive;

use windrow_kernels::{Dialect, Function, Grid, Parameter, Signature, TimeUnit};

use super::to_ticks;
use crate::error::{Result, TIME_OVERFLOW};
use crate::exec::schedule::Task;
use crate::exec::{Context, ops};
use crate::labels::goes_with_name;
use crate::plan::{At, Duration, Finish, Op, PREVIOUS_SAMPLE_MS, Plan, Rollup, Selection, StateKind};
use crate::series::Matrix;
use crate::time::{align_down, align_up};

/// A [`Selection`] with the query's step and bounds put in, in milliseconds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Times {
    window: Option<i64>,
    offset: i64,
    at: Option<i64>,
    step: i64,
}

impl Times {
    fn resolve(context: &Context<'_>, selection: &Selection, dialect: Dialect, grid: Grid) -> Result<Self> {
        let step_ms = context.step_ms(dialect, grid);
        let resolve =
            |duration: &Duration| duration.resolve(step_ms, context.query.end() - context.query.start());
        let written = |duration: &Option<Duration>| -> Result<Option<i64>> {
            Ok(duration
                .as_ref()
                .map(resolve)
                .transpose()?
                .filter(|&ms| dialect == Dialect::PromQl || ms != 0))
        };
        let bounds = if dialect == Dialect::PromQl { context.query } else { grid };
        let at = selection.at.map(|at| match at {
            At::Start => bounds.start(),
            At::End => bounds.end(),
            At::Time(ms) => ms,
        });
        Ok(Self {
            window: written(&selection.window)?,
            offset: resolve(&selection.offset)?,
            at,
            step: written(&selection.step)?.unwrap_or(step_ms),
        })
    }
}

/// The grid that a subquery evaluates its input on. `None` if that has no point.
pub(in crate::exec) fn subquery_grid(
    context: &Context<'_>,
    rollup: &Rollup,
    dialect: Dialect,
    grid: Grid,
) -> Result<Option<Grid>> {
    let Times { window, offset, at, step } = Times::resolve(context, &rollup.selection, dialect, grid)?;
    Grid::new(0, 0, step)?;
    let bounds = || {
        let moved = |time: i64| at.unwrap_or(time).checked_sub(offset);
        let start = moved(grid.start())?.checked_sub(window.unwrap_or(0))?;
        if dialect == Dialect::PromQl {
            return align_up(start.checked_add(1)?, step)
                .zip(align_down(moved(grid.times().next_back()?)?, step));
        }
        let ahead = if rollup.function == Function::RollupCandlestick { grid.step() } else { 0 };
        let (start, end) = (
            start.checked_add(ahead)?.checked_sub(step)?.checked_sub(PREVIOUS_SAMPLE_MS)?,
            moved(grid.end())?.checked_add(ahead)?,
        );
        align_down(start, step).zip(align_up(end.checked_add(step)?, step))
    };
    let (start, end) = bounds().ok_or(TIME_OVERFLOW)?;
    Ok((start <= end).then(|| Grid::new(start, end, step)).transpose()?)
}

/// With raw data at hand, an exact function of panes, or of a single segment, is a plain rollup.
pub(in crate::exec) fn finish_as_rollup(plan: &Plan, finish: &Finish) -> Option<Rollup> {
    let (&[segment], None) = (&finish.segments[..], &finish.grouping) else {
        return None;
    };
    let Op::Segment { input, state: StateKind::Exact(_), window_ms, offset_ms } = plan.nodes[segment].op
    else {
        return None;
    };
    let is_shared_at_query_time = || {
        let merges_it = |op: &Op| matches!(op, Op::Finish(other) if other.segments.len() > 1 && other.segments.contains(&segment));
        plan.scan_of(segment) == Some(input) && plan.nodes.iter().any(|node| merges_it(&node.op))
    };
    let selection = Selection::window_ms(window_ms).offset_ms(offset_ms);
    Some(Rollup::new(finish.function, plan.scan_of(segment)?, selection, finish.parameters.clone()))
        .filter(|_| !is_shared_at_query_time())
}

/// A task's rollup, ready for samples in any unit.
pub(super) struct Kernel {
    pub(super) task: usize,
    pub(super) op: Rollup,
    pub(super) dialect: Dialect,
    pub(super) grid: Grid,
    pub(super) times: Times,
    parameters: Vec<Parameter>,
    inner_grid: Option<Grid>,
    reach_ms: RangeInclusive<i64>,
    /// For the unit of the last batch.
    pub(super) rollup: windrow_kernels::Rollup,
    unit: TimeUnit,
}

impl Kernel {
    pub(super) fn new(
        context: &Context<'_>,
        task: usize,
        of: &Task,
        op: Rollup,
        parameters: &[&Matrix],
        subquery: Option<&Matrix>,
    ) -> Result<Self> {
        let (dialect, grid, unit) = (context.plan.nodes[of.node].dialect, of.grid, TimeUnit::Milliseconds);
        if op.function == Function::QuantileOverTime {
            parameters.iter().for_each(|quantiles| ops::warn_of_bad_quantile(context, quantiles));
        }
        let times = Times::resolve(context, &op.selection, dialect, grid)?;
        let parameters: Vec<Parameter> =
            parameters.iter().map(|scalar| ops::numbers(scalar).into()).collect();
        let inner_grid = subquery.map(Matrix::grid);
        let rollup = build(context, &op, dialect, grid, times, &parameters, inner_grid, unit)?;
        // A PromQL window is open at its start, and samples in finer units may lie just after that.
        let reach_ms = rollup.reach().start() - i64::from(dialect == Dialect::PromQl)..=*rollup.reach().end();
        Ok(Self { task, op, dialect, grid, times, parameters, inner_grid, reach_ms, rollup, unit })
    }

    pub(super) fn set_unit(&mut self, context: &Context<'_>, unit: TimeUnit) -> Result<()> {
        if std::mem::replace(&mut self.unit, unit) != unit {
            self.rollup = build(
                context,
                &self.op,
                self.dialect,
                self.grid,
                self.times,
                &self.parameters,
                self.inner_grid,
                unit,
            )?;
        }
        Ok(())
    }

    pub(super) fn signature(&self) -> &'static Signature {
        self.rollup.signature()
    }

    pub(super) fn reach_ms(&self) -> RangeInclusive<i64> {
        self.reach_ms.clone()
    }

    /// Whether results have a label of the series that they come from.
    pub(super) fn keeps(&self, name: &str) -> bool {
        !goes_with_name(self.dialect, name) || self.op.keep_name || self.signature().keeps_name()
    }
}

#[allow(clippy::too_many_arguments, reason = "they are a `Kernel`'s fields, before there is one")]
fn build(
    context: &Context<'_>,
    op: &Rollup,
    dialect: Dialect,
    grid: Grid,
    times: Times,
    parameters: &[Parameter],
    inner_grid: Option<Grid>,
    unit: TimeUnit,
) -> Result<windrow_kernels::Rollup> {
    let ticks = |ms: i64| to_ticks(ms, unit);
    let grid = Grid::new(ticks(grid.start())?, ticks(grid.end())?, ticks(grid.step())?)?;
    let mut builder = op
        .kernel(dialect, grid, times.window.map(ticks).transpose()?)
        .unit(unit)
        .offset(ticks(times.offset)?);
    builder = parameters.iter().cloned().fold(builder, |builder, parameter| builder.parameter(parameter));
    if let Some(at) = times.at {
        builder = builder.at(ticks(at)?);
    }
    if let Some(lookback) = op.selection.lookback_ms.filter(|_| !op.is_instant(dialect)) {
        builder = builder.lookback(ticks(lookback)?);
    }
    if let Some(inner_grid) = inner_grid {
        builder = builder.subquery(inner_grid);
    }
    let stop = context.executor.stop.clone();
    Ok(builder
        .mode(context.mode)
        .backend(context.backend())
        .interrupt(move || stop.check().is_err())
        .build()?)
}
