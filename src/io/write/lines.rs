//! What the table and the plot show of a result: a line of numbers for the floats of each series, and a
//! line for each of some figures of its histograms.

use windrow_kernels::histogram::Histogram;

use crate::labels::Labels;
use crate::series::{Matrix, MixedRow};

/// The name of a number that tells something about a histogram, and how to get it.
pub(super) type Figure = (&'static str, fn(Histogram<'_>) -> f64);

pub(super) struct Line<'a> {
    pub(super) labels: Labels<'a>,
    row: MixedRow<'a>,
    /// `None` for the floats.
    figure: Option<Figure>,
}

impl Line<'_> {
    /// The name of its figure. It is empty for floats.
    pub(super) fn figure(&self) -> &'static str {
        self.figure.map_or("", |(name, _)| name)
    }

    /// The points that have a value, in order.
    pub(super) fn points(&self) -> Vec<(usize, f64)> {
        match self.figure {
            Some((_, figure)) => {
                self.row.histograms().map(|(point, histogram)| (point, figure(histogram))).collect()
            }
            None => self.row.floats.present().collect(),
        }
    }
}

pub(super) fn lines<'a>(matrix: &'a Matrix, figures: &'static [Figure]) -> impl Iterator<Item = Line<'a>> {
    matrix.mixed_rows().enumerate().flat_map(move |(nth, row)| {
        let floats = (row.floats.any() || !row.has_histograms()).then_some(None);
        let figures = figures.iter().filter(move |_| row.has_histograms()).copied().map(Some);
        floats.into_iter().chain(figures).map(move |figure| Line {
            labels: matrix.labels.row(nth),
            row,
            figure,
        })
    })
}
