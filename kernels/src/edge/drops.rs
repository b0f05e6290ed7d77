//! PromQL's counter resets: a window's change gains the earlier value of each *drop* in it.

use crate::asof::Windows;
use crate::buffer::room;
use crate::error::Result;
use crate::interrupt::POLL_INTERVAL;
use crate::pane::states::{Pairs, ValueBeforeReset};
use crate::pane::{self, Columns, PaneBuffers};
use crate::prefetch::Phase;
use crate::simd::{LANES, Lanes, Mask, Scalar, Vector, dispatch_widest};

/// Drops are rare, so one branch covers this many pairs of samples.
const GROUP_LEN: usize = 32;

#[derive(Debug, Default)]
pub(crate) struct DropBuffers {
    listed: Vec<CounterDrop>,
    sums: Vec<f64>,
    errors: Vec<f64>,
    totals: Vec<f64>,
}

/// A *drop*: a sample whose value is below the one before it.
#[derive(Clone, Copy, Debug)]
pub(super) struct CounterDrop {
    /// The position of the lower sample.
    pub(super) position: u32,
    /// The value before the drop, which the counter lost.
    pub(super) lost: f64,
}

impl CounterDrop {
    /// Skips the `drops` at or before position `sample`. Those are few, so it scans.
    #[inline(always)]
    pub(super) fn after(mut drops: &[Self], sample: u32) -> &[Self] {
        while let [drop, later @ ..] = drops
            && drop.position <= sample
        {
            drops = later;
        }
        drops
    }
}

/// The drops of one series.
#[derive(Clone, Copy)]
pub(super) enum Drops<'a> {
    /// Oldest first. A window adds them one by one, as Prometheus does.
    Listed(&'a [CounterDrop]),
    /// For each window, the sum of its drops and the rounding error of that sum.
    Summed { sums: &'a [f64], errors: &'a [f64] },
}

impl DropBuffers {
    /// Lists the drops of a series if they are few, and otherwise sums those of each window by panes.
    #[inline(always)]
    pub(super) fn find<V: Lanes>(
        &mut self,
        windows: &Windows<'_>,
        panes: &mut PaneBuffers,
    ) -> Result<Drops<'_>> {
        if list_drops(windows, &mut self.listed)? {
            return Ok(Drops::Listed(&self.listed));
        }
        let values = Columns::of(windows.samples.values);
        let states = pane::window_states::<V, _, 5>(Pairs(ValueBeforeReset), windows, values, panes)?;
        let sums = room(&mut self.sums, windows.padded_len());
        let errors = room(&mut self.errors, windows.padded_len());
        for (row, &[sum, error, ..]) in states.iter().enumerate() {
            sum.store(sums, row * LANES);
            error.store(errors, row * LANES);
        }
        Ok(Drops::Summed { sums, errors })
    }

    /// What each window lost in all its drops.
    pub(super) fn totals<V: Lanes>(
        &mut self,
        windows: &Windows<'_>,
        panes: &mut PaneBuffers,
    ) -> Result<&[f64]> {
        let mut totals = std::mem::take(&mut self.totals);
        totals.clear();
        totals.resize(windows.len(), 0.0);
        match self.find::<V>(windows, panes)? {
            Drops::Listed(drops) => add_listed(windows, drops, &mut totals)?,
            Drops::Summed { sums, errors } => {
                for (total, (&sum, &error)) in totals.iter_mut().zip(sums.iter().zip(errors)) {
                    *total = Pairs::added_to(Scalar(*total), [Scalar(sum), Scalar(error)]).0;
                }
            }
        }
        self.totals = totals;
        Ok(&self.totals)
    }
}

