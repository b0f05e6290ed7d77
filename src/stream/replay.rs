//! Feeding stored samples through the runtime as if they were arriving.

use windrow_kernels::Grid;

use super::Runtime;
use crate::error::{Result, TIME_OVERFLOW};
use crate::exec::{Answer, Context, Executor, Stitcher};
use crate::plan::Plan;
use crate::series::SeriesSet;

/// How many points the watermark passes at a time.
const POINTS_PER_ADVANCE: usize = 32;

/// Answers every query of `plan` on `grid` from a [`Runtime`] that is given `series` in time order.
///
/// Time before and after the samples is empty. Each point is evaluated once the watermark has
/// passed it, before anything that it reads is evicted.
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
pub fn replay(executor: &Executor, plan: &Plan, series: &SeriesSet, grid: Grid) -> Result<Answer> {
    crate::limits::check("points on a grid", grid.points(), crate::limits::MAX_POINTS)?;
    let mut runtime =
        Runtime::builder(plan.clone(), i64::MIN).unit(series.unit()).executor(executor.clone()).build()?;
    let context = Context::new(executor, plan, series, grid);
    let mut stitchers: Vec<Stitcher> = plan.roots.iter().map(|_| Stitcher::default()).collect();
    let time_of = |point: usize| grid.time(point.min(grid.points() - 1)).ok_or(TIME_OVERFLOW);
    for first in (0..grid.points()).step_by(POINTS_PER_ADVANCE) {
        let stretch = Grid::new(time_of(first)?, time_of(first + POINTS_PER_ADVANCE - 1)?, grid.step())?;
        let watermark = stretch.end().checked_add(plan.lookahead_ms()).ok_or(TIME_OVERFLOW)?;
        runtime.push(&series.between(runtime.clock.closed_ticks(), runtime.clock.ticks(watermark))?)?;
        runtime.advance(watermark)?;
        for (stitcher, result) in stitchers.iter_mut().zip(context.absorb(runtime.answer(
            &runtime.executor,
            &plan.roots,
            stretch,
        )?)) {
            stitcher.add_columns(&context, first, &result, 0..stretch.points())?;
        }
    }
    let results =
        stitchers.into_iter().zip(&plan.roots).map(|(stitcher, &root)| stitcher.finish(&context, root, grid));
    context.conclude(results.collect::<Result<_>>()?, &plan.roots)
}
