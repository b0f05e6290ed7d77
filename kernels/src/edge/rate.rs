//! PromQL's `rate`, `increase` and `delta` of all windows of a series, a vector of windows at a time.
//!
//! Each is the change from a window's first sample to its last, times a [factor](super::extent).
//! Series that share their timestamps share those factors, and then a point costs one subtraction,
//! one product, and the test that the counter stays above zero.

use std::ops::Range;

use bytemuck::Pod;

use super::clock::Clock;
use super::drops::{Drop, DropBuffers, Drops};
use super::extent::{Divisor, Extent, stays_above_zero};
use crate::asof::Windows;
use crate::error::Result;
use crate::function::Function;
use crate::pane::PaneBuffers;
use crate::pane::states::Pairs;
use crate::points::{PointsBuffer, PointsMut, low_bits};
use crate::simd::{Lanes, Mask, Ticks, Vector, WIDEST, dispatch_widest, inlined};
use crate::upcoming::Phase;

/// What is known of a series before its formula runs.
#[derive(Clone, Copy, Default)]
pub(crate) enum Known<'a> {
    #[default]
    Nothing,
    /// No window holds a counter reset.
    NoDrops,
    /// It has the very windows of this column.
    Column(&'a Factors),
    /// Its windows are those of this column from number `skipped` on. Those that are `whole` hold the
    /// same samples as the column's, and so have the same factors.
    Part { column: &'a Factors, skipped: usize, whole: (usize, usize) },
}

/// All that these functions need of one column of timestamps.
#[derive(Debug, Default)]
pub(crate) struct Factors {
    /// For each window, already divided.
    factors: PointsBuffer,
    even_runs: Vec<Range<usize>>,
}

/// Whether [`evaluate`] computes this PromQL function.
pub(crate) const fn serves(function: Function) -> bool {
    matches!(function, Function::Rate | Function::Increase | Function::Delta)
}

fn divisor(function: Function, windows: &Windows<'_>) -> Divisor {
    Divisor::new(if function == Function::Rate {
        windows.samples.unit.seconds(windows.edges.width)
    } else {
        1.0
    })
}

impl Factors {
    /// The first of the `windows` must have slot 0.
    pub(crate) fn new(function: Function, windows: &Windows<'_>) -> Result<Self> {
        let mut column = Self { factors: PointsBuffer::new(windows.len()), even_runs: Vec::new() };
        let divisor = divisor(function, windows);
        find_even_runs(windows, &mut column.even_runs);
        dispatch_widest!(windows.backend, V => {
            let formula = inlined!(|block: Block<'_, V>| Ok(divisor.divide(block.extent().factor())));
            for_each_block(windows, &column.even_runs, &mut column.factors.as_points_mut(), formula)
        })?;
        Ok(column)
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of_val(self.factors.as_points().values()) + size_of_val(&self.even_runs[..])
    }
}

/// Working memory.
#[derive(Debug, Default)]
pub(crate) struct RateBuffers {
    pub(crate) drops: DropBuffers,
    even_runs: Vec<Range<usize>>,
}

/// Writes `function` of all `windows` to `out`.
#[inline(always)]
pub(crate) fn evaluate<V: Lanes>(
    function: Function,
    windows: &Windows<'_>,
    known: Known<'_>,
    buffers: &mut RateBuffers,
    panes: &mut PaneBuffers,
    out: &mut PointsMut<'_>,
) -> Result<()> {
    let drops = if function == Function::Delta || matches!(known, Known::NoDrops) {
        Drops::Listed(&[])
    } else {
        buffers.drops.find::<V>(windows, panes)?
    };
    let even_runs = if let Known::Column(column) = known {
        &column.even_runs
    } else {
        find_even_runs(windows, &mut buffers.even_runs);
        &buffers.even_runs
    };
    let (factors, first_shared) = match known {
        Known::Nothing | Known::NoDrops => (&[][..], 0),
        Known::Column(column) => (column.factors.as_points().values(), 0),
        Known::Part { column, skipped, whole: (first, end) } => {
            (column.factors.as_points().values().get(skipped..skipped + end).unwrap_or_default(), first)
        }
    };
    let formula = Formula {
        is_counter: function != Function::Delta,
        divisor: divisor(function, windows),
        factors,
        first_shared,
    };
    formula.run(windows, drops, even_runs, out)
}

#[derive(Clone, Copy)]
struct Formula<'a> {
    is_counter: bool,
    divisor: Divisor,
    /// The factors of the windows, which hold from `first_shared` on and as far as they go.
    factors: &'a [f64],
    first_shared: usize,
}

impl Formula<'_> {
    /// The common cases each get a loop without the branches and registers of the others.
    #[inline(never)]
    fn run(
        self,
        windows: &Windows<'_>,
        drops: Drops<'_>,
        even_runs: &[Range<usize>],
        out: &mut PointsMut<'_>,
    ) -> Result<()> {
        macro_rules! run {
            ($formula:expr, $drops:expr) => {
                dispatch_widest!(windows.backend, V => {
                    let (formula, mut drops) = ($formula, $drops);
                    let of_block = inlined!(|block: Block<'_, V>| formula.of_block(block, &mut drops));
                    for_each_block(windows, even_runs, out, of_block)
                })
            };
        }
        match drops {
            Drops::Listed([]) if self.is_counter && self.factors.is_empty() => {
                run!(Self { factors: &[], is_counter: true, ..self }, Drops::Listed(&[]))
            }
            Drops::Listed([]) if self.is_counter => {
                run!(Self { is_counter: true, ..self }, Drops::Listed(&[]))
            }
            _ => run!(self, drops),
        }
    }

    #[inline(always)]
    fn of_block<V: Vector>(self, block: Block<'_, V>, drops: &mut Drops<'_>) -> Result<V> {
        let values = block.windows.samples.values;
        let first = block.first(values);
        let change = block.with_drops(block.last(values) - first, drops)?;
        if block.point >= self.first_shared
            && let Some(factors) = self.factors.get(block.point..block.point + V::WIDTH)
            && (!self.is_counter || stays_above_zero(first, change, block.gaps).all())
        {
            return Ok(change * V::load(factors, 0));
        }
        let extent = block.extent();
        let factor = if self.is_counter { extent.counter_factor(first, change) } else { extent.factor() };
        Ok(change * self.divisor.divide(factor))
    }
}

/// Consecutive windows, one in each lane.
#[derive(Clone, Copy)]
struct Block<'a, V: Vector> {
    windows: &'a Windows<'a>,
    clock: Clock,
    /// The first of them, counted in their [`Windows`].
    point: usize,
    /// From the end of the first to that of each.
    ramp: Ticks<V>,
    /// One less than the number of samples in each.
    gaps: V,
    places: Places<V>,
}

