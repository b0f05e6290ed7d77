//! The panes of a rollup's edge points: making their states in a shard, and reading points from them.
//!
//! Time is cut wherever the window of an edge point starts or ends. The period between two cuts is a
//! pane, so each window is a sequence of whole panes.

use std::ops::Range;

use windrow_kernels::mixed::MixedSamples;
use windrow_kernels::pane::{Pane, Span, merge_sliding};
use windrow_kernels::summary::{Summary, SummaryKind};
use windrow_kernels::{Dialect, Samples, TimeUnit};

use super::edges::EdgePoints;
use crate::error::{Error, Result};
use crate::exec::context::Context;
use crate::exec::state::{MergeableState, pane_of};
use crate::series::{MixedRowMut, SentPane};
use crate::time::to_ticks;

/// The panes of one rollup task. Times are in the unit of the samples.
pub(super) struct EdgePanes<'a> {
    pub(super) edges: &'a EdgePoints<'a>,
    /// Which of its pass's tasks this is.
    number: usize,
    kind: SummaryKind,
    unit: TimeUnit,
    /// The window of each edge point.
    windows: Vec<Span>,
    /// The cuts, in ascending order. Pane `n` holds the times after cut `n - 1`, up to and with cut `n`.
    cuts: Vec<i64>,
}

