//! Leaving out the samples that a function does not see.

use crate::buffer::room;
use crate::samples::{Facts, STALE_MARKER, Samples};
use crate::simd::{Backend, Floats, LANES, Lanes, Ticks, dispatch, inlined, per_lane, vectorized};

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
    /// These samples less the unwanted ones, copied to `buffer` only if there may be any.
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
    /// Writes whole vectors and advances past their kept lanes, so that no branch can be mispredicted.
    #[inline(never)]
    fn filter(
        &mut self,
        timestamps: &[i64],
        values: &[f64],
        unwanted: Facts,
        backend: Backend,
    ) -> (&[i64], &[f64]) {
        let kept_times = room(&mut self.timestamps, values.len() + LANES);
        let kept_values = room(&mut self.values, values.len() + LANES);
        let kept = dispatch!(backend, V => vectorized!(V, {
            let (markers, nans, mut kept) = (V::mask(unwanted.has_markers()), V::mask(unwanted.has_nans()), 0);
            let mut copy = inlined!(|times: V, quad: V, lanes: usize| {
                let is_unwanted = quad.eq_integers(V::splat(STALE_MARKER)).select(markers, nans & quad.is_nan());
                let bits = !is_unwanted.bits() & ((1 << lanes) - 1);
                kept_times[kept..kept + LANES].copy_from_slice(&Ticks(times.compress(bits)).to_array());
                kept_values[kept..kept + LANES].copy_from_slice(&quad.compress(bits).to_array());
                kept += bits.count_ones() as usize;
            });
            let ((time_quads, last_times), (quads, last)) = (timestamps.as_chunks::<LANES>(), values.as_chunks());
            for (times, &quad) in time_quads.iter().zip(quads) {
                copy(V::load(times, 0), V::new(quad), LANES);
            }
            let lanes = per_lane(|lane| lane as u32);
            copy(V::gather(last_times, lanes), V::gather(last, lanes), last.len());
            kept
        }));
        (&kept_times[..kept], &kept_values[..kept])
    }
}
