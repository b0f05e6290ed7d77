//! Which points of a rollup lie at the edges of shards, and which times their windows need.

use std::ops::RangeInclusive;

use windrow_kernels::{Grid, validity_words};

use super::shards::TimeShards;
use crate::error::{Error, Result};
use crate::exec::context::Context;
use crate::exec::partial::run::key;
use crate::exec::partial::state::{Part, Parts};
use crate::plan::Rollup;
use crate::plan::lower::{Schedule, Step};
use crate::plan::reach::Timing;
use crate::series::WORD;

/// The edge points of one rollup step.
pub(super) struct Edges<'a> {
    pub(super) position: usize,
    pub(super) step: &'a Step,
    pub(super) rollup: Rollup,
    pub(super) timing: Timing,
    /// The step's edge points, in ascending order.
    pub(super) points: Vec<usize>,
    /// The times that the step's first point reads.
    first_reach: RangeInclusive<i64>,
}

/// One of the two kinds of points.
#[derive(Clone, Copy)]
pub(super) enum Side {
    Interior,
    Edge,
}

impl<'a> Edges<'a> {
    pub(super) fn new(
        context: Context<'_>,
        schedule: &'a Schedule,
        position: usize,
        shards: &TimeShards,
    ) -> Result<Self> {
        let step = &schedule.steps[position];
        let node = &context.plan.nodes[step.node];
        let rollup = step.rollup(context.plan).ok_or_else(|| Error::plan(node.id, "it is no rollup"))?;
        let timing = Timing::new(context.query, &rollup.selection, node.dialect, step.grid)?;
        let first_point = Grid::new(step.grid.start(), step.grid.start(), step.grid.step())?;
        let first_reach = timing.on(first_point).times(&rollup)?;
        let mut edges = Self { position, step, rollup, timing, points: Vec::new(), first_reach };
        edges.points =
            (0..step.grid.points()).filter(|&point| shards.count_meeting(edges.reach(point)) > 1).collect();
        Ok(edges)
    }

    /// The times that a point reads.
    pub(super) fn reach(&self, point: usize) -> RangeInclusive<i64> {
        let later = point as i64 * self.step.grid.step();
        self.first_reach.start().saturating_add(later)..=self.first_reach.end().saturating_add(later)
    }

    /// Leaves only the points of one `side` in the parts of this step and of its aggregations. The others
    /// were computed from only some of their samples.
    pub(super) fn keep(
        &self,
        context: Context<'_>,
        schedule: &Schedule,
        side: Side,
        parts: &mut Parts,
    ) -> Result<()> {
        let background = match side {
            Side::Interior => u64::MAX,
            Side::Edge => 0,
        };
        let mut kept = vec![background; validity_words(self.step.grid.points())];
        for point in &self.points {
            kept[point / WORD] ^= 1 << (point % WORD);
        }
        let aggregations = self.step.folds.iter().map(|chain| &schedule.steps[chain.aggregation]);
        for step in aggregations.chain([self.step]) {
            match parts.get_mut(&key(context.plan, step)) {
                Some(Part::Totals(totals)) => {
                    for accumulator in &mut totals.accumulators {
                        accumulator.retain(&kept)?;
                    }
                }
                Some(Part::Rows(rows)) => {
                    **rows = context.map_mixed_rows(
                        rows.labels.clone(),
                        step.grid,
                        |row| rows.mixed_row(row).span(),
                        |row, mut out| out.copy_where(rows.mixed_row(row), |word| kept[word]),
                    )?;
                    rows.remove_empty_rows();
                }
                None => {}
            }
        }
        Ok(())
    }
}

/// Times that edge points need.
pub(super) struct Stretch {
    pub(super) times: RangeInclusive<i64>,
    /// Whether several shards cover them. Their samples then interleave, which panes cannot undo.
    pub(super) is_shared: bool,
}

/// The times that the edge points of `steps` need, in order.
pub(super) fn needed_stretches(steps: &[Edges<'_>], shards: &TimeShards) -> Vec<Stretch> {
    let mut reaches: Vec<(i64, i64)> = steps
        .iter()
        .flat_map(|edges| edges.points.iter().map(|&point| edges.reach(point).into_inner()))
        .collect();
    reaches.sort_unstable();
    reaches.dedup_by(|later, joined| {
        let touches = later.0 <= joined.1.saturating_add(1);
        if touches {
            joined.1 = joined.1.max(later.1);
        }
        touches
    });

    let mut stretches: Vec<Stretch> = Vec::new();
    for (mut first, end) in reaches {
        loop {
            let last = shards.unchanged_until(first).min(end);
            let is_shared = shards.count_meeting(first..=first) > 1;
            match stretches.last_mut() {
                Some(before) if is_shared && before.is_shared && *before.times.end() == first - 1 => {
                    before.times = *before.times.start()..=last;
                }
                _ => stretches.push(Stretch { times: first..=last, is_shared }),
            }
            if last == end {
                break;
            }
            first = last + 1;
        }
    }
    stretches
}