/// Lists the drops. Returns `false` if it gave up, since there are so many that merging panes is cheaper.
#[inline(never)]
fn list_drops(windows: &Windows<'_>, drops: &mut Vec<CounterDrop>) -> Result<bool> {
    let values = windows.samples.values;
    let pairs = values.len().saturating_sub(1);
    drops.clear();
    dispatch_widest!(windows.backend, V => {
        let mut prefetcher = windows.prefetch.take(Phase::DropScan, pairs / GROUP_LEN);
        for from in (0..pairs).step_by(GROUP_LEN) {
            prefetcher.advance();
            if from % POLL_INTERVAL == POLL_INTERVAL - GROUP_LEN {
                windows.meter.charge(POLL_INTERVAL)?;
            }
            let mut bits = match values[from..].first_chunk::<{ GROUP_LEN + 1 }>() {
                Some(group) if !falls::<V>(group) => continue,
                Some(group) => drop_bits::<V>(group),
                None => drop_bits::<V>(&values[from..]),
            };
            while bits != 0 {
                let pair = from + bits.trailing_zeros() as usize;
                drops.push(CounterDrop { position: pair as u32 + 1, lost: values[pair] });
                bits &= bits - 1;
            }
            if !is_worth_listing(windows, drops.len(), pairs.min(from + GROUP_LEN)) {
                return Ok(false);
            }
        }
        Ok(true)
    })
}

/// Whether any value is below the one before it.
#[inline(always)]
pub(crate) fn falls<V: Vector>(values: &[f64]) -> bool {
    let mut falls = V::mask(false);
    for at in (0..values.len().saturating_sub(1)).step_by(V::WIDTH) {
        falls = falls | falls_at::<V>(values, at);
    }
    falls.any()
}

/// A bit for each pair of neighbours that is a drop, among at most [`GROUP_LEN`] pairs.
#[inline(always)]
fn drop_bits<V: Vector>(values: &[f64]) -> u32 {
    let mut bits = 0;
    for at in (0..values.len().saturating_sub(1)).step_by(V::WIDTH) {
        bits |= falls_at::<V>(values, at).bits() << at;
    }
    bits
}

#[inline(always)]
fn falls_at<V: Vector>(values: &[f64], at: usize) -> V::Mask {
    V::load_padded(values, at + 1, f64::NAN).lt(V::load_padded(values, at, f64::NAN))
}

/// Whether listing is cheaper than panes, given the `drops` among the first `scanned` pairs.
#[inline(always)]
fn is_worth_listing(windows: &Windows<'_>, drops: usize, scanned: usize) -> bool {
    // Rough costs. A listed drop is added to each of its windows; panes read everything again.
    const CYCLES_PER_DROP: usize = 8;
    const ADDITIONS_PER_CYCLE: usize = 2;
    const PANE_CYCLES_PER_SAMPLE: usize = 3;
    const PANE_CYCLES_PER_WINDOW: usize = 12;
    /// From this many drops on, the rest of the series is taken to have them as often, to give up early.
    const DROPS_TO_EXTRAPOLATE: usize = 32;

    let samples = windows.samples.len();
    let listed_cost =
        drops.saturating_mul(CYCLES_PER_DROP + windows.edges.capped_steps_per_window() / ADDITIONS_PER_CYCLE);
    let pane_cost = PANE_CYCLES_PER_SAMPLE * samples + PANE_CYCLES_PER_WINDOW * windows.len();
    let seen = if drops < DROPS_TO_EXTRAPOLATE { samples } else { scanned };
    // Near overflow the order of additions matters, and only the list keeps Prometheus's.
    listed_cost as u128 * samples as u128 <= pane_cost as u128 * seen as u128
        || windows.samples.facts.has_huge_values()
}

/// Adds what each drop lost to the `totals` of the windows that hold it.
fn add_listed(windows: &Windows<'_>, drops: &[CounterDrop], totals: &mut [f64]) -> Result<()> {
    let starts = &windows.starts()[..windows.len()];
    let ends = &windows.ends()[..windows.len()];
    for &CounterDrop { position, lost } in drops {
        let from = ends.partition_point(|&end| end <= position);
        let until = starts.partition_point(|&start| start < position);
        windows.meter.charge(until.saturating_sub(from))?;
        for total in totals.get_mut(from..until).unwrap_or_default() {
            *total += lost;
        }
    }
    Ok(())
}
