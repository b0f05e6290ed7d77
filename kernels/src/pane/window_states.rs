//! The state of every window of a series, four at a time.
//!
//! Each merge of a sliding merge needs the result of the one before, so the four lanes of a vector cannot
//! work on neighbouring panes. Instead each lane takes a quarter of the panes, and all four slide together.
//! A *row* is one state in each lane. For 14 windows (`w`) of 3 panes (`p`) each:
//!
//! ```text
//!                        lane 0   lane 1   lane 2   lane 3
//! 1. build      row 0    p0       p4       p8       p12
//!               row 1    p1       p5       p9       p13
//!               row 2    p2       p6       p10      p14
//!               row 3    p3       p7       p11      p15
//! 2. continue   row 4    p4       p8       p12      empty
//!               row 5    p5       p9       p13      empty
//!
//! 3. slide  rows 0..3    w0       w4       w8       w12
//!           rows 1..4    w1       w5       w9       w13
//!           rows 2..5    w2       w6       w10      unused
//!           rows 3..6    w3       w7       w11      unused
//!
//! 4. transpose  row 0    w0       w1       w2       w3
//!               row 1    w4       w5       w6       w7       and so on
//! ```
//!
//! 1. [`build_panes`] computes the state of each pane from its samples.
//! 2. A lane's last windows reach into the next lane's panes, so [`continue_into_next_lane`] copies those.
//! 3. [`slide_lanes`] runs one sliding merge over the rows, which serves all four lanes.
//! 4. It also transposes each four rows of results, since formulas want them in the order of the grid.
//!
//! There are four lanes on every back end, so sums are grouped, and round, the same way on all of them.

use std::convert::Infallible;
use std::ops::Range;

use super::build::EqualRuns;
use super::cuts::{Cuts, window_ranges};
use super::runs::{Columns, Runs};
use super::slide::slide;
use super::states::StateRules;
use crate::asof::{Windows, evenly_rising_steps};
use crate::buffer::VectorBuffer;
use crate::error::Result;
use crate::prefetch::{Phase, Prefetcher};
use crate::simd::{LANES, Lanes, inlined, per_lane, vectorized};

/// The working memory of [`window_states`] and of `extremes`.
#[derive(Debug, Default)]
pub(crate) struct PaneBuffers {
    pub(super) cuts: Vec<u32>,
    pub(super) padded_cuts: Vec<u32>,
    pub(super) extremes: Vec<f64>,
    pane_states: VectorBuffer,
    window_states: VectorBuffer,
}

/// The states of all windows, in order. Row `r` of the result has windows `4r` to `4r + 3`, one in each
/// lane.
pub(crate) fn window_states<'a, V: Lanes, S: StateRules<N>, const N: usize>(
    rules: S,
    windows: &Windows<'_>,
    columns: Columns<'_>,
    buffers: &'a mut PaneBuffers,
) -> Result<&'a [[V; N]]> {
    let result_rows = windows.len().div_ceil(LANES);
    if !windows.edges.overlap() {
        let states = buffers.window_states.room(result_rows);
        vectorized!(V, build_windows(rules, windows, columns, states))?;
        return Ok(states);
    }
    let cuts = Cuts::new(windows, &mut buffers.cuts);
    let Cuts { panes_per_step, panes_per_window, .. } = cuts;
    // A lane has a quarter of the steps, rounded up so that its results can be transposed four at a time.
    let steps_per_lane = cuts.panes().div_ceil(LANES * panes_per_step).next_multiple_of(LANES);
    // A window starts at each step. If the first lane has all the windows, it need not slide past the last.
    let windows_per_lane = steps_per_lane.min(windows.padded_len());
    // In the module's example, 4 rows are built and 6 are needed.
    let built_rows = steps_per_lane * panes_per_step;
    let needed_rows = (windows_per_lane - 1) * panes_per_step + panes_per_window;

    let padded_cuts = cuts.padded(LANES * built_rows, &mut buffers.padded_cuts);
    let panes = buffers.pane_states.room(built_rows.max(needed_rows));
    vectorized!(V, build_panes(rules, padded_cuts, columns, &mut panes[..built_rows], windows))?;
    vectorized!(V, continue_into_next_lane::<V, S, N>(panes, built_rows));

    let states = buffers.window_states.room(steps_per_lane);
    let prefetcher = windows.prefetch.take(Phase::Slide, windows_per_lane / LANES);
    // A constant number of panes per step makes for a tighter loop.
    if panes_per_step == 1 {
        vectorized!(V, {
            let ranges = window_ranges(1, panes_per_window, windows_per_lane);
            slide_lanes(rules, panes, ranges, states, prefetcher);
        });
    } else {
        vectorized!(V, {
            let ranges = window_ranges(panes_per_step, panes_per_window, windows_per_lane);
            slide_lanes(rules, panes, ranges, states, prefetcher);
        });
    }
    Ok(&states[..result_rows])
}

/// Builds each window's state straight from its samples. Windows that do not overlap have no pane to share.
#[inline(always)]
fn build_windows<V: Lanes, S: StateRules<N>, const N: usize>(
    rules: S,
    windows: &Windows<'_>,
    columns: Columns<'_>,
    states: &mut [[V; N]],
) -> Result<()> {
    let bounds = windows.starts().as_chunks().0.iter().zip(windows.ends().as_chunks().0);
    for (row, (built, (&starts, &(mut ends)))) in states.iter_mut().zip(bounds).enumerate() {
        let used = windows.len() - row * LANES;
        if used < LANES {
            // The lanes past the last window get empty runs.
            ends[used..].copy_from_slice(&starts[used..]);
        }
        *built = Runs::new(columns, starts, ends).build(rules, windows.meter)?;
    }
    Ok(())
}

