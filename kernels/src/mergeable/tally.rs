//! Counting samples with some property. Integers subtract exactly, so a prefix count serves all
//! windows and no panes are needed.

use crate::asof::Windows;
use crate::buffer::room;
use crate::error::Result;
use crate::interrupt::POLL_INTERVAL;
use crate::simd::{LANES, Lanes, per_lane, vectorized};

/// For each pattern of four bits, how many are set up to and including each.
static RUNNING_COUNTS: [[u32; LANES]; 16] = {
    let mut counts = [[0; LANES]; 16];
    let mut at = 0;
    while at < 16 * LANES {
        let (bits, lane) = (at / LANES, at % LANES);
        counts[bits][lane] = (bits & ((2 << lane) - 1)).count_ones();
        at += 1;
    }
    counts
};

/// How many marked samples precede each position, up to one past the end.
#[derive(Clone, Copy)]
pub(crate) struct Tally<'a>(&'a [u32]);

impl<'a> Tally<'a> {
    /// Marks the samples for which `marks(the value before, the value)` holds. The first sample
    /// is paired with itself.
    #[inline(always)]
    pub(crate) fn new<V: Lanes>(
        windows: &Windows<'_>,
        buffer: &'a mut Vec<u32>,
        marks: impl Fn(V, V) -> V,
    ) -> Result<Self> {
        let values = windows.samples.values;
        let counts = room(buffer, values.len() + 1 + LANES);
        vectorized!(V, {
            let first = V::gather(values, [0; LANES]);
            let mut total = marks(first, first).bits() & 1;
            counts[..2].copy_from_slice(&[0, total]);
            let mut count = crate::simd::inlined!(|earlier: V, later: V| {
                let bits = marks(earlier, later).bits();
                let running = per_lane(|lane| total + RUNNING_COUNTS[bits as usize % 16][lane]);
                total += bits.count_ones();
                running
            });
            let laters = values.get(1..).unwrap_or_default().as_chunks::<LANES>().0;
            let (whole, rest) = counts[2..].as_chunks_mut::<LANES>().0.split_at_mut(laters.len());
            let mut quads = whole.iter_mut().zip(values.as_chunks::<LANES>().0).zip(laters);
            while quads.len() > 0 {
                windows.meter.charge(POLL_INTERVAL.min(quads.len() * LANES))?;
                for ((running, earlier), later) in quads.by_ref().take(POLL_INTERVAL / LANES) {
                    *running = count(V::load(earlier, 0), V::load(later, 0));
                }
            }
            if let Some(running) = rest.first_mut() {
                let at = laters.len() * LANES;
                *running = count(V::load_padded(values, at, 0.0), V::load_padded(values, at + 1, 0.0));
            }
            Ok(())
        })?;
        counts[values.len() + 1] = counts[values.len()];
        Ok(Self(&counts[..values.len() + 2]))
    }

    pub(crate) fn total(self) -> u32 {
        self.0.last().copied().unwrap_or(0)
    }

    /// The marked samples from `from` up to `until`, or junk if that range is reversed.
    #[inline(always)]
    pub(crate) fn between(self, from: usize, until: usize) -> u32 {
        self.0[until].wrapping_sub(self.0[from])
    }

    /// [`Self::between`] in each lane.
    #[inline(always)]
    pub(crate) fn count<V: Lanes>(self, from: [u32; LANES], until: [u32; LANES]) -> V {
        V::from_counts(per_lane(|lane| self.between(from[lane] as usize, until[lane] as usize)))
    }
}
