//! What the table and the plot show of a result: a line of numbers for the floats of each series, and a
//! line for each of some figures of its histograms.

use windrow_kernels::histogram::Histogram;

use crate::labels::Labels;
use crate::series::{Matrix, MixedRow};

/// A number that tells something about a histogram.
#[derive(Clone, Copy)]
pub(super) struct Figure {
    pub(super) name: &'static str,
    pub(super) of: fn(Histogram<'_>) -> f64,
}

pub(super) struct Line<'a> {
    pub(super) labels: Labels<'a>,
    row: MixedRow<'a>,
    /// `None` for the floats.
    figure: Option<Figure>,
}

impl Line<'_> {
    /// The name of its figure. It is empty for floats.
    pub(super) fn figure(&self) -> &'static str {
        self.figure.map_or("", |figure| figure.name)
    }

    /// The points that have a value, in order.
    pub(super) fn points(&self) -> Vec<(usize, f64)> {
        match self.figure {
            Some(figure) => {
                self.row.histograms().map(|(point, histogram)| (point, (figure.of)(histogram))).collect()
            }
            None => self.row.floats.present().collect(),
        }
    }
}

pub(super) fn lines<'a>(matrix: &'a Matrix, figures: &'static [Figure]) -> impl Iterator<Item = Line<'a>> {
    matrix.mixed_rows().enumerate().flat_map(move |(nth, row)| {
        let line = move |figure| Line { labels: matrix.labels.row(nth), row, figure };
        let of_floats = (row.floats.any() || !row.has_histograms()).then(|| line(None));
        let figures = if row.has_histograms() { figures } else { &[] };
        of_floats.into_iter().chain(figures.iter().map(move |&figure| line(Some(figure))))
    })
}
