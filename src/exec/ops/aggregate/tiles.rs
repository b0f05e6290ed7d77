//! Sorting rows into *tiles*: a group at the 64 points of one validity word.
//!
//! Tiles can be worked on side by side, and each lists only the rows that have a point in it. So ranking
//! short-lived series costs no more than their points.

use crate::labels::Members;
use crate::series::{Row, Span};

pub(super) struct Tiles {
    /// The span of each group's rows.
    pub(super) spans: Vec<Span>,
    /// The group and the word of each tile, in that order.
    pub(super) places: Vec<(u32, usize)>,
    /// Positions in `rows`, by tile.
    entries: Members,
    rows: Vec<u32>,
}

impl Tiles {
    /// `group_of` has a number below `groups` for each of `rows`.
    pub(super) fn new(rows: &[Row<'_>], group_of: &[u32], groups: usize) -> Self {
        let mut spans = vec![Span::default(); groups];
        for (row, &group) in rows.iter().zip(group_of) {
            spans[group as usize] = spans[group as usize].hull(row.span());
        }
        let mut places = Vec::new();
        let mut first_tiles = Vec::with_capacity(groups);
        for (group, span) in (0..).zip(&spans) {
            first_tiles.push(places.len());
            places.extend(span.words().map(|word| (group, word)));
        }
        let mut tile_of = Vec::new();
        let mut row_numbers = Vec::new();
        for ((number, row), &group) in (0..).zip(rows).zip(group_of) {
            let first_word = spans[group as usize].words().start;
            for word in row.span().words().filter(|&word| row.word(word) != 0) {
                tile_of.push((first_tiles[group as usize] + word - first_word) as u32);
                row_numbers.push(number);
            }
        }
        Self { spans, entries: Members::new(&tile_of, places.len()), places, rows: row_numbers }
    }

    /// The rows that have a point in a tile, in order.
    pub(super) fn rows(&self, tile: usize) -> impl ExactSizeIterator<Item = u32> {
        self.entries.of(tile).iter().map(|&entry| self.rows[entry as usize])
    }

    /// How many rows all tiles list.
    pub(super) fn entries(&self) -> usize {
        self.rows.len()
    }
}
