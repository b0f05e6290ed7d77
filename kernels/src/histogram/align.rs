//! Bringing two histograms to one layout.
//!
//! Custom histograms keep the bounds that both have. Exponential ones take the wider zero bucket and the
//! coarser schema. The common layout lists every bucket into which a bucket of either histogram falls.

use std::ops::Range;

use super::binning::Binning;
use super::layout::{FIRST_BUCKET, Layout, Sign, ZERO_COUNT};
use super::note::{Note, Notes};
use super::value::Histogram;

/// A padded layout lists buckets in whole groups of this many.
const PADDING: i32 = 8;

/// `len` consecutive numbers that go from position `from` in one row to position `to` in another.
#[derive(Clone, Copy, Debug)]
pub(super) struct RowMove {
    pub(super) from: usize,
    pub(super) to: usize,
    pub(super) len: usize,
}

/// Finds alignments. It remembers the last, since neighbouring points mostly have the same layouts.
#[derive(Clone, Debug, Default)]
pub(crate) struct Aligner {
    /// Whether a new layout lists some buckets more than it must, so that a sum of many series seldom
    /// needs another. That shows only in results that are not compacted.
    pads: bool,
    last: Alignment,
}

/// The common layout of two histograms, and the moves that take the row of each there.
#[derive(Clone, Debug, Default)]
pub(super) struct Alignment {
    /// The left and the right layout that this aligns. `None` if the alignment depends on the histograms'
    /// counts too, and so cannot be used again.
    inputs: Option<[Layout; 2]>,
    pub(super) common: Layout,
    /// Whether the left row is in the common layout already. It has no moves then.
    pub(super) keeps_left: bool,
    pub(super) left: Vec<RowMove>,
    pub(super) right: Vec<RowMove>,
    notes: Notes,
}

impl Aligner {
    pub(crate) fn padding() -> Self {
        Self { pads: true, ..Self::default() }
    }

    /// How to bring `left` and `right` to one layout. `None`, with a note, if one is exponential and the
    /// other custom.
    #[inline]
    pub(super) fn align(
        &mut self,
        left: Histogram<'_>,
        right: Histogram<'_>,
        notes: &mut Notes,
    ) -> Option<&Alignment> {
        let is_cached = self.last.inputs.as_ref().is_some_and(|[a, b]| a == left.layout && b == right.layout);
        if !is_cached {
            let Some(binning) = common_binning(left, right) else {
                return notes.refuse(Note::ExponentialAndCustom);
            };
            self.recompute(binning, left.layout, right.layout);
        }
        notes.extend(self.last.notes);
        Some(&self.last)
    }

    fn recompute(&mut self, binning: Binning, left: &Layout, right: &Layout) {
        let last = &mut self.last;
        last.keeps_left = *left.binning() == binning && find_moves(right, left, &mut last.right);
        if last.keeps_left {
            last.common = left.clone();
        } else {
            last.common = covering_layout(binning, &[left, right], self.pads);
            find_moves(left, &last.common, &mut last.left);
            find_moves(right, &last.common, &mut last.right);
        }
        last.notes = Notes::default();
        last.notes.add_if(left.custom_values() != right.custom_values(), Note::BoundsDiffer);
        let depends_on_counts = left.zero_threshold() != right.zero_threshold();
        last.inputs = (!depends_on_counts).then(|| [left.clone(), right.clone()]);
    }
}

/// The finest binning into which the buckets of both histograms fit. `None` if their kinds differ.
fn common_binning(left: Histogram<'_>, right: Histogram<'_>) -> Option<Binning> {
    let [a, b] = [left, right].map(|histogram| histogram.layout.binning());
    match (a.is_custom(), b.is_custom()) {
        _ if a == b => Some(a.clone()),
        (true, true) => Some(a.common_bounds(b)),
        (false, false) => {
            let mut zero_threshold = a.zero_threshold.max(b.zero_threshold);
            while let Some(raised) = left
                .outer_bound_of_cut_bucket(zero_threshold)
                .or(right.outer_bound_of_cut_bucket(zero_threshold))
            {
                zero_threshold = raised;
            }
            Some(Binning { schema: a.schema.min(b.schema), zero_threshold, ..a.clone() })
        }
        _ => None,
    }
}

impl Histogram<'_> {
    /// The outer bound of a populated bucket that a wider zero bucket, of this `threshold`, would cut in two.
    pub(super) fn outer_bound_of_cut_bucket(self, threshold: f64) -> Option<f64> {
        let binning = self.layout.binning();
        if threshold <= binning.zero_threshold {
            return None;
        }
        Sign::BOTH.into_iter().find_map(|sign| {
            let mut populated = self.listed(sign).filter(|&(_, count)| count != 0.0);
            let (index, _) = populated.find(|&(index, _)| threshold < binning.bound(index))?;
            (binning.bound(index - 1) < threshold).then(|| binning.bound(index))
        })
    }
}

/// The layout in `binning` that has a bucket for each bucket of the `layouts`.
pub(super) fn covering_layout(binning: Binning, layouts: &[&Layout], pads: bool) -> Layout {
    let ranges = Sign::BOTH.map(|sign| {
        let mut ranges = Vec::new();
        for layout in layouts {
            each_bucket_group(layout, &binning, sign, |_, indexes| ranges.extend(indexes));
        }
        if pads && !binning.is_custom() {
            for range in &mut ranges {
                *range = range.start & -PADDING..(range.end + PADDING - 1) & -PADDING;
            }
        }
        ranges
    });
    Layout::of_ranges(binning, ranges)
}

/// Replaces `moves` with those that take a row of layout `from` to a row of layout `to`. Returns whether `to`
/// lists every bucket that they need.
pub(super) fn find_moves(from: &Layout, to: &Layout, moves: &mut Vec<RowMove>) -> bool {
    let mut fits = true;
    moves.clear();
    moves.push(RowMove { from: 0, to: 0, len: FIRST_BUCKET });
    for sign in Sign::BOTH {
        each_bucket_group(from, to.binning(), sign, |positions, indexes| {
            let target = match indexes {
                Some(indexes) => to.position_of(sign, indexes),
                None => Some(ZERO_COUNT),
            };
            let Some(target) = target else {
                fits = false;
                return;
            };
            match moves.last_mut() {
                Some(last) if last.to + last.len == target => last.len += positions.len(),
                _ => moves.push(RowMove { from: positions.start, to: target, len: positions.len() }),
            }
        });
    }
    fits
}

/// Divides the buckets of one sign into groups that stay together in a `coarser` binning. Calls `visit` with
/// each group's positions in the row, and its indexes in that binning: `None` if it joins the zero bucket.
fn each_bucket_group(
    layout: &Layout,
    coarser: &Binning,
    sign: Sign,
    mut visit: impl FnMut(Range<usize>, Option<Range<i32>>),
) {
    let is_same = layout.binning() == coarser;
    for span in layout.bucket_spans(sign) {
        if is_same {
            visit(span.position..span.position + span.indexes.len(), Some(span.indexes.clone()));
            continue;
        }
        for (position, index) in (span.position..).zip(span.indexes.clone()) {
            let coarser_index = layout.binning().index_in(coarser, index);
            visit(position..position + 1, coarser_index.map(|index| index..index + 1));
        }
    }
}
