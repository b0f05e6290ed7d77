//! Functions of segments: each segment's states are built once, and merged for each reader.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::RangeInclusive;

use windrow_kernels::pane::{Pane, PaneState, Span, window_panes};
use windrow_kernels::{Dialect, Function, Grid, PointsBuffer, PointsMut, TimeUnit};

use super::batch::Batch;
use super::{Reader, to_ticks};
use crate::error::{Error, Result, TIME_OVERFLOW};
use crate::exec::state::State;
use crate::exec::{Context, ops};
use crate::labels::{Grouping, LabelIndex, LabelTable, goes_with_name};
use crate::plan::{Op, StateKind};
use crate::series::Matrix;

/// A finish node on a grid. It takes the states of each series' windows, wherever they come from.
pub(crate) struct Finisher {
    function: Function,
    pub(crate) grid: Grid,
    pub(crate) kind: StateKind,
    /// Each segment's node, window and offset, oldest first.
    pub(crate) segments: Vec<(usize, i64, i64)>,
    /// How far before the evaluation time the whole window starts and ends.
    reach: (i64, i64),
    /// Point after point.
    parameters: Vec<Vec<f64>>,
    grouping: Option<Grouping>,
    /// Whether dropping the metric name can give two series the same labels.
    may_collide: bool,
    groups: LabelIndex,
    /// For each group and point, if samples are pooled.
    pools: Vec<Vec<State>>,
    rows: Matrix,
}

/// What one series gives: results, or states for its group's pool.
enum Finished {
    Points(PointsBuffer),
    States(Vec<Pane<State>>),
}

impl Finisher {
    pub(crate) fn new(
        context: &Context<'_>,
        node: usize,
        grid: Grid,
        parameters: &[&Matrix],
    ) -> Result<Self> {
        let nodes = &context.plan.nodes;
        let not_a_finish = || Error::plan(nodes[node].id, "it does not finish segments");
        let Op::Finish(finish) = &nodes[node].op else {
            return Err(not_a_finish());
        };
        let segments = finish.segments.iter().filter_map(|&segment| match nodes[segment].op {
            Op::Segment { state, window_ms, offset_ms, .. } => Some((state, (segment, window_ms, offset_ms))),
            _ => None,
        });
        let (kinds, segments): (Vec<_>, Vec<_>) = segments.unzip();
        let (oldest, newest) = segments.first().zip(segments.last()).ok_or_else(not_a_finish)?;
        let reach = (oldest.1 + oldest.2, newest.2);
        grid.start().checked_sub(reach.0).and(grid.end().checked_sub(reach.1)).ok_or(TIME_OVERFLOW)?;
        if finish.function == Function::QuantileOverTime {
            parameters.iter().for_each(|quantiles| ops::warn_of_bad_quantile(context, quantiles));
        }
        context
            .reserve(grid.points(), (segments.len() + 3) * context.threads() * size_of::<Pane<State>>())?;
        let numbers: Vec<Vec<f64>> = parameters.iter().map(|scalar| ops::numbers(scalar)).collect();
        let parameters =
            (0..grid.points()).map(|point| numbers.iter().map(|numbers| numbers[point]).collect()).collect();
        let (function, grouping, kind) = (finish.function, finish.grouping.clone(), kinds[0]);
        let may_collide = context
            .plan
            .scan_of(node)
            .and_then(|scan| crate::Matcher::metric_of(context.plan.matchers(scan)))
            .is_none();
        let (groups, pools) = Default::default();
        Ok(Self {
            function,
            grid,
            kind,
            segments,
            reach,
            parameters,
            grouping,
            may_collide,
            groups,
            pools,
            rows: Matrix::empty(grid),
        })
    }

    pub(super) fn reach_ms(&self) -> RangeInclusive<i64> {
        self.grid.start() - self.reach.0..=self.grid.end() - self.reach.1
    }

