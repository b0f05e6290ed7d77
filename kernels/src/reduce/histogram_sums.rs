//! A sum of histograms for each point of a grid, each in a layout of its own.

use crate::histogram::{Aligner, Calculator, HistogramSum};
use crate::points::{WORD, validity_words};
use crate::simd::Backend;

#[derive(Clone, Debug)]
pub(super) struct HistogramSums {
    /// The sums, in groups of 64 points. A group is empty until one of its points has a histogram.
    by_word: Vec<Vec<HistogramSum>>,
    calculator: Calculator,
}

impl HistogramSums {
    pub(super) fn new(points: usize, backend: Backend) -> Box<Self> {
        let mut calculator = Calculator::new(backend);
        calculator.aligner = Aligner::padding();
        Box::new(Self { by_word: vec![Vec::new(); validity_words(points)], calculator })
    }

    /// The sum at a `point`, and the calculator with which to add to it.
    #[inline]
    pub(super) fn at(&mut self, point: usize) -> (&mut HistogramSum, &mut Calculator) {
        let sums = &mut self.by_word[point / WORD];
        sums.resize_with(WORD, HistogramSum::default);
        (&mut sums[point % WORD], &mut self.calculator)
    }

    /// The points that have a histogram.
    pub(super) fn iter(&self) -> impl Iterator<Item = (usize, &HistogramSum)> {
        let all = self.by_word.iter().enumerate().flat_map(|(word, sums)| (word * WORD..).zip(sums));
        all.filter(|(_, sum)| !sum.is_empty())
    }

    pub(super) fn bytes(&self) -> usize {
        self.by_word.iter().flatten().map(HistogramSum::bytes).sum()
    }

    /// A bit for each of the 64 points from `64 · word` on, set where the point has a histogram.
    pub(super) fn word(&self, word: usize) -> u64 {
        let mut bits = 0;
        for (bit, sum) in self.by_word[word].iter().enumerate() {
            bits |= u64::from(!sum.is_empty()) << bit;
        }
        bits
    }
}
