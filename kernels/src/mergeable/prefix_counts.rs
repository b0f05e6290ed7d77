//! Counting samples with some property. Integers subtract exactly, so a prefix count serves all
//! windows and no panes are needed.

use crate::asof::Windows;
use crate::buffer::room;
use crate::edge::Positions;
use crate::error::Result;
use crate::interrupt::POLL_INTERVAL;
use crate::prefetch::Phase;
use crate::simd::{LANES, Lanes, inlined, per_lane, vectorized};

/// Samples are tested this many at a time.
const GROUP_LEN: usize = 4 * LANES;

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

/// How many counted samples precede each position, up to one past the end.
#[derive(Clone, Copy)]
pub(crate) struct PrefixCounts<'a>(&'a [u32]);

impl<'a> PrefixCounts<'a> {
    /// Counts the samples for which `is_counted(the value before, the value)` holds. The first sample
    /// is paired with itself.
    #[inline(always)]
    pub(crate) fn new<V: Lanes>(
        windows: &Windows<'_>,
        buffer: &'a mut Vec<u32>,
        is_counted: impl Fn(V, V) -> V,
    ) -> Result<Self> {
        let values = windows.samples.values;
        let counts = room(buffer, values.len() + 2 + GROUP_LEN);
        vectorized!(V, {
            let first = V::gather(values, [0; LANES]);
            let mut total = is_counted(first, first).bits() & 1;
            counts[..2].copy_from_slice(&[0, total]);
            // Writes the running counts of a group. Its values are led by the one before them.
            let mut count = inlined!(|group: &[f64], running: &mut [u32; GROUP_LEN]| {
                let bits_at =
                    inlined!(|at: usize| { is_counted(V::load(group, at), V::load(group, at + 1)).bits() });
                for (half, running) in running.as_chunks_mut::<8>().0.iter_mut().enumerate() {
                    let byte = bits_at(8 * half) | bits_at(8 * half + LANES) << LANES;
                    *running = V::add_bytes(total, RUNNING_COUNTS[byte as usize % 256]);
                    total += byte.count_ones();
                }
            });
            let groups = values.len().saturating_sub(1) / GROUP_LEN;
            let (whole, rest) = counts[2..].as_chunks_mut().0.split_at_mut(groups);
            let mut prefetcher = windows.prefetch.take(Phase::Build, groups);
            let mut later = values;
            for between_polls in whole.chunks_mut(POLL_INTERVAL / GROUP_LEN) {
                windows.meter.charge(between_polls.len() * GROUP_LEN)?;
                for running in between_polls {
                    count(&later[..=GROUP_LEN], running);
                    later = &later[GROUP_LEN..];
                    prefetcher.advance();
                }
            }
            let mut padded = [0.0; GROUP_LEN + 1];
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

    /// The number of counted samples from position `from` up to `until`, or junk if that range is reversed.
    #[inline(always)]
    pub(crate) fn between(self, from: usize, until: usize) -> u32 {
        self.0[until].wrapping_sub(self.0[from])
    }

    /// [`Self::between`] in each lane.
    #[inline(always)]
    pub(crate) fn count<V: Lanes>(self, from: Positions, until: Positions) -> V {
        let from = from.entries(self.0);
        let until = until.entries(self.0);
        V::from_counts(per_lane(|lane| until[lane].wrapping_sub(from[lane])))
    }
}
