//! Aggregations across series, folded one series at a time.

use crate::buffer::VectorBuffer;
use crate::error::{Error, Result, expect_len};
use crate::function::Dialect;
use crate::pane::Sample;
use crate::pane::states::{Count, Extreme, Greatest, LaneState, Least, Mean, Square, Sum, Value, Variance};
use crate::points::{Points, PointsMut, WORD, nan_bits, validity_words};
use crate::rollup::Mode;
use crate::simd::{Backend, Floats, LANES, Lanes, dispatch, inlined, vectorized};

crate::named_enum! {
    /// An aggregation that needs only a small state per point.
    pub enum Reducer {
        Sum = "sum",
        Avg = "avg",
        Min = "min",
        Max = "max",
        Count = "count",
        Group = "group",
        Stddev = "stddev",
        Stdvar = "stdvar",
        Sum2 = "sum2",
        Geomean = "geomean",
    }
}

/// Evaluates `$body` with `$state` bound to the lane state of `$reducer`, and `$finish` to its formula.
macro_rules! with_state {
    ($accumulator:expr, $lanes:ident, |$state:ident, $finish:pat_param| $body:expr) => {{
        macro_rules! arm {
            ($rules:expr, $n:literal, $formula:expr) => {{
                let ($state, $finish) = (Rules::<_, $n>($rules), inlined!($formula));
                vectorized!($lanes, $body)
            }};
        }
        // In MetricsQL the variance of a group of one series is 0, even of an infinity. In a larger
        // group an infinity gives no point, even where the other series have none.
        let single_is_zero = $accumulator.dialect == Dialect::MetricsQl
            && ($accumulator.mode == Mode::PerPoint || $accumulator.members <= 1);
        dispatch!($accumulator.backend, $lanes => match $accumulator.reducer {
            Reducer::Sum => arm!(Sum(Value), 2, |state: [$lanes; 2]| Sum::total(state)),
            Reducer::Sum2 => arm!(Sum(Square), 2, |state: [$lanes; 2]| Sum::total(state)),
            Reducer::Avg => arm!(Mean, 5, |state: [$lanes; 5]| Mean::mean(state)),
            Reducer::Min => arm!(Extreme(Least), 1, |[least]: [$lanes; 1]| least),
            Reducer::Max => arm!(Extreme(Greatest), 1, |[greatest]: [$lanes; 1]| greatest),
            Reducer::Count => arm!(Count, 1, |[count]: [$lanes; 1]| count),
            Reducer::Group => arm!(Count, 1, |_: [$lanes; 1]| $lanes::one()),
            Reducer::Stdvar => arm!(Variance, 4, |state: [$lanes; 4]| variance(state, single_is_zero)),
            Reducer::Stddev => arm!(Variance, 4, |state: [$lanes; 4]| variance(state, single_is_zero).sqrt()),
            Reducer::Geomean => arm!(CountedProduct, 2, |state: [$lanes; 2]| geomean(state)),
        })
    }};
}

/// The aggregate of one group of series, at every point of a grid.
///
/// The bits of the result depend on the order of additions and merges, and on nothing else.
///
/// ```
/// use windrow_kernels::reduce::{Accumulator, Reducer};
/// use windrow_kernels::{Backend, Dialect, PointsBuffer};
///
/// let mut sum = Accumulator::new(Reducer::Sum, Dialect::PromQl, 3, Backend::detect());
/// sum.add(PointsBuffer::from_iter([Some(1.0), Some(2.0), None]).as_points())?;
/// sum.add(PointsBuffer::from_iter([Some(4.0), None, None]).as_points())?;
///
/// let mut out = PointsBuffer::new(3);
/// sum.finish(out.as_points_mut())?;
/// assert_eq!(out.to_vec(), [Some(5.0), Some(2.0), None]);
/// # Ok::<(), windrow_kernels::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Accumulator {
    reducer: Reducer,
    dialect: Dialect,
    backend: Backend,
    points: usize,
    states: VectorBuffer,
    present: Vec<u64>,
    mode: Mode,
    /// How many series with a point have been added. Only MetricsQL's variance counts them.
    members: usize,
}

impl Accumulator {
    /// The most bytes that an accumulator takes per point.
    pub const BYTES_PER_POINT: usize = 41;

    /// The aggregate of no series.
    pub fn new(reducer: Reducer, dialect: Dialect, points: usize, backend: Backend) -> Self {
        let mut accumulator = Self {
            reducer,
            dialect,
            backend,
            points,
            states: VectorBuffer::default(),
            present: Vec::new(),
            mode: Mode::Range,
            members: 0,
        };
        accumulator.reset(reducer, dialect, points, backend);
        accumulator
    }

