//! Building four panes at once, one in each lane.
//!
//! To *build* a pane is to compute its state from its *run*, the consecutive samples that it holds. Short
//! runs are read side by side. A long run is cut into quarters that fill the four lanes, and the states of
//! the quarters are merged.

use super::runs::{Columns, Runs};
use super::states::StateRules;
use crate::error::Result;
use crate::interrupt::Meter;
use crate::simd::{LANES, Lanes, per_lane, vectorized};

/// Runs are built at most this many samples at a time. That bounds the error of the states that sum
/// differences from a run's first value, such as the variance. Longer runs are worth spreading over the
/// lanes.
const SHORT_RUN: u32 = 64;

impl Runs<'_> {
    /// The state of each run.
    #[inline(always)]
    pub(crate) fn build<V: Lanes, S: StateRules<N>, const N: usize>(
        self,
        rules: S,
        meter: &Meter<'_>,
    ) -> Result<[V; N]> {
        let [a, b, c, d] = self.lens;
        // The limit is a power of two, so this tests all four lengths at once.
        if (a | b | c | d) < SHORT_RUN {
            Ok(rules.build(self))
        } else {
            let [first, second, third, fourth] = self.starts;
            long_runs(rules, self.columns, [first, second, third, fourth], [a, b, c, d], meter)
        }
    }

    /// Builds runs of which at least one is long. They are seldom equally long, so each in turn is cut in
    /// four to keep all lanes busy.
    #[inline(always)]
    fn build_long<V: Lanes, S: StateRules<N>, const N: usize>(
        self,
        rules: S,
        meter: &Meter<'_>,
    ) -> Result<[V; N]> {
        let mut built = S::empty::<V>();
        for lane in (0..LANES).filter(|&lane| self.lens[lane] > 0) {
            let start = self.starts[lane];
            let end = self.starts[lane] + self.lens[lane];
            let quarter = self.lens[lane].div_ceil(LANES as u32);
            // Lane `i` of `quarters` gathers the state of quarter `i`, a short run at a time.
            let mut quarters = S::empty::<V>();
            for done in (0..quarter).step_by(SHORT_RUN as usize) {
                meter.charge(LANES * SHORT_RUN as usize)?;
                let positions = |offset: u32| per_lane(|nth| end.min(start + nth as u32 * quarter + offset));
                let runs = Self::new(self.columns, positions(done), positions(quarter.min(done + SHORT_RUN)));
                quarters = rules.merge(quarters, rules.build(runs));
            }
            let whole = merge_lanes(rules, quarters);
            for field in 0..N {
                built[field] = V::from_bits(1 << lane).select(whole[field], built[field]);
            }
        }
        Ok(built)
    }
}

/// In each lane, consecutive runs of `LEN` samples.
pub(super) struct EqualRuns<'a, const LEN: usize> {
    values: [&'a [[f64; LEN]]; LANES],
    times: [&'a [[f64; LEN]]; LANES],
}

impl<'a, const LEN: usize> EqualRuns<'a, LEN> {
    /// Takes this many `runs` of `LEN` samples in each lane, from that lane's position in `starts` on.
    #[inline(always)]
    pub(super) fn new(columns: Columns<'a>, starts: [u32; LANES], runs: usize) -> Self {
        let cut = |column: &'a [f64]| per_lane(|lane| &column[starts[lane] as usize..].as_chunks().0[..runs]);
        Self { values: cut(columns.values), times: cut(columns.times.unwrap_or(columns.values)) }
    }

    /// The state of each lane's `nth` run. The copies stay in registers, and need no bounds checks.
    #[inline(always)]
    pub(super) fn build<V: Lanes, S: StateRules<N>, const N: usize>(&self, rules: S, nth: usize) -> [V; N] {
        let values = per_lane(|lane| self.values[lane][nth]);
        let times = if S::TIMED { per_lane(|lane| self.times[lane][nth]) } else { values };
        let columns = Columns::timed(values.as_flattened(), times.as_flattened());
        rules.build(Runs { columns, starts: per_lane(|lane| (lane * LEN) as u32), lens: [LEN as u32; LANES] })
    }
}

/// Calls [`Runs::build_long`] out of line. It takes the fields of the runs one by one, so that the common,
/// short case never has to put them in memory.
#[inline(never)]
fn long_runs<V: Lanes, S: StateRules<N>, const N: usize>(
    rules: S,
    columns: Columns<'_>,
    starts: [u32; LANES],
    lens: [u32; LANES],
    meter: &Meter<'_>,
) -> Result<[V; N]> {
    vectorized!(V, Runs { columns, starts, lens }.build_long(rules, meter))
}

/// Merges the states of the four lanes in order, and puts the result in every lane.
#[inline(always)]
fn merge_lanes<V: Lanes, S: StateRules<N>, const N: usize>(rules: S, states: [V; N]) -> [V; N] {
    let mut merged = S::empty();
    for lane in 0..LANES {
        let mut broadcast = states;
        for field in &mut broadcast {
            *field = V::splat(field.to_array()[lane]);
        }
        merged = rules.merge(merged, broadcast);
    }
    merged
}
