//! The states of an accumulator in memory, and the loops over them.

use crate::pane::LaneSample;
use crate::pane::states::{StateRules, Variance};
use crate::points::WORD;
use crate::simd::{Mask, Numbers, Vector, WIDEST};

/// One number of the states of eight points. It fills a cache line.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub(super) struct CacheLine(pub(super) [f64; WIDEST]);

/// The loops over the states of one kind `S`, each of which has `N` numbers.
#[derive(Clone, Copy)]
pub(super) struct StateLoops<S, const N: usize>(pub(super) S);

impl<S: StateRules<N>, const N: usize> StateLoops<S, N> {
    pub(super) const fn numbers(self) -> usize {
        N
    }

    /// The states of each eight points.
    #[inline(always)]
    pub(super) fn by_line_mut(self, lines: &mut [CacheLine]) -> &mut [[CacheLine; N]] {
        lines.as_chunks_mut().0
    }

    /// The states of the points of each validity word.
    #[inline(always)]
    pub(super) fn by_word(self, lines: &[CacheLine]) -> std::slice::Chunks<'_, [CacheLine; N]> {
        lines.as_chunks().0.chunks(WORD / WIDEST)
    }

    #[inline(always)]
    pub(super) fn by_word_mut(self, lines: &mut [CacheLine]) -> std::slice::ChunksMut<'_, [CacheLine; N]> {
        self.by_line_mut(lines).chunks_mut(WORD / WIDEST)
    }

    #[inline(always)]
    pub(super) fn load<V: Vector>(self, lines: &[CacheLine; N], lane: usize) -> [V; N] {
        let mut state = [V::zero(); N];
        for (number, line) in state.iter_mut().zip(lines) {
            *number = V::load(&line.0, lane);
        }
        state
    }

    #[inline(always)]
    fn store<V: Vector>(self, state: [V; N], lines: &mut [CacheLine; N], lane: usize) {
        for (number, line) in state.iter().zip(lines) {
            number.store(&mut line.0, lane);
        }
    }

    #[inline(always)]
    pub(super) fn clear<V: Vector>(self, states: &mut [[CacheLine; N]]) {
        for lines in states {
            for lane in (0..WIDEST).step_by(V::WIDTH) {
                self.store(S::empty::<V>(), lines, lane);
            }
        }
    }

    /// Adds up to 64 `values`: those whose bit is set in `valid`.
    #[inline(always)]
    pub(super) fn add<V: Vector>(self, states: &mut [[CacheLine; N]], values: &[f64], valid: u64) {
        match (states.first_chunk_mut::<{ WORD / WIDEST }>(), values.first_chunk::<WORD>()) {
            (Some(states), Some(values)) if valid == u64::MAX => {
                for at in (0..WORD).step_by(V::WIDTH) {
                    self.push(&mut states[at / WIDEST], at % WIDEST, V::load(values, at), V::mask(true));
                }
            }
            _ => self.add_some::<V>(states, values, valid),
        }
    }

    /// [`add`](Self::add), from the first valid value to the last.
    #[inline(always)]
    pub(super) fn add_some<V: Vector>(self, states: &mut [[CacheLine; N]], values: &[f64], valid: u64) {
        let mut at = valid.trailing_zeros() as usize / V::WIDTH * V::WIDTH;
        while at < WORD - valid.leading_zeros() as usize {
            let value = V::load_padded(values, at, 0.0);
            self.push(&mut states[at / WIDEST], at % WIDEST, value, V::from_bits(valid >> at));
            at += V::WIDTH;
        }
    }

    #[inline(always)]
    fn push<V: Vector>(self, lines: &mut [CacheLine; N], lane: usize, value: V, active: V::Mask) {
        let state = self.0.push(self.load(lines, lane), LaneSample { value, time: V::zero(), active });
        self.store(state, lines, lane);
    }

    #[inline(always)]
    pub(super) fn merge<V: Vector>(self, states: &mut [[CacheLine; N]], others: &[[CacheLine; N]]) {
        for (lines, others) in states.iter_mut().zip(others) {
            for lane in (0..WIDEST).step_by(V::WIDTH) {
                let state = self.0.merge(self.load::<V>(lines, lane), self.load(others, lane));
                self.store(state, lines, lane);
            }
        }
    }
}

/// The variance of a state. If `single_is_zero`, that of one value is 0 even for an infinity.
#[inline(always)]
pub(super) fn variance<V: Numbers>(state: [V; 4], single_is_zero: bool) -> V {
    let [count, ..] = state;
    let is_zero = count.eq(V::one()) & V::mask(single_is_zero);
    Variance::variance(state).keep(!is_zero)
}

#[inline(always)]
pub(super) fn geomean<V: Vector>([count, product]: [V; 2]) -> V {
    let mut counts = [0.0_f64; WIDEST];
    let mut products = [0.0_f64; WIDEST];
    count.store(&mut counts, 0);
    product.store(&mut products, 0);
    V::from_fn(|lane| products[lane].powf(1.0 / counts[lane]))
}

/// The state of a geometric mean: `[count, product]`.
#[derive(Clone, Copy)]
pub(super) struct CountedProduct;

impl StateRules<2> for CountedProduct {
    #[inline(always)]
    fn empty<V: Numbers>() -> [V; 2] {
        [V::zero(), V::one()]
    }

    #[inline(always)]
    fn push<V: Numbers>(self, state: [V; 2], sample: LaneSample<V>) -> [V; 2] {
        self.merge(state, [V::one().keep(sample.active), sample.active.select(sample.value, V::one())])
    }

    #[inline(always)]
    fn merge<V: Numbers>(self, a: [V; 2], b: [V; 2]) -> [V; 2] {
        [a[0] + b[0], a[1] * b[1]]
    }
}