    /// [`new`](Self::new), in this accumulator's memory.
    pub fn reset(&mut self, reducer: Reducer, dialect: Dialect, points: usize, backend: Backend) {
        (self.reducer, self.dialect, self.points, self.backend) = (reducer, dialect, points, backend);
        self.mode = Mode::Range;
        self.members = 0;
        self.present.clear();
        self.present.resize(validity_words(points), 0);
        let quads = self.points.div_ceil(LANES);
        with_state!(self, V, |rules, _| self.states.room(quads).fill(rules.empty::<V>()));
    }

    /// With [`Mode::PerPoint`], each point is aggregated as if it were the only one. That matters only
    /// to MetricsQL's variance of an infinity. The default is [`Mode::Range`].
    pub fn set_mode(&mut self, mode: Mode) {
        self.mode = mode;
    }

    /// Adds one series. In MetricsQL, NaN is no point.
    #[inline]
    pub fn add(&mut self, series: Points<'_>) -> Result<()> {
        expect_len("points", self.points, series.len())?;
        let quads = self.points.div_ceil(LANES);
        let skips_nan = self.dialect == Dialect::MetricsQl;
        if skips_nan && matches!(self.reducer, Reducer::Stddev | Reducer::Stdvar) {
            let has_point = series.present().any(|(_, value)| !value.is_nan());
            self.members = self.members.saturating_add(usize::from(has_point));
        }
        with_state!(self, V, |rules, _| rules.add::<V>(
            self.states.room(quads),
            &mut self.present,
            series,
            skips_nan
        ));
        Ok(())
    }

    pub(crate) const fn points(&self) -> usize {
        self.points
    }

    /// Adds each stretch as a series. `packed` has each quad's values, and the mask of those that exist.
    pub(crate) fn add_stretches(&mut self, packed: &VectorBuffer, stretches: &[Stretch]) {
        let (quads, present) = (self.points.div_ceil(LANES), &mut self.present[..]);
        let len = stretches.last().map_or(0, |last| last.from + last.to.len());
        with_state!(self, V, |rules, _| {
            let (states, packed) = (self.states.room(quads), packed.states::<V, 2>(len));
            for Stretch { from, to } in stretches {
                for ((quad, state), &[value, active]) in
                    to.clone().zip(&mut states[to.clone()]).zip(&packed[*from..])
                {
                    *state = rules.0.push(*state, Sample { value, time: V::zero(), active });
                    present[quad * LANES / WORD] |= u64::from(active.bits()) << (quad * LANES % WORD);
                }
            }
        });
    }

    /// Adds all the series of another accumulator with the same settings.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        expect_len("points", self.points, other.points)?;
        if (self.reducer, self.dialect) != (other.reducer, other.dialect) {
            let reason = "cannot merge an accumulator with other settings";
            return Err(Error::Unsupported { function: self.reducer.name(), reason });
        }
        self.members = self.members.saturating_add(other.members);
        self.present.iter_mut().zip(&other.present).for_each(|(word, other)| *word |= other);
        let quads = self.points.div_ceil(LANES);
        with_state!(self, V, |rules, _| rules
            .merge::<V>(self.states.room(quads), other.states.states(quads)));
        Ok(())
    }

    /// The state as numbers, to store or to send. Their meaning is the same in every release and on
    /// every back end.
    pub fn to_words(&self) -> Vec<u64> {
        let mut words = vec![self.members as u64, u64::from(self.mode == Mode::PerPoint)];
        words.extend(&self.present);
        words.extend(self.states.floats(self.vectors()).iter().map(|float| float.to_bits()));
        words
    }

    /// Replaces the state with the [`to_words`](Self::to_words) of an accumulator with the same settings.
    ///
    /// # Errors
    ///
    /// [`Error::Length`] if the number of words does not fit this reducer and number of points.
    pub fn set_words(&mut self, words: &[u64]) -> Result<()> {
        let vectors = self.vectors();
        expect_len("words of an accumulator", 2 + self.present.len() + vectors * LANES, words.len())?;
        let (present, states) = words[2..].split_at(self.present.len());
        self.members = usize::try_from(words[0]).unwrap_or(usize::MAX);
        self.mode = if words[1] == 0 { Mode::Range } else { Mode::PerPoint };
        self.present.copy_from_slice(present);
        // No bit may be set beyond the last point.
        if let (Some(last), used @ 1..) = (self.present.last_mut(), self.points % 64) {
            *last &= (1 << used) - 1;
        }
        for (float, &word) in self.states.floats_mut(vectors).iter_mut().zip(states) {
            *float = f64::from_bits(word);
        }
        Ok(())
    }

    /// How many vectors the states of all points fill.
    fn vectors(&self) -> usize {
        let per_state = with_state!(self, V, |rules, _| rules.empty::<V>().len());
        self.points.div_ceil(LANES) * per_state
    }

    /// Writes the aggregate. A point where no series had one has none.
    pub fn finish(&self, mut out: PointsMut<'_>) -> Result<()> {
        expect_len("output points", self.points, out.values.len())?;
        out.clear();
        let nan_is_a_value = self.dialect == Dialect::PromQl;
        with_state!(self, V, |_rules, finish| {
            let mut out = out.quads_from(0);
            for (quad, &state) in self.states.states(self.points.div_ceil(LANES)).iter().enumerate() {
                let (point, values) = (quad * LANES, finish(state));
                let present = V::from_bits(self.present[point / WORD] >> (point % WORD));
                out.push(values, present & (V::mask(nan_is_a_value) | !values.is_nan()));
            }
            out.finish();
        });
        Ok(())
    }
}

