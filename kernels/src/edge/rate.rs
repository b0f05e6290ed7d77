//! PromQL's `rate`, `increase` and `delta` of all windows of a series, a vector of windows at a time.
//!
//! Each is the change from a window's first sample to its last, times a [factor](super::coverage).
//! Series that share their timestamps share those factors, and then a point costs one subtraction,
//! one product, and the test that the counter stays above zero.

use std::ops::Range;

use super::coverage::{Divisor, stays_above_zero};
use super::drops::{CounterDrop, DropBuffers, Drops};
use super::wide::{EndPositions, WideFormula, WideWindowVector, find_unit_stride_ranges, write_wide_vectors};
use crate::asof::Windows;
use crate::error::Result;
use crate::function::Function;
use crate::pane::PaneBuffers;
use crate::points::{PointsBuffer, PointsMut};
use crate::prefetch::{PrefetchTarget, Prefetcher, prefetch_ends};
use crate::samples::Samples;
use crate::simd::{Lanes, Mask, Ticks, Vector, dispatch_widest, inlined};

/// What is known of a series before its formula runs.
#[derive(Clone, Copy)]
pub(crate) enum RateHint<'a> {
    Nothing,
    /// The series has no counter reset in any window.
    NoDrops,
    /// The series has exactly the windows of a shared column of timestamps, and so has these factors.
    Column(&'a Factors),
    /// The series has a slice of a shared column, and its windows are the column's from number `skipped`
    /// on. Its windows from `first_whole` up to `after_whole` hold the same samples as the column's, and so
    /// have the same factors.
    Part {
        column: &'a Factors,
        skipped: usize,
        first_whole: usize,
        after_whole: usize,
    },
}

/// What `rate`, `increase` or `delta` needs of one column of timestamps, computed once for all its series.
#[derive(Debug, Default)]
pub(crate) struct Factors {
    /// Each window's extrapolation factor. For `rate` it is divided by the window's seconds already.
    factors: PointsBuffer,
    unit_stride_ranges: Vec<Range<usize>>,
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
    /// Computes the factors of `windows`, whose `out_offset` must be 0.
    pub(crate) fn new(function: Function, windows: &Windows<'_>) -> Result<Self> {
        let mut column = Self { factors: PointsBuffer::new(windows.len()), unit_stride_ranges: Vec::new() };
        let divisor = divisor(function, windows);
        find_unit_stride_ranges(windows, &mut column.unit_stride_ranges);
        dispatch_widest!(windows.backend, V => {
            let mut out = column.factors.as_points_mut();
            write_wide_vectors::<V>(windows, &column.unit_stride_ranges, &mut out, FactorAlone(divisor))
        })?;
        Ok(column)
    }

    /// What to load for a series with these windows: its values, and the factors if they are about as many.
    #[inline]
    pub(crate) fn prefetch_target(&self, samples: &Samples<'_>) -> PrefetchTarget {
        prefetch_ends(&self.unit_stride_ranges);
        let factors = self.factors.as_points().values();
        let target = PrefetchTarget::of(samples);
        if 2 * factors.len() > samples.len() { target.values_with(factors) } else { target.values_only() }
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of_val(self.factors.as_points().values()) + size_of_val(&self.unit_stride_ranges[..])
    }
}

/// The formula of [`Factors`]: the factor, not yet multiplied by a change.
struct FactorAlone(Divisor);

impl<V: Vector> WideFormula<V> for FactorAlone {
    #[inline(always)]
    fn of_vector(&mut self, vector: WideWindowVector<'_, V>) -> Result<V> {
        Ok(self.0.divide(vector.coverage().factor()))
    }
}

/// The working memory of [`evaluate`].
#[derive(Debug, Default)]
pub(crate) struct RateBuffers {
    pub(crate) drops: DropBuffers,
    unit_stride_ranges: Vec<Range<usize>>,
}

/// Writes `function` of all `windows` to `out`.
#[inline(always)]
pub(crate) fn evaluate<V: Lanes>(
    function: Function,
    windows: &Windows<'_>,
    hint: RateHint<'_>,
    buffers: &mut RateBuffers,
    panes: &mut PaneBuffers,
    out: &mut PointsMut<'_>,
) -> Result<()> {
    let drops = if function == Function::Delta || matches!(hint, RateHint::NoDrops) {
        Drops::Listed(&[])
    } else {
        buffers.drops.find::<V>(windows, panes)?
    };
    let unit_stride_ranges = if let RateHint::Column(column) = hint {
        &column.unit_stride_ranges
    } else {
        find_unit_stride_ranges(windows, &mut buffers.unit_stride_ranges);
        &buffers.unit_stride_ranges
    };
    let (factors, first_shared) = match hint {
        RateHint::Nothing | RateHint::NoDrops => (&[][..], 0),
        RateHint::Column(column) => (column.factors.as_points().values(), 0),
        RateHint::Part { column, skipped, first_whole, after_whole } => {
            let factors = column.factors.as_points().values();
            (factors.get(skipped..skipped + after_whole).unwrap_or_default(), first_whole)
        }
    };
    let formula = RateFormula {
        is_counter: function != Function::Delta,
        divisor: divisor(function, windows),
        factors,
        first_shared,
        drops,
    };
    formula.write_all(windows, unit_stride_ranges, out)
}

