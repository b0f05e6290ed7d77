//! Building four panes at once, one in each lane.

use super::states::{LaneState, Sample};
use crate::error::Result;
use crate::interrupt::Meter;
use crate::simd::{LANES, Lanes, inlined, per_lane, vectorized};

/// What states are built from: a value per sample and, for some states, a time.
#[derive(Clone, Copy)]
pub(crate) struct Columns<'a> {
    values: &'a [f64],
    times: Option<&'a [f64]>,
}

impl<'a> Columns<'a> {
    #[inline(always)]
    pub(crate) fn of(values: &'a [f64]) -> Self {
        Self { values, times: None }
    }

    #[inline(always)]
    pub(crate) fn timed(values: &'a [f64], times: &'a [f64]) -> Self {
        Self { values, times: Some(times) }
    }
}

/// Four runs of samples. Each lane sees its own run in order, as a scalar loop would.
#[derive(Clone, Copy)]
pub(crate) struct Runs<'a> {
    columns: Columns<'a>,
    starts: [u32; LANES],
    lens: [u32; LANES],
}

/// Runs are built this many samples at a time. That bounds the error of the states that sum
/// around a pivot, and longer runs are worth spreading over the lanes.
const SHORT_RUN: u32 = 64;

impl<'a> Runs<'a> {
    #[inline(always)]
    pub(crate) fn new(columns: Columns<'a>, starts: [u32; LANES], ends: [u32; LANES]) -> Self {
        Self { columns, starts, lens: per_lane(|lane| ends[lane] - starts[lane]) }
    }

    #[inline(always)]
    pub(super) fn lens<V: Lanes>(&self) -> V {
        V::from_counts(self.lens)
    }

    /// The first sample of each run.
    #[inline(always)]
    pub(super) fn first<V: Lanes>(&self, timed: bool) -> Sample<V> {
        self.nth(0, timed)
    }

    #[inline(always)]
    fn nth<V: Lanes>(&self, nth: u32, timed: bool) -> Sample<V> {
        let indices = per_lane(|lane| self.starts[lane] + nth);
        Sample {
            value: V::gather(self.columns.values, indices),
            time: if timed { V::gather(self.columns.times.unwrap_or_default(), indices) } else { V::zero() },
            active: self.lens::<V>().gt(V::splat(f64::from(nth))),
        }
    }

    /// Pushes every sample. Times are read only if `timed`.
    #[inline(always)]
    pub(super) fn fold<V: Lanes, S>(&self, timed: bool, mut state: S, push: impl Fn(S, Sample<V>) -> S) -> S {
        let [a, b, c, d] = self.lens;
        let (shortest, longest) = (a.min(b).min(c.min(d)), a.max(b).max(c.max(d)));
        let mut done = 0;
        while done + LANES as u32 <= shortest {
            let block = inlined!(|column: &[f64]| {
                let row = inlined!(|lane: usize| V::load(column, (self.starts[lane] + done) as usize));
                V::transpose([row(0), row(1), row(2), row(3)])
            });
            let values = block(self.columns.values);
            let times =
                if timed { block(self.columns.times.unwrap_or_default()) } else { [V::zero(); LANES] };
            for nth in 0..LANES {
                state = push(state, Sample { value: values[nth], time: times[nth], active: V::mask(true) });
            }
            done += LANES as u32;
        }
        for nth in done..longest {
            state = push(state, self.nth(nth, timed));
        }
        state
    }

    /// The state of each run.
    #[inline(always)]
    pub(crate) fn build<V: Lanes, S: LaneState<N>, const N: usize>(
        self,
        state: S,
        meter: &Meter<'_>,
    ) -> Result<[V; N]> {
        let [a, b, c, d] = self.lens;
        if (a | b | c | d) < SHORT_RUN {
            Ok(state.build(self))
        } else {
            let [first, second, third, fourth] = self.starts;
            long_runs(state, self.columns, [first, second, third, fourth], [a, b, c, d], meter)
        }
    }

    /// Long runs are seldom equally long, so each in turn is cut in four to keep all lanes busy.
    #[inline(always)]
    fn build_long<V: Lanes, S: LaneState<N>, const N: usize>(
        self,
        state: S,
        meter: &Meter<'_>,
    ) -> Result<[V; N]> {
        let mut built = S::empty::<V>();
        for lane in (0..LANES).filter(|&lane| self.lens[lane] > 0) {
            let (start, end) = (self.starts[lane], self.starts[lane] + self.lens[lane]);
            let quarter = self.lens[lane].div_ceil(LANES as u32);
            let mut quarters = S::empty::<V>();
            for done in (0..quarter).step_by(SHORT_RUN as usize) {
                meter.charge(LANES * SHORT_RUN as usize)?;
                let cut = |within: u32| per_lane(|nth| end.min(start + nth as u32 * quarter + within));
                let runs = Self::new(self.columns, cut(done), cut(quarter.min(done + SHORT_RUN)));
                quarters = state.merge(quarters, state.build(runs));
            }
            let whole = merge_lanes(state, quarters);
            for field in 0..N {
                built[field] = V::from_bits(1 << lane).select(whole[field], built[field]);
            }
        }
        Ok(built)
    }
}

/// In each lane, consecutive runs of four samples.
pub(super) struct Blocks<'a> {
    values: [&'a [[f64; LANES]]; LANES],
    times: [&'a [[f64; LANES]]; LANES],
}

impl<'a> Blocks<'a> {
    /// This many `runs` from each of `starts` on.
    #[inline(always)]
    pub(super) fn new(columns: Columns<'a>, starts: [u32; LANES], runs: usize) -> Self {
        let cut = |column: &'a [f64]| per_lane(|lane| &column[starts[lane] as usize..].as_chunks().0[..runs]);
        Self { values: cut(columns.values), times: cut(columns.times.unwrap_or(columns.values)) }
    }

    /// The state of each lane's `nth` run. The copies stay in registers, and need no bounds checks.
    #[inline(always)]
    pub(super) fn build<V: Lanes, S: LaneState<N>, const N: usize>(&self, state: S, nth: usize) -> [V; N] {
        let values = per_lane(|lane| self.values[lane][nth]);
        let times = if S::TIMED { per_lane(|lane| self.times[lane][nth]) } else { values };
        let columns = Columns::timed(values.as_flattened(), times.as_flattened());
        state.build(Runs {
            columns,
            starts: per_lane(|lane| (lane * LANES) as u32),
            lens: [LANES as u32; LANES],
        })
    }
}

/// Takes the runs apart, so that the common, short case never has to put them in memory.
#[inline(never)]
fn long_runs<V: Lanes, S: LaneState<N>, const N: usize>(
    state: S,
    columns: Columns<'_>,
    starts: [u32; LANES],
    lens: [u32; LANES],
    meter: &Meter<'_>,
) -> Result<[V; N]> {
    vectorized!(V, Runs { columns, starts, lens }.build_long(state, meter))
}

/// The merge of the four lanes' states in order, in every lane.
#[inline(always)]
fn merge_lanes<V: Lanes, S: LaneState<N>, const N: usize>(state: S, states: [V; N]) -> [V; N] {
    let mut merged = S::empty();
    for lane in 0..LANES {
        let mut one = states;
        for field in &mut one {
            *field = V::splat(field.to_array()[lane]);
        }
        merged = state.merge(merged, one);
    }
    merged
}
