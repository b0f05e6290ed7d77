//! What an operator knows beside its inputs.

use std::ops::Range;

use windrow_kernels::histogram::Note;
use windrow_kernels::{Dialect, Grid, Mode};

use crate::error::Result;
use crate::exec::context::Context;
use crate::plan::NodeIndex;
use crate::series::{Matrix, Presence, Span};

/// The run's context, with the dialect and the grid of the task that is computed.
#[derive(Clone, Copy)]
pub(in crate::exec) struct TaskContext<'a> {
    pub(in crate::exec) context: Context<'a>,
    pub(in crate::exec) dialect: Dialect,
    pub(in crate::exec) grid: Grid,
    /// Whether the result must say where its series are listed.
    pub(super) needs_listing: bool,
}

impl<'a> TaskContext<'a> {
    /// The context for the node at `position`, on `grid`.
    pub(in crate::exec) fn new(context: Context<'a>, position: NodeIndex, grid: Grid) -> Self {
        Self { context, dialect: context.plan.nodes[position].dialect, grid, needs_listing: false }
    }

    pub(in crate::exec) fn is_promql(&self) -> bool {
        self.dialect == Dialect::PromQl
    }

    /// Whether each point is a MetricsQL query of its own.
    pub(super) fn is_per_point(&self) -> bool {
        !self.is_promql() && self.context.query.mode == Mode::PerPoint
    }

    /// The points of each query that meets `span`: all of the grid, or in the per-point mode each by itself.
    pub(super) fn queries(&self, span: Span) -> impl Iterator<Item = Range<usize>> + use<> {
        let (points, len) = if self.is_per_point() {
            (span.points(), 1)
        } else {
            (0..self.grid.points(), self.grid.points())
        };
        points.step_by(len).map(move |first| first..first + len)
    }

    /// Gives `result` the `listing`, if the task needs one.
    pub(super) fn list<L: IntoIterator<Item = Presence>>(
        &self,
        mut result: Matrix,
        listing: impl FnOnce() -> L,
    ) -> Matrix {
        if self.needs_listing {
            result.set_listing(listing());
        }
        result
    }

    /// Warns if `input` has histograms, for an operator that reads only its floats.
    pub(super) fn ignore_histograms(self, input: &Matrix) {
        if input.has_histograms() {
            self.context.report.note(Note::HistogramsIgnored);
        }
    }

    /// Copies `rows` of `input`. Given a position in `rows` and the number of a word, `mask` tells which
    /// points.
    pub(super) fn take_rows(
        self,
        input: &Matrix,
        rows: &[u32],
        mask: impl Fn(usize, usize) -> u64 + Sync,
    ) -> Result<Matrix> {
        let source = |nth: usize| input.mixed_row(rows[nth] as usize);
        self.context.map_mixed_rows(
            input.labels.take(rows, |_| true),
            self.grid,
            |nth| source(nth).span(),
            |nth, mut out| out.copy_where(source(nth), |word| mask(nth, word)),
        )
    }
}
