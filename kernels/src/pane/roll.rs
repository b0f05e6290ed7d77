//! The state of every window of a series, four at a time.
//!
//! A sliding merge is a chain of dependent steps, so the lanes do not hold neighbouring panes.
//! Each holds a quarter of the series, and all four slide in step.

use std::convert::Infallible;

use super::cuts::Cuts;
use super::runs::{Columns, Runs};
use super::slide::slide;
use super::states::LaneState;
use crate::asof::Windows;
use crate::buffer::VectorBuffer;
use crate::error::Result;
use crate::simd::{LANES, Lanes, inlined, per_lane, vectorized};

#[derive(Debug, Default)]
pub(crate) struct PaneBuffers {
    cuts: Vec<u32>,
    padded_cuts: Vec<u32>,
    panes: VectorBuffer,
    merged: VectorBuffer,
}

/// Calls `finish` with the states of the four windows from each multiple of four, in any order.
#[inline(always)]
pub(crate) fn roll<V: Lanes, S: LaneState<N>, const N: usize>(
    state: S,
    windows: &Windows<'_>,
    columns: Columns<'_>,
    buffers: &mut PaneBuffers,
    finish: impl FnMut(usize, [V; N]),
) -> Result<()> {
    let states = window_states::<V, S, N>(state, windows, columns, buffers)?;
    vectorized!(V, {
        let mut finish = finish;
        for (quad, state) in states.iter().enumerate() {
            finish(quad * LANES, *state);
        }
    });
    Ok(())
}

/// The states of all windows, in order.
fn window_states<'a, V: Lanes, S: LaneState<N>, const N: usize>(
    state: S,
    windows: &Windows<'_>,
    columns: Columns<'_>,
    buffers: &'a mut PaneBuffers,
) -> Result<&'a [[V; N]]> {
    let quads = windows.len().div_ceil(LANES);
    if !windows.edges.overlap() {
        let states = buffers.merged.room(quads);
        vectorized!(V, build_windows(state, windows, columns, states))?;
        return Ok(states);
    }
    let cuts = Cuts::new(windows, &mut buffers.cuts);
    let rows_per_lane = cuts.panes().div_ceil(LANES * cuts.stride).next_multiple_of(LANES);
    let slid = rows_per_lane.min(windows.padded_len());
    let (built, needed) = (rows_per_lane * cuts.stride, (slid - 1) * cuts.stride + cuts.span);
    let padded_cuts = cuts.padded(LANES * built, &mut buffers.padded_cuts);
    let panes = buffers.panes.room(built.max(needed));
    vectorized!(V, build_panes(state, padded_cuts, columns, &mut panes[..built], windows))?;
    vectorized!(V, continue_into_next_lane::<V, S, N>(panes, built));
    let states = buffers.merged.room(rows_per_lane);
    vectorized!(V, slide_lanes(state, panes, &cuts, slid, states));
    Ok(&states[..quads])
}

/// Windows that do not overlap are their own panes.
#[inline(always)]
fn build_windows<V: Lanes, S: LaneState<N>, const N: usize>(
    state: S,
    windows: &Windows<'_>,
    columns: Columns<'_>,
    states: &mut [[V; N]],
) -> Result<()> {
    let bounds = windows.starts().as_chunks().0.iter().zip(windows.ends().as_chunks().0);
    for (quad, (built, (&starts, &(mut ends)))) in states.iter_mut().zip(bounds).enumerate() {
        let used = windows.len() - quad * LANES;
        if used < LANES {
            ends[used..].copy_from_slice(&starts[used..]);
        }
        *built = Runs::new(columns, starts, ends).build(state, windows.meter)?;
    }
    Ok(())
}

#[inline(always)]
fn build_panes<V: Lanes, S: LaneState<N>, const N: usize>(
    state: S,
    cuts: &[u32],
    columns: Columns<'_>,
    panes: &mut [[V; N]],
    windows: &Windows<'_>,
) -> Result<()> {
    let (rows, mut loader) = (panes.len(), windows.upcoming.over(panes.len()));
    let lanes = per_lane(|lane| &cuts[lane * rows..][..=rows]);
    for (row, pane) in panes.iter_mut().enumerate() {
        let (starts, ends) = (per_lane(|lane| lanes[lane][row]), per_lane(|lane| lanes[lane][row + 1]));
        // A step of four scrapes is common enough to get a loop of known length.
        *pane = if (0..LANES).fold(true, |all, lane| all & (ends[lane] - starts[lane] == LANES as u32)) {
            state.build(Runs::new(columns, starts, per_lane(|lane| starts[lane] + LANES as u32)))
        } else {
            Runs::new(columns, starts, ends).build(state, windows.meter)?
        };
        loader.step();
    }
    Ok(())
}

/// A lane's last windows reach into the next lane's first panes, so those are copied over.
#[inline(always)]
fn continue_into_next_lane<V: Lanes, S: LaneState<N>, const N: usize>(panes: &mut [[V; N]], built: usize) {
    let empty = S::empty::<V>();
    for row in built..panes.len() {
        for field in 0..N {
            let [_, second, third, fourth] = panes[row - built][field].to_array();
            panes[row][field] = V::new([second, third, fourth, empty[field].to_array()[0]]);
        }
    }
}

/// Slides `slid` windows in each lane, and transposes their states into the order of the grid.
#[inline(always)]
fn slide_lanes<V: Lanes, S: LaneState<N>, const N: usize>(
    state: S,
    panes: &mut [[V; N]],
    cuts: &Cuts<'_>,
    slid: usize,
    states: &mut [[V; N]],
) {
    let quads_per_lane = states.len() / LANES;
    let mut rows = [S::empty::<V>(); LANES];
    let Ok(()) = slide(
        panes,
        cuts.windows(slid),
        &S::empty(),
        inlined!(|earlier: [V; N], later: &[V; N]| Ok::<_, Infallible>(state.merge(earlier, *later))),
        inlined!(|row: usize, merged: [V; N]| {
            rows[row % LANES] = merged;
            if row % LANES == LANES - 1 {
                for field in 0..N {
                    let quads =
                        V::transpose([rows[0][field], rows[1][field], rows[2][field], rows[3][field]]);
                    for lane in 0..LANES {
                        states[lane * quads_per_lane + row / LANES][field] = quads[lane];
                    }
                }
            }
        }),
    );
}
