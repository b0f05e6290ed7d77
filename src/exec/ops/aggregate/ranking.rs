//! `topk` and `bottomk`. Only the best values so far are kept, so memory is groups × points × k.

use std::sync::Arc;

use hashbrown::HashMap;
use windrow_kernels::pointwise::{TopSeries, compare_for_ranking};

use super::collector::Collector;
use super::group_words::{GroupWord, RowsByGroupWord};
use crate::error::Result;
use crate::exec::ops::parameters::expect_counts;
use crate::exec::ops::task::TaskContext;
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
    candidates: HashMap<GroupWord, Candidates>,
}

/// The best series so far at the points of one group word.
struct Candidates {
    best: TopSeries,
    /// How many series they were chosen from.
    offered: usize,
}

impl Ranking {
    pub(super) fn new(
        task: TaskContext<'_>,
        grouping: Grouping,
        counts: Vec<f64>,
        largest_first: bool,
    ) -> Result<Self> {
        if task.is_promql() {
            expect_counts("topk and bottomk", &counts)?;
        }
        Ok(Self {
            grouping,
            counts,
            largest_first,
            groups: LabelIndex::default(),
            labels: LabelTable::default(),
            group_of: Vec::new(),
            candidates: HashMap::new(),
        })
    }

    /// Takes the candidates of a group word out, and reserves the memory to offer them `more` series.
    fn take_candidates(&mut self, task: TaskContext<'_>, at: GroupWord, more: usize) -> Result<Candidates> {
        let Candidates { best, offered } = match self.candidates.remove(&at) {
            Some(known) => known,
            None => {
                let counts = &self.counts[Span::of(0..self.counts.len()).in_word(at.word).points()];
                task.context.memory.reserve(counts.len(), POINT_BYTES)?;
                Candidates { best: TopSeries::new(counts, self.largest_first), offered: 0 }
            }
        };
        let growth = best.most_candidates(offered + more) - best.most_candidates(offered);
        task.context.memory.reserve(growth, size_of::<(f64, u32)>())?;
        Ok(Candidates { best, offered: offered + more })
    }
}

impl Collector for Ranking {
    fn add(&mut self, task: TaskContext<'_>, input: &Arc<Matrix>) -> Result<()> {
        task.ignore_histograms(input);
        let first_series = self.labels.len() as u32;
        let group_of = self.groups.intern_rows(&input.labels, |name| self.grouping.keeps(name));
        let rows: Vec<Row<'_>> = input.rows().collect();
        let index = RowsByGroupWord::new(&rows, &group_of, self.groups.len());
        self.labels.append(input.labels.clone());
        self.group_of.extend(group_of);

        let mut states = Vec::new();
        for (nth, &group_word) in index.group_words.iter().enumerate() {
            let more = index.rows(nth).len();
            if more > 0 {
                states.push((nth, self.take_candidates(task, group_word, more)?));
            }
        }
        let workers = task.context.workers;
        let morsel_len = workers.morsel_len(states.len(), index.entries() * WORD.min(task.grid.points()));
        workers.for_each(states.chunks_mut(morsel_len).collect(), |states| {
            for (nth, Candidates { best, .. }) in states {
                let word = index.group_words[*nth].word;
                for number in index.rows(*nth) {
                    let row = rows[number as usize];
                    let values = row.within(row.span().in_word(word)).values();
                    best.add(task.context.backend, first_series + number, values, row.word(word));
                }
            }
            Ok(())
        })?;
        self.candidates.extend(states.into_iter().map(|(nth, state)| (index.group_words[nth], state)));
        Ok(())
    }

    fn finish(self: Box<Self>, task: TaskContext<'_>) -> Result<Matrix> {
        let mut series_of = Vec::new();
        let mut cells = Vec::new();
        for (GroupWord { word, .. }, Candidates { best, .. }) in self.candidates {
            for (bit, value, series) in best.finish() {
                series_of.push(series);
                cells.push((word * WORD + bit, value));
            }
        }
        let by_series = Members::new(&series_of, self.labels.len());
        let cells_of = |series: u32| by_series.of(series as usize).iter().map(|&cell| cells[cell as usize]);

        // Winners come group by group, and best first at a single point. MetricsQL goes by the last
        // point of a range.
        let mut winners = self.labels.all_rows();
        winners.retain(|&series| cells_of(series).len() > 0);
        if task.grid.points() == 1 || !task.is_promql() {
            let mut last_values = vec![f64::NAN; self.labels.len()];
            for (&series, &(point, value)) in series_of.iter().zip(&cells) {
                if point + 1 == task.grid.points() {
                    last_values[series as usize] = value;
                }
            }
            let value = |series: u32| last_values[series as usize];
            winners.sort_by(|&a, &b| compare_for_ranking(value(a), value(b), self.largest_first));
        }
        winners.sort_by_key(|&series| self.group_of[series as usize]);

        let span =
            |nth: usize| Span::around(cells_of(winners[nth]).map(|(point, _)| Span::of(point..point + 1)));
        task.context.map_rows(self.labels.take(&winners, |_| true), task.grid, span, |nth, mut out| {
            for (point, value) in cells_of(winners[nth]) {
                out.set(point, Some(value));
            }
            Ok(())
        })
    }
}
