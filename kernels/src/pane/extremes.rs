//! Minima and maxima of windows with short panes, the widest vector of neighbours at a time.
//!
//! An extreme does not mind a sample that is counted twice. So no sliding merge is needed. There is one
//! *entry* per pane, which starts as the extreme of that pane. Each pass merges every entry with three later
//! ones, so that it covers up to four times as many panes, until it covers a whole window.
//!
//! ```text
//! a window of 10 panes      pass 1: entries 0, 1, 2 and 3    entry 0 covers panes 0 to 3
//!                           pass 2: entries 0, 4, 6 and 6    entry 0 covers panes 0 to 9
//! ```

use std::cell::Cell;

use super::cuts::Cuts;
use super::states::Side;
use super::window_states::PaneBuffers;
use crate::asof::Windows;
use crate::buffer::room;
use crate::points::{PointsMut, WORD, low_bits};
use crate::prefetch::{Phase, Prefetcher};
use crate::simd::{Mask, Vector, WIDEST, dispatch_widest, inlined};

/// With more samples a step, building the panes is most of the work, and building four side by side is
/// faster.
const MOST_SAMPLES_PER_STEP: usize = 5;

/// Whether [`extremes`] serves these windows: they overlap, have few samples a step, and hold no NaN.
pub(crate) fn suits_extremes(windows: &Windows<'_>) -> bool {
    let steps = windows.len() + windows.edges.capped_steps_per_window();
    windows.edges.overlap()
        && windows.samples.len() <= MOST_SAMPLES_PER_STEP * steps
        && !windows.samples.facts.has_nans()
}

/// Writes the extreme of each window that has a sample. Of equal values, it is the first.
#[inline(never)]
pub(crate) fn extremes<S: Side>(windows: &Windows<'_>, buffers: &mut PaneBuffers, out: &mut PointsMut<'_>) {
    let cuts = Cuts::new(windows, &mut buffers.cuts);
    let panes = cuts.panes();
    let padded_cuts = cuts.padded(panes + WIDEST, &mut buffers.padded_cuts);
    let entries = room(&mut buffers.extremes, panes + 3 * WIDEST);
    let values = windows.samples.values;
    // Each loop is compiled on its own, so that it has the registers to itself.
    dispatch_widest!(windows.backend, V => {
        let mut prefetcher = windows.prefetch.take(Phase::Build, panes.div_ceil(WIDEST));
        let (entry_vectors, _) = entries.as_chunks_mut::<WIDEST>();
        let cuts_per_vector = padded_cuts.array_windows().step_by(WIDEST);
        for (entries, cuts) in entry_vectors.iter_mut().zip(cuts_per_vector) {
            build_entries::<V, S>(values, cuts, entries);
            prefetcher.advance();
        }
    });
    dispatch_widest!(windows.backend, V => {
        let most_passes = cuts.panes_per_window.ilog(4) as usize + 1;
        let prefetcher = windows.prefetch.take(Phase::Formula, most_passes * panes.div_ceil(WIDEST));
        widen_entries::<V, S>(entries, panes, cuts.panes_per_window, prefetcher);
        write_results(windows, entries, cuts.panes_per_step, out);
    });
}

/// Writes the extreme of each pane between the `cuts`, or the worst value if it is empty.
#[inline(always)]
fn build_entries<V: Vector, S: Side>(values: &[f64], cuts: &[u32; WIDEST + 1], entries: &mut [f64; WIDEST]) {
    let run = &values[cuts[0] as usize..cuts[WIDEST] as usize];
    let len = run.len() / WIDEST;
    // Tests without a branch whether every pane has `len` samples.
    let differences = cuts.iter().zip(&cuts[1..]).map(|(start, end)| (end - start) ^ len as u32);
    let are_uniform = differences.fold(0, |all, difference| all | difference) == 0;
    // Panes of one, two or four samples each are read with plain loads, and halved until one is left of each.
    let of_pairs = inlined!(|first: V, second: V| {
        let [earlier, later] = first.deinterleave(second);
        S::better(later, earlier)
    });
    for pane in (0..WIDEST).step_by(V::WIDTH) {
        let load = inlined!(|pane_len: usize, nth_vector: usize| {
            V::load(&run[..pane_len * WIDEST], pane_len * pane + nth_vector * V::WIDTH)
        });
        let best = match len {
            1 if are_uniform => load(1, 0),
            2 if are_uniform => of_pairs(load(2, 0), load(2, 1)),
            4 if are_uniform => of_pairs(of_pairs(load(4, 0), load(4, 1)), of_pairs(load(4, 2), load(4, 3))),
            _ => of_any_panes::<V, S>(values, &cuts[pane..]),
        };
        best.store(entries, pane);
    }
}

