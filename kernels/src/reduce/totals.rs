//! A sum of histograms for each point of a grid, each in a layout of its own.

use crate::histogram::{Aligner, Calculator, Total};
use crate::points::{WORD, validity_words};
use crate::simd::Backend;

#[derive(Clone, Debug)]
pub(super) struct Totals {
    /// The totals, in groups of 64 points. A group is empty until one of its points has a histogram.
    by_word: Vec<Vec<Total>>,
    calculator: Calculator,
}

impl Totals {
    pub(super) fn new(points: usize, backend: Backend) -> Box<Self> {
        let mut calculator = Calculator::new(backend);
        calculator.aligner = Aligner::padding();
        Box::new(Self { by_word: vec![Vec::new(); validity_words(points)], calculator })
    }

    #[inline]
    pub(super) fn at(&mut self, point: usize) -> (&mut Total, &mut Calculator) {
        let totals = &mut self.by_word[point / WORD];
        totals.resize_with(WORD, Total::default);
        (&mut totals[point % WORD], &mut self.calculator)
    }

    /// The points that have a histogram.
    pub(super) fn iter(&self) -> impl Iterator<Item = (usize, &Total)> {
        let all = self.by_word.iter().enumerate().flat_map(|(word, totals)| (word * WORD..).zip(totals));
        all.filter(|(_, total)| !total.is_empty())
    }

    pub(super) fn bytes(&self) -> usize {
        self.by_word.iter().flatten().map(Total::bytes).sum()
    }

    /// A bit for each of the 64 points from `64 · word` on, set where the point has a histogram.
    pub(super) fn word(&self, word: usize) -> u64 {
        self.by_word[word]
            .iter()
            .enumerate()
            .fold(0, |bits, (bit, total)| bits | u64::from(!total.is_empty()) << bit)
    }
}
