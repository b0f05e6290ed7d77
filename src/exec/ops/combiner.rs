//! Applying an operator to the points of two series.

use windrow_kernels::histogram::{Note, Value};
use windrow_kernels::pointwise;

use super::task::TaskContext;
use crate::error::{Error, Result};
use crate::labels::LabelTable;
use crate::plan::{Binary, Check, Float, NodeKind, Op};
use crate::series::{Matrix, MixedRow, MixedRowMut, Row, RowBuffer, RowMut, Span, points_in};

/// How the points of two matched series are combined.
#[derive(Clone, Copy)]
pub(in crate::exec) struct Combiner {
    pub(super) kernel: pointwise::Binary,
    check: Option<Check>,
}

impl Combiner {
    pub(in crate::exec) fn new(task: TaskContext<'_>, binary: &Binary) -> Self {
        let plan = task.context.plan;
        // In MetricsQL, the holes that a comparison of vectors leaves are no NaNs to the next comparison.
        let follows_comparison = binary.operator.is_comparison()
            && plan.kinds[binary.right] == NodeKind::Vector
            && matches!(&plan.nodes[binary.right].op, Op::Binary(inner) if inner.operator.is_comparison());
        let reads_holes = !task.is_promql() && binary.reads_holes() && !follows_comparison;
        // PromQL fills only a series that has no partner.
        let written = |fill: Option<Float>| match fill {
            Some(Float(value)) if !task.is_promql() && !value.is_nan() => Some(value),
            _ => None,
        };
        let kernel = pointwise::Binary {
            operator: binary.operator,
            dialect: task.dialect,
            filters: binary.filters(),
            keeps_right: task.is_promql() && plan.kinds[binary.left] == NodeKind::Scalar,
            fill: [
                written(binary.matching.fill_left),
                written(binary.matching.fill_right).or(reads_holes.then_some(f64::NAN)),
            ],
            backend: task.context.backend,
        };
        Self { kernel, check: binary.check }
    }

    /// Where the result of two rows with these spans may have points.
    #[inline]
    pub(in crate::exec) fn span(&self, left: Span, right: Span) -> Span {
        match self.kernel.fill {
            [None, None] => left.intersection(right),
            [None, Some(_)] => left,
            [Some(_), None] => right,
            [Some(_), Some(_)] => left.hull(right),
        }
    }

    /// A row for each of `labels`, from its left and right `operands`.
    pub(super) fn map_rows<'a>(
        &self,
        task: TaskContext<'_>,
        labels: LabelTable,
        operands: impl Fn(usize) -> [MixedRow<'a>; 2] + Sync,
    ) -> Result<Matrix> {
        let span = |row| {
            let [left, right] = operands(row);
            self.span(left.span(), right.span())
        };
        task.context.map_mixed_rows(labels, task.grid, span, |row, out| {
            let [left, right] = operands(row);
            self.apply(left, right, out)
        })
    }

    /// Writes the result at the span of `out`.
    #[inline]
    pub(in crate::exec) fn apply(
        &self,
        left: MixedRow<'_>,
        right: MixedRow<'_>,
        out: MixedRowMut<'_>,
    ) -> Result<()> {
        self.apply_where(left, right, |_| u64::MAX, out)
    }

    /// Writes the result only at the points that `mask` selects. It gives the bits of 64 points, by the
    /// number of their word.
    #[inline]
    pub(super) fn apply_where(
        &self,
        left: MixedRow<'_>,
        right: MixedRow<'_>,
        mask: impl Fn(usize) -> u64,
        mut out: MixedRowMut<'_>,
    ) -> Result<()> {
        let span = out.floats.span();
        self.apply_to_floats(left.floats, right.floats, out.floats.within(span))?;
        out.floats.retain(&mask);
        let pointwise::Binary { operator, filters, fill, .. } = self.kernel;
        if operator.is_trim()
            && span.words().any(|word| left.floats.word(word) & right.floats.word(word) != 0)
        {
            out.calculator.notes.add(Note::InvalidOperands);
        }
        if !left.has_histograms() && !right.has_histograms() {
            return Ok(());
        }
        for word in span.words() {
            let with_histogram = left.histogram_word(word) | right.histogram_word(word);
            for point in points_in(word, with_histogram & mask(word)) {
                let left = left.get(point).or(fill[0].map(Value::Float));
                let right = right.get(point).or(fill[1].map(Value::Float));
                if let Some((left, right)) = left.zip(right) {
                    out.set_with(point, |calculator| Ok(calculator.apply(operator, filters, left, right)))?;
                }
            }
        }
        Ok(())
    }

    fn apply_to_floats(&self, left: Row<'_>, right: Row<'_>, out: RowMut<'_>) -> Result<()> {
        let [left_copy, right_copy] = &mut <[RowBuffer; 2]>::default();
        let left = left.on(out.span(), left_copy);
        let right = right.on(out.span(), right_copy);
        let mut out = out.into_points();
        self.kernel.apply(left, right, out.reborrow())?;
        let Some(check) = self.check else {
            return Ok(());
        };
        let fails = |&(point, result): &(usize, f64)| {
            let is_finite =
                [left.get(point), right.get(point), Some(result)].into_iter().flatten().all(f64::is_finite);
            !is_finite || (check == Check::Normal && !result.is_normal())
        };
        match out.as_points().present().find(fails) {
            Some((_, result)) => Err(Error::Value(format!(
                "the plan's checked `{}` met a value out of range, and gave {result}",
                self.kernel.operator
            ))),
            None => Ok(()),
        }
    }
}
