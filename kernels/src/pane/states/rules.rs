//! The trait that every built-in state implements.

use crate::pane::runs::{LaneSample, Runs};
use crate::simd::{Lanes, Numbers, inlined};

/// How a state of `N` numbers is built and merged. `self` holds only parameters, such as a threshold.
pub(crate) trait StateRules<const N: usize>: Copy {
    /// Whether it reads [`LaneSample::time`].
    const TIMED: bool = false;

    /// The state of no samples.
    fn empty<V: Numbers>() -> [V; N];

    /// Adds a later sample to `state`, in the lanes where the sample is active.
    fn push<V: Numbers>(self, state: [V; N], sample: LaneSample<V>) -> [V; N];

    /// The state of the samples of `earlier` followed by those of `later`.
    fn merge<V: Numbers>(self, earlier: [V; N], later: [V; N]) -> [V; N];

    /// The states of four short runs.
    #[inline(always)]
    fn build<V: Lanes>(self, runs: Runs<'_>) -> [V; N] {
        runs.fold(Self::TIMED, Self::empty(), inlined!(|state, sample| self.push(state, sample)))
    }
}
