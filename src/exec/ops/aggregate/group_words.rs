//! Sorting rows by *group word*: one group at the 64 points of one validity word.
//!
//! Group words can be worked on side by side, and each lists only the rows that have a point in it. So
//! ranking short-lived series costs no more than their points.

use crate::labels::Members;
use crate::series::{Row, Span};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct GroupWord {
    pub(super) group: u32,
    pub(super) word: usize,
}

pub(super) struct RowsByGroupWord {
    /// The span of each group's rows.
    pub(super) spans: Vec<Span>,
    /// Each word of each group's span, sorted by group and then by word.
    pub(super) group_words: Vec<GroupWord>,
    /// For each of `group_words`, positions in `rows`.
    entries: Members,
    rows: Vec<u32>,
}

impl RowsByGroupWord {
    /// `group_of` has a number below `groups` for each of `rows`.
    pub(super) fn new(rows: &[Row<'_>], group_of: &[u32], groups: usize) -> Self {
        let mut spans = vec![Span::default(); groups];
        for (row, &group) in rows.iter().zip(group_of) {
            spans[group as usize] = spans[group as usize].hull(row.span());
        }
        let mut group_words = Vec::new();
        let mut group_starts = Vec::with_capacity(groups);
        for (group, span) in (0..).zip(&spans) {
            group_starts.push(group_words.len());
            group_words.extend(span.words().map(|word| GroupWord { group, word }));
        }
        let mut group_word_of = Vec::new();
        let mut row_numbers = Vec::new();
        for ((number, row), &group) in (0..).zip(rows).zip(group_of) {
            let first_word = spans[group as usize].words().start;
            for word in row.span().words().filter(|&word| row.word(word) != 0) {
                group_word_of.push((group_starts[group as usize] + word - first_word) as u32);
                row_numbers.push(number);
            }
        }
        let entries = Members::new(&group_word_of, group_words.len());
        Self { spans, group_words, entries, rows: row_numbers }
    }

    /// The rows that have a point in the `nth` group word, in order.
    pub(super) fn rows(&self, nth: usize) -> impl ExactSizeIterator<Item = u32> {
        self.entries.of(nth).iter().map(|&entry| self.rows[entry as usize])
    }

    /// How many rows all group words list together.
    pub(super) fn entries(&self) -> usize {
        self.rows.len()
    }
}
