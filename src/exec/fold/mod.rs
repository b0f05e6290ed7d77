//! *Folding*: aggregating series as they are produced, so that memory is groups × points.
//!
//! `sum by (job)` does not need its input as a matrix. It needs one *accumulator* per group, which holds a
//! running state at each point. The series of a group are its *members*. Each is added to the accumulator,
//! and can then be forgotten.
//!
//! Float addition depends on its order, so threads may not simply take any members. A member's *ordinal* is
//! the number of members that its group had before it. Members are cut into *sum blocks* at fixed ordinals.
//! Each block is added up from nothing, and the blocks are merged in order into the group's *total*. So
//! neither threads nor batches can change the bits.
//!
//! ```text
//! One group of 13 members, which come in two batches: 0 to 9, and 10 to 12.
//!
//! ordinals   0 1 2 3 | 4 5 6 7 | 8 9 10 11 | 12
//! blocks        a         b          c        d
//!
//! batch 1    builds a and b, perhaps side by side, and begins c      total: a + b        open: c
//! batch 2    goes on with c, and begins d                            total: (a + b) + c  open: d
//! finish     merges the open block                                   total: ((a + b) + c) + d
//! ```
//!
//! The caller supplies a [`Feed`], which adds one block's members to an accumulator. A feed may evaluate the
//! rollup as it goes, so that a series' results never reach a matrix.
//!
//! `group` holds the state of one group and cuts its blocks. `adder` shares the groups of a batch between
//! threads.

mod adder;
mod group;

use std::ops::Range;

use windrow_kernels::{Dialect, Grid};

use self::adder::{AccumulatorSpec, BatchAdder, Feed};
use self::group::GroupState;
pub(super) use self::group::SumBlock;
use super::accumulate::add_row;
use super::context::Context;
use super::histograms::HistogramRows;
use super::totals::Totals;
use crate::error::Result;
use crate::labels::{Grouping, Groups, LabelIndex, LabelTable};
use crate::plan::Op;
use crate::series::{Matrix, Span};

/// Series that are neighbours in memory are mostly in different groups, so going through one group after
/// another would visit each page once per group. They are therefore added in sub-batches of this many,
/// provided that the states of all groups stay in the cache from one sub-batch to the next.
const SUB_BATCH_SERIES: usize = 1 << 14;

/// The most groups × points whose states are taken to stay in the cache.
const CACHED_POINTS: usize = 1 << 16;

/// In a result with more points than this, each group stores only its span.
const LARGE_RESULT_POINTS: usize = 1 << 20;

/// A group holds its total and its open block.
const ACCUMULATORS_PER_GROUP: usize = 2;

/// A batch of series to add. A *member* is a position in `rows`.
pub(super) struct FoldInput<'a> {
    pub(super) labels: &'a LabelTable,
    pub(super) rows: &'a [u32],
    /// Whether a label is still there when a series is added. A rollup may have dropped the metric name.
    pub(super) keeps: &'a dyn Fn(&str) -> bool,
    /// Where a member may have points.
    pub(super) span: &'a dyn Fn(u32) -> Span,
    /// Samples and points to get through for one series.
    pub(super) work_each: usize,
    /// Whether no other batch comes before or after. Each group may then be finished as soon as it is added
    /// up, and its state need not be kept.
    pub(super) is_only_batch: bool,
}

/// An aggregation that is under way: its groups so far, and the state of each.
pub(super) struct Fold {
    spec: AccumulatorSpec,
    grouping: Grouping,
    /// The labels of each of `groups`.
    labels: LabelIndex,
    groups: Vec<GroupState>,
    /// Set if all series came at once, and no state had to be kept.
    result: Option<Matrix>,
}

impl Fold {
    /// `None` unless `op` is an aggregation that can be folded.
    pub(super) fn new(op: &Op, dialect: Dialect, grid: Grid) -> Option<Self> {
        let Op::Aggregate(aggregate) = op else {
            return None;
        };
        Some(Self {
            spec: AccumulatorSpec { reducer: aggregate.function.reducer()?, dialect, grid },
            grouping: aggregate.grouping.clone(),
            labels: LabelIndex::default(),
            groups: Vec::new(),
            result: None,
        })
    }

