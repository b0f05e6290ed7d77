//! A MetricsQL subquery in the per-point mode, with its inner points evaluated once.
//!
//! Each outer point is an instant query, and so has an inner range query of its own. Those overlap, and
//! nearly always agree where they do:
//!
//! ```text
//! max_over_time(rate(m[5m])[1h:1m])
//!
//! at 12:00    10:54 ├───────────────┤ 12:01
//! at 12:01     10:55 ├───────────────┤ 12:02
//! shared      10:54 ├────────────────┤ 12:02
//! ```
//!
//! But MetricsQL's answers depend on a query's bounds, so the shared query is checked as it runs. Each rollup
//! of raw samples [compares](super::read) it with a point's own query wherever a series is not steady. An
//! operator speaks up if it pairs or merges series in a way that depends on the range. The points that are in
//! *doubt* after that are left out here, and run as queries of their own.

use windrow_kernels::{Grid, Mode, PointsBuffer, Rollup, TimeUnit};

use super::context::Context;
use super::doubts::{Doubts, InnerQuery};
use super::read::Kernel;
use crate::error::{Error, Result};
use crate::plan::lower::{Step, may_share_inner_points};
use crate::plan::reach::{Query, Timing, subquery_grid};
use crate::plan::{self, Op};
use crate::series::{Matrix, Presence, SampleCopy, Span};

/// The result of `step` at the points that are not in doubt, and those points. `evaluate` runs a node on a
/// grid.
pub(super) fn shared_subquery(
    context: Context<'_>,
    step: &Step,
    evaluate: impl Fn(Context<'_>, usize, Grid) -> Result<Matrix>,
) -> Result<Option<(Matrix, Presence)>> {
    let Op::Rollup(rollup) = &context.plan.nodes[step.node].op else { return Ok(None) };
    if step.lists || !may_share_inner_points(context.plan, step.node) {
        return Ok(None);
    }
    let Some((outer, doubts)) = Outer::new(context, step, rollup)? else { return Ok(None) };
    let query = Query { mode: Mode::Range, ..context.query };
    let inner = match evaluate(Context { query, doubts: Some(&doubts), ..context }, rollup.input, outer.inner)
    {
        Ok(inner) => inner,
        // The queries of single points have fewer series and points, and may succeed.
        Err(
            Error::Matching { .. }
            | Error::DuplicateSeries { .. }
            | Error::Memory { .. }
            | Error::Limit { .. },
        ) => return Ok(None),
        Err(error) => return Err(error),
    };
    context.memory.hold(inner.bytes());
    let trusted =
        Presence::of_points(&(0..step.grid.points()).filter(|&point| !doubts.has(point)).collect::<Vec<_>>());
    if !trusted.any() {
        return Ok(None);
    }
    let result = outer.roll_up(context, &inner, &doubts, &trusted)?;
    context.recycle(inner);
    Ok(Some((result, trusted)))
}

/// The rollup of the inner points.
struct Outer {
    /// The rollup for all outer points at once.
    kernel: Kernel,
    /// The rollup within each point's instant query. Empty if the function reads only its window.
    instants: Vec<Rollup>,
    /// The shared inner grid, which covers the inner grids of all points.
    inner: Grid,
}

impl Outer {
    /// `None` unless inner queries overlap.
    fn new(context: Context<'_>, step: &Step, rollup: &plan::Rollup) -> Result<Option<(Self, Doubts)>> {
        let dialect = context.plan.nodes[step.node].dialect;
        context.memory.reserve(step.grid.points(), size_of::<(InnerQuery, Rollup)>())?;
        let mut timings = Vec::new();
        let mut grids = Vec::new();
        for time in step.grid.times() {
            let query = Query::instant(time)?;
            let timing = Timing::new(query, &rollup.selection, dialect, query.grid)?;
            let Some(grid) = subquery_grid(rollup, timing)? else { return Ok(None) };
            timings.push(timing);
            grids.push(grid);
        }
        let [first, .., last] = grids[..] else { return Ok(None) };
        if grids.windows(2).any(|pair| pair[0].end() < pair[1].start()) {
            return Ok(None);
        }
        let inner = Grid::new(first.start(), last.end(), first.step())?;
        let kernel = Kernel::of_constants(context, step, rollup.clone(), inner)?;
        let reads_only_its_window = kernel.rollup.reads_only_its_window();
        let mut instants = Vec::new();
        let mut queries = Vec::new();
        for (timing, grid) in timings.into_iter().zip(grids) {
            let read = if reads_only_its_window { timing.first_window() } else { grid.start()..=grid.end() };
            if !reads_only_its_window {
                instants.push(kernel.for_query(context, timing, Some(grid), TimeUnit::Milliseconds)?);
            }
            queries.push(InnerQuery { grid, read });
        }
        Ok(Some((Self { kernel, instants, inner }, Doubts::new(queries))))
    }

    fn roll_up(
        &self,
        context: Context<'_>,
        inner: &Matrix,
        doubts: &Doubts,
        trusted: &Presence,
    ) -> Result<Matrix> {
        let rollup = &self.kernel.rollup;
        let labels = inner.labels.take(&inner.labels.all_rows(), |name| self.kernel.keeps(name));
        let span = |row: usize| Span::of(rollup.span(inner.row(row).span().times(self.inner)));
        context.map_rows(labels, self.kernel.grid, span, |row, mut out| {
            let span = out.span();
            let mut copy = SampleCopy::default();
            let samples = inner.row(row).to_samples(self.inner, &mut copy)?;
            context.workers.pool().with_worker(|worker| {
                rollup.evaluate_span(
                    samples,
                    span.start(),
                    out.within(span).into_points(),
                    &mut worker.scratch,
                )?;
                if !self.instants.is_empty() {
                    // The kernel for all points sees other inner points than an instant query does.
                    let steady = rollup.steady(samples);
                    let mut result = PointsBuffer::new(1);
                    for point in
                        span.points().filter(|&point| !steady.holds_at(&self.instants[point].reach()))
                    {
                        let grid = doubts.queries[point].grid;
                        let own = samples.between(grid.start() - 1, grid.end());
                        self.instants[point].evaluate(own, result.as_points_mut(), &mut worker.scratch)?;
                        out.set(point, result.as_points().get(0));
                    }
                }
                out.retain(|word| trusted.word(word));
                Ok(())
            })
        })
    }
}
