//! One function of segments: merging their states at each point, and reading the result from the merge.

use std::borrow::Cow;
use std::ops::Range;

use windrow_kernels::histogram::{Calculator, Value};
use windrow_kernels::pane::{Pane, PaneState, Span};
use windrow_kernels::{Dialect, Function, Grid, TimeUnit};

use super::reader::TaskOutput;
use crate::error::Result;
use crate::exec::context::Context;
use crate::exec::state::MergeableState;
use crate::labels::{Grouping, LabelIndex, LabelTable, goes_with_name};
use crate::plan::StateKind;
use crate::plan::lower::TaskId;
use crate::series::{Matrix, MixedRowMut, RowsMut};
use crate::time::to_ticks;

/// One series' state in one segment, at each point.
pub(super) type SegmentStates = Vec<Pane<MergeableState>>;

/// How a finish task turns the states of a series into points.
pub(super) struct FinishFormula {
    pub(super) function: Function,
    pub(super) grid: Grid,
    /// The positions of its segments among those of the pass, oldest first.
    pub(super) segments: Vec<usize>,
    /// The whole window, in milliseconds from the evaluation time.
    pub(super) window: Range<i64>,
    /// The parameters at each point.
    pub(super) parameters: Vec<Vec<f64>>,
}

impl FinishFormula {
    pub(super) fn write(
        &self,
        states: &[SegmentStates],
        unit: TimeUnit,
        mut out: MixedRowMut<'_>,
    ) -> Result<()> {
        for point in 0..self.grid.points() {
            let window = self.whole_window(states, point)?;
            if !window.is_empty() {
                out.set_with(point, |calculator| self.read(calculator, window.state(), point, unit))?;
            }
        }
        Ok(())
    }

    /// The state of the whole window at each point.
    pub(super) fn windows(&self, states: &[SegmentStates]) -> Result<SegmentStates> {
        (0..self.grid.points()).map(|point| self.whole_window(states, point).map(Cow::into_owned)).collect()
    }

    #[inline]
    fn whole_window<'a>(
        &self,
        states: &'a [SegmentStates],
        point: usize,
    ) -> Result<Cow<'a, Pane<MergeableState>>> {
        let mut whole = Cow::Borrowed(&states[self.segments[0]][point]);
        for &later in &self.segments[1..] {
            whole.to_mut().merge(&states[later][point])?;
        }
        Ok(whole)
    }

    #[inline]
    fn read<'a>(
        &self,
        calculator: &'a mut Calculator,
        state: &'a MergeableState,
        point: usize,
        unit: TimeUnit,
    ) -> Result<Option<Value<'a>>> {
        let time = self.grid.start() + point as i64 * self.grid.step();
        let ticks = |ms: i64| to_ticks(time + ms, unit);
        let window = Span::new(ticks(self.window.start)?, ticks(self.window.end)?, unit);
        state.read(calculator, self.function, &self.parameters[point], window, ticks(0)?)
    }
}

/// A finish task, and what it has made of the series so far.
pub(super) struct FinishTask {
    pub(super) id: TaskId,
    pub(super) formula: FinishFormula,
    /// Set if the samples of all series in a group are pooled.
    pub(super) pools: Option<PooledGroups>,
    pub(super) rows: Matrix,
    /// Whether dropping the metric name can give two series the same labels.
    pub(super) may_collide: bool,
}

/// The state of each group at each point.
pub(super) struct PooledGroups {
    grouping: Grouping,
    kind: StateKind,
    groups: LabelIndex,
    states: Vec<Vec<MergeableState>>,
}

impl PooledGroups {
    pub(super) fn new(grouping: Grouping, kind: StateKind) -> Self {
        Self { grouping, kind, groups: LabelIndex::default(), states: Vec::new() }
    }
}

impl FinishTask {
    /// The formula, and where to write the points of `rows` of `labels`, unless they are pooled.
    pub(super) fn append_rows(
        &mut self,
        context: Context<'_>,
        labels: &LabelTable,
        rows: &[u32],
    ) -> Result<(&FinishFormula, Option<RowsMut<'_>>)> {
        self.may_collide |= labels.type_and_unit().next().is_some();
        if self.pools.is_some() {
            return Ok((&self.formula, None));
        }
        let labels = labels.take(rows, |name| keeps(self.formula.function, name));
        Ok((&self.formula, Some(context.append_rows(&mut self.rows, labels)?)))
    }

    /// Merges the [`windows`](FinishFormula::windows) of a series into its group.
    pub(super) fn pool(
        &mut self,
        context: Context<'_>,
        labels: &LabelTable,
        row: u32,
        windows: &SegmentStates,
    ) -> Result<()> {
        let Some(PooledGroups { grouping, kind, groups, states }) = &mut self.pools else {
            return Ok(());
        };
        let is_key = |name: &str| keeps(self.formula.function, name) && grouping.keeps(name);
        let group = groups.intern(labels.row(row as usize).iter().filter(|(name, _)| is_key(name))) as usize;
        if group == states.len() {
            context.memory.reserve(windows.len(), size_of::<MergeableState>())?;
            states.push(vec![MergeableState::new(*kind)?; windows.len()]);
        }
        for (pool, window) in states[group].iter_mut().zip(windows) {
            pool.merge(window.state())?;
        }
        Ok(())
    }

    pub(super) fn into_output(self, context: Context<'_>) -> Result<TaskOutput> {
        let Self { formula, pools, mut rows, may_collide, .. } = self;
        if let Some(PooledGroups { groups, states, .. }) = pools {
            let span = rows.whole_span();
            rows = context.map_mixed_rows(
                groups.into_table(),
                formula.grid,
                |_| span,
                |group, mut out| {
                    for (point, state) in states[group].iter().enumerate() {
                        out.set_with(point, |calculator| {
                            formula.read(calculator, state, point, TimeUnit::Milliseconds)
                        })?;
                    }
                    Ok(())
                },
            )?;
        }
        Ok(TaskOutput::Rows { rows, may_collide })
    }
}

/// Whether the results of `function` have this label of their series.
fn keeps(function: Function, name: &str) -> bool {
    !goes_with_name(Dialect::PromQl, name)
        || Dialect::PromQl.signature(function).is_some_and(|signature| signature.keeps_name())
}
