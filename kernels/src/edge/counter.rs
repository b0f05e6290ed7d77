//! MetricsQL's counter resets: values are corrected from the first visible sample on.

use super::range_fold::{Monoid, RangeFold};
use crate::buffer::room;
use crate::error::Result;
use crate::interrupt::{Meter, POLL_INTERVAL};
use crate::samples::Samples;
use crate::simd::{LANES, Lanes, vectorized};

/// What a reset from `earlier` to `later` adds to all values after it. A small drop is taken for
/// a partial reset, and counts as no change.
#[inline(always)]
fn correction(earlier: f64, later: f64) -> f64 {
    let drop = earlier - later;
    if drop * 8.0 < earlier { drop } else { earlier }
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
    Ok(if samples.facts.is_tame() {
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
    let mut floor = corrected[0];
    while at < raw.len() {
        while at + LANES <= raw.len() {
            let values = V::load(raw, at);
            let lifted = values + V::splat(total);
            if !(values.ge(V::load(raw, at - 1)) & lifted.ge(V::splat(floor))).all() {
                break;
            }
            corrected[at..at + LANES].copy_from_slice(&lifted.to_array());
            at += LANES;
        }
        floor = corrected[at - 1];
        // Resets come in crowds or not at all, so stay scalar and branch-free for a while.
        for at in at..raw.len().min(at + 4 * LANES) {
            let earlier = raw[at - 1];
            let later = raw[at];
            total += std::hint::select_unpredictable(later < earlier, correction(earlier, later), 0.0);
            let lifted = later + total;
            floor = if lifted < floor { floor } else { lifted };
            corrected[at] = floor;
        }
        at += 4 * LANES;
    }
    total
}

/// The first position from `from` on whose value is below the one before it.
#[inline(always)]
fn next_reset<V: Lanes>(values: &[f64], mut from: usize, meter: &Meter<'_>) -> Result<Option<usize>> {
    while let Some(block) = values.get(from - 1..).and_then(<[f64]>::first_chunk::<{ 2 * LANES + 1 }>) {
        if (V::load(block, 1).lt(V::load(block, 0)) | V::load(block, LANES + 1).lt(V::load(block, LANES)))
            .any()
        {
            break;
        }
        from += 2 * LANES;
        if from % POLL_INTERVAL < 2 * LANES {
            meter.charge(POLL_INTERVAL)?;
        }
    }
    Ok((from..values.len()).find(|&at| values[at] < values[at - 1]))
}

/// The effect of a run of resets on the values after it.
#[derive(Clone, Copy, Debug)]
struct Lift {
    total: f64,
    /// The highest corrected value before any of the resets.
    floor: f64,
}

impl Monoid for Lift {
    const IDENTITY: Self = Self { total: 0.0, floor: f64::NEG_INFINITY };

    #[inline(always)]
    fn then(self, later: Self) -> Self {
        Self { total: self.total + later.total, floor: self.floor.max(later.floor + self.total) }
    }
}

/// A series' resets, for correcting single values when each point sees a different past.
#[derive(Debug, Default)]
pub(crate) struct Resets {
    positions: Vec<u32>,
    /// The time of the sample before each reset. A point that cannot see it sees no reset.
    visible_from: Vec<i64>,
    lifts: RangeFold<Lift>,
}

impl Resets {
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
        self.lifts.rebuild(befores().map(|before| {
            let earlier = samples.values[before];
            let later = samples.values[before + 1];
            Lift { total: correction(earlier, later), floor: earlier }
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
        let lift = self.lifts.fold(first_visible..self.positions.partition_point(|&at| at <= position));
        let lifted = raw + lift.total;
        if lifted < lift.floor { lift.floor } else { lifted }
    }
}
