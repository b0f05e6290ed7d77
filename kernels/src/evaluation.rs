//! Everything that a formula needs for one piece of one series, and the ways to run it.

use std::marker::PhantomData;

use crate::asof::{Window, Windows};
use crate::edge::rate::{Known, RateBuffers};
use crate::edge::{Neighbours, Quad, QuadReader};
use crate::error::Result;
use crate::function::Dialect;
use crate::pane::states::LaneState;
use crate::pane::{self, Columns, PaneBuffers};
use crate::parameter::{Parameter, Scalars};
use crate::points::PointsMut;
use crate::simd::{LANES, Lanes, vectorized};
use crate::sliding_order::SlidingOrder;
use crate::upcoming::Phase;

/// The formulas' working memory.
#[derive(Debug, Default)]
pub(crate) struct Buffers {
    pub(crate) rate: RateBuffers,
    pub(crate) panes: PaneBuffers,
    pub(crate) order: SlidingOrder,
    /// Room for a number per sample, derived from it or copied.
    pub(crate) column: Vec<f64>,
    pub(crate) counts: Vec<u32>,
}

/// What formulas know of the query.
#[derive(Clone, Copy)]
pub(crate) struct Query<'a> {
    pub(crate) dialect: Dialect,
    pub(crate) neighbours: Neighbours,
    /// From a window's end to its evaluation time, in ticks.
    pub(crate) origin_shift: f64,
    pub(crate) parameters: &'a [Parameter],
    /// The first window's point on the grid.
    pub(crate) first_point: usize,
    pub(crate) known: Known<'a>,
}

/// One piece of one series, ready for a formula: its windows, the query, and where the results go.
///
/// A formula returns a pair of vectors: the results of four windows, and the mask of those that exist.
pub(crate) struct Evaluation<'a, V> {
    pub(crate) query: Query<'a>,
    pub(crate) windows: &'a Windows<'a>,
    pub(crate) out: PointsMut<'a>,
    pub(crate) buffers: &'a mut Buffers,
    lanes: PhantomData<V>,
}

impl<'a, V: Lanes> Evaluation<'a, V> {
    #[inline(always)]
    pub(crate) fn new(
        query: Query<'a>,
        windows: &'a Windows<'a>,
        out: PointsMut<'a>,
        buffers: &'a mut Buffers,
    ) -> Self {
        Self { query, windows, out, buffers, lanes: PhantomData }
    }

    #[inline(always)]
    pub(crate) fn parameter(&self, index: usize) -> Scalars<'a> {
        self.query.parameters[index].starting_at(self.query.first_point)
    }

    #[inline(always)]
    pub(crate) fn window_seconds(&self) -> f64 {
        self.windows.samples.unit.seconds(self.windows.edges.width)
    }

    /// Runs a formula that reads only the samples at and next to the ends of each window.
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

    /// Like [`merged`](Self::merged), for a state that reads a number `derived` from each sample's position
    /// and timestamp. A timed state gets that number as the sample's time, and any other as its value.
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
    let states = pane::window_states::<V, S, N>(state, windows, columns, panes)?;
    vectorized!(V, {
        let quads = QuadReader::<V>::new(windows);
        let mut out = out.quads_from(windows.slot);
        let finish = finish;
        let mut loader = windows.upcoming.take(Phase::Formula, states.len());
        for (quad, &merged) in states.iter().enumerate() {
            let (values, valid) = finish(&quads.at(quad * LANES), merged);
            out.push(values, valid);
            loader.step();
        }
        out.finish();
    });
    Ok(())
}

/// `run.merged(state, |quad, state| …)`, with the closure inlined as vector code needs.
macro_rules! merged {
    ($run:expr, $state:expr, $(with $derived:expr,)? |$quad:ident, $merged:pat_param| $finish:expr) => {
        merged!(@call $run, $state, $($derived)?; #[inline(always)] move |$quad, $merged| $finish)
    };
    (@call $run:expr, $state:expr, ; $finish:expr) => { $run.merged($state, $finish) };
    (@call $run:expr, $state:expr, $derived:expr; $finish:expr) => { $run.merged_with($state, $derived, $finish) };
}
pub(crate) use merged;
