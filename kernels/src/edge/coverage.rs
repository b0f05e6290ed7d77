//! PromQL's extrapolation of a change from a window's samples to the whole window.
//!
//! ```text
//! start      first                    last     end
//!   (── lead ──●───●───● span ●───●───●─ trail ─]
//! ```
//!
//! The change is multiplied by a *factor*, `(lead + span + trail) / span`. The lead and the trail are
//! limited to about one gap between samples, and a counter's lead also to where it would have been zero.
//! Each limit needs a division. Most windows are clearly unaffected by it, which a product with a margin
//! of 1% proves, and then leaving it out gives the same bits.

use crate::simd::{Mask, Numbers};

/// A lead or trail of this many average gaps or more is taken for the start or end of the series.
const THRESHOLD_GAPS: f64 = 1.1;

/// [`THRESHOLD_GAPS`] with a margin to either side that no rounding can cross.
const CLEARLY_BELOW_THRESHOLD: f64 = 1.09;
const CLEARLY_ABOVE_THRESHOLD: f64 = 1.12;

/// How much of a window its samples cover, in seconds.
#[derive(Clone, Copy)]
pub(crate) struct Coverage<V> {
    /// From the window's start to the first sample.
    pub(crate) lead: V,
    /// From the first sample to the last.
    pub(crate) span: V,
    /// From the last sample to the window's end.
    pub(crate) trail: V,
    /// One less than the number of samples.
    pub(crate) gaps: V,
}

impl<V: Numbers> Coverage<V> {
    /// The factor of a gauge, and of a counter that [stays above zero](stays_above_zero). It depends
    /// on the timestamps alone.
    #[inline(always)]
    pub(crate) fn factor(self) -> V {
        self.limited_to_gap().unlimited_factor()
    }

    /// The factor of a counter that starts at `first`. Its `change` must include what resets took away.
    #[inline(always)]
    pub(crate) fn counter_factor(self, first: V, change: V) -> V {
        let mut limited = self.limited_to_gap();
        if !stays_above_zero(first, change, self.gaps).all() {
            let to_zero = self.span * (first / change);
            let is_clamped = change.gt(V::zero()) & first.ge(V::zero()) & to_zero.lt(limited.lead);
            limited.lead = is_clamped.select(to_zero, limited.lead);
        }
        limited.unlimited_factor()
    }

    /// A series that starts or ends well inside the window is extended by only half a gap.
    #[inline(always)]
    pub(crate) fn limited_to_gap(self) -> Self {
        let is_clearly_covered =
            (self.lead.max(self.trail) * self.gaps).lt(self.span * V::splat(CLEARLY_BELOW_THRESHOLD));
        if is_clearly_covered.all() {
            return self;
        }
        let gap = self.span / self.gaps;
        let threshold = gap * V::splat(THRESHOLD_GAPS);
        let half = gap * V::splat(0.5);
        Self {
            lead: self.lead.ge(threshold).select(half, self.lead),
            trail: self.trail.ge(threshold).select(half, self.trail),
            ..self
        }
    }

    #[inline(always)]
    fn unlimited_factor(self) -> V {
        (self.span + self.lead + self.trail) / self.span
    }
}

/// The mask of the windows in which a counter, extrapolated backwards, clearly does not reach zero within its
/// lead, which is less than 1.1 gaps. It is also set where that does not matter, since the counter did not
/// rise or the window has no result.
#[inline(always)]
pub(crate) fn stays_above_zero<V: Numbers>(first: V, change: V, gaps: V) -> V::Mask {
    let is_far_from_zero = (first * gaps).gt(change * V::splat(CLEARLY_ABOVE_THRESHOLD));
    is_far_from_zero | !change.gt(V::zero()) | gaps.lt(V::one())
}

/// What a factor is divided by: the seconds of the window for `rate`, and one otherwise.
///
/// Prometheus divides the factor, and dividing its product with the change would round differently.
#[derive(Clone, Copy)]
pub(crate) struct Divisor {
    value: f64,
    reciprocal: f64,
    /// Whether it has few enough significant bits for [`Numbers::div_short`], as whole seconds do.
    is_short: bool,
}

impl Divisor {
    #[inline(always)]
    pub(crate) fn new(value: f64) -> Self {
        Self { value, reciprocal: 1.0 / value, is_short: value.to_bits().trailing_zeros() >= 32 }
    }

    #[inline(always)]
    pub(crate) fn divide<V: Numbers>(self, factor: V) -> V {
        if self.is_short {
            factor.div_short(self.value, self.reciprocal)
        } else {
            factor / V::splat(self.value)
        }
    }
}
