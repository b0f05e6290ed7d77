//! A MetricsQL subquery in the per-point mode, with its inner points evaluated once.
//!
//! Each outer point is an instant query, and so has an inner range query of its own. The inner queries
//! overlap, and nearly always agree where they do:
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
//! operator checks whether it pairs or merges series in a way that depends on the range. A point that fails
//! either check *falls back*: it is left out here, and runs as a query of its own.

use windrow_kernels::{Grid, Mode, PointsBuffer, Rollup, TimeUnit};

use super::context::Context;
use super::fallback::{FallbackPoints, InnerQuery};
use super::read::Kernel;
use crate::error::{Error, Result};
use crate::plan::lower::{Task, may_share_inner_points};
use crate::plan::reach::{QueryGrid, Timing, subquery_grid};
use crate::plan::{self, NodeIndex, Op};
use crate::series::{Matrix, Presence, SampleCopy, Span};

/// The result of `task` at the points that need not fall back, and the set of those points. `None` if
/// sharing answers no point. `evaluate` runs a node on a grid.
pub(super) fn shared_subquery(
    context: Context<'_>,
    task: &Task,
    evaluate: impl Fn(Context<'_>, NodeIndex, Grid) -> Result<Matrix>,
) -> Result<Option<(Matrix, Presence)>> {
    let Op::Rollup(rollup) = &context.plan.nodes[task.node].op else { return Ok(None) };
    if task.needs_listing || !may_share_inner_points(context.plan, task.node) {
        return Ok(None);
    }
    let Some((outer, fallbacks)) = OuterRollup::new(context, task, rollup)? else { return Ok(None) };
    let query = QueryGrid { mode: Mode::Range, ..context.query };
    let inner_context = Context { query, fallbacks: Some(&fallbacks), ..context };
    let inner = match evaluate(inner_context, rollup.input, outer.inner) {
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
    let trusted: Vec<usize> = (0..task.grid.points()).filter(|&point| !fallbacks.has(point)).collect();
    let trusted = Presence::of_points(&trusted);
    if !trusted.any() {
        return Ok(None);
    }
    let result = outer.roll_up(context, &inner, &fallbacks, &trusted)?;
    context.recycle(inner);
    Ok(Some((result, trusted)))
}

/// The rollup of the inner points.
struct OuterRollup {
    /// The rollup for all outer points at once.
    kernel: Kernel,
    /// The rollup within each point's instant query. Empty if the function reads only its window.
    instants: Vec<Rollup>,
    /// The shared inner grid, which covers the inner grids of all points.
    inner: Grid,
}

impl OuterRollup {
    /// `None` unless inner queries overlap.
    fn new(
        context: Context<'_>,
        task: &Task,
        rollup: &plan::Rollup,
    ) -> Result<Option<(Self, FallbackPoints)>> {
        let dialect = context.plan.nodes[task.node].dialect;
        context.memory.reserve(task.grid.points(), size_of::<(InnerQuery, Rollup)>())?;
        let mut timings = Vec::new();
        let mut grids = Vec::new();
        for time in task.grid.times() {
            let query = QueryGrid::instant(time)?;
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
        let kernel = Kernel::of_constants(context, task, rollup.clone(), inner)?;
        let reads_only_its_window = kernel.rollup.reads_only_its_window();
        let mut instants = Vec::new();
        let mut queries = Vec::new();
        for (timing, grid) in timings.into_iter().zip(grids) {
            let times_read =
                if reads_only_its_window { timing.first_window() } else { grid.start()..=grid.end() };
            if !reads_only_its_window {
                instants.push(kernel.for_query(context, timing, Some(grid), TimeUnit::Milliseconds)?);
            }
            queries.push(InnerQuery { grid, times_read });
        }
        Ok(Some((Self { kernel, instants, inner }, FallbackPoints::new(queries))))
    }

    fn roll_up(
        &self,
        context: Context<'_>,
        inner: &Matrix,
        fallbacks: &FallbackPoints,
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
                    for point in span.points() {
                        if steady.holds_at(&self.instants[point].reach()) {
                            continue;
                        }
                        let grid = fallbacks.queries[point].grid;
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
