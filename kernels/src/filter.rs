//! Leaving out the samples that a function does not see.

use crate::buffer::room;
use crate::points::{WORD, low_bits, nan_bits};
use crate::samples::{Facts, STALE_MARKER, Samples, is_stale_marker};
use crate::simd::{Backend, Mask, Vector, WIDEST, dispatch_widest};

/// The kinds of NaN to leave out.
#[derive(Clone, Copy)]
#[repr(u32)]
pub(crate) enum Unwanted {
    Nothing = 0,
    Markers = Facts::MARKERS,
    Nans = Facts::NANS,
    MarkersAndNans = Facts::MARKERS | Facts::NANS,
}

impl<'a> Samples<'a> {
    /// These samples without the `unwanted` ones. They are copied to `buffer` only if that cannot be avoided.
    #[inline(always)]
    pub(crate) fn without(self, unwanted: Unwanted, backend: Backend, buffer: &'a mut SampleBuffer) -> Self {
        let found = Facts(self.facts.0 & unwanted as u32);
        if found == Facts::default() {
            return self;
        }
        let (timestamps, values) = buffer.filter(self.timestamps, self.values, found, backend);
        Self { timestamps, values, unit: self.unit, facts: Facts(self.facts.0 & !found.0) }
    }
}

/// Room for a filtered copy of a series.
#[derive(Debug, Default)]
pub(crate) struct SampleBuffer {
    timestamps: Vec<i64>,
    values: Vec<f64>,
}

impl SampleBuffer {
    /// The timestamps and values without the `unwanted` kinds of NaN.
    #[inline(never)]
    fn filter<'a>(
        &'a mut self,
        timestamps: &'a [i64],
        values: &'a [f64],
        unwanted: Facts,
        backend: Backend,
    ) -> (&'a [i64], &'a [f64]) {
        // Most series that have a marker have only the one that ends them. Without a copy, their
        // timestamps can still be shared.
        if let [earlier @ .., last] = values
            && !dispatch_widest!(backend, V => has_nan::<V>(earlier))
        {
            let is_unwanted = if is_stale_marker(*last) {
                unwanted.has_markers()
            } else {
                last.is_nan() && unwanted.has_nans()
            };
            let kept = values.len() - usize::from(is_unwanted);
            return (&timestamps[..kept], &values[..kept]);
        }
        let kept = dispatch_widest!(backend, V => self.copy::<V>(timestamps, values, unwanted));
        (&self.timestamps[..kept], &self.values[..kept])
    }

    /// Copies the wanted samples, and returns their number. It writes whole vectors and advances past their
    /// kept lanes, so that no branch can be mispredicted.
    #[inline(always)]
    fn copy<V: Vector>(&mut self, timestamps: &[i64], values: &[f64], unwanted: Facts) -> usize {
        let kept_times = room(&mut self.timestamps, values.len() + WIDEST);
        let kept_values = room(&mut self.values, values.len() + WIDEST);
        let timestamps = &timestamps[..values.len()];
        let mut kept = 0;
        for at in (0..values.len()).step_by(V::WIDTH) {
            let vector = V::load_padded(values, at, 0.0);
            let is_marker = vector.eq_integers(V::splat(STALE_MARKER));
            let is_unwanted = (is_marker & V::mask(unwanted.has_markers()))
                | (!is_marker & vector.is_nan() & V::mask(unwanted.has_nans()));
            let bits = (!is_unwanted).bits() & low_bits(values.len() - at) as u32;
            V::load_padded(timestamps, at, 0).compress(bits).store(kept_times, kept);
            vector.compress(bits).store(kept_values, kept);
            kept += bits.count_ones() as usize;
        }
        kept
    }
}

#[inline(always)]
fn has_nan<V: Vector>(values: &[f64]) -> bool {
    for values in values.chunks(WORD) {
        if nan_bits::<V>(values) != 0 {
            return true;
        }
    }
    false
}