#[derive(Clone, Copy)]
struct RateFormula<'a> {
    is_counter: bool,
    divisor: Divisor,
    /// Factors from a shared column, by window. They are valid from window `first_shared` on, and may end
    /// early or be empty.
    factors: &'a [f64],
    first_shared: usize,
    /// The drops that the remaining windows may hold.
    drops: Drops<'a>,
}

impl RateFormula<'_> {
    /// Writes the results of all `windows`. The common cases each get a loop without the branches and
    /// registers of the others: restating a field as a constant lets the compiler drop them.
    #[inline(never)]
    fn write_all(
        self,
        windows: &Windows<'_>,
        unit_stride_ranges: &[Range<usize>],
        out: &mut PointsMut<'_>,
    ) -> Result<()> {
        macro_rules! loop_with {
            ($formula:expr) => {
                dispatch_widest!(windows.backend, V => {
                    write_wide_vectors::<V>(windows, unit_stride_ranges, out, $formula)
                })
            };
        }
        match self.drops {
            Drops::Listed([]) if self.is_counter && self.factors.is_empty() => {
                loop_with!(Self { is_counter: true, drops: Drops::Listed(&[]), factors: &[], ..self })
            }
            Drops::Listed([]) if self.is_counter => {
                loop_with!(Self { is_counter: true, drops: Drops::Listed(&[]), ..self })
            }
            _ => loop_with!(self),
        }
    }

    /// Fills `results` for windows whose first and last values lie side by side, and that all hold
    /// the same `drops`. It stops before a counter that may reach zero, and says how far it got.
    #[inline(always)]
    fn scale_changes<V: Vector>(
        self,
        [firsts, lasts]: [&[f64]; 2],
        gaps: V,
        drops: &[CounterDrop],
        mut factor_at: impl FnMut(usize) -> V,
        results: &mut [f64],
        prefetcher: &mut Prefetcher,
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
            prefetcher.advance();
        }
        at
    }
}

impl<V: Vector> WideFormula<V> for RateFormula<'_> {
    #[inline(always)]
    fn of_vector(&mut self, vector: WideWindowVector<'_, V>) -> Result<V> {
        let values = vector.windows.samples.values;
        let first = vector.first(values);
        let change = vector.with_drops(vector.last(values) - first, &mut self.drops)?;
        if vector.point >= self.first_shared
            && let Some(factors) = self.factors.get(vector.point..vector.point + V::WIDTH)
            && (!self.is_counter || stays_above_zero(first, change, vector.gaps).all())
        {
            return Ok(change * V::load(factors, 0));
        }
        let coverage = vector.coverage();
        let factor = if self.is_counter { coverage.counter_factor(first, change) } else { coverage.factor() };
        Ok(change * self.divisor.divide(factor))
    }

    /// Computes the windows of a unit-stride range, until a drop enters or leaves them.
    #[inline(always)]
    fn of_unit_stride_range(
        &mut self,
        vector: WideWindowVector<'_, V>,
        results: &mut [f64],
        prefetcher: &mut Prefetcher,
    ) -> Result<usize> {
        let (Drops::Listed(listed), EndPositions::Consecutive { first, last }) =
            (self.drops, vector.positions)
        else {
            return Ok(0);
        };
        let listed = CounterDrop::after(listed, first);
        self.drops = Drops::Listed(listed);
        let (held, later) = listed.split_at(listed.iter().take_while(|drop| drop.position <= last).count());
        let until_one_leaves = held.first().map_or(u32::MAX, |drop| drop.position - first);
        let until_one_enters = later.first().map_or(u32::MAX, |drop| drop.position - last);
        let len = results.len().min(until_one_leaves.min(until_one_enters) as usize);
        if len < V::WIDTH || vector.point < self.first_shared {
            return Ok(0);
        }

        let Windows { samples, edges, meter, .. } = *vector.windows;
        let first = first as usize;
        let last = last as usize;
        let values = [&samples.values[first..], &samples.values[last..]];
        let done = if let Some(factors @ [_, ..]) = self.factors.get(vector.point..) {
            let factors = &factors[..len.min(factors.len())];
            let factor_at = inlined!(|at: usize| V::load(factors, at));
            self.scale_changes(
                values,
                vector.gaps,
                held,
                factor_at,
                &mut results[..factors.len()],
                prefetcher,
            )
        } else {
            let firsts = &samples.timestamps[first..][..len];
            let lasts = &samples.timestamps[last..][..len];
            let advance = Ticks::splat(edges.step.wrapping_mul(V::WIDTH as i64));
            let mut end = vector.ends();
            let factor_at = inlined!(|at: usize| {
                let coverage = vector.coverage_of(Ticks(V::load(firsts, at)), Ticks(V::load(lasts, at)), end);
                end = end + advance;
                self.divisor.divide(coverage.factor())
            });
            self.scale_changes(values, vector.gaps, held, factor_at, &mut results[..len], prefetcher)
        };
        if !held.is_empty() {
            meter.charge(held.len() * done / V::WIDTH)?;
        }
        Ok(done)
    }
}