/// After the uniform rows, this many are built the general way. Looking for uniform rows again at once would
/// cost irregular series too much.
const ROWS_BEFORE_RETRY: usize = 2 * LANES + 1;

/// Builds the rows of `panes`. Lane `l` of row `r` gets the state of pane `l · rows + r`.
#[inline(always)]
fn build_panes<V: Lanes, S: StateRules<N>, const N: usize>(
    rules: S,
    cuts: &[u32],
    columns: Columns<'_>,
    panes: &mut [[V; N]],
    windows: &Windows<'_>,
) -> Result<()> {
    let rows = panes.len();
    let mut prefetcher = windows.prefetch.take(Phase::Build, panes.len());
    let lane_cuts = per_lane(|lane| &cuts[lane * rows..][..=rows]);
    let mut row = 0;
    while row < rows {
        // Panes of one, two or four samples are common enough to get loops of a known length.
        let longest = lane_cuts.iter().fold(0, |longest, cuts| longest.max(cuts[row + 1] - cuts[row]));
        let cuts = per_lane(|lane| &lane_cuts[lane][row..]);
        let rest = &mut panes[row..];
        let uniform_rows = match longest {
            1 => build_uniform::<V, S, N, 1>(rules, cuts, columns, rest, &mut prefetcher),
            2 => build_uniform::<V, S, N, 2>(rules, cuts, columns, rest, &mut prefetcher),
            4 => build_uniform::<V, S, N, 4>(rules, cuts, columns, rest, &mut prefetcher),
            _ => 0,
        };
        let uneven = row + uniform_rows..rows.min(row + uniform_rows + ROWS_BEFORE_RETRY);
        for row in uneven.clone() {
            let starts = per_lane(|lane| lane_cuts[lane][row]);
            let ends = per_lane(|lane| lane_cuts[lane][row + 1]);
            panes[row] = Runs::new(columns, starts, ends).build(rules, windows.meter)?;
            prefetcher.advance();
        }
        row = uneven.end;
    }
    Ok(())
}

/// Builds rows for as long as they are *uniform*, which means that each lane's `cuts` are `LEN` samples
/// apart. Returns how many.
///
/// A lane may also have only empty panes, as the first has while the windows start before the series. It then
/// reads the samples of a full lane, and its result is discarded.
#[inline(always)]
fn build_uniform<V: Lanes, S: StateRules<N>, const N: usize, const LEN: usize>(
    rules: S,
    cuts: [&[u32]; LANES],
    columns: Columns<'_>,
    panes: &mut [[V; N]],
    prefetcher: &mut Prefetcher,
) -> usize {
    let lens = per_lane(|lane| if cuts[lane][1] == cuts[lane][0] { 0 } else { LEN as u32 });
    let full_lane = lens.iter().position(|&len| len > 0).unwrap_or(0);
    let uniform_rows = evenly_rising_steps::<V, LANES>(cuts, lens);
    let starts = per_lane(|lane| cuts[if lens[lane] > 0 { lane } else { full_lane }][0]);
    let runs = EqualRuns::<LEN>::new(columns, starts, uniform_rows);
    let is_full = V::from_counts(lens).gt(V::zero());
    let empty = S::empty::<V>();
    for (nth, pane) in panes[..uniform_rows].iter_mut().enumerate() {
        let built: [V; N] = runs.build(rules, nth);
        for field in 0..N {
            pane[field] = is_full.select(built[field], empty[field]);
        }
        prefetcher.advance();
    }
    uniform_rows
}

/// Fills the rows from `built_rows` on with the next lane's first panes, which a lane's last windows reach
/// into. Each such row is an earlier one moved by a lane, so a window may reach across several lanes.
#[inline(always)]
fn continue_into_next_lane<V: Lanes, S: StateRules<N>, const N: usize>(
    panes: &mut [[V; N]],
    built_rows: usize,
) {
    let empty = S::empty::<V>();
    for row in built_rows..panes.len() {
        for field in 0..N {
            let [_, second, third, fourth] = panes[row - built_rows][field].to_array();
            panes[row][field] = V::new([second, third, fourth, empty[field].to_array()[0]]);
        }
    }
}

/// Slides the `windows` in each lane, and transposes their states into the order of the grid.
#[inline(always)]
fn slide_lanes<V: Lanes, S: StateRules<N>, const N: usize>(
    rules: S,
    panes: &mut [[V; N]],
    windows: impl Iterator<Item = Range<usize>>,
    states: &mut [[V; N]],
    mut prefetcher: Prefetcher,
) {
    let result_rows_per_lane = states.len() / LANES;
    // The last four results of the sliding merge, which wait to be transposed.
    let mut rows = [S::empty::<V>(); LANES];
    let Ok(()) = slide(
        panes,
        windows,
        &S::empty(),
        inlined!(|earlier: [V; N], later: &[V; N]| Ok::<_, Infallible>(rules.merge(earlier, *later))),
        inlined!(|row: usize, merged: [V; N]| {
            rows[row % LANES] = merged;
            if row % LANES == LANES - 1 {
                prefetcher.advance();
                for field in 0..N {
                    let transposed =
                        V::transpose([rows[0][field], rows[1][field], rows[2][field], rows[3][field]]);
                    for lane in 0..LANES {
                        states[lane * result_rows_per_lane + row / LANES][field] = transposed[lane];
                    }
                }
            }
        }),
    );
}
