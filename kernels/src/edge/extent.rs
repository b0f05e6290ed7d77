//! PromQL's extrapolation of a change from a window's samples to the whole window.
//!
//! ```text
//! start      first                    last     end
//!   (── lead ──●───●───● span ●───●───●─ trail ─]
//! ```
//!
//! The change is multiplied by `(lead + span + trail) / span`, where the lead and the trail have limits.
//! Those need three divisions. Most windows are clearly unaffected by them, which a product with a margin
//! of 1% proves, and then one division gives the same bits. That is the *shortcut*.

use crate::simd::Floats;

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

/// Whether to look for windows that need no limit. The results have the same bits either way.
#[derive(Clone, Copy)]
pub(crate) enum Shortcut {
    Try,
    /// For windows where it would fail unpredictably, and its branch would cost more than it saves.
    Skip,
}

impl<V: Floats> Extent<V> {
    /// `delta`: the `change` of a gauge, extended to the window.
    #[inline(always)]
    pub(crate) fn delta(self, change: V) -> V {
        change * if self.is_clearly_covered().all() { self.factor() } else { self.limited_to_gap().factor() }
    }

    /// `increase`: the `change` of a counter that starts at `first`, extended to the window, but not back
    /// beyond zero. The change must include what resets took away.
    ///
    /// With the `window_seconds` to divide by, this is `rate`.
    #[inline(always)]
    pub(crate) fn increase(self, first: V, change: V, window_seconds: Option<f64>, shortcut: Shortcut) -> V {
        let factor = match shortcut {
            Shortcut::Try => self.counter_factor(first, change),
            Shortcut::Skip => self.exact_counter_factor(first, change),
        };
        // Prometheus divides the factor, and dividing the product would round differently.
        let factor = match window_seconds {
            Some(seconds) => factor / V::splat(seconds),
            None => factor,
        };
        change * factor
    }

    #[inline(always)]
    fn counter_factor(self, first: V, change: V) -> V {
        let rising = change.gt(V::zero());
        let clearly_above_zero = (first * self.span).gt(change * (self.lead * V::splat(1.01)));
        if (self.is_clearly_covered() & (clearly_above_zero | !rising)).all() {
            return self.factor();
        }
        self.exact_counter_factor(first, change)
    }

    #[inline(always)]
    fn exact_counter_factor(self, first: V, change: V) -> V {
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
