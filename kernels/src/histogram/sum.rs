//! The compensated sum of many histograms.

use super::align::RowMove;
use super::calculator::Calculator;
use super::layout::Layout;
use super::note::{Note, Notes};
use super::rows;
use super::value::{Histogram, HistogramBuf, ResetHint};
use crate::error::Result;
use crate::words::{WordReader, WordWriter};

/// Numbers beyond this are summed at a smaller scale, so that finite ones never average to infinity.
const HUGE: f64 = 1e290;

/// 2⁶⁴: scaling by it is exact, and leaves room for any number of terms.
const SCALE: f64 = 18_446_744_073_709_551_616.0;

/// Histograms that have been added up. Sums merge in any grouping to the same layout, unless both the
/// schema and the zero threshold differ among their terms.
#[derive(Clone, Debug, Default)]
pub(crate) struct HistogramSum {
    /// The layout of the sums. `None` until there is a term.
    layout: Option<Layout>,
    /// A row of sums, and then a row of their rounding errors.
    numbers: Vec<f64>,
    terms: u64,
    /// A bit for each hint that a term had.
    hints: u8,
    is_compact: bool,
    /// Whether `numbers` have been divided by [`SCALE`].
    is_scaled_down: bool,
    /// The notes that adding its terms raised. With [`Note::ExponentialAndCustom`] there is no sum.
    notes: Notes,
}

impl HistogramSum {
    pub(crate) fn is_empty(&self) -> bool {
        self.terms == 0
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.numbers[..])
    }

    pub(crate) fn add(&mut self, calculator: &mut Calculator, term: Histogram<'_>) {
        if self.is_scaled_down || rows::exceeds(calculator.backend, term.row, HUGE) {
            self.scale_down(calculator);
            let row: Vec<f64> = term.row.iter().map(|number| number / SCALE).collect();
            self.add_rows(calculator, Histogram { row: &row, ..term }, None);
        } else {
            self.add_rows(calculator, term, None);
        }
        self.terms = self.terms.saturating_add(1);
        self.hints |= 1 << term.hint as u8;
        self.is_compact |= term.is_compact;
    }

    pub(crate) fn merge(&mut self, calculator: &mut Calculator, other: &Self) {
        if self.is_scaled_down && !other.is_scaled_down {
            let mut other = other.clone();
            other.scale_down(calculator);
            return self.merge(calculator, &other);
        }
        let Some(layout) = &other.layout else { return };
        if other.is_scaled_down {
            self.scale_down(calculator);
        }
        let (sums, errors) = other.numbers.split_at(layout.row_len());
        self.add_rows(calculator, plain(layout, sums), Some(errors));
        self.terms = self.terms.saturating_add(other.terms);
        self.hints |= other.hints;
        self.is_compact |= other.is_compact;
        self.notes.extend(other.notes);
    }

    fn scale_down(&mut self, calculator: &Calculator) {
        if !self.is_scaled_down {
            self.is_scaled_down = true;
            rows::divide(calculator.backend, &mut self.numbers, SCALE);
        }
    }

    /// Adds the row of `term`. If that is itself a compensated sum, `errors` has its rounding errors.
    #[inline]
    fn add_rows(&mut self, calculator: &mut Calculator, term: Histogram<'_>, errors: Option<&[f64]>) {
        let backend = calculator.backend;
        let add = |numbers: &mut [f64], moves: &[RowMove], row: &[f64], errors: Option<&[f64]>| {
            let (own_sums, own_errors) = numbers.split_at_mut(numbers.len() / 2);
            rows::add_compensated(backend, [own_sums, own_errors], moves, row);
            if let Some(errors) = errors {
                rows::add(backend, own_errors, moves, errors, 1.0);
            }
        };
        let Some(layout) = &mut self.layout else {
            self.layout = Some(term.layout.clone());
            self.numbers = [term.row, errors.unwrap_or(term.row)].concat();
            if errors.is_none() {
                self.numbers[term.row.len()..].fill(0.0);
            }
            return;
        };
        let (sums, old_errors) = self.numbers.split_at(layout.row_len());
        let Some(alignment) = calculator.aligner.align(plain(layout, sums), term, &mut self.notes) else {
            return;
        };
        if !alignment.keeps_left {
            let mut numbers = vec![0.0; 2 * alignment.common.row_len()];
            add(&mut numbers, &alignment.left, sums, Some(old_errors));
            self.numbers = numbers;
            *layout = alignment.common.clone();
        }
        add(&mut self.numbers, &alignment.right, term.row, errors);
    }

    /// Loads the sum, or the mean, into the `calculator`. `None` if there is no term, or the terms cannot be
    /// added.
    pub(crate) fn load(&self, calculator: &mut Calculator, is_mean: bool) -> Option<()> {
        let layout = self.layout.as_ref()?;
        if self.notes.contains(Note::ExponentialAndCustom) {
            return calculator.notes.refuse(Note::ExponentialAndCustom);
        }
        let had_hint = |hint: &ResetHint| self.hints >> *hint as u8 & 1 == 1;
        let hint = ResetHint::ALL.iter().copied().filter(had_hint).reduce(ResetHint::joined)?;
        calculator.notes.extend(self.notes);
        calculator.notes.add_if(had_hint(&ResetHint::Yes) && had_hint(&ResetHint::No), Note::HintCollision);

        let (sums, errors) = self.numbers.split_at(layout.row_len());
        calculator.load(Histogram { layout, row: sums, hint, is_compact: self.is_compact });
        let divisor = if is_mean { self.terms as f64 } else { 1.0 };
        rows::divide_compensated(calculator.backend, &mut calculator.current.row, [sums, errors], divisor);
        if self.is_scaled_down {
            calculator.multiply(SCALE);
        }
        Some(())
    }

    /// The sum, without a note on the hints of its terms. `None` if there is no sum.
    pub(crate) fn to_buf(&self, calculator: &mut Calculator) -> Option<HistogramBuf> {
        let notes = calculator.notes;
        let sum = self.load(calculator, false).map(|()| calculator.current.clone());
        calculator.notes = notes;
        calculator.notes.extend(self.notes);
        sum
    }

    pub(crate) fn encode(&self, out: &mut WordWriter) {
        out.word(self.terms);
        if let Some(layout) = &self.layout {
            out.layout(layout);
            out.floats(&self.numbers);
            out.fields([self.hints.into(), self.is_compact.into(), self.is_scaled_down.into(), self.notes.0]);
        }
    }

    pub(crate) fn decode(reader: &mut WordReader<'_>) -> Result<Self> {
        let terms = reader.word()?;
        if terms == 0 {
            return Ok(Self::default());
        }
        let layout = reader.layout()?;
        let numbers = reader.floats(2 * layout.row_len())?.to_vec();
        let [hints, is_compact, is_scaled_down, notes] = reader.fields()?;
        Ok(Self {
            layout: Some(layout),
            numbers,
            terms,
            hints: hints as u8,
            is_compact: is_compact != 0,
            is_scaled_down: is_scaled_down != 0,
            notes: Notes(notes),
        })
    }
}

/// A histogram without a hint, which lists all the buckets of its layout.
#[inline]
fn plain<'a>(layout: &'a Layout, row: &'a [f64]) -> Histogram<'a> {
    Histogram { layout, row, hint: ResetHint::Unknown, is_compact: false }
}
