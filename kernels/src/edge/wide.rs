//! Going through the windows of a series, the widest vector of them at a time.
//!
//! In general, the first and last samples of a vector of windows are gathered lane by lane. But if the step
//! is the scrape interval, each window holds the samples of the one before it, moved by one. In such a
//! *unit-stride range* of windows, the first samples lie side by side and so do the last ones, and plain
//! loads read them.

use std::ops::Range;

use bytemuck::Pod;

use super::coverage::Coverage;
use super::drops::{CounterDrop, Drops};
use super::seconds::SecondsConverter;
use crate::asof::Windows;
use crate::error::Result;
use crate::pane::states::Pairs;
use crate::points::{PointsMut, low_bits};
use crate::prefetch::{Phase, Prefetcher};
use crate::simd::{Mask, Ticks, Vector, WIDEST, dispatch_widest, inlined};

/// A formula that gives the results of a [`WideWindowVector`].
pub(super) trait WideFormula<V: Vector> {
    fn of_vector(&mut self, vector: WideWindowVector<'_, V>) -> Result<V>;

    /// A shortcut for a unit-stride range that starts with `vector`. It writes any number
    /// of whole vectors to the start of `results`, and says how many points that is.
    #[inline(always)]
    fn of_unit_stride_range(
        &mut self,
        _vector: WideWindowVector<'_, V>,
        _results: &mut [f64],
        _prefetcher: &mut Prefetcher,
    ) -> Result<usize> {
        Ok(0)
    }
}

/// Consecutive windows, one in each lane of the widest vector.
#[derive(Clone, Copy)]
pub(super) struct WideWindowVector<'a, V: Vector> {
    pub(super) windows: &'a Windows<'a>,
    converter: SecondsConverter,
    /// The number of the first window, counted in its [`Windows`].
    pub(super) point: usize,
    /// The ticks from the first window's end to each window's end.
    ramp: Ticks<V>,
    /// One less than the number of samples in each window.
    pub(super) gaps: V,
    pub(super) positions: EndPositions<V>,
}

/// Where the first and the last samples of a [`WideWindowVector`] are.
#[derive(Clone, Copy)]
pub(super) enum EndPositions<V: Vector> {
    /// The windows' first samples are consecutive from position `first` on, and their last ones from `last`
    /// on.
    Consecutive {
        first: u32,
        last: u32,
    },
    Gathered {
        first: V::Picks,
        last: V::Picks,
    },
}

impl<V: Vector> WideWindowVector<'_, V> {
    #[inline(always)]
    pub(super) fn first<T: Pod>(&self, column: &[T]) -> V {
        match self.positions {
            EndPositions::Consecutive { first, .. } => V::load(column, first as usize),
            EndPositions::Gathered { first, .. } => V::pick(column, first),
        }
    }

    #[inline(always)]
    pub(super) fn last<T: Pod>(&self, column: &[T]) -> V {
        match self.positions {
            EndPositions::Consecutive { last, .. } => V::load(column, last as usize),
            EndPositions::Gathered { last, .. } => V::pick(column, last),
        }
    }

    #[inline(always)]
    pub(super) fn coverage(&self) -> Coverage<V> {
        let timestamps = self.windows.samples.timestamps;
        self.coverage_of(Ticks(self.first(timestamps)), Ticks(self.last(timestamps)), self.ends())
    }

    /// The times at which the windows end.
    #[inline(always)]
    pub(super) fn ends(&self) -> Ticks<V> {
        Ticks::splat(self.windows.edges.end(self.point)) + self.ramp
    }

    /// The coverage of windows with as many samples as these, from the times of their samples and their
    /// `end`.
    #[inline(always)]
    pub(super) fn coverage_of(&self, first: Ticks<V>, last: Ticks<V>, end: Ticks<V>) -> Coverage<V> {
        Coverage {
            lead: self.converter.duration(first - (end - Ticks::splat(self.windows.edges.width))),
            span: self.converter.duration(last - first),
            trail: self.converter.duration(end - last),
            gaps: self.gaps,
        }
    }

    /// `change` plus what each window lost in its drops. Listed drops that precede these windows are removed
    /// from `drops`, so vectors must come in order.
    #[inline(always)]
    pub(super) fn with_drops(&self, mut change: V, drops: &mut Drops<'_>) -> Result<V> {
        let listed = match drops {
            Drops::Listed([]) => return Ok(change),
            Drops::Listed(listed) => listed,
            Drops::Summed { sums, errors } => {
                let sum = [V::load_padded(sums, self.point, 0.0), V::load_padded(errors, self.point, 0.0)];
                return Ok(Pairs::added_to(change, sum));
            }
        };
        let (first_start, last_end) = match self.positions {
            EndPositions::Consecutive { first, last } => (first, last + V::WIDTH as u32),
            EndPositions::Gathered { .. } => {
                (self.windows.starts_from(self.point)[0], self.windows.ends_from(self.point)[V::WIDTH - 1])
            }
        };
        if listed[0].position >= last_end {
            return Ok(change);
        }
        *listed = CounterDrop::after(listed, first_start);
        let starts = V::load_counts(self.windows.starts_from(self.point));
        let lasts = starts + self.gaps;
        let mut added = 0;
        for drop in listed.iter().take_while(|drop| drop.position < last_end) {
            let position = V::splat(f64::from(drop.position));
            let holds_drop = starts.lt(position) & position.le(lasts);
            change = holds_drop.select(change + V::splat(drop.lost), change);
            added += 1;
        }
        self.windows.meter.charge(added)?;
        Ok(change)
    }
}