/// The quads of one series that are packed from `from` on, and belong at `to`.
#[derive(Clone, Debug)]
pub(crate) struct Stretch {
    pub(crate) from: usize,
    pub(crate) to: std::ops::Range<usize>,
}

/// A lane state, with its size in its type.
#[derive(Clone, Copy)]
struct Rules<S, const N: usize>(S);

impl<S: LaneState<N>, const N: usize> Rules<S, N> {
    #[inline(always)]
    fn empty<V: Lanes>(self) -> [V; N] {
        S::empty()
    }

    #[inline(always)]
    fn add<V: Lanes>(self, states: &mut [[V; N]], present: &mut [u64], series: Points<'_>, skips_nan: bool) {
        let words = states.chunks_mut(WORD / LANES).zip(series.values.chunks(WORD)).zip(series.validity);
        for (((states, values), &valid), present) in words.zip(present) {
            let mut valid = valid & (u64::MAX >> (WORD - values.len()));
            if skips_nan && valid != 0 {
                valid &= !nan_bits::<V>(values);
            }
            *present |= valid;
            if valid == u64::MAX {
                for (state, values) in states.iter_mut().zip(values.as_chunks::<LANES>().0) {
                    *state = self.0.push(
                        *state,
                        Sample { value: V::new(*values), time: V::zero(), active: V::mask(true) },
                    );
                }
                continue;
            }
            let quads =
                states.iter_mut().enumerate().take((WORD - valid.leading_zeros() as usize).div_ceil(LANES));
            for (quad, state) in quads.skip(valid.trailing_zeros() as usize / LANES) {
                let (value, active) =
                    (V::load_padded(values, quad * LANES, 0.0), V::from_bits(valid >> (quad * LANES)));
                *state = self.0.push(*state, Sample { value, time: V::zero(), active });
            }
        }
    }

    #[inline(always)]
    fn merge<V: Lanes>(self, states: &mut [[V; N]], others: &[[V; N]]) {
        for (state, &other) in states.iter_mut().zip(others) {
            *state = self.0.merge(*state, other);
        }
    }
}

#[inline(always)]
fn variance<V: Floats>(state: [V; 4], single_is_zero: bool) -> V {
    Variance::variance(state) & !(state[0].eq(V::one()) & V::mask(single_is_zero))
}

#[inline(always)]
fn geomean<V: Lanes>([count, product]: [V; 2]) -> V {
    let (products, exponents) = (product.to_array(), (V::one() / count).to_array());
    V::from_fn(|lane| products[lane].powf(exponents[lane]))
}

/// `[count, product]`
#[derive(Clone, Copy)]
struct CountedProduct;

impl LaneState<2> for CountedProduct {
    #[inline(always)]
    fn empty<V: Floats>() -> [V; 2] {
        [V::zero(), V::one()]
    }

    #[inline(always)]
    fn push<V: Floats>(self, state: [V; 2], sample: Sample<V>) -> [V; 2] {
        self.merge(state, [V::one() & sample.active, sample.active.select(sample.value, V::one())])
    }

    #[inline(always)]
    fn merge<V: Floats>(self, a: [V; 2], b: [V; 2]) -> [V; 2] {
        [a[0] + b[0], a[1] * b[1]]
    }
}
