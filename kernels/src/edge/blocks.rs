//! Going through the windows of a series, the widest vector of them at a time.

use std::ops::Range;

use bytemuck::Pod;

use super::clock::Clock;
use super::drops::{Drop, Drops};
use super::extent::Extent;
use crate::asof::Windows;
use crate::error::Result;
use crate::pane::states::Pairs;
use crate::points::{PointsMut, low_bits};
use crate::simd::{Mask, Ticks, Vector, WIDEST, dispatch_widest, inlined};
use crate::upcoming::{Loader, Phase};

/// A formula that gives the results of a [`Block`] of windows.
pub(super) trait BlockFormula<V: Vector> {
    fn of_block(&mut self, block: Block<'_, V>) -> Result<V>;

    /// A shortcut for an [even run](find_even_runs) that starts with `block`. It writes any number
    /// of whole vectors to the start of `results`, and says how many points that is.
    #[inline(always)]
    fn of_run(&mut self, _block: Block<'_, V>, _results: &mut [f64], _loader: &mut Loader) -> Result<usize> {
        Ok(0)
    }
}

/// A *block*: consecutive windows, one in each lane of the widest vector.
#[derive(Clone, Copy)]
pub(super) struct Block<'a, V: Vector> {
    pub(super) windows: &'a Windows<'a>,
    clock: Clock,
    /// The number of the first window, counted in its [`Windows`].
    pub(super) point: usize,
    /// The ticks from the first window's end to each window's end.
    ramp: Ticks<V>,
    /// One less than the number of samples in each window.
    pub(super) gaps: V,
    pub(super) places: Places<V>,
}

/// Where the first and the last samples of a block's windows are.
#[derive(Clone, Copy)]
pub(super) enum Places<V: Vector> {
    /// The windows' first samples are consecutive from position `first` on, and their last ones from `last`
    /// on.
    Even {
        first: u32,
        last: u32,
    },
    Picked {
        first: V::Picks,
        last: V::Picks,
    },
}

impl<V: Vector> Block<'_, V> {
    #[inline(always)]
    pub(super) fn first<T: Pod>(&self, column: &[T]) -> V {
        match self.places {
            Places::Even { first, .. } => V::load(column, first as usize),
            Places::Picked { first, .. } => V::pick(column, first),
        }
    }

    #[inline(always)]
    pub(super) fn last<T: Pod>(&self, column: &[T]) -> V {
        match self.places {
            Places::Even { last, .. } => V::load(column, last as usize),
            Places::Picked { last, .. } => V::pick(column, last),
        }
    }

    #[inline(always)]
    pub(super) fn extent(&self) -> Extent<V> {
        let timestamps = self.windows.samples.timestamps;
        self.extent_of(Ticks(self.first(timestamps)), Ticks(self.last(timestamps)), self.ends())
    }

    /// The times at which the windows end.
    #[inline(always)]
    pub(super) fn ends(&self) -> Ticks<V> {
        Ticks::splat(self.windows.edges.end(self.point)) + self.ramp
    }

    /// The extent of windows with as many samples as these, from the times of their samples and their `end`.
    #[inline(always)]
    pub(super) fn extent_of(&self, first: Ticks<V>, last: Ticks<V>, end: Ticks<V>) -> Extent<V> {
        Extent {
            lead: self.clock.duration(first - (end - Ticks::splat(self.windows.edges.width))),
            span: self.clock.duration(last - first),
            trail: self.clock.duration(end - last),
            gaps: self.gaps,
        }
    }

    /// `change` plus what each window lost in its drops. Listed drops that precede these windows are removed
    /// from `drops`, so blocks must come in order.
    #[inline(always)]
    pub(super) fn with_drops(&self, mut change: V, drops: &mut Drops<'_>) -> Result<V> {
        let listed = match drops {
            Drops::Listed([]) => return Ok(change),
            Drops::Listed(listed) => listed,
            Drops::Summed(sums, errors) => {
                let sum = [V::load_padded(sums, self.point, 0.0), V::load_padded(errors, self.point, 0.0)];
                return Ok(Pairs::added_to(change, sum));
            }
        };
        let (first_start, last_end) = match self.places {
            Places::Even { first, last } => (first, last + V::WIDTH as u32),
            Places::Picked { .. } => {
                (self.windows.starts_from(self.point)[0], self.windows.ends_from(self.point)[V::WIDTH - 1])
            }
        };
        if listed[0].position >= last_end {
            return Ok(change);
        }
        *listed = Drop::after(listed, first_start);
        let starts = V::load_counts(self.windows.starts_from(self.point));
        let lasts = starts + self.gaps;
        let mut added = 0;
        for drop in listed.iter().take_while(|drop| drop.position < last_end) {
            let position = V::splat(f64::from(drop.position));
            change = (starts.lt(position) & position.le(lasts)).select(change + V::splat(drop.lost), change);
            added += 1;
        }
        self.windows.meter.charge(added)?;
        Ok(change)
    }
}

