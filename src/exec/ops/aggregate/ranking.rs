//! `topk` and `bottomk`. Only the best values so far are kept, so memory is groups × points × k.

use std::sync::Arc;

use hashbrown::HashMap;
use windrow_kernels::pointwise::{Best, compare_for_ranking};

use super::collector::Collector;
use super::tiles::Tiles;
use crate::error::Result;
use crate::exec::ops::parameters::expect_counts;
use crate::exec::ops::step::StepContext;
use crate::labels::{Grouping, LabelIndex, LabelTable, Members};
use crate::series::{Matrix, Row, Span, WORD};

/// What a point takes beside its candidates.
const POINT_BYTES: usize = 48;

pub(super) struct Ranking {
    grouping: Grouping,
    /// The k at each point.
    counts: Vec<f64>,
    largest_first: bool,
    groups: LabelIndex,
    /// The labels and the group of every series so far.
    labels: LabelTable,
    group_of: Vec<u32>,
    /// By group and word: the best series of a tile, and how many it has been offered.
    tiles: HashMap<(u32, usize), (Best, usize)>,
}

impl Ranking {
    pub(super) fn new(
        step: StepContext<'_>,
        grouping: Grouping,
        counts: Vec<f64>,
        largest_first: bool,
    ) -> Result<Self> {
        if step.is_promql() {
            expect_counts("topk and bottomk", &counts)?;
        }
        Ok(Self {
            grouping,
            counts,
            largest_first,
            groups: LabelIndex::default(),
            labels: LabelTable::default(),
            group_of: Vec::new(),
            tiles: HashMap::new(),
        })
    }

    /// Takes the state of a tile out, to offer it `more` series.
    fn take_tile(
        &mut self,
        step: StepContext<'_>,
        place: (u32, usize),
        more: usize,
    ) -> Result<(Best, usize)> {
        let (best, offered) = match self.tiles.remove(&place) {
            Some(known) => known,
            None => {
                let counts = &self.counts[Span::of(0..self.counts.len()).in_word(place.1).points()];
                step.context.memory.reserve(counts.len(), POINT_BYTES)?;
                (Best::new(counts, self.largest_first), 0)
            }
        };
        let candidates = best.most_candidates(offered + more) - best.most_candidates(offered);
        step.context.memory.reserve(candidates, size_of::<(f64, u32)>())?;
        Ok((best, offered + more))
    }
}

impl Collector for Ranking {
    fn add(&mut self, step: StepContext<'_>, input: &Arc<Matrix>) -> Result<()> {
        step.ignore_histograms(input);
        let first_series = self.labels.len() as u32;
        let group_of = self.groups.intern_rows(&input.labels, |name| self.grouping.keeps(name));
        let rows: Vec<Row<'_>> = input.rows().collect();
        let tiles = Tiles::new(&rows, &group_of, self.groups.len());
        self.labels.append(input.labels.clone());
        self.group_of.extend(group_of);

        let mut states = Vec::new();
        for (tile, &place) in tiles.places.iter().enumerate().filter(|&(tile, _)| tiles.rows(tile).len() > 0)
        {
            states.push((tile, self.take_tile(step, place, tiles.rows(tile).len())?));
        }
        let workers = step.context.workers;
        let chunk = workers.chunk_len(states.len(), tiles.entries() * WORD.min(step.grid.points()));
        workers.for_each(states.chunks_mut(chunk).collect(), |states| {
            for (tile, (best, _)) in states {
                let (_, word) = tiles.places[*tile];
                for number in tiles.rows(*tile) {
                    let row = rows[number as usize];
                    let values = row.within(row.span().in_word(word)).values();
                    best.add(step.context.backend, first_series + number, values, row.word(word));
                }
            }
            Ok(())
        })?;
        self.tiles.extend(states.into_iter().map(|(tile, state)| (tiles.places[tile], state)));
        Ok(())
    }

    fn finish(self: Box<Self>, step: StepContext<'_>) -> Result<Matrix> {
        let mut series_of = Vec::new();
        let mut cells = Vec::new();
        for ((_, word), (best, _)) in self.tiles {
            for (slot, value, series) in best.finish() {
                series_of.push(series);
                cells.push((word * WORD + slot, value));
            }
        }
        let by_series = Members::new(&series_of, self.labels.len());
        let cells_of = |series: u32| by_series.of(series as usize).iter().map(|&cell| cells[cell as usize]);

        // Winners come group by group, and best first at a single point. MetricsQL goes by the last of
        // several.
        let mut winners = self.labels.all_rows();
        winners.retain(|&series| cells_of(series).len() > 0);
        if step.grid.points() == 1 || !step.is_promql() {
            let mut last_values = vec![f64::NAN; self.labels.len()];
            for (&series, &(_, value)) in
                series_of.iter().zip(&cells).filter(|(_, cell)| cell.0 + 1 == step.grid.points())
            {
                last_values[series as usize] = value;
            }
            let value = |series: u32| last_values[series as usize];
            winners.sort_by(|&a, &b| compare_for_ranking(value(a), value(b), self.largest_first));
        }
        winners.sort_by_key(|&series| self.group_of[series as usize]);

        let span =
            |nth: usize| Span::around(cells_of(winners[nth]).map(|(point, _)| Span::of(point..point + 1)));
        step.context.map_rows(self.labels.take(&winners, |_| true), step.grid, span, |nth, mut out| {
            for (point, value) in cells_of(winners[nth]) {
                out.set(point, Some(value));
            }
            Ok(())
        })
    }
}