/// The extremes of a vector of panes of any lengths, one pane in each lane.
#[inline(always)]
fn of_any_panes<V: Vector, S: Side>(values: &[f64], cuts: &[u32]) -> V {
    let lens = V::load_counts(&cuts[1..]) - V::load_counts(cuts);
    let mut best = V::splat(S::WORST);
    for nth in 0.. {
        let has_more = lens.gt(V::splat(nth as f64));
        if !has_more.any() {
            break;
        }
        let value = V::pick(&values[nth..], V::picks(cuts, 0, values.len() - nth));
        best = has_more.select(S::better(value, best), best);
    }
    best
}

/// Makes each entry the extreme of `panes_per_window` panes, from its own on. Entries too near the last of
/// the `panes` start no window, and are left with junk.
#[inline(always)]
fn widen_entries<V: Vector, S: Side>(
    entries: &mut [f64],
    panes: usize,
    panes_per_window: usize,
    mut prefetcher: Prefetcher,
) {
    // A pass reads ahead of where it writes. Cells let it do so without bounds checks.
    let entries = Cell::from_mut(entries).as_slice_of_cells();
    let from = |first: usize| entries[first..].as_chunks::<WIDEST>().0.iter();
    let read = inlined!(|cells: &[Cell<f64>; WIDEST], at: usize| V::from_fn(|lane| cells[at + lane].get()));
    let mut covered = 1;
    while covered < panes_per_window {
        let widened = panes_per_window.min(4 * covered);
        // The four entries lie `covered` apart, but none so far ahead that it would reach past the window.
        let furthest = widened - covered;
        let earlier = from(0).zip(from(furthest.min(covered)));
        let later = from(furthest.min(2 * covered)).zip(from(furthest));
        for ((first, second), (third, fourth)) in earlier.zip(later).take((panes - widened) / WIDEST + 1) {
            let mut merged = [0.0; WIDEST];
            for at in (0..WIDEST).step_by(V::WIDTH) {
                let earlier = S::better(read(second, at), read(first, at));
                let later = S::better(read(fourth, at), read(third, at));
                S::better(later, earlier).store(&mut merged, at);
            }
            for (entry, value) in first.iter().zip(merged) {
                entry.set(value);
            }
            prefetcher.advance();
        }
        covered = widened;
    }
}

/// Copies the result of each window `i` from entry `i · panes_per_step` to `out`, and marks the windows that
/// have a sample as valid.
#[inline(always)]
fn write_results(windows: &Windows<'_>, entries: &[f64], panes_per_step: usize, out: &mut PointsMut<'_>) {
    let results = &mut out.values[windows.out_offset..][..windows.len()];
    if panes_per_step == 1 {
        results.copy_from_slice(&entries[..windows.len()]);
    } else {
        for (result, &entry) in results.iter_mut().zip(entries.iter().step_by(panes_per_step)) {
            *result = entry;
        }
    }
    let starts = &windows.starts()[..windows.len()];
    let ends = &windows.ends()[..windows.len()];
    for (word, (starts, ends)) in starts.chunks(WORD).zip(ends.chunks(WORD)).enumerate() {
        let filled = starts.iter().zip(ends).map(|(start, end)| start != end);
        let valid = if filled.clone().fold(true, |all, is_filled| all & is_filled) {
            low_bits(starts.len())
        } else {
            filled.rev().fold(0, |bits, is_filled| bits << 1 | u64::from(is_filled))
        };
        out.set_bits(windows.out_offset + word * WORD, valid);
    }
}
