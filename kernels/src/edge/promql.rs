//! PromQL's edge formulas. Each gives four values and the mask of those that exist.

use super::{DropBuffers, Quad, QuadReader};
use crate::asof::Windows;
use crate::error::Result;
use crate::pane::PaneBuffers;
use crate::points::PointsMut;
use crate::samples::is_stale_marker;
use crate::simd::{Floats, LANES, Lanes, inlined, vectorized};

/// `rate` if `per_second`, else `increase`.
pub(crate) fn increase<V: Lanes>(
    windows: &Windows<'_>,
    per_second: bool,
    drops: &mut DropBuffers,
    panes: &mut PaneBuffers,
    out: &mut PointsMut<'_>,
) -> Result<()> {
    let corrected = drops.totals::<V>(windows, panes, |changes| {
        vectorized!(
            V,
            QuadReader::<V>::new(windows).for_each(
                Default::default(),
                inlined!(|quad: &Quad<'_, V>| {
                    changes[quad.point..quad.point + LANES].copy_from_slice(&change(quad).to_array());
                })
            )
        );
    })?;
    // The shortcut fails unpredictably near resets, and near the ends that make up a brief series.
    let is_rough = windows.len() <= 4 * LANES || corrected.is_some_and(|totals| totals.has_many_drops);
    let corrected = corrected.map(|totals| totals.by_window);
    let divisor = per_second.then(|| windows.samples.unit.seconds(windows.edges.width));
    windows.map(
        out,
        inlined!(move |quad: &Quad<'_, V>| {
            let change = match corrected {
                Some(changes) => V::load(changes, quad.point),
                None => change(quad),
            };
            let (extent, first) = (Extent::of(quad), quad.value(quad.first()));
            let factor = if is_rough {
                extent.exact_counter_factor(first, change)
            } else {
                extent.counter_factor(first, change)
            };
            let factor = match divisor {
                Some(seconds) => factor / V::splat(seconds),
                None => factor,
            };
            (change * factor, quad.holds(2))
        }),
    );
    Ok(())
}

#[inline(always)]
pub(crate) fn delta<V: Lanes>(quad: &Quad<'_, V>) -> (V, V) {
    (change(quad) * Extent::of(quad).gauge_factor(), quad.holds(2))
}

#[inline(always)]
fn change<V: Lanes>(quad: &Quad<'_, V>) -> V {
    quad.value(quad.last()) - quad.value(quad.first())
}

#[inline(always)]
pub(crate) fn idelta<V: Lanes>(quad: &Quad<'_, V>) -> (V, V) {
    (quad.value(quad.last()) - quad.value(quad.last().previous()), quad.holds(2))
}

#[inline(always)]
pub(crate) fn irate<V: Lanes>(quad: &Quad<'_, V>) -> (V, V) {
    let (earlier, last) = (quad.last().previous(), quad.last());
    let rise = counter_step(quad.value(earlier), quad.value(last));
    (rise / quad.seconds(quad.time(earlier), quad.time(last)), quad.holds(2))
}

/// What a counter gained between two neighbouring samples.
#[inline(always)]
pub(crate) fn counter_step<V: Floats>(earlier: V, later: V) -> V {
    later.lt(earlier).select(later, later - earlier)
}

/// The mask of the windows whose newest sample exists and is no staleness marker.
#[inline(always)]
pub(crate) fn is_live<V: Lanes>(quad: &Quad<'_, V>) -> V {
    let newest = quad.value(quad.last());
    if !newest.is_nan().any() {
        return quad.holds(1);
    }
    let newest = newest.to_array();
    quad.holds(1) & V::from_fn(|lane| f64::from(is_stale_marker(newest[lane]))).eq(V::zero())
}

/// How much of a window its samples cover, in seconds.
#[derive(Clone, Copy)]
pub(crate) struct Extent<V> {
    /// From the window's start to the first sample.
    pub(crate) lead: V,
    /// From the first sample to the last.
    pub(crate) span: V,
    /// From the last sample to the window's end.
    pub(crate) trail: V,
    /// One less than the number of samples.
    pub(crate) gaps: V,
}

impl<V: Lanes> Extent<V> {
    #[inline(always)]
    fn of(quad: &Quad<'_, V>) -> Self {
        let (first, last) = (quad.time(quad.first()), quad.time(quad.last()));
        Self {
            lead: quad.seconds(quad.start, first),
            span: quad.seconds(first, last),
            trail: quad.seconds(last, quad.end),
            gaps: quad.count() - V::one(),
        }
    }
}

// The exact rules need three divisions. Most windows are clearly unaffected by them, which a
// product with a margin of 1% proves, and then one division gives the same bits.
impl<V: Floats> Extent<V> {
    /// What a gauge's change is multiplied by to extend it to the window.
    #[inline(always)]
    pub(crate) fn gauge_factor(self) -> V {
        if self.is_clearly_covered().all() { self.factor() } else { self.limited_to_gap().factor() }
    }

    /// The same for a counter, which is not extended back beyond zero.
    #[inline(always)]
    pub(crate) fn counter_factor(self, first: V, change: V) -> V {
        let rising = change.gt(V::zero());
        let clearly_above_zero = (first * self.span).gt(change * (self.lead * V::splat(1.01)));
        if (self.is_clearly_covered() & (clearly_above_zero | !rising)).all() {
            return self.factor();
        }
        self.exact_counter_factor(first, change)
    }

    #[inline(always)]
    pub(super) fn exact_counter_factor(self, first: V, change: V) -> V {
        let limited = self.limited_to_gap();
        let to_zero = self.span * (first / change);
        let clamped = change.gt(V::zero()) & first.ge(V::zero()) & to_zero.lt(limited.lead);
        Self { lead: clamped.select(to_zero, limited.lead), ..limited }.factor()
    }

    #[inline(always)]
    fn is_clearly_covered(self) -> V {
        (self.lead.max(self.trail) * self.gaps).lt(self.span * V::splat(1.09))
    }

    /// A series that starts or ends well inside the window is extended by only half a gap.
    #[inline(always)]
    fn limited_to_gap(self) -> Self {
        let gap = self.span / self.gaps;
        let (threshold, half) = (gap * V::splat(1.1), gap * V::splat(0.5));
        Self {
            lead: self.lead.ge(threshold).select(half, self.lead),
            trail: self.trail.ge(threshold).select(half, self.trail),
            ..self
        }
    }

    #[inline(always)]
    fn factor(self) -> V {
        (self.span + self.lead + self.trail) / self.span
    }
}
