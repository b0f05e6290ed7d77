//! Reading four runs of samples at once, one in each lane. A *run* is some consecutive samples of a series.

use crate::simd::{LANES, Lanes, Numbers, inlined, per_lane};

/// One sample in each lane.
#[derive(Clone, Copy)]
pub(crate) struct LaneSample<V: Numbers> {
    pub(crate) value: V,
    /// The sample's time, in whatever unit the caller chose. Zero for a state that reads no times.
    pub(crate) time: V,
    /// The mask of the lanes that have a sample. The others hold junk.
    pub(crate) active: V::Mask,
}

/// What states are built from: a value per sample and, for some states, a time.
#[derive(Clone, Copy)]
pub(crate) struct Columns<'a> {
    pub(super) values: &'a [f64],
    pub(super) times: Option<&'a [f64]>,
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
    pub(super) columns: Columns<'a>,
    pub(super) starts: [u32; LANES],
    pub(super) lens: [u32; LANES],
}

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
    pub(super) fn first<V: Lanes>(&self, timed: bool) -> LaneSample<V> {
        self.nth(0, timed)
    }

    #[inline(always)]
    fn nth<V: Lanes>(&self, nth: u32, timed: bool) -> LaneSample<V> {
        let indices = per_lane(|lane| self.starts[lane] + nth);
        LaneSample {
            value: V::gather(self.columns.values, indices),
            time: if timed { V::gather(self.columns.times.unwrap_or_default(), indices) } else { V::zero() },
            active: self.lens::<V>().gt(V::splat(f64::from(nth))),
        }
    }

    /// Folds the samples of each run into `state` with `push`, oldest first. Times are read only if `timed`.
    ///
    /// While all runs have four samples left, four of each are loaded and transposed. The rest are gathered
    /// one by one, and a lane whose run has ended is not `active`.
    #[inline(always)]
    pub(super) fn fold<V: Lanes, S>(
        &self,
        timed: bool,
        mut state: S,
        push: impl Fn(S, LaneSample<V>) -> S,
    ) -> S {
        let [a, b, c, d] = self.lens;
        let shortest = a.min(b).min(c.min(d));
        let longest = a.max(b).max(c.max(d));
        let mut done = 0;
        while done + LANES as u32 <= shortest {
            let next_four = inlined!(|column: &[f64]| {
                let row = inlined!(|lane: usize| V::load(column, (self.starts[lane] + done) as usize));
                V::transpose([row(0), row(1), row(2), row(3)])
            });
            let values = next_four(self.columns.values);
            let times =
                if timed { next_four(self.columns.times.unwrap_or_default()) } else { [V::zero(); LANES] };
            for nth in 0..LANES {
                state =
                    push(state, LaneSample { value: values[nth], time: times[nth], active: V::mask(true) });
            }
            done += LANES as u32;
        }
        for nth in done..longest {
            state = push(state, self.nth(nth, timed));
        }
        state
    }
}