    /// Adds a row for each of `rows` of `labels`. `states` fills in a series' state for each segment and point.
    pub(crate) fn add_each(
        &mut self,
        context: &Context<'_>,
        labels: &LabelTable,
        rows: &[u32],
        unit: TimeUnit,
        states: impl Fn(u32, &mut [Vec<Pane<State>>]) -> Result<()> + Sync,
    ) -> Result<()> {
        let chunk = context.chunk_len(rows.len(), rows.len().saturating_mul(96 + 32 * self.grid.points()));
        let mut segments = vec![Vec::new(); self.segments.len()];
        if self.grouping.is_some() {
            return rows.iter().try_for_each(|&row| {
                states(row, &mut segments).and(context.check())?;
                self.add(context, labels, &[row], vec![self.series(&segments, unit)?])
            });
        }
        let mut matrix = std::mem::replace(&mut self.rows, Matrix::empty(self.grid));
        let mut out = context.append_rows(&mut matrix, self.result_labels(labels, rows))?;
        context.for_each(
            rows.chunks(chunk).map(|rows| (rows, out.split_off(chunk))).collect(),
            |(rows, out)| {
                let mut segments = segments.clone();
                rows.iter().zip(out).try_for_each(|(&row, out)| {
                    states(row, &mut segments).and_then(|()| self.write(&segments, unit, out))
                })
            },
        )?;
        self.rows = matrix;
        Ok(())
    }

    /// Finishes one series, given for each segment its state at every point.
    fn series(&self, segments: &[impl AsRef<[Pane<State>]>], unit: TimeUnit) -> Result<Finished> {
        if self.grouping.is_some() {
            let states = (0..self.grid.points()).map(|point| Ok(whole(segments, point)?.into_owned()));
            return states.collect::<Result<_>>().map(Finished::States);
        }
        let mut points = PointsBuffer::new(self.grid.points());
        self.write(segments, unit, points.as_points_mut()).map(|()| Finished::Points(points))
    }

    fn write(
        &self,
        segments: &[impl AsRef<[Pane<State>]>],
        unit: TimeUnit,
        mut out: PointsMut<'_>,
    ) -> Result<()> {
        (0..self.grid.points()).try_for_each(|point| {
            self.read(whole(segments, point)?.state(), point, unit).map(|value| out.set(point, value))
        })
    }

    fn result_labels(&mut self, labels: &LabelTable, rows: &[u32]) -> LabelTable {
        self.may_collide |= labels.type_and_unit().next().is_some();
        let keeps_name =
            Dialect::PromQl.signature(self.function).is_some_and(|signature| signature.keeps_name());
        labels.take(rows, |name| {
            (keeps_name || !goes_with_name(Dialect::PromQl, name))
                && self.grouping.as_ref().is_none_or(|by| by.keeps(name))
        })
    }

    #[inline]
    fn read(&self, state: &State, point: usize, unit: TimeUnit) -> Result<Option<f64>> {
        let time = self.grid.start() + point as i64 * self.grid.step();
        let ticks = |ms: i64| to_ticks(ms, unit);
        let window = Span::new(ticks(time - self.reach.0)?, ticks(time - self.reach.1)?, unit);
        state.read(self.function, &self.parameters[point], window, ticks(time)?)
    }

    /// Takes what the series in `rows` of `labels` gave.
    fn add(
        &mut self,
        context: &Context<'_>,
        labels: &LabelTable,
        rows: &[u32],
        finished: Vec<Finished>,
    ) -> Result<()> {
        let labels = self.result_labels(labels, rows);
        if self.grouping.is_none() {
            return context.append_rows(&mut self.rows, labels)?.zip(finished).try_for_each(
                |(mut out, finished)| match finished {
                    Finished::Points(points) => Ok(out.copy_from(points.as_points())?),
                    Finished::States(_) => Ok(()),
                },
            );
        }
        for (row, finished) in finished.into_iter().enumerate() {
            let group = self.groups.intern(labels.row(row).iter()) as usize;
            if group == self.pools.len() {
                context.reserve(self.grid.points(), size_of::<State>())?;
                self.pools.push(vec![State::new(self.kind)?; self.grid.points()]);
            }
            if let Finished::States(states) = finished {
                self.pools[group]
                    .iter_mut()
                    .zip(states)
                    .try_for_each(|(pool, pane)| pool.merge(pane.state()))?;
            }
        }
        Ok(())
    }

