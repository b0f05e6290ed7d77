//! Sums over windows that move forwards, at a cost that does not depend on their length.
//!
//! The *terms* are a series' histograms, or those before its resets. They are cut into panes wherever a
//! window starts or ends, and the sliding merge of the panes gives every window.

use std::cell::RefCell;
use std::ops::Range;

use super::evaluation::MixedEvaluation;
use super::events::Positions;
use crate::error::Result;
use crate::histogram::{Calculator, HistogramBuf, HistogramSum};
use crate::mixed::MixedSamples;
use crate::pane::slide;
use crate::pane::states::{StateRules, Sum, Value};
use crate::simd::Scalar;

/// Up to this many resets in a window are added one by one, which needs no panes.
const FEW_RESETS: usize = 4;

/// A range has up to two panes, and its own sum.
const SUMS_PER_RANGE: usize = 3;

impl<'a> MixedEvaluation<'a> {
    /// The sum of each range of terms, all of which are histograms. `position` maps a term's number to the
    /// position of its sample.
    pub(super) fn histogram_sums(
        &mut self,
        ranges: &[Range<usize>],
        position: impl Fn(usize) -> usize,
    ) -> Result<Vec<HistogramSum>> {
        let Self { samples, meter, ref histograms, .. } = *self;
        let calculator = RefCell::new(&mut *self.calculator);
        let expect_room = |total: &HistogramSum| {
            histograms.expect_room(total.bytes().saturating_mul(SUMS_PER_RANGE * ranges.len()))
        };
        let pane = |terms: Range<usize>| {
            let mut total = HistogramSum::default();
            for histogram in terms.filter_map(|term| samples.histogram(position(term))) {
                meter.charge(histogram.row.len())?;
                total.add(&mut calculator.borrow_mut(), histogram);
            }
            expect_room(&total)?;
            Ok(total)
        };
        let merge = |mut earlier: HistogramSum, later: &HistogramSum| {
            earlier.merge(&mut calculator.borrow_mut(), later);
            expect_room(&earlier)?;
            Ok(earlier)
        };
        merge_ranges(ranges, &HistogramSum::default(), pane, merge)
    }

    /// Whether the sum of the histograms in `range` is the same however they are grouped. If their zero
    /// thresholds differ, it depends on which buckets are populated when each is met, so they must be added
    /// oldest first.
    #[inline]
    pub(super) fn adds_in_any_order(&self, range: &Range<usize>) -> bool {
        self.events.new_thresholds.between(range).is_empty()
    }

    /// What counters lost between the histograms in each of `ranges`.
    pub(super) fn dropped(
        &mut self,
        ranges: impl Iterator<Item = Range<usize>>,
    ) -> Result<DroppedHistograms<'a>> {
        let resets = &self.events.pairs;
        let mut dropped =
            DroppedHistograms { samples: self.samples, resets, one_by_one: Vec::new(), totals: Vec::new() };
        if resets.is_empty() {
            return Ok(dropped);
        }
        let mut merged = Vec::new();
        for range in ranges {
            let own_resets = resets.between(&range);
            // The sample before the range is included, since the sum may be added to it.
            let merges = own_resets.len() > FEW_RESETS
                && self.adds_in_any_order(&(range.start.saturating_sub(1)..range.end));
            if merges {
                merged.push(own_resets);
                dropped.one_by_one.push(0..0);
            } else {
                merged.push(0..0);
                dropped.one_by_one.push(own_resets);
            }
        }
        self.meter.charge(dropped.one_by_one.iter().map(Range::len).sum())?;
        for total in self.histogram_sums(&merged, |reset| resets.sample_before(reset))? {
            dropped.totals.push(total.to_buf(self.calculator));
        }
        Ok(dropped)
    }
}

/// The histograms before the resets of some windows.
pub(super) struct DroppedHistograms<'a> {
    samples: MixedSamples<'a>,
    resets: &'a Positions,
    /// For each window, the resets whose histograms are added one by one. Where there are many, this is empty
    /// and `totals` has their sum.
    one_by_one: Vec<Range<usize>>,
    totals: Vec<Option<HistogramBuf>>,
}

impl DroppedHistograms<'_> {
    /// Adds the histograms before the resets of the `nth` window to what the `calculator` holds.
    #[inline]
    pub(super) fn add(&self, nth: usize, calculator: &mut Calculator) -> Option<()> {
        if let Some(Some(total)) = self.totals.get(nth) {
            return calculator.add(total.view());
        }
        for reset in self.one_by_one.get(nth).cloned().unwrap_or_default() {
            calculator.add(self.samples.histogram(self.resets.sample_before(reset))?)?;
        }
        Some(())
    }
}

/// The compensated sum of each range of floats.
pub(super) fn float_sums(ranges: &[Range<usize>], term: impl Fn(usize) -> f64) -> Result<Vec<[Scalar; 2]>> {
    let empty = Sum::<Value>::empty();
    let add = |sum, term| Sum(Value).merge(sum, [Scalar(term), Scalar(0.0)]);
    let pane = |terms: Range<usize>| Ok(terms.map(&term).fold(empty, add));
    merge_ranges(ranges, &empty, pane, |earlier, later| Ok(Sum(Value).merge(earlier, *later)))
}

/// The state of each of `ranges`. The starts and ends of the non-empty ranges must never decrease. If all
/// ranges are empty, the list of states is empty too.
fn merge_ranges<S: Clone>(
    ranges: &[Range<usize>],
    empty: &S,
    mut pane: impl FnMut(Range<usize>) -> Result<S>,
    merge: impl Fn(S, &S) -> Result<S>,
) -> Result<Vec<S>> {
    let wanted: Vec<usize> = (0..ranges.len()).filter(|&nth| !ranges[nth].is_empty()).collect();
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    let mut cuts: Vec<usize> = wanted.iter().flat_map(|&nth| [ranges[nth].start, ranges[nth].end]).collect();
    cuts.sort_unstable();
    cuts.dedup();
    let cut_at = |term: usize| cuts.partition_point(|&cut| cut < term);
    let windows = wanted.iter().map(|&nth| cut_at(ranges[nth].start)..cut_at(ranges[nth].end));

    let mut panes = Vec::with_capacity(cuts.len());
    for window in windows.clone() {
        // The terms between two ranges are not read.
        panes.resize(panes.len().max(window.start), empty.clone());
        for nth in panes.len()..window.end {
            panes.push(pane(cuts[nth]..cuts[nth + 1])?);
        }
    }
    let mut states = vec![empty.clone(); ranges.len()];
    slide(&mut panes, windows, empty, merge, |nth, state| states[wanted[nth]] = state)?;
    Ok(states)
}
