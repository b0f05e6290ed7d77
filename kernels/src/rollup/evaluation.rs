//! Everything that a formula needs for one piece of one series, and the ways to run it.

use std::marker::PhantomData;

use super::{Buffers, Frame, Rollup, Scalars, Series};
use crate::asof::{Window, Windows};
use crate::edge::{Neighbours, Quad, QuadReader};
use crate::error::Result;
use crate::pane::states::LaneState;
use crate::pane::{self, Columns, PaneBuffers};
use crate::points::PointsMut;
use crate::simd::{Lanes, vectorized};

pub(crate) struct Evaluation<'a, V> {
    series: &'a Series<'a>,
    /// The first window's point in the frame.
    first_point: usize,
    pub(crate) windows: &'a Windows<'a>,
    pub(crate) out: PointsMut<'a>,
    pub(crate) buffers: &'a mut Buffers,
    lanes: PhantomData<V>,
}

impl<'a, V: Lanes> Evaluation<'a, V> {
    #[inline(always)]
    pub(super) fn new(
        series: &'a Series<'a>,
        first_point: usize,
        windows: &'a Windows<'a>,
        out: PointsMut<'a>,
        buffers: &'a mut Buffers,
    ) -> Self {
        Self { series, first_point, windows, out, buffers, lanes: PhantomData }
    }

    #[inline(always)]
    pub(crate) fn rollup(&self) -> &'a Rollup {
        self.series.rollup
    }

    #[inline(always)]
    pub(crate) fn frame(&self) -> &'a Frame {
        self.series.frame
    }

    #[inline(always)]
    pub(crate) fn neighbours(&self) -> Neighbours {
        self.series.neighbours
    }

    #[inline(always)]
    pub(crate) fn parameter(&self, index: usize) -> Scalars<'a> {
        self.series.parameter(index, self.first_point)
    }

    #[inline(always)]
    pub(crate) fn window_seconds(&self) -> f64 {
        self.windows.samples.unit.seconds(self.windows.edges.width)
    }

    /// Runs a formula on the windows' edges.
    #[inline(always)]
    pub(crate) fn edge(&mut self, formula: impl Fn(&Quad<'a, V>) -> (V, V)) -> Result<()> {
        self.windows.map(&mut self.out, formula);
        Ok(())
    }

    /// Runs a formula on the merged `state` of the windows' values.
    #[inline(always)]
    pub(crate) fn merged<S: LaneState<N>, const N: usize>(
        &mut self,
        state: S,
        finish: impl Fn(&Quad<'a, V>, [V; N]) -> (V, V),
    ) -> Result<()> {
        let columns = Columns::of(self.windows.samples.values);
        finish_merged(self.windows, state, columns, &mut self.buffers.panes, &mut self.out, finish)
    }

    /// The same, for a state that reads a number `derived` from each sample's position and time:
    /// as its time if it is a timed state, else as its value.
    #[inline(always)]
    pub(crate) fn merged_with<S: LaneState<N>, const N: usize>(
        &mut self,
        state: S,
        derived: impl Fn(usize, i64) -> f64,
        finish: impl Fn(&Quad<'a, V>, [V; N]) -> (V, V),
    ) -> Result<()> {
        let samples = self.windows.samples;
        let column = crate::buffer::room(&mut self.buffers.column, samples.len());
        vectorized!(V, {
            for (position, (slot, &time)) in column.iter_mut().zip(samples.timestamps).enumerate() {
                *slot = derived(position, time);
            }
        });
        let columns = if S::TIMED { Columns::timed(samples.values, column) } else { Columns::of(column) };
        finish_merged(self.windows, state, columns, &mut self.buffers.panes, &mut self.out, finish)
    }

    /// Runs a formula that reads each window whole, on those that have a sample.
    #[inline(always)]
    pub(crate) fn walk(&mut self, mut formula: impl FnMut(&Window<'a>) -> f64) -> Result<()> {
        self.windows.walk(&mut self.out, |window| (!window.values.is_empty()).then(|| formula(window)))
    }
}

#[inline(always)]
fn finish_merged<'a, V: Lanes, S: LaneState<N>, const N: usize>(
    windows: &Windows<'a>,
    state: S,
    columns: Columns<'_>,
    panes: &mut PaneBuffers,
    out: &mut PointsMut<'_>,
    finish: impl Fn(&Quad<'a, V>, [V; N]) -> (V, V),
) -> Result<()> {
    let (quads, slot, mut out) = (QuadReader::<V>::new(windows), windows.slot, out.reborrow());
    pane::roll(
        state,
        windows,
        columns,
        panes,
        #[inline(always)]
        move |point, merged| {
            let (values, valid) = finish(&quads.at(point), merged);
            out.store(slot + point, values, valid);
        },
    )
}