impl<'a> EdgePanes<'a> {
    /// The panes of each of a pass's `tasks`, or none if any of them needs the samples themselves.
    pub(super) fn of_pass(
        context: Context<'_>,
        tasks: &'a [EdgePoints<'a>],
        unit: TimeUnit,
    ) -> Result<Vec<Self>> {
        let kind_of = |EdgePoints { rollup, .. }: &EdgePoints<'_>| {
            let is_plain = rollup.parameters.is_empty()
                && rollup.selection.modifier.is_none()
                && !rollup.is_instant(Dialect::PromQl);
            // A plain state cannot tell that the start time of a later sample is a restart.
            if is_plain && !context.uses_starts { SummaryKind::of(rollup.function) } else { None }
        };
        let kinds: Vec<SummaryKind> = tasks.iter().map(kind_of).collect::<Option<_>>().unwrap_or_default();
        let tasks = tasks.iter().zip(kinds).enumerate();
        tasks.map(|(number, (edges, kind))| Self::new(edges, number, kind, unit)).collect()
    }

    fn new(edges: &'a EdgePoints<'a>, number: usize, kind: SummaryKind, unit: TimeUnit) -> Result<Self> {
        let (first, last) = edges.timing.first_window().into_inner();
        let window = |&point: &usize| {
            let later = point as i64 * edges.task.grid.step();
            Ok(Span::new(to_ticks(first - 1 + later, unit)?, to_ticks(last + later, unit)?, unit))
        };
        let windows: Vec<Span> = edges.points.iter().map(window).collect::<Result<_>>()?;
        let mut cuts: Vec<i64> = windows.iter().flat_map(|window| [window.start, window.end]).collect();
        cuts.sort_unstable();
        cuts.dedup();
        Ok(Self { edges, number, kind, unit, windows, cuts })
    }

    fn pane_at(&self, time: i64) -> usize {
        self.cuts.partition_point(|&cut| cut < time)
    }

    /// The last time of the pane that holds `time`.
    fn end_of_pane(&self, time: i64) -> i64 {
        self.cuts.get(self.pane_at(time)).copied().unwrap_or(i64::MAX)
    }

    /// The state of each pane that has some of `samples`.
    pub(super) fn summarise(&self, mut samples: Samples<'_>) -> impl Iterator<Item = Result<SentPane>> {
        let panes = std::iter::from_fn(move || {
            let end = self.end_of_pane(*samples.timestamps().first()?);
            let (run, rest) = samples.split_at(samples.timestamps().partition_point(|&time| time <= end));
            samples = rest;
            let mut pane = Pane::new(&Summary::new(self.kind));
            Some(pane.add(run).map(|()| pane))
        });
        panes.filter_map(|pane| match pane {
            Ok(pane) => {
                let (first, last, _) = pane.times()?;
                Some(Ok(SentPane { task: self.number, first, last, words: pane.state().to_words() }))
            }
            Err(error) => Some(Err(error.into())),
        })
    }

    /// The positions among the edge points of those whose windows meet the times `first..=last`.
    fn windows_meeting(&self, (first, last): (i64, i64)) -> Range<usize> {
        let start = self.windows.partition_point(|window| window.end < first);
        start..self.windows.partition_point(|window| window.start < last).max(start)
    }

    /// The points of the grid at which a series with this first and last time may have a result.
    pub(super) fn points_of(&self, lifetime: (i64, i64)) -> Range<usize> {
        let points = &self.edges.points[self.windows_meeting(lifetime)];
        match (points.first(), points.last()) {
            (Some(&first), Some(&last)) => first..last + 1,
            _ => 0..0,
        }
    }

    /// Writes the edge points of a series that came as the states `sent`, in time order, and as `samples`.
    pub(super) fn evaluate(
        &self,
        sent: &[SentPane],
        mut samples: MixedSamples<'_>,
        lifetime: (i64, i64),
        mut out: MixedRowMut<'_>,
    ) -> Result<()> {
        let wanted = self.windows_meeting(lifetime);
        let empty = MergeableState::Exact(Summary::new(self.kind));
        let (first_time, last_time) = lifetime;
        let lived = self.pane_at(first_time)..self.pane_at(last_time) + 1;
        let mut panes = vec![Pane::new(&empty); lived.len()];
        let mut add = |pane: Pane<MergeableState>| match pane.times() {
            Some((first, ..)) => panes[self.pane_at(first) - lived.start].merge(&pane),
            None => Ok(()),
        };

        // The sent states and the samples are merged into the panes in time order.
        let mut sent = sent.iter().filter(|pane| pane.task == self.number).peekable();
        loop {
            let next_time = samples.timestamps().first().copied();
            if let Some(pane) = sent.next_if(|pane| next_time.is_none_or(|time| pane.first <= time)) {
                let state =
                    MergeableState::Exact(Summary::from_words(self.kind, &pane.words).map_err(damaged)?);
                add(Pane::from_parts(state, Some((pane.first, pane.last, self.unit))))?;
            } else if let Some(time) = next_time {
                let end = self.end_of_pane(time).min(sent.peek().map_or(i64::MAX, |pane| pane.first - 1));
                add(pane_of_run(&empty, samples.until(end))?)?;
                samples = samples.between(end, i64::MAX);
            } else {
                break;
            }
        }

        let pane_after = |cut: i64| (self.pane_at(cut) + 1).clamp(lived.start, lived.end) - lived.start;
        let windows = &self.windows[wanted.clone()];
        let ranges: Vec<_> =
            windows.iter().map(|window| pane_after(window.start)..pane_after(window.end)).collect();
        let mut written = Ok(());
        merge_sliding(&empty, panes, &ranges, |nth, pane| {
            if written.is_ok() && !pane.is_empty() {
                let point = self.edges.points[wanted.start + nth];
                // Only `predict_linear` reads the time of the point, and it has a parameter.
                let function = self.edges.rollup.function;
                let window = windows[nth];
                written = out.set_with(point, |calculator| {
                    pane.state().read(calculator, function, &[], window, window.end)
                });
            }
        })?;
        written
    }
}

fn pane_of_run(empty: &MergeableState, run: MixedSamples<'_>) -> Result<Pane<MergeableState>> {
    let Some(floats) = run.as_floats() else {
        return Ok(pane_of(empty, run));
    };
    let mut pane = Pane::new(empty);
    pane.add(floats)?;
    Ok(pane)
}

fn damaged(cause: windrow_kernels::Error) -> Error {
    Error::input("piece of a series", cause)
}