/// Writes `formula` of each block. A window has a result if it holds two samples.
#[inline(always)]
pub(super) fn for_each_block<V: Vector>(
    windows: &Windows<'_>,
    even_runs: &[Range<usize>],
    out: &mut PointsMut<'_>,
    mut formula: impl BlockFormula<V>,
) -> Result<()> {
    // A local copy stays in registers. Equal lengths let one bounds check serve both columns.
    let mut windows = *windows;
    windows.samples.values = &windows.samples.values[..windows.samples.timestamps.len()];
    let windows = &windows;
    let clock = Clock::new(windows);
    let ramp = Ticks::ramp(windows.edges.step);
    let mut loader = windows.upcoming.take(Phase::Formula, windows.len().div_ceil(V::WIDTH));
    let mut point = 0;
    for run in even_runs.iter().cloned().chain(std::iter::once(windows.len()..windows.len())) {
        while point < run.start {
            let starts = windows.starts_from(point);
            let ends = windows.ends_from(point);
            let gaps = V::load_counts(ends) - V::load_counts(starts) - V::one();
            let samples = windows.samples.len();
            let places =
                Places::Picked { first: V::picks(starts, 0, samples), last: V::picks(ends, 1, samples) };
            formula
                .of_block(Block { windows, clock, point, ramp, gaps, places })?
                .store_clipped(out.values, windows.slot + point);
            let valid = u64::from(gaps.gt(V::zero()).bits()) & low_bits(windows.len() - point);
            out.set_bits(windows.slot + point, valid);
            point += V::WIDTH;
            loader.step();
        }
        if run.is_empty() {
            break;
        }
        let first = windows.starts_from(point)[0];
        let last = windows.ends_from(point)[0] - 1;
        let gaps = V::splat(f64::from(last - first));
        let block_at = inlined!(|point: usize| {
            let moved = (point - run.start) as u32;
            let places = Places::Even { first: first + moved, last: last + moved };
            Block { windows, clock: clock.with_small_spans(), point, ramp, gaps, places }
        });
        let results = &mut out.values[windows.slot..][..run.end];
        while point < run.end {
            point += formula.of_run(block_at(point), &mut results[point..], &mut loader)?;
            if point < run.end {
                formula.of_block(block_at(point))?.store(results, point);
                point += V::WIDTH;
                loader.step();
            }
        }
        out.set_all(windows.slot + run.start..windows.slot + run.end);
    }
    Ok(())
}

/// Finds the *even runs*: stretches of windows that each hold the samples of the one before moved by one, as
/// they do when the step is the scrape interval. Runs are made of whole vectors of the widest kind.
#[inline(never)]
pub(super) fn find_even_runs(windows: &Windows<'_>, runs: &mut Vec<Range<usize>>) {
    runs.clear();
    // With far more samples than points, an even run is unlikely.
    if !Clock::new(windows).has_small_spans() || windows.samples.len() > 3 * windows.len() {
        return;
    }
    let starts = windows.starts()[..windows.len()].as_chunks::<WIDEST>().0;
    let ends = windows.ends()[..windows.len()].as_chunks::<WIDEST>().0;
    dispatch_widest!(windows.backend, V => {
        let rises_from = inlined!(|ranks: &[u32; WIDEST], first: u32| {
            let differences = ranks.iter().zip(0..).map(|(&rank, lane)| rank ^ first.wrapping_add(lane));
            differences.fold(0, |all, difference| all | difference)
        });
        let mut block = 0;
        while let (Some(&[start, ..]), Some(&[end, ..])) = (starts.get(block), ends.get(block)) {
            let mut even = 0;
            for (starts, ends) in starts[block..].iter().zip(&ends[block..]) {
                let moved = (even * WIDEST) as u32;
                if rises_from(starts, start + moved) | rises_from(ends, end + moved) != 0 {
                    break;
                }
                even += 1;
            }
            if even > 0 && end >= start + 2 {
                runs.push(block * WIDEST..(block + even) * WIDEST);
            }
            block += even.max(1);
        }
    });
}
