//! PromQL's `rate`, `increase` and `delta` of all windows of a series, a vector of windows at a time.
//!
//! Each is the change from a window's first sample to its last, times a [factor](super::extent).
//! Series that share their timestamps share those factors, and then a point costs one subtraction,
//! one product, and the test that the counter stays above zero.

use std::ops::Range;

use super::blocks::{Block, BlockFormula, Places, find_even_runs, for_each_block};
use super::drops::{Drop, DropBuffers, Drops};
use super::extent::{Divisor, stays_above_zero};
use crate::asof::Windows;
use crate::error::Result;
use crate::function::Function;
use crate::pane::PaneBuffers;
use crate::points::{PointsBuffer, PointsMut};
use crate::samples::Samples;
use crate::simd::{Lanes, Mask, Ticks, Vector, dispatch_widest, inlined};
use crate::upcoming::{Loader, Upcoming, prefetch_ends};

/// What is known of a series before its formula runs.
#[derive(Clone, Copy, Default)]
pub(crate) enum Known<'a> {
    #[default]
    Nothing,
    /// The series has no counter reset in any window.
    NoDrops,
    /// The series has exactly the windows of a shared column of timestamps, and so has these factors.
    Column(&'a Factors),
    /// The series has a stretch of a shared column, and its windows are the column's from number `skipped`
    /// on. Those in the range `whole` hold the same samples as the column's, and so have the same factors.
    Part { column: &'a Factors, skipped: usize, whole: (usize, usize) },
}

/// What `rate`, `increase` or `delta` needs of one column of timestamps, computed once for all its series.
#[derive(Debug, Default)]
pub(crate) struct Factors {
    /// Each window's extrapolation factor. For `rate` it is divided by the window's seconds already.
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
    /// Computes the factors of `windows`, whose `slot` must be 0.
    pub(crate) fn new(function: Function, windows: &Windows<'_>) -> Result<Self> {
        let mut column = Self { factors: PointsBuffer::new(windows.len()), even_runs: Vec::new() };
        let divisor = divisor(function, windows);
        find_even_runs(windows, &mut column.even_runs);
        dispatch_widest!(windows.backend, V => {
            let mut out = column.factors.as_points_mut();
            for_each_block::<V>(windows, &column.even_runs, &mut out, FactorAlone(divisor))
        })?;
        Ok(column)
    }

    /// What to load for a series with these windows: its values, and the factors if they are about as many.
    #[inline]
    pub(crate) fn upcoming(&self, samples: &Samples<'_>) -> Upcoming {
        prefetch_ends(&self.even_runs);
        let factors = self.factors.as_points().values();
        let upcoming = Upcoming::of(samples);
        if 2 * factors.len() > samples.len() { upcoming.values_with(factors) } else { upcoming.values_only() }
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of_val(self.factors.as_points().values()) + size_of_val(&self.even_runs[..])
    }
}

struct FactorAlone(Divisor);

impl<V: Vector> BlockFormula<V> for FactorAlone {
    #[inline(always)]
    fn of_block(&mut self, block: Block<'_, V>) -> Result<V> {
        Ok(self.0.divide(block.extent().factor()))
    }
}

/// The working memory of [`evaluate`].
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
        drops,
    };
    formula.run(windows, even_runs, out)
}

#[derive(Clone, Copy)]
struct Formula<'a> {
    is_counter: bool,
    divisor: Divisor,
    /// Factors from a shared column, by window. They are valid from window `first_shared` on, and may end
    /// early or be empty.
    factors: &'a [f64],
    first_shared: usize,
    /// The drops that the remaining windows may hold.
    drops: Drops<'a>,
}

