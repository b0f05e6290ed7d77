//! Results and raw series in the one shape that the formats write.

use windrow_kernels::histogram::Value;
use windrow_kernels::mixed::{MixedSample, MixedSamples};
use windrow_kernels::{Grid, is_stale_marker};

use crate::error::{Error, Result};
use crate::labels::{Labels, METRIC_NAME};
use crate::series::{Matrix, MixedRow, SeriesSet};

/// One series.
pub(super) struct OutputRow<'a> {
    /// Sorted by name.
    pub(super) labels: Vec<(&'a str, &'a str)>,
    samples: RowSamples<'a>,
}

/// Where the samples of a row are.
enum RowSamples<'a> {
    /// The points of a result, on its grid.
    Result(Grid, MixedRow<'a>),
    /// A series of a set, by its number.
    Set(&'a SeriesSet, usize),
}

impl<'a> OutputRow<'a> {
    fn new(
        labels: Labels<'a>,
        name: Option<&'a str>,
        extra: Option<(&'a str, &'a str)>,
        samples: RowSamples<'a>,
    ) -> Self {
        let mut labels: Vec<_> = named(labels, name).chain(extra).collect();
        labels.sort_unstable();
        Self { labels, samples }
    }

    pub(super) fn label(&self, name: &str) -> Option<&'a str> {
        let found = self.labels.binary_search_by_key(&name, |&(name, _)| name).ok()?;
        let (_, value) = self.labels[found];
        Some(value)
    }

    pub(super) fn has_histograms(&self) -> bool {
        match self.samples {
            RowSamples::Result(_, points) => points.has_histograms(),
            RowSamples::Set(set, series) => set.is_mixed(series, false),
        }
    }

    pub(super) fn has_starts(&self) -> bool {
        match self.samples {
            RowSamples::Result(..) => false,
            RowSamples::Set(set, series) => set.mixed(series).as_ref().is_some_and(MixedSamples::has_starts),
        }
    }

    /// The samples of both types, with their times in milliseconds.
    pub(super) fn samples(&self) -> Box<dyn Iterator<Item = MixedSample<'a>> + 'a> {
        match self.samples {
            RowSamples::Result(_, points) if !points.has_histograms() => {
                Box::new(self.floats().map(|(time, value)| MixedSample::new(time, Value::Float(value))))
            }
            RowSamples::Result(grid, points) => Box::new(points.samples(grid)),
            RowSamples::Set(set, series) => {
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
        match self.samples {
            RowSamples::Result(grid, points) => Box::new(
                points.floats.present().filter_map(move |(point, value)| Some((grid.time(point)?, value))),
            ),
            RowSamples::Set(set, series) => Box::new(set.runs(series).flat_map(|run| {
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
    let added = match name {
        Some(name) if labels.get(METRIC_NAME).is_empty() => Some((METRIC_NAME, name)),
        _ => None,
    };
    labels.iter().chain(added)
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
    let has_label = |matrix: &Matrix, name: &str| {
        matrix.as_range().map_or(&matrix.labels, SeriesSet::label_table).column(name).is_some()
    };
    while results.iter().any(|(_, matrix)| has_label(matrix, &name)) {
        name.push('_');
    }
    name
}

pub(super) fn of_results<'a>(
    results: &[(&'a str, &'a Matrix)],
    name: Option<&'a str>,
    query_label: &'a str,
) -> Result<Vec<OutputRow<'a>>> {
    let mut rows = Vec::new();
    for &(query, matrix) in results {
        if matrix.as_text().is_some() {
            return Err(Error::Unsupported("a string in any format but table and json".to_owned()));
        }
        let extra = (results.len() > 1).then_some((query_label, query));
        if let Some(samples) = matrix.as_range() {
            rows.extend(of_set(samples, name, extra)?);
        }
        for (nth, points) in matrix.mixed_rows().enumerate() {
            rows.push(OutputRow::new(
                matrix.labels.row(nth),
                name,
                extra,
                RowSamples::Result(matrix.grid(), points),
            ));
        }
    }
    Ok(rows)
}

pub(super) fn of_set<'a>(
    set: &'a SeriesSet,
    name: Option<&'a str>,
    extra: Option<(&'a str, &'a str)>,
) -> Result<Vec<OutputRow<'a>>> {
    expect_whole_milliseconds(set)?;
    let row =
        |series| OutputRow::new(set.label_table().row(series), name, extra, RowSamples::Set(set, series));
    Ok((0..set.len()).map(row).collect())
}
