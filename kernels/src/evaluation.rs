//! Everything that a formula needs for one tile of one series, and the ways to run it.

use std::marker::PhantomData;

use crate::asof::{Window, Windows};
use crate::edge::rate::{RateBuffers, RateHint};
use crate::edge::{NeighbourRules, WindowVector, WindowVectorReader};
use crate::error::Result;
use crate::function::Dialect;
use crate::pane::states::StateRules;
use crate::pane::{self, Columns, PaneBuffers};
use crate::parameter::{Parameter, Scalars};
use crate::points::PointsMut;
use crate::prefetch::Phase;
use crate::simd::{LANES, Lanes, vectorized};
use crate::sliding_order::SlidingOrder;

/// The formulas' working memory.
#[derive(Debug, Default)]
pub(crate) struct FormulaBuffers {
    pub(crate) rate: RateBuffers,
    pub(crate) panes: PaneBuffers,
    pub(crate) order: SlidingOrder,
    /// Room for a number per sample, derived from it or copied.
    pub(crate) column: Vec<f64>,
    /// Room for a count or a position per sample.
    pub(crate) counts: Vec<u32>,
}

/// What formulas know of the query.
#[derive(Clone, Copy)]
pub(crate) struct QuerySettings<'a> {
    pub(crate) dialect: Dialect,
    pub(crate) neighbours: NeighbourRules,
    /// From a window's end to its evaluation time, in ticks.
    pub(crate) origin_shift: f64,
    pub(crate) parameters: &'a [Parameter],
    /// The first window's point on the grid.
    pub(crate) first_point: usize,
    /// What PromQL's `rate`, `increase` and `delta` need not compute again.
    pub(crate) hint: RateHint<'a>,
}

/// One tile of one series, ready for a formula: its windows, the query, and where the results go.
///
/// A formula returns a pair of vectors: the results of four windows, and the mask of those that exist.
pub(crate) struct Evaluation<'a, V> {
    pub(crate) query: QuerySettings<'a>,
    pub(crate) windows: &'a Windows<'a>,
    pub(crate) out: PointsMut<'a>,
    pub(crate) buffers: &'a mut FormulaBuffers,
    lanes: PhantomData<V>,
}

impl<'a, V: Lanes> Evaluation<'a, V> {
    #[inline(always)]
    pub(crate) fn new(
        query: QuerySettings<'a>,
        windows: &'a Windows<'a>,
        out: PointsMut<'a>,
        buffers: &'a mut FormulaBuffers,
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
    pub(crate) fn edge(&mut self, formula: impl Fn(&WindowVector<'a, V>) -> (V, V)) -> Result<()> {
        self.windows.write_vectors(&mut self.out, formula);
        Ok(())
    }

    /// Runs a formula on the merged `state` of the windows' values.
    #[inline(always)]
    pub(crate) fn merged<S: StateRules<N>, const N: usize>(
        &mut self,
        state: S,
        finish: impl Fn(&WindowVector<'a, V>, [V; N]) -> (V, V),
    ) -> Result<()> {
        let columns = Columns::of(self.windows.samples.values);
        finish_merged(self.windows, state, columns, &mut self.buffers.panes, &mut self.out, finish)
    }

    /// Like [`merged`](Self::merged), for a state that reads a number `derived` from each sample's position
    /// and timestamp. A timed state gets that number as the sample's time, and any other as its value.
    #[inline(always)]
    pub(crate) fn merged_with<S: StateRules<N>, const N: usize>(
        &mut self,
        state: S,
        derived: impl Fn(usize, i64) -> f64,
        finish: impl Fn(&WindowVector<'a, V>, [V; N]) -> (V, V),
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

/// Merges the state of every window from panes, and writes what `finish` makes of each vector of states.
#[inline(always)]
fn finish_merged<'a, V: Lanes, S: StateRules<N>, const N: usize>(
    windows: &Windows<'a>,
    state: S,
    columns: Columns<'_>,
    panes: &mut PaneBuffers,
    out: &mut PointsMut<'_>,
    finish: impl Fn(&WindowVector<'a, V>, [V; N]) -> (V, V),
) -> Result<()> {
    let states = pane::window_states::<V, S, N>(state, windows, columns, panes)?;
    vectorized!(V, {
        let reader = WindowVectorReader::<V>::new(windows);
        let mut out = out.vector_writer(windows.out_offset);
        // Owned here, what the formula captures can stay in registers while results are stored.
        let finish = finish;
        let mut prefetcher = windows.prefetch.take(Phase::Formula, states.len());
        for (row, &merged) in states.iter().enumerate() {
            let (values, valid) = finish(&reader.at(row * LANES), merged);
            out.push(values, valid);
            prefetcher.advance();
        }
        out.finish();
    });
    Ok(())
}

/// Calls [`Evaluation::merged`], with the closure inlined as vector code needs.
macro_rules! merged {
    ($evaluation:expr, $state:expr, |$windows:ident, $merged:pat_param| $finish:expr) => {
        $evaluation.merged(
            $state,
            #[inline(always)]
            move |$windows, $merged| $finish,
        )
    };
}
pub(crate) use merged;

/// Calls [`Evaluation::merged_with`], with the last closure inlined as vector code needs.
macro_rules! merged_with {
    ($evaluation:expr, $state:expr, $derived:expr, |$windows:ident, $merged:pat_param| $finish:expr) => {
        $evaluation.merged_with(
            $state,
            $derived,
            #[inline(always)]
            move |$windows, $merged| $finish,
        )
    };
}
pub(crate) use merged_with;
