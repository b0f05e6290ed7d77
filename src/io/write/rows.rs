//! Results and raw series in the one shape that the formats write.

use std::collections::BTreeSet;

use windrow_kernels::{Grid, is_stale_marker};

use crate::error::{Error, Result};
use crate::io::read::label_header;
use crate::labels::{Labels, METRIC_NAME};
use crate::series::{self, Matrix, SeriesSet};

/// One series.
pub(super) struct Row<'a> {
    /// Sorted by name.
    pub(super) labels: Vec<(&'a str, &'a str)>,
    origin: Origin<'a>,
}

enum Origin<'a> {
    Result(Grid, series::Row<'a>),
    Set(&'a SeriesSet, usize),
}

impl<'a> Row<'a> {
    fn new(
        labels: Labels<'a>,
        name: Option<&'a str>,
        extra: Option<(&'a str, &'a str)>,
        origin: Origin<'a>,
    ) -> Self {
        let name = name.filter(|_| labels.get(METRIC_NAME).is_empty()).map(|name| (METRIC_NAME, name));
        let mut labels: Vec<_> = labels.iter().chain(name).chain(extra).collect();
        labels.sort_unstable();
        Self { labels, origin }
    }

    pub(super) fn label(&self, name: &str) -> Option<&'a str> {
        self.labels.binary_search_by_key(&name, |label| label.0).ok().map(|at| self.labels[at].1)
    }

    /// Times in milliseconds, and values.
    pub(super) fn samples(&self) -> Box<dyn Iterator<Item = (i64, f64)> + 'a> {
        match self.origin {
            Origin::Result(grid, points) => {
                Box::new(points.present().filter_map(move |(point, value)| Some((grid.time(point)?, value))))
            }
            Origin::Set(set, series) => Box::new(set.runs(series).flat_map(|run| {
                let per_ms = run.unit().per_millisecond();
                run.timestamps().iter().map(move |ticks| ticks / per_ms).zip(run.values().iter().copied())
            })),
        }
    }

    /// The samples for a format that has no staleness markers.
    pub(super) fn live_samples(&self) -> impl Iterator<Item = (i64, f64)> + use<'a> {
        self.samples().filter(|&(_, value)| !is_stale_marker(value))
    }
}

/// A name for the label that tells queries apart, which no series has.
pub(super) fn query_label(results: &[(&str, &Matrix)]) -> String {
    let mut name = "query".to_owned();
    while results.iter().any(|(_, matrix)| matrix.labels.column(&name).is_some()) {
        name.push('_');
    }
    name
}

pub(super) fn of_results<'a>(
    results: &[(&'a str, &'a Matrix)],
    name: Option<&'a str>,
    query_label: &'a str,
) -> Vec<Row<'a>> {
    let rows = results.iter().flat_map(|&(query, matrix)| {
        let extra = (results.len() > 1).then_some((query_label, query));
        let rows = matrix.rows().enumerate();
        rows.map(move |(nth, row)| {
            Row::new(matrix.labels.row(nth), name, extra, Origin::Result(matrix.grid(), row))
        })
    });
    rows.collect()
}

pub(super) fn of_set<'a>(set: &'a SeriesSet, name: Option<&'a str>) -> Result<Vec<Row<'a>>> {
    let per_ms = set.unit().per_millisecond();
    let mut times = (0..set.len()).flat_map(|series| set.runs(series)).flat_map(|run| run.timestamps());
    if per_ms > 1 && times.any(|ticks| ticks % per_ms != 0) {
        return Err(Error::Unsupported("writing times finer than milliseconds".to_owned()));
    }
    let row = |series| Row::new(set.label_table().row(series), name, None, Origin::Set(set, series));
    Ok((0..set.len()).map(row).collect())
}

/// The label columns of a table of `rows`: each label's name, and its header.
pub(super) fn label_columns<'a>(rows: &[Row<'a>]) -> Vec<(&'a str, String)> {
    let names: BTreeSet<&str> = rows.iter().flat_map(|row| &row.labels).map(|label| label.0).collect();
    names.iter().map(|&name| (name, label_header(name, names.contains(METRIC_NAME)).into_owned())).collect()
}
