//! MetricsQL's counter resets: values are corrected from the first visible sample on.

use super::range_fold::{Monoid, RangeFold};
use crate::buffer::room;
use crate::error::Result;
use crate::interrupt::{Meter, POLL_INTERVAL};
use crate::samples::Samples;
use crate::simd::{LANES, Lanes, vectorized};

/// A drop of less than one part in this many is a partial reset.
const PARTIAL_RESET_PARTS: f64 = 8.0;

/// Resets come in crowds or not at all, so after one this many values are corrected one by one.
const SCALAR_VALUES: usize = 4 * LANES;

/// What a reset from `earlier` to `later` adds to all values after it. A small drop is taken for
/// a partial reset, and counts as no change.
#[inline(always)]
fn correction(earlier: f64, later: f64) -> f64 {
    let drop = earlier - later;
    if drop * PARTIAL_RESET_PARTS < earlier { drop } else { earlier }
}

/// The samples with their values corrected for resets. The values are copied to `buffer` only if there is a
/// reset.
pub(crate) fn remove_resets<'a, V: Lanes>(
    samples: Samples<'a>,
    buffer: &'a mut Vec<f64>,
    meter: &Meter<'_>,
) -> Result<Samples<'a>> {
    let raw = samples.values;
    let Some(first_reset) = vectorized!(V, next_reset::<V>(raw, 1, meter))? else {
        return Ok(samples);
    };
    let corrected = room(buffer, raw.len());
    corrected[..first_reset].copy_from_slice(&raw[..first_reset]);
    let mut total = 0.0;
    for from in (first_reset..raw.len()).step_by(POLL_INTERVAL) {
        let until = raw.len().min(from + POLL_INTERVAL);
        meter.charge(until - from)?;
        let raw = &raw[from - 1..until];
        let corrected = &mut corrected[from - 1..until];
        total = vectorized!(V, correct::<V>(raw, corrected, total));
    }
    // Finite, moderate values need no new check: their margin below overflow exceeds any number of resets.
    Ok(if samples.facts.has_only_ordinary_values() {
        Samples { values: corrected, ..samples }
    } else {
        samples.with_values(corrected)
    })
}

/// Writes the corrected values from the second on; the first is there already. `total` is the sum of the
/// corrections so far, and the new sum is returned.
#[inline(always)]
fn correct<V: Lanes>(raw: &[f64], corrected: &mut [f64], mut total: f64) -> f64 {
    let mut at = 1;
    // Rounding must not make a corrected value fall below the one before it.
    let mut floor = corrected[0];
    while at < raw.len() {
        while at + LANES <= raw.len() {
            let values = V::load(raw, at);
            let raised = values + V::splat(total);
            if !(values.ge(V::load(raw, at - 1)) & raised.ge(V::splat(floor))).all() {
                break;
            }
            corrected[at..at + LANES].copy_from_slice(&raised.to_array());
            at += LANES;
        }
        floor = corrected[at - 1];
        // Branch-free, since it cannot be predicted which values of a crowd are resets.
        for at in at..raw.len().min(at + SCALAR_VALUES) {
            let earlier = raw[at - 1];
            let later = raw[at];
            total += std::hint::select_unpredictable(later < earlier, correction(earlier, later), 0.0);
            let raised = later + total;
            floor = if raised < floor { floor } else { raised };
            corrected[at] = floor;
        }
        at += SCALAR_VALUES;
    }
    total
}

/// The first position from `from` on whose value is below the one before it.
#[inline(always)]
fn next_reset<V: Lanes>(values: &[f64], mut from: usize, meter: &Meter<'_>) -> Result<Option<usize>> {
    // Skips two vectors of values at a time, as long as none of them falls.
    while let Some(group) = values.get(from - 1..).and_then(<[f64]>::first_chunk::<{ 2 * LANES + 1 }>) {
        let first_falls = V::load(group, 1).lt(V::load(group, 0));
        let second_falls = V::load(group, LANES + 1).lt(V::load(group, LANES));
        if (first_falls | second_falls).any() {
            break;
        }
        from += 2 * LANES;
        if from % POLL_INTERVAL < 2 * LANES {
            meter.charge(POLL_INTERVAL)?;
        }
    }
    Ok((from..values.len()).find(|&at| values[at] < values[at - 1]))
}

/// The effect of some consecutive resets on the values after them.
#[derive(Clone, Copy, Debug)]
struct Correction {
    /// What the resets add to a value.
    total: f64,
    /// The highest corrected value before any of the resets.
    floor: f64,
}

impl Monoid for Correction {
    const IDENTITY: Self = Self { total: 0.0, floor: f64::NEG_INFINITY };

    #[inline(always)]
    fn then(self, later: Self) -> Self {
        Self { total: self.total + later.total, floor: self.floor.max(later.floor + self.total) }
    }
}

/// A series' resets, for correcting single values when each point sees a different past.
#[derive(Debug, Default)]
pub(crate) struct ResetTable {
    positions: Vec<u32>,
    /// The time of the sample before each reset. A point that cannot see it sees no reset.
    visible_from: Vec<i64>,
    corrections: RangeFold<Correction>,
}

impl ResetTable {
    /// Lists the resets of `samples`, whose values must be finite and not huge. `None` if there are none.
    pub(crate) fn find<V: Lanes>(
        &mut self,
        samples: &Samples<'_>,
        meter: &Meter<'_>,
    ) -> Result<Option<&Self>> {
        self.positions.clear();
        vectorized!(V, {
            let mut from = 1;
            while let Some(reset) = next_reset::<V>(samples.values, from, meter)? {
                self.positions.push(reset as u32);
                from = reset + 1;
            }
            Ok(())
        })?;
        let befores = || self.positions.iter().map(|&position| position as usize - 1);
        self.visible_from.clear();
        self.visible_from.extend(befores().map(|before| samples.timestamps[before]));
        self.corrections.rebuild(befores().map(|before| {
            let earlier = samples.values[before];
            let later = samples.values[before + 1];
            Correction { total: correction(earlier, later), floor: earlier }
        }));
        Ok((!self.positions.is_empty()).then_some(self))
    }

    /// The first reset that a point can see, if it sees samples from time `horizon` on.
    #[inline(always)]
    pub(super) fn first_visible(&self, horizon: i64) -> usize {
        self.visible_from.partition_point(|&time| time < horizon)
    }

    /// Whether reset number `reset` exists and is at or before `position`.
    #[inline(always)]
    pub(super) fn precedes(&self, reset: usize, position: u32) -> bool {
        self.positions.get(reset).is_some_and(|&at| at <= position)
    }

    /// The `raw` value at `position`, corrected for the resets from `first_visible` on.
    pub(super) fn correct(&self, raw: f64, position: u32, first_visible: usize) -> f64 {
        if !self.precedes(first_visible, position) {
            return raw;
        }
        let resets_so_far = self.positions.partition_point(|&at| at <= position);
        let Correction { total, floor } = self.corrections.fold(first_visible..resets_so_far);
        let raised = raw + total;
        if raised < floor { floor } else { raised }
    }
}
