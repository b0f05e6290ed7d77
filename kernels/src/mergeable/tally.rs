//! Counting samples with some property. Integers subtract exactly, so a prefix count serves all
//! windows and no panes are needed.

use crate::asof::Windows;
use crate::buffer::room;
use crate::edge::Position;
use crate::error::Result;
use crate::interrupt::POLL_INTERVAL;
use crate::simd::{LANES, Lanes, inlined, per_lane, vectorized};
use crate::upcoming::Phase;

/// Samples are marked this many at a time.
const BLOCK: usize = 4 * LANES;

/// For each byte, how many of its bits are set up to and including each.
static RUNNING_COUNTS: [[u8; 8]; 256] = {
    let mut counts = [[0; 8]; 256];
    let mut at = 0;
    while at < 256 * 8 {
        let byte = at / 8;
        let bit = at % 8;
        counts[byte][bit] = (byte & ((2 << bit) - 1)).count_ones() as u8;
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
        let counts = room(buffer, values.len() + 2 + BLOCK);
        vectorized!(V, {
            let first = V::gather(values, [0; LANES]);
            let mut total = marks(first, first).bits() & 1;
            counts[..2].copy_from_slice(&[0, total]);
            let mut count = inlined!(|block: &[f64], running: &mut [u32; BLOCK]| {
                let quad = inlined!(|at: usize| marks(V::load(block, at), V::load(block, at + 1)).bits());
                for (half, running) in running.as_chunks_mut::<8>().0.iter_mut().enumerate() {
                    let byte = quad(8 * half) | quad(8 * half + LANES) << LANES;
                    *running = V::add_bytes(total, RUNNING_COUNTS[byte as usize % 256]);
                    total += byte.count_ones();
                }
            });
            let blocks = values.len().saturating_sub(1) / BLOCK;
            let (whole, rest) = counts[2..].as_chunks_mut().0.split_at_mut(blocks);
            let mut loader = windows.upcoming.take(Phase::Summaries, blocks);
            let mut later = values;
            for polled in whole.chunks_mut(POLL_INTERVAL / BLOCK) {
                windows.meter.charge(polled.len() * BLOCK)?;
                for running in polled {
                    count(&later[..=BLOCK], running);
                    later = &later[BLOCK..];
                    loader.step();
                }
            }
            let mut padded = [0.0; BLOCK + 1];
            padded[..later.len()].copy_from_slice(later);
            count(&padded, &mut rest[0]);
            Ok(())
        })?;
        counts[values.len() + 1] = counts[values.len()];
        Ok(Self(&counts[..values.len() + 2]))
    }

    pub(crate) fn total(self) -> u32 {
        self.0.last().copied().unwrap_or(0)
    }

    /// The number of marked samples from position `from` up to `until`, or junk if that range is reversed.
    #[inline(always)]
    pub(crate) fn between(self, from: usize, until: usize) -> u32 {
        self.0[until].wrapping_sub(self.0[from])
    }

    /// [`Self::between`] in each lane.
    #[inline(always)]
    pub(crate) fn count<V: Lanes>(self, from: Position, until: Position) -> V {
        let from = from.entries(self.0);
        let until = until.entries(self.0);
        V::from_counts(per_lane(|lane| until[lane].wrapping_sub(from[lane])))
    }
}