/// Where the first and the last samples of a block's windows are.
#[derive(Clone, Copy)]
enum Places<V: Vector> {
    /// Side by side, from these positions on.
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
    fn first<T: Pod>(&self, column: &[T]) -> V {
        match self.places {
            Places::Even { first, .. } => V::load(column, first as usize),
            Places::Picked { first, .. } => V::pick(column, first),
        }
    }

    #[inline(always)]
    fn last<T: Pod>(&self, column: &[T]) -> V {
        match self.places {
            Places::Even { last, .. } => V::load(column, last as usize),
            Places::Picked { last, .. } => V::pick(column, last),
        }
    }

    #[inline(always)]
    fn extent(&self) -> Extent<V> {
        let Windows { samples, edges, .. } = *self.windows;
        let first = Ticks(self.first(samples.timestamps));
        let last = Ticks(self.last(samples.timestamps));
        let end = Ticks::splat(edges.end(self.point)) + self.ramp;
        Extent {
            lead: self.clock.duration(first - (end - Ticks::splat(edges.width))),
            span: self.clock.duration(last - first),
            trail: self.clock.duration(end - last),
            gaps: self.gaps,
        }
    }

    /// `change`, and what each window lost in its drops. Those before these windows are passed over.
    #[inline(always)]
    fn with_drops(&self, mut change: V, drops: &mut Drops<'_>) -> Result<V> {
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
        while let [Drop { position, .. }, later @ ..] = *listed
            && *position <= first_start
        {
            *listed = later;
        }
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
fn for_each_block<V: Vector>(
    windows: &Windows<'_>,
    even_runs: &[Range<usize>],
    out: &mut PointsMut<'_>,
    mut formula: impl FnMut(Block<'_, V>) -> Result<V>,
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
            let (starts, ends) = (windows.starts_from(point), windows.ends_from(point));
            let gaps = V::load_counts(ends) - V::load_counts(starts) - V::one();
            let samples = windows.samples.len();
            let places =
                Places::Picked { first: V::picks(starts, 0, samples), last: V::picks(ends, 1, samples) };
            formula(Block { windows, clock, point, ramp, gaps, places })?
                .store_clipped(out.values, windows.slot + point);
            let valid = u64::from(gaps.gt(V::zero()).bits()) & low_bits(windows.len() - point);
            out.set_bits(windows.slot + point, valid);
            point += V::WIDTH;
            loader.step();
        }
        if run.is_empty() {
            break;
        }
        let mut first = windows.starts_from(point)[0];
        let mut last = windows.ends_from(point)[0] - 1;
        let gaps = V::splat(f64::from(last - first));
        let slots = windows.slot + run.start..windows.slot + run.end;
        for results in out.values[slots.clone()].chunks_exact_mut(V::WIDTH) {
            let places = Places::Even { first, last };
            formula(Block { windows, clock: clock.with_small_spans(), point, ramp, gaps, places })?
                .store(results, 0);
            first += V::WIDTH as u32;
            last += V::WIDTH as u32;
            point += V::WIDTH;
            loader.step();
        }
        out.set_all(slots);
    }
    Ok(())
}

/// Finds the runs of windows that each hold the samples of the one before moved by one, as they do
/// when the step is the scrape interval. Runs are made of whole vectors of the widest kind.
#[inline(never)]
fn find_even_runs(windows: &Windows<'_>, runs: &mut Vec<Range<usize>>) {
    runs.clear();
    // Most other windows show themselves by having far more samples than points.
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
