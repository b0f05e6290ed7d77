//! PromQL's counter resets: a window's change gains the earlier value of each *drop* in it.

use crate::asof::Windows;
use crate::buffer::room;
use crate::error::Result;
use crate::interrupt::POLL_INTERVAL;
use crate::pane::states::{Dropped, Pairs};
use crate::pane::{self, Columns, PaneBuffers};
use crate::simd::{LANES, Lanes, vectorized};
use crate::upcoming::Phase;

#[derive(Debug, Default)]
pub(crate) struct DropBuffers {
    /// The position of the lower sample of each drop.
    positions: Vec<u32>,
    totals: Vec<f64>,
}

#[derive(Clone, Copy)]
pub(super) struct Totals<'a> {
    pub(super) by_window: &'a [f64],
    pub(super) has_many_drops: bool,
}

impl DropBuffers {
    /// One total per window: what `start` writes, plus the window's drops, oldest first. `None`
    /// if the series has no drop, and then `start` is not called.
    #[inline(always)]
    pub(super) fn totals<V: Lanes>(
        &mut self,
        windows: &Windows<'_>,
        panes: &mut PaneBuffers,
        start: impl FnOnce(&mut [f64]),
    ) -> Result<Option<Totals<'_>>> {
        let listed = vectorized!(V, list_drops::<V>(windows, &mut self.positions))?;
        if listed && self.positions.is_empty() {
            return Ok(None);
        }
        let totals = room(&mut self.totals, windows.padded_len());
        start(totals);
        if listed {
            vectorized!(V, add_listed(windows, &self.positions, totals))?;
        } else {
            add_by_panes::<V>(windows, panes, totals)?;
        }
        Ok(Some(Totals { by_window: totals, has_many_drops: !listed }))
    }
}

/// Lists the drops, or gives up once there are so many that merging panes is cheaper.
#[inline(always)]
fn list_drops<V: Lanes>(windows: &Windows<'_>, positions: &mut Vec<u32>) -> Result<bool> {
    /// Drops are rare, so one branch covers this many pairs.
    const BLOCK: usize = 4 * LANES;

    let values = windows.samples.values;
    positions.clear();
    let Some(pairs) = values.len().checked_sub(1) else {
        return Ok(true);
    };
    let (mut from, mut loader) = (0, windows.upcoming.take(Phase::DropScan, pairs / BLOCK));
    while from < pairs {
        let until = pairs.min(from + POLL_INTERVAL);
        windows.meter.charge(until - from)?;
        while from < until {
            // The last block overlaps the one before it, which spares a scalar tail.
            let block = from.min(pairs.saturating_sub(BLOCK));
            let may_drop = values[block..].first_chunk::<{ BLOCK + 1 }>().is_none_or(
                #[inline(always)]
                |block| {
                    let drops =
                        crate::simd::inlined!(|at: usize| V::load(block, at + 1).lt(V::load(block, at)));
                    ((drops(0) | drops(LANES)) | (drops(2 * LANES) | drops(3 * LANES))).any()
                },
            );
            if may_drop && !list_block(windows, from..pairs.min(from + BLOCK), positions) {
                return Ok(false);
            }
            from += BLOCK;
            loader.step();
        }
    }
    Ok(true)
}

#[inline(never)]
fn list_block(windows: &Windows<'_>, pairs: std::ops::Range<usize>, positions: &mut Vec<u32>) -> bool {
    let values = windows.samples.values;
    let scanned = pairs.end;
    positions.extend(pairs.filter(|&pair| values[pair + 1] < values[pair]).map(|pair| pair as u32 + 1));
    // Rough cycles: a listed drop finds its windows and adds to each; panes read everything again.
    let listed_cost = positions.len() * (32 + windows.edges.steps_per_window() / LANES);
    // After this many drops, the rest of the series is taken to have as many, so as to give up early.
    let share = if positions.len() < 32 { 1.0 } else { scanned as f64 / values.len() as f64 };
    // Near overflow the order of additions matters, and only the list keeps Prometheus's.
    listed_cost as f64 <= (values.len() + 4 * windows.len()) as f64 * share
        || windows.samples.facts.has_huge_values()
}

#[inline(always)]
fn add_listed(windows: &Windows<'_>, positions: &[u32], totals: &mut [f64]) -> Result<()> {
    let (starts, ends) = (&windows.starts()[..windows.len()], &windows.ends()[..windows.len()]);
    for &position in positions {
        let from = ends.partition_point(|&end| end <= position);
        let until = starts.partition_point(|&start| start < position);
        let dropped = windows.samples.values[position as usize - 1];
        windows.meter.charge(until.saturating_sub(from))?;
        for total in totals.get_mut(from..until).unwrap_or_default() {
            *total += dropped;
        }
    }
    Ok(())
}

fn add_by_panes<V: Lanes>(windows: &Windows<'_>, panes: &mut PaneBuffers, totals: &mut [f64]) -> Result<()> {
    let values = Columns::of(windows.samples.values);
    let states = pane::window_states::<V, _, 5>(Pairs(Dropped), windows, values, panes)?;
    vectorized!(V, {
        for (total, &[sum, error, ..]) in totals.as_chunks_mut().0.iter_mut().zip(states) {
            *total = Pairs::added_to(V::new(*total), [sum, error]).to_array();
        }
    });
    Ok(())
}