    pub(crate) fn finish(mut self, context: &Context<'_>) -> Result<Matrix> {
        if self.grouping.is_some() {
            self.rows = context.map_rows(self.groups.table().clone(), self.grid, |group, mut out| {
                let mut pools = self.pools[group].iter().enumerate();
                pools.try_for_each(|(point, pool)| {
                    self.read(pool, point, TimeUnit::Milliseconds).map(|value| out.set(point, value))
                })
            })?;
        }
        self.rows.remove_empty_rows();
        if self.may_collide {
            ops::expect_distinct_labels(context, &mut self.rows)?;
        }
        Ok(self.rows)
    }
}

/// The merge of all segments at one point.
#[inline]
fn whole(segments: &[impl AsRef<[Pane<State>]>], point: usize) -> Result<Cow<'_, Pane<State>>> {
    let mut whole = Cow::Borrowed(&segments[0].as_ref()[point]);
    segments[1..].iter().try_for_each(|later| whole.to_mut().merge(&later.as_ref()[point]))?;
    Ok(whole)
}

/// The finish tasks of one scan.
pub(super) struct Segments {
    /// Each with its task, and its segments as positions in `builds`.
    finishers: Vec<(usize, Finisher, Vec<usize>)>,
    /// The distinct segments: state, window, offset and grid.
    builds: Vec<(StateKind, i64, i64, Grid)>,
}

impl Segments {
    pub(super) fn new(context: &Context<'_>, finishers: Vec<(usize, Finisher)>) -> Self {
        let (mut builds, mut known) = (Vec::new(), HashMap::new());
        let finishers = finishers.into_iter().map(|(task, finisher)| {
            let positions = finisher.segments.iter().map(|&(node, window, offset)| {
                *known.entry((node, finisher.grid)).or_insert_with(|| {
                    builds.push((finisher.kind, window, offset, finisher.grid));
                    builds.len() - 1
                })
            });
            let positions = positions.collect();
            (task, finisher, positions)
        });
        let finishers = finishers.collect();
        context.record(|statistics| statistics.segments += builds.len());
        Self { finishers, builds }
    }

    /// What one series gives each finisher.
    fn series(&self, context: &Context<'_>, samples: windrow_kernels::Samples<'_>) -> Result<Vec<Finished>> {
        let ticks = |ms: i64| to_ticks(ms, samples.unit());
        let built = self.builds.iter().map(|&(kind, window, offset, grid)| {
            context.check()?;
            let ends =
                Grid::new(ticks(grid.start() - offset)?, ticks(grid.end() - offset)?, ticks(grid.step())?)?;
            let mut states = Vec::with_capacity(grid.points());
            window_panes(&State::new(kind)?, samples, ends, ticks(window)?, |_, pane| states.push(pane))?;
            Ok(states)
        });
        let built = built.collect::<Result<Vec<_>>>()?;
        let finish = |(_, finisher, positions): &(usize, Finisher, Vec<usize>)| {
            finisher.series(
                &positions.iter().map(|&position| &built[position][..]).collect::<Vec<_>>(),
                samples.unit(),
            )
        };
        self.finishers.iter().map(finish).collect()
    }
}

impl Reader for Segments {
    fn read(&mut self, context: &Context<'_>, batch: &Batch<'_>, _: bool) -> Result<()> {
        for wave in batch.rows.chunks(64 * context.threads()) {
            let by_series = context.map(wave.to_vec(), |row| {
                context.pool().with_worker(|worker| {
                    self.series(context, batch.samples(context, row, Dialect::PromQl, 0, &mut worker.copies)?)
                })
            })?;
            let mut by_series: Vec<_> = by_series.into_iter().map(Vec::into_iter).collect();
            for (_, finisher, _) in &mut self.finishers {
                finisher.add(
                    context,
                    batch.labels,
                    wave,
                    by_series.iter_mut().filter_map(Iterator::next).collect(),
                )?;
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>, context: &Context<'_>) -> Result<Vec<(usize, Matrix)>> {
        self.finishers.into_iter().map(|(task, finisher, _)| Ok((task, finisher.finish(context)?))).collect()
    }
}
