//! Results and raw series in the one shape that the formats write.

use windrow_kernels::histogram::Value;
use windrow_kernels::mixed::{MixedSample, MixedSamples};
use windrow_kernels::{Grid, is_stale_marker};

use crate::error::{Error, Result};
use crate::labels::{Labels, METRIC_NAME};
use crate::series::{Matrix, MixedRow, SeriesSet};

/// One series.
pub(super) struct Row<'a> {
    /// Sorted by name.
    pub(super) labels: Vec<(&'a str, &'a str)>,
    origin: Origin<'a>,
}

enum Origin<'a> {
    Result(Grid, MixedRow<'a>),
    Set(&'a SeriesSet, usize),
}

impl<'a> Row<'a> {
    fn new(
        labels: Labels<'a>,
        name: Option<&'a str>,
        extra: Option<(&'a str, &'a str)>,
        origin: Origin<'a>,
    ) -> Self {
        let mut labels: Vec<_> = named(labels, name).chain(extra).collect();
        labels.sort_unstable();
        Self { labels, origin }
    }

    pub(super) fn label(&self, name: &str) -> Option<&'a str> {
        self.labels.binary_search_by_key(&name, |label| label.0).ok().map(|at| self.labels[at].1)
    }

    pub(super) fn has_histograms(&self) -> bool {
        match self.origin {
            Origin::Result(_, points) => points.has_histograms(),
            Origin::Set(set, series) => set.is_mixed(series, false),
        }
    }

    pub(super) fn has_starts(&self) -> bool {
        matches!(self.origin, Origin::Set(set, series) if set.mixed(series).as_ref().is_some_and(MixedSamples::has_starts))
    }

    /// The samples of both types, with their times in milliseconds.
    pub(super) fn samples(&self) -> Box<dyn Iterator<Item = MixedSample<'a>> + 'a> {
        match self.origin {
            Origin::Result(_, points) if !points.has_histograms() => {
                Box::new(self.floats().map(|(time, value)| MixedSample::new(time, Value::Float(value))))
            }
            Origin::Result(grid, points) => Box::new(points.samples(grid)),
            Origin::Set(set, series) => {
                let in_ms = move |ticks: i64| ticks.div_euclid(set.unit().per_millisecond());
                let samples = set.mixed_runs(series).flat_map(|run| run.iter());
                Box::new(samples.map(move |sample| {
                    MixedSample::new(in_ms(sample.time), sample.value).with_start(in_ms(sample.start))
                }))
            }
        }
    }

    /// The samples that are floats: times in milliseconds, and values.
    pub(super) fn floats(&self) -> Box<dyn Iterator<Item = (i64, f64)> + 'a> {
        match self.origin {
            Origin::Result(grid, points) => Box::new(
                points.floats.present().filter_map(move |(point, value)| Some((grid.time(point)?, value))),
            ),
            Origin::Set(set, series) => Box::new(set.runs(series).flat_map(|run| {
                let per_ms = run.unit().per_millisecond();
                run.timestamps().iter().map(move |ticks| ticks / per_ms).zip(run.values().iter().copied())
            })),
        }
    }

    /// The floats for a format that has no staleness markers.
    pub(super) fn live_floats(&self) -> impl Iterator<Item = (i64, f64)> + use<'a> {
        self.floats().filter(|&(_, value)| !is_stale_marker(value))
    }
}

/// `labels`, and the metric `name` if they have none.
pub(super) fn named<'a>(
    labels: Labels<'a>,
    name: Option<&'a str>,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    let name = name.filter(|_| labels.get(METRIC_NAME).is_empty());
    labels.iter().chain(name.map(|name| (METRIC_NAME, name)))
}

pub(super) fn expect_whole_milliseconds(set: &SeriesSet) -> Result<()> {
    let per_ms = set.unit().per_millisecond();
    let mut times = (0..set.len()).flat_map(|series| set.mixed_runs(series)).flat_map(|run| run.timestamps());
    if per_ms > 1 && times.any(|ticks| ticks % per_ms != 0) {
        return Err(Error::Unsupported("writing times finer than milliseconds".to_owned()));
    }
    Ok(())
}

/// A name for the label that tells queries apart, which no series has.
pub(super) fn query_label(results: &[(&str, &Matrix)]) -> String {
    let mut name = "query".to_owned();
    while results.iter().any(|(_, matrix)| {
        matrix.as_range().map_or(&matrix.labels, SeriesSet::label_table).column(&name).is_some()
    }) {
        name.push('_');
    }
    name
}

pub(super) fn of_results<'a>(
    results: &[(&'a str, &'a Matrix)],
    name: Option<&'a str>,
    query_label: &'a str,
) -> Result<Vec<Row<'a>>> {
    let mut rows = Vec::new();
    for &(query, matrix) in results {
        if matrix.as_text().is_some() {
            return Err(Error::Unsupported("a string in any format but table and json".to_owned()));
        }
        let extra = (results.len() > 1).then_some((query_label, query));
        if let Some(samples) = matrix.as_range() {
            rows.extend(of_set(samples, name, extra)?);
        }
        let origins = matrix.mixed_rows().map(|points| Origin::Result(matrix.grid(), points));
        rows.extend(
            origins.enumerate().map(|(nth, origin)| Row::new(matrix.labels.row(nth), name, extra, origin)),
        );
    }
    Ok(rows)
}

pub(super) fn of_set<'a>(
    set: &'a SeriesSet,
    name: Option<&'a str>,
    extra: Option<(&'a str, &'a str)>,
) -> Result<Vec<Row<'a>>> {
    expect_whole_milliseconds(set)?;
    let row = |series| Row::new(set.label_table().row(series), name, extra, Origin::Set(set, series));
    Ok((0..set.len()).map(row).collect())
}
