//! Whether the counters of a histogram were reset since the one before it.

use super::align::{covering_layout, find_moves};
use super::binning::Binning;
use super::layout::{Sign, ZERO_COUNT};
use super::rows;
use super::value::{Histogram, HistogramBuf, ResetHint};
use crate::simd::Backend;

impl Histogram<'_> {
    /// Whether something was lost since `previous`: a count fell, or the buckets changed in a way that
    /// going on counting cannot explain. A hint of yes or no overrules the counts.
    pub(crate) fn is_reset_after(self, previous: Histogram<'_>) -> bool {
        let now = self.layout.binning();
        let before = previous.layout.binning();
        match self.hint {
            ResetHint::Yes => true,
            ResetHint::No => false,
            _ if self.count() < previous.count() || now.is_custom() != before.is_custom() => true,
            _ if now == before => self.has_lower_count_than(previous),
            _ if now.is_custom() => {
                let common = now.common_bounds(before);
                let rebinned = self.rebinned(common.clone());
                rebinned.view().has_lower_count_than(previous.rebinned(common).view())
            }
            _ => {
                now.schema > before.schema
                    || now.zero_threshold < before.zero_threshold
                    || previous.outer_bound_of_cut_bucket(now.zero_threshold).is_some()
                    || self.has_lower_count_than(previous.rebinned(now.clone()).view())
            }
        }
    }

    /// Whether a bucket has less than in `previous`, which has the same bounds.
    fn has_lower_count_than(self, previous: Histogram<'_>) -> bool {
        if self.layout == previous.layout && !self.is_compact && !previous.is_compact {
            // A loop without an early exit can be vectorized.
            let pairs = self.row[ZERO_COUNT..].iter().zip(&previous.row[ZERO_COUNT..]);
            return pairs.fold(false, |fell, (now, before)| fell | (now < before));
        }
        let fell = |sign: Sign| {
            let mut own = self.listed(sign).peekable();
            previous.listed(sign).any(|(index, before)| {
                while own.next_if(|&(own_index, _)| own_index < index).is_some() {}
                match own.peek() {
                    Some(&(own_index, now)) if own_index == index => now < before,
                    _ => before != 0.0,
                }
            })
        };
        self.zero_count() < previous.zero_count() || Sign::BOTH.into_iter().any(fell)
    }

    /// This histogram in a `coarser` binning.
    fn rebinned(self, coarser: Binning) -> HistogramBuf {
        let mut result = HistogramBuf::empty(covering_layout(coarser, &[self.layout], false));
        let mut moves = Vec::new();
        find_moves(self.layout, &result.layout, &mut moves);
        rows::add(Backend::portable(), &mut result.row, &moves, self.row, 1.0);
        HistogramBuf { is_compact: self.is_compact, ..result }
    }
}
