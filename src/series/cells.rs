//! Where the rows of a matrix lie in memory.
//!
//! Each row stores only its span, right after that of the row before. A caller still sees a value for
//! every point of the grid, since that slice is *padded* with parts of the neighbouring rows. The
//! padding is junk, as a value is wherever its validity bit is clear.
//!
//! ```text
//! values        [ a a a a | b b b | c c c c c | . . ]
//! b, padded         [ . . | b b b | . . . ]
//! ```

use std::ops::Range;

use super::row::{Row, RowMut};
use super::span::Span;

/// Where one row is.
#[derive(Clone, Copy, Debug)]
pub(super) struct RowPlace {
    pub(super) span: Span,
    first_value: usize,
    first_word: usize,
}

impl RowPlace {
    /// Where the padded row starts among the values.
    fn padded_start(self) -> usize {
        self.first_value - self.span.start()
    }
}

/// Where the rows of a matrix will be, before it has memory.
#[derive(Debug, Default)]
pub(crate) struct MatrixLayout {
    places: Vec<RowPlace>,
    size: CellsSize,
}

#[derive(Clone, Copy, Debug, Default)]
struct CellsSize {
    /// Where the next row would start.
    next_value: usize,
    next_word: usize,
    /// How many values the padded rows need.
    values: usize,
}

impl CellsSize {
    /// Puts a row after those so far, on a grid of this many `points`.
    #[inline]
    fn place(&mut self, span: Span, points: usize) -> RowPlace {
        let place =
            RowPlace { span, first_value: self.next_value.max(span.start()), first_word: self.next_word };
        self.next_value = place.first_value.saturating_add(span.len());
        self.next_word = self.next_word.saturating_add(span.words().len());
        self.values = self.values.max(place.padded_start().saturating_add(points));
        place
    }
}

impl MatrixLayout {
    /// Rows with at least these `spans`, on a grid of this many `points`.
    ///
    /// Where that saves little, rows get the whole grid, so that Arrow can take them without a copy.
    pub(crate) fn new(spans: &[Span], points: usize) -> Self {
        let live: usize = spans.iter().map(|span| span.len()).sum();
        // Spans save little if they cover three quarters of all points.
        let is_dense = live >= spans.len().saturating_mul(points) / 4 * 3;
        let mut size = CellsSize::default();
        let spans = spans.iter().map(|&span| if is_dense { Span::of(0..points) } else { span });
        Self { places: spans.map(|span| size.place(span, points)).collect(), size }
    }

    /// How many values it needs.
    pub(crate) fn values(&self) -> usize {
        self.size.values
    }

    pub(crate) fn bytes(&self) -> usize {
        bytes(self.size, self.places.len())
    }
}

/// What a row takes beside its points, with a few labels.
pub(super) const ROW_BYTES: usize = 32;

fn bytes(size: CellsSize, rows: usize) -> usize {
    size.next_value
        .saturating_add(size.next_word)
        .saturating_mul(size_of::<f64>())
        .saturating_add(rows * ROW_BYTES)
}

/// The points of all rows of a matrix.
#[derive(Clone, Debug)]
pub(super) struct MatrixCells {
    /// The number of points on the grid.
    points: usize,
    /// Dropping or reordering rows changes only their places.
    pub(super) places: Vec<RowPlace>,
    size: CellsSize,
    /// It may be longer than needed, since shortening it would mean clearing it on reuse.
    pub(super) values: Vec<f64>,
    validity: Vec<u64>,
}

impl MatrixCells {
    /// Rows without points, in memory for `values` that may hold anything.
    pub(super) fn new(points: usize, MatrixLayout { places, size }: MatrixLayout, values: Vec<f64>) -> Self {
        let mut cells = Self { points, places, size, values, validity: Vec::new() };
        cells.grow();
        cells
    }

    fn grow(&mut self) {
        if self.values.len() < self.size.values {
            self.values.resize(self.size.values, 0.0);
        }
        self.validity.resize(self.size.next_word, 0);
    }

    /// Adds a copy of `row`.
    pub(super) fn push(&mut self, row: Row<'_>) {
        for mut out in self.append(std::iter::once(row.span())) {
            out.copy_from(row);
        }
    }

    /// Adds rows without points.
    pub(super) fn append(&mut self, spans: impl Iterator<Item = Span>) -> RowsMut<'_> {
        let first = self.places.len();
        self.places.extend(spans.map(|span| self.size.place(span, self.points)));
        self.grow();
        self.rows_mut(first..self.places.len())
    }

    pub(super) fn bytes(&self) -> usize {
        bytes(self.size, self.places.len())
    }

    /// About how many points each row stores.
    pub(super) fn points_each(&self) -> usize {
        self.size.next_value / self.places.len().max(1)
    }

    #[inline]
    pub(super) fn row(&self, row: usize) -> Row<'_> {
        let place = self.places[row];
        Row::new(place.span, &self.values[place.first_value..], &self.validity[place.first_word..])
    }

    /// A value for every point of the grid.
    pub(super) fn padded_row(&self, row: usize) -> &[f64] {
        &self.values[self.places[row].padded_start()..][..self.points]
    }

    /// Whether the values are those of all points, row after row.
    pub(super) fn is_dense(&self) -> bool {
        let mut places = self.places.iter().enumerate();
        places.all(|(row, place)| place.span.len() == self.points && place.first_value == row * self.points)
    }

    /// `rows` with the points that they have. They must not have been reordered.
    #[inline]
    pub(super) fn rows_mut(&mut self, rows: Range<usize>) -> RowsMut<'_> {
        let places = &self.places[rows];
        let (first_value, first_word) =
            places.first().map_or((0, 0), |first| (first.first_value, first.first_word));
        RowsMut {
            places,
            values: &mut self.values[first_value..],
            validity: &mut self.validity[first_word..],
        }
    }
}

/// Consecutive rows of a matrix, to write. Iterating gives them one by one.
pub(crate) struct RowsMut<'a> {
    places: &'a [RowPlace],
    /// Both start where the first row does.
    values: &'a mut [f64],
    validity: &'a mut [u64],
}

impl RowsMut<'_> {
    /// Splits off the first `rows`, or all that are left.
    #[inline]
    pub(crate) fn split_off(&mut self, rows: usize) -> Self {
        let (values, words) = match (self.places.first(), self.places.get(rows)) {
            (Some(first), Some(next)) => {
                (next.first_value - first.first_value, next.first_word - first.first_word)
            }
            _ => (self.values.len(), self.validity.len()),
        };
        Self {
            places: self.places.split_off(..rows.min(self.places.len())).unwrap_or_default(),
            values: self.values.split_off_mut(..values).unwrap_or_default(),
            validity: self.validity.split_off_mut(..words).unwrap_or_default(),
        }
    }
}

impl<'a> Iterator for RowsMut<'a> {
    type Item = RowMut<'a>;

    #[inline]
    fn next(&mut self) -> Option<RowMut<'a>> {
        let RowsMut { places, values, validity } = self.split_off(1);
        Some(RowMut::new(places.first()?.span, values, validity))
    }
}