/// Writes `formula` of each vector of windows. A window has a result if it holds two samples.
#[inline(always)]
pub(super) fn write_wide_vectors<V: Vector>(
    windows: &Windows<'_>,
    unit_stride_ranges: &[Range<usize>],
    out: &mut PointsMut<'_>,
    mut formula: impl WideFormula<V>,
) -> Result<()> {
    // A local copy stays in registers. Equal lengths let one bounds check serve both columns.
    let mut windows = *windows;
    windows.samples.values = &windows.samples.values[..windows.samples.timestamps.len()];
    let windows = &windows;
    let converter = SecondsConverter::new(windows);
    let ramp = Ticks::ramp(windows.edges.step);
    let mut prefetcher = windows.prefetch.take(Phase::Formula, windows.len().div_ceil(V::WIDTH));
    let mut point = 0;
    // Each round gathers the windows up to a unit-stride range, and then loads those in it. An empty range at
    // the end stands for the last round.
    for range in unit_stride_ranges.iter().cloned().chain(std::iter::once(windows.len()..windows.len())) {
        while point < range.start {
            let starts = windows.starts_from(point);
            let ends = windows.ends_from(point);
            let gaps = V::load_counts(ends) - V::load_counts(starts) - V::one();
            let samples = windows.samples.len();
            let positions = EndPositions::Gathered {
                first: V::picks(starts, 0, samples),
                last: V::picks(ends, 1, samples),
            };
            formula
                .of_vector(WideWindowVector { windows, converter, point, ramp, gaps, positions })?
                .store_clipped(out.values, windows.out_offset + point);
            let valid = u64::from(gaps.gt(V::zero()).bits()) & low_bits(windows.len() - point);
            out.set_bits(windows.out_offset + point, valid);
            point += V::WIDTH;
            prefetcher.advance();
        }
        if range.is_empty() {
            break;
        }
        let first = windows.starts_from(point)[0];
        let last = windows.ends_from(point)[0] - 1;
        let gaps = V::splat(f64::from(last - first));
        let vector_at = inlined!(|point: usize| {
            let moved = (point - range.start) as u32;
            let positions = EndPositions::Consecutive { first: first + moved, last: last + moved };
            WideWindowVector {
                windows,
                converter: converter.with_small_durations(),
                point,
                ramp,
                gaps,
                positions,
            }
        });
        let results = &mut out.values[windows.out_offset..][..range.end];
        while point < range.end {
            point +=
                formula.of_unit_stride_range(vector_at(point), &mut results[point..], &mut prefetcher)?;
            if point < range.end {
                formula.of_vector(vector_at(point))?.store(results, point);
                point += V::WIDTH;
                prefetcher.advance();
            }
        }
        out.set_all(windows.out_offset + range.start..windows.out_offset + range.end);
    }
    Ok(())
}

/// With more samples a point than this, a unit-stride range is too unlikely to look for.
const MOST_SAMPLES_PER_POINT: usize = 3;

/// Finds the unit-stride ranges of windows that hold at least two samples. Each is made of whole vectors of
/// the widest kind.
#[inline(never)]
pub(super) fn find_unit_stride_ranges(windows: &Windows<'_>, ranges: &mut Vec<Range<usize>>) {
    ranges.clear();
    if !SecondsConverter::new(windows).has_small_durations()
        || windows.samples.len() > MOST_SAMPLES_PER_POINT * windows.len()
    {
        return;
    }
    let starts = windows.starts()[..windows.len()].as_chunks::<WIDEST>().0;
    let ends = windows.ends()[..windows.len()].as_chunks::<WIDEST>().0;
    dispatch_widest!(windows.backend, V => {
        // Zero if the `ranks` are `first`, `first + 1`, and so on.
        let mismatch = inlined!(|ranks: &[u32; WIDEST], first: u32| {
            let differences = ranks.iter().zip(0..).map(|(&rank, lane)| rank ^ first.wrapping_add(lane));
            differences.fold(0, |all, difference| all | difference)
        });
        let mut index = 0;
        while let (Some(&[start, ..]), Some(&[end, ..])) = (starts.get(index), ends.get(index)) {
            let mut matching = 0;
            for (starts, ends) in starts[index..].iter().zip(&ends[index..]) {
                let moved = (matching * WIDEST) as u32;
                if mismatch(starts, start + moved) | mismatch(ends, end + moved) != 0 {
                    break;
                }
                matching += 1;
            }
            if matching > 0 && end >= start + 2 {
                ranges.push(index * WIDEST..(index + matching) * WIDEST);
            }
            index += matching.max(1);
        }
    });
}