impl Formula<'_> {
    /// The common cases each get a loop without the branches and registers of the others.
    #[inline(never)]
    fn run(self, windows: &Windows<'_>, even_runs: &[Range<usize>], out: &mut PointsMut<'_>) -> Result<()> {
        macro_rules! run {
            ($formula:expr) => {
                dispatch_widest!(windows.backend, V => for_each_block::<V>(windows, even_runs, out, $formula))
            };
        }
        match self.drops {
            Drops::Listed([]) if self.is_counter && self.factors.is_empty() => {
                run!(Self { is_counter: true, drops: Drops::Listed(&[]), factors: &[], ..self })
            }
            Drops::Listed([]) if self.is_counter => {
                run!(Self { is_counter: true, drops: Drops::Listed(&[]), ..self })
            }
            _ => run!(self),
        }
    }

    /// Fills `results` for windows whose first and last `values` lie side by side, and that all hold
    /// the same `drops`. It stops before a counter that may reach zero, and says how far it got.
    #[inline(always)]
    fn scale_changes<V: Vector>(
        self,
        [firsts, lasts]: [&[f64]; 2],
        gaps: V,
        drops: &[Drop],
        mut factor_at: impl FnMut(usize) -> V,
        results: &mut [f64],
        loader: &mut Loader,
    ) -> usize {
        let firsts = &firsts[..results.len()];
        let lasts = &lasts[..results.len()];
        let mut at = 0;
        while at + V::WIDTH <= results.len() {
            let first = V::load(firsts, at);
            let mut change = V::load(lasts, at) - first;
            for drop in drops {
                change = change + V::splat(drop.lost);
            }
            if self.is_counter && !stays_above_zero(first, change, gaps).all() {
                break;
            }
            (change * factor_at(at)).store(results, at);
            at += V::WIDTH;
            loader.step();
        }
        at
    }
}

impl<V: Vector> BlockFormula<V> for Formula<'_> {
    #[inline(always)]
    fn of_block(&mut self, block: Block<'_, V>) -> Result<V> {
        let values = block.windows.samples.values;
        let first = block.first(values);
        let change = block.with_drops(block.last(values) - first, &mut self.drops)?;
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

    /// Computes the windows of an even run, until a drop enters or leaves them.
    #[inline(always)]
    fn of_run(&mut self, block: Block<'_, V>, results: &mut [f64], loader: &mut Loader) -> Result<usize> {
        let (Drops::Listed(listed), Places::Even { first, last }) = (self.drops, block.places) else {
            return Ok(0);
        };
        let listed = Drop::after(listed, first);
        self.drops = Drops::Listed(listed);
        let (held, later) = listed.split_at(listed.iter().take_while(|drop| drop.position <= last).count());
        let until_one_leaves = held.first().map_or(u32::MAX, |drop| drop.position - first);
        let until_one_enters = later.first().map_or(u32::MAX, |drop| drop.position - last);
        let len = results.len().min(until_one_leaves.min(until_one_enters) as usize);
        if len < V::WIDTH || block.point < self.first_shared {
            return Ok(0);
        }

        let Windows { samples, edges, meter, .. } = *block.windows;
        let first = first as usize;
        let last = last as usize;
        let values = [&samples.values[first..], &samples.values[last..]];
        let done = if let Some(factors @ [_, ..]) = self.factors.get(block.point..) {
            let factors = &factors[..len.min(factors.len())];
            let factor_at = inlined!(|at: usize| V::load(factors, at));
            self.scale_changes(values, block.gaps, held, factor_at, &mut results[..factors.len()], loader)
        } else {
            let firsts = &samples.timestamps[first..][..len];
            let lasts = &samples.timestamps[last..][..len];
            let advance = Ticks::splat(edges.step.wrapping_mul(V::WIDTH as i64));
            let mut end = block.ends();
            let factor_at = inlined!(|at: usize| {
                let extent = block.extent_of(Ticks(V::load(firsts, at)), Ticks(V::load(lasts, at)), end);
                end = end + advance;
                self.divisor.divide(extent.factor())
            });
            self.scale_changes(values, block.gaps, held, factor_at, &mut results[..len], loader)
        };
        if !held.is_empty() {
            meter.charge(held.len() * done / V::WIDTH)?;
        }
        Ok(done)
    }
}
