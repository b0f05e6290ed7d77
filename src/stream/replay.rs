//! Feeding stored samples through the runtime as if they were arriving.

use std::cmp::Reverse;

use windrow_kernels::{Dialect, Grid, Mode};

use super::Runtime;
use super::read::RuntimeSources;
use crate::error::{Error, Result, TIME_OVERFLOW};
use crate::exec::{Answer, Context, Executor, Stitcher, WarningKind, conclude};
use crate::plan::Plan;
use crate::plan::lower::depends_on_range;
use crate::series::SeriesSet;

/// How many points the watermark passes at a time.
const POINTS_PER_ADVANCE: i64 = 32;

/// Answers every query of `plan` on `grid` from a [`Runtime`] that is given `series` in time order.
///
/// Time before and after the samples is empty. Each point is evaluated once the watermark has
/// passed it, before anything that it reads is evicted. The answer is that of [`Mode::PerPoint`].
///
/// ```
/// use windrow::workload::{Query, Workload};
/// use windrow::{Dialect, Executor, Grid, SeriesSet, TimeUnit};
///
/// let workload = Workload::new(Dialect::PromQl).query(Query::new("sum_over_time(m[1m])").every_ms(60_000));
/// let (plan, _) = workload.keep_raw_data(false).plan()?;
/// let mut builder = SeriesSet::builder(TimeUnit::Milliseconds);
/// let series = builder.series([("__name__", "m")])?;
/// builder.extend(series, &[30_000, 60_000], &[1.0, 2.0])?;
///
/// let grid = Grid::new(60_000, 60_000, 60_000)?;
/// let answer = windrow::stream::replay(&Executor::new(), &plan, &builder.build()?, grid)?;
/// assert_eq!(answer.results()[0].get(0).unwrap().1.get(0), Some(3.0));
/// # Ok::<(), windrow::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::Unsupported`] if a query is a range selector or a string. Also as for building a [`Runtime`], and
/// for [`Runtime::push`], [`Runtime::advance`] and [`Runtime::evaluate`].
pub fn replay(executor: &Executor, plan: &Plan, series: &SeriesSet, grid: Grid) -> Result<Answer> {
    crate::limits::check("points on a grid", grid.points(), crate::limits::MAX_POINTS)?;
    if plan.has_other_types() {
        return Err(Error::Unsupported("in a replay, a query that is a range or a string".to_owned()));
    }
    let runtime =
        Runtime::builder(plan.clone(), i64::MIN).unit(series.unit()).executor(executor.clone()).build()?;
    executor.with_context(plan, grid, |context| feed(context, runtime, series))
}

/// Pushes `series` a *round* of points at a time, and evaluates each round as soon as it is closed.
fn feed(context: Context<'_>, mut runtime: Runtime, series: &SeriesSet) -> Result<Answer> {
    let plan = context.plan;
    let grid = context.query.grid;
    let mut stitchers: Vec<Stitcher> = plan.roots.iter().map(|_| Stitcher::default()).collect();
    if context.query.mode == Mode::Range && grid.points() > 1 && is_changed_by_mode(plan) {
        context.report.warn(
            WarningKind::EvaluatedPerPoint,
            "a stream answers each point as its own instant query, so this may differ from the range query",
        );
    }
    let pinned = plan.pinned_ms().unwrap_or(i64::MIN);
    let mut first_point = 0;
    // Only the series that have begun and that the runtime still holds cost time in each round.
    let mut waiting = series.label_table().all_rows();
    waiting.sort_by_key(|&row| Reverse(series.first_timestamp(row as usize)));
    let mut current = Vec::new();
    while let Some(start) = grid.time(first_point) {
        // No point can be answered before the stream has got to a time that `@` names.
        let end = start.saturating_add(grid.step().saturating_mul(POINTS_PER_ADVANCE - 1)).max(pinned);
        let round = Grid::new(start, end.min(grid.end()), grid.step())?;
        let watermark = round.end().max(pinned).checked_add(plan.lookahead_ms()).ok_or(TIME_OVERFLOW)?;
        let until = runtime.clock.ticks(watermark);
        while let Some(row) = waiting.pop_if(|&mut row| series.first_timestamp(row as usize) <= until) {
            current.push(row);
        }
        // Ties go to the first series, so the order is that of a query on all the samples.
        current.sort();
        runtime.push(&series.rows_between(&current, runtime.clock.closed_ticks(), until)?)?;
        runtime.advance(watermark)?;
        let mut order = Vec::with_capacity(current.len());
        current.retain(|&row| {
            let slot = runtime.series.find(series.label_table().row(row as usize));
            order.extend(slot);
            slot.is_some() || series.last_timestamp(row as usize) > until
        });
        let sources = RuntimeSources { runtime: &runtime, order: Some(&order) };
        let answer = sources.answer(&runtime.executor, &plan.roots, round)?;
        for (stitcher, result) in stitchers.iter_mut().zip(context.report.absorb(answer)) {
            stitcher.add(context, first_point, &result, 0..round.points())?;
        }
        first_point += round.points();
    }
    let results =
        stitchers.into_iter().zip(&plan.roots).map(|(stitcher, &root)| stitcher.finish(context, root, grid));
    conclude(context, results.collect::<Result<_>>()?, &plan.roots)
}

fn is_changed_by_mode(plan: &Plan) -> bool {
    let depends_on_range = depends_on_range(plan);
    plan.needed_nodes().any(|node| depends_on_range[node] || plan.nodes[node].dialect == Dialect::MetricsQl)
}
