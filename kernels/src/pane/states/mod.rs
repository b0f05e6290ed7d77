//! The built-in pane states. A state is `N` numbers, and each lane holds one state.

mod extreme;
mod moments;
mod pairs;
mod product;
mod sum;
mod top;

pub(crate) use extreme::{Extreme, Greatest, Least, Side, Spread, TimedExtreme};
pub(crate) use moments::{Line, Variance};
pub(crate) use pairs::{Changed, Differs, Dropped, Fall, Fell, GapUpTo, Integral, PairTerm, Pairs, Rise};
pub(crate) use product::Product;
pub(crate) use sum::{Comparison, Count, Matching, Mean, Square, Sum, SumAndSpread, Term, Value};
pub(crate) use top::Top;

use super::runs::Runs;
use crate::simd::{Floats, Lanes, inlined};

/// One sample in each lane.
#[derive(Clone, Copy)]
pub(crate) struct Sample<V> {
    pub(crate) value: V,
    /// In whatever unit the state's user chose.
    pub(crate) time: V,
    /// The mask of the lanes that have a sample. The others hold junk.
    pub(crate) active: V,
}

/// How a state of `N` numbers is built and merged. `self` holds its parameters.
pub(crate) trait LaneState<const N: usize>: Copy {
    /// Whether it reads [`Sample::time`].
    const TIMED: bool = false;

    fn empty<V: Floats>() -> [V; N];

    fn push<V: Floats>(self, state: [V; N], sample: Sample<V>) -> [V; N];

    fn merge<V: Floats>(self, earlier: [V; N], later: [V; N]) -> [V; N];

    /// The states of four short runs.
    #[inline(always)]
    fn build<V: Lanes>(self, runs: Runs<'_>) -> [V; N] {
        runs.fold(Self::TIMED, Self::empty(), inlined!(|state, sample| self.push(state, sample)))
    }
}
