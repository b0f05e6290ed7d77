//! Checking a rollup within a [shared subquery](crate::exec::shared_subquery) against each point's own query.

use windrow_kernels::transform::agree;
use windrow_kernels::{PointsBuffer, Rollup, Samples, Scratch};

use super::batch::Batch;
use super::kernel::Kernel;
use super::reader::{PassReader, TaskOutput};
use crate::error::Result;
use crate::exec::context::Context;
use crate::exec::fallback::FallbackPoints;
use crate::plan::lower::TaskId;
use crate::series::{RowBuffer, Span};

/// A reader that gives no output, and only finds the points that must fall back to their own queries.
pub(super) struct ComparisonReader {
    /// The rollup as the shared query evaluates it.
    kernel: Kernel,
    /// The rollup as each point's own query would evaluate it, for the unit of the last batch.
    own: Vec<Rollup>,
}

impl ComparisonReader {
    pub(super) fn new(kernel: Kernel) -> Self {
        Self { kernel, own: Vec::new() }
    }

    /// Adds to `fallbacks` the points whose own query gives other values for a series.
    fn compare(&self, samples: Samples<'_>, fallbacks: &FallbackPoints, scratch: &mut Scratch) -> Result<()> {
        let Some((&first, &last)) = samples.timestamps().first().zip(samples.timestamps().last()) else {
            return Ok(());
        };
        let Kernel { rollup, grid, .. } = &self.kernel;
        let span = Span::of(rollup.span(first..=last));
        let steady = rollup.steady(samples);
        let earliest = self.own.partition_point(|own| *own.reach().end() < first);
        let after_samples = self.own.partition_point(|own| *own.reach().start() <= last);
        let after_results =
            fallbacks.queries.partition_point(|query| query.times_read.start() <= span.times(*grid).end());
        let mut to_compare = (earliest..after_samples.max(after_results))
            .filter(|&point| !steady.holds_at(&self.own[point].reach()) && !fallbacks.has(point))
            .peekable();
        if to_compare.peek().is_none() {
            return Ok(());
        }
        let mut shared = RowBuffer::default();
        rollup.evaluate_span(samples, span.start(), shared.reset(span).into_points(), scratch)?;
        for point in to_compare {
            let query = &fallbacks.queries[point];
            let mut own = PointsBuffer::new(query.grid.points());
            self.own[point].evaluate(samples, own.as_points_mut(), scratch)?;
            let shared_points = ((query.grid.start() - grid.start()) / grid.step()) as usize..;
            let mut pairs = query.grid.times().zip(shared_points.zip(own.as_points().iter()));
            let differs = pairs.any(|(time, (nth, own))| {
                query.times_read.contains(&time) && !agree(shared.row().get(nth), own)
            });
            if differs {
                fallbacks.insert(point);
            }
        }
        Ok(())
    }
}

impl PassReader for ComparisonReader {
    fn read(&mut self, context: Context<'_>, batch: &Batch<'_>) -> Result<()> {
        let Some(fallbacks) = context.fallbacks else { return Ok(()) };
        self.kernel.set_unit(context, batch.unit)?;
        if self.own.first().is_none_or(|own| own.unit() != batch.unit) {
            context.memory.fits(fallbacks.queries.len(), size_of::<Rollup>())?;
            let timings = fallbacks.queries.iter().map(|query| self.kernel.settings.timing.on(query.grid));
            self.own = timings
                .map(|timing| self.kernel.for_query(context, timing, None, batch.unit))
                .collect::<Result<_>>()?;
        }
        let seen = self.kernel.rollup.reach();
        batch.map_floats(context, &self.kernel, &batch.rows, |_, samples, scratch| {
            self.compare(samples.between(seen.start() - 1, *seen.end()), fallbacks, scratch)
        })?;
        Ok(())
    }

    fn finish(self: Box<Self>, _: Context<'_>) -> Result<Vec<(TaskId, TaskOutput)>> {
        Ok(Vec::new())
    }
}
