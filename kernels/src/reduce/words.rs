//! An accumulator's floats as 64-bit words. Partial results hold these, so the format never changes.
//!
//! ```text
//! members | mode | validity words | states of points 0 to 3 | states of points 4 to 7 | …
//! ```
//!
//! The states of four points are stored number by number: first the first number of all four, and so on.

use super::Accumulator;
use crate::error::{Result, expect_len};
use crate::points::{WORD, set_bits};
use crate::rollup::Mode;
use crate::simd::{LANES, WIDEST};

/// The words that precede the validity words.
const HEADER_WORDS: usize = 2;

impl Accumulator {
    /// The state as numbers, to store or to send. Their meaning is the same in every release and on
    /// every back end.
    #[doc(hidden)]
    pub fn to_words(&self) -> Vec<u64> {
        let numbers = self.numbers_per_state();
        let mut words = vec![self.members as u64, u64::from(self.mode == Mode::PerPoint)];
        words.extend(&self.present);
        for point in (0..self.points).step_by(LANES) {
            for line in &self.lines[point / WIDEST * numbers..][..numbers] {
                words.extend(line.0[point % WIDEST..][..LANES].iter().map(|number| number.to_bits()));
            }
        }
        words
    }

    /// Replaces the state with the [`to_words`](Self::to_words) of an accumulator with the same settings.
    ///
    /// # Errors
    ///
    /// [`Error::Length`] if the number of words does not fit this reducer and number of points.
    #[doc(hidden)]
    pub fn set_words(&mut self, words: &[u64]) -> Result<()> {
        let numbers = self.numbers_per_state();
        let state_words = self.points.next_multiple_of(LANES) * numbers;
        expect_len("words of an accumulator", HEADER_WORDS + self.present.len() + state_words, words.len())?;
        self.reset(self.reducer, self.dialect, self.points, self.backend);
        let (present, states) = words[HEADER_WORDS..].split_at(self.present.len());
        self.members = usize::try_from(words[0]).unwrap_or(usize::MAX);
        self.mode = if words[1] == 0 { Mode::Range } else { Mode::PerPoint };
        for point in set_bits(present).take_while(|&point| point < self.points) {
            self.present[point / WORD] |= 1 << (point % WORD);
            let lines = &mut self.lines[point / WIDEST * numbers..][..numbers];
            let stored = states[point / LANES * LANES * numbers..].chunks(LANES);
            for (line, number_of_four_points) in lines.iter_mut().zip(stored) {
                line.0[point % WIDEST] = f64::from_bits(number_of_four_points[point % LANES]);
            }
        }
        Ok(())
    }
}