    /// Aggregates a matrix that has all the series.
    pub(super) fn aggregate(mut self, context: Context<'_>, matrix: &Matrix) -> Result<Matrix> {
        self.add_rows(context, matrix, true)?;
        self.finish(context)
    }

    /// Adds the rows of a matrix, which more may follow.
    pub(super) fn add_matrix(&mut self, context: Context<'_>, matrix: &Matrix) -> Result<()> {
        self.add_rows(context, matrix, false)
    }

    fn add_rows(&mut self, context: Context<'_>, matrix: &Matrix, is_only_batch: bool) -> Result<()> {
        let input = FoldInput {
            labels: &matrix.labels,
            rows: &matrix.labels.all_rows(),
            keeps: &|_| true,
            span: &|member| matrix.mixed_row(member as usize).span(),
            work_each: matrix.points_each(),
            is_only_batch,
        };
        self.add(context, &input, &|block, accumulator, _| {
            for row in matrix.mixed_rows_at(block.members()) {
                add_row(context, accumulator, row)?;
            }
            Ok(())
        })
    }

    /// Adds the series of `input` to their groups, through `feed`.
    pub(super) fn add(&mut self, context: Context<'_>, input: &FoldInput<'_>, feed: &Feed<'_>) -> Result<()> {
        let is_key = |name: &str| self.grouping.keeps(name) && (input.keeps)(name);
        let batch_groups = Groups::of(input.labels, input.rows, is_key);
        let keys = input.labels.take(&batch_groups.first_rows, is_key);
        let spec = self.spec;
        let adder_of = |sub_batch: Range<usize>| BatchAdder {
            context,
            spec,
            feed,
            members: batch_groups.members_in(sub_batch),
            work_each: input.work_each,
            histograms: HistogramRows::default(),
        };
        let len = input.rows.len();
        let result_points = batch_groups.len().saturating_mul(spec.grid.points());
        let sub_batch_len = if result_points <= CACHED_POINTS { SUB_BATCH_SERIES } else { len.max(1) };

        // All series come at once, so a thread holds only the group that it is working on.
        if input.is_only_batch && len <= sub_batch_len {
            let open_groups = context.workers.threads().min(len);
            context.memory.reserve(ACCUMULATORS_PER_GROUP * open_groups, spec.bytes())?;
            let adder = adder_of(0..len);
            let result = if result_points > LARGE_RESULT_POINTS {
                let span = |members: &[u32]| Span::around(members.iter().map(|&member| (input.span)(member)));
                let spans: Vec<Span> = adder.members.iter().map(span).collect();
                context.matrix(keys, spec.grid, &spans)?
            } else {
                context.dense_matrix(keys, spec.grid)?
            };
            return adder.finish_to(self.result.insert(result));
        }

        // The states of the batch's groups are taken out in the batch's order, continued, and put back.
        let positions: Vec<usize> =
            (0..keys.len()).map(|key| self.labels.intern(keys.row(key).iter()) as usize).collect();
        let new_groups = self.labels.len() - self.groups.len();
        context.memory.reserve(ACCUMULATORS_PER_GROUP * new_groups, spec.bytes())?;
        self.groups.resize_with(self.labels.len(), GroupState::default);
        let mut states: Vec<GroupState> =
            positions.iter().map(|&position| std::mem::take(&mut self.groups[position])).collect();
        for first in (0..len).step_by(sub_batch_len) {
            adder_of(first..len.min(first + sub_batch_len)).add_to(&mut states)?;
        }
        for (position, state) in positions.into_iter().zip(states) {
            self.groups[position] = state;
        }
        Ok(())
    }

    pub(super) fn finish(mut self, context: Context<'_>) -> Result<Matrix> {
        match self.result.take() {
            Some(result) => Ok(result),
            None => self.into_totals()?.finish(context),
        }
    }

    /// The state of each group. No input may have been [the only batch](FoldInput::is_only_batch).
    pub(super) fn into_totals(self) -> Result<Totals> {
        let AccumulatorSpec { reducer, dialect, grid } = self.spec;
        let mut accumulators = Vec::with_capacity(self.groups.len());
        for mut group in self.groups {
            group.close_block(&mut Vec::new())?;
            accumulators.extend(group.total);
        }
        Ok(Totals { reducer, dialect, grid, labels: self.labels, accumulators })
    }
}
