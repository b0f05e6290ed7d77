//! The requests of remote write 1.0.

use prost::Message;
use windrow_kernels::histogram::Value;

use crate::io::protocol::{HistogramMessage, Label, Sample, SeriesList, TimeSeries};
use crate::series::SeriesSet;

/// Prometheus refuses a sample that is an hour older than its newest, so all series move on together,
/// a period of this length at a time.
const PERIOD_MS: i64 = 1_800_000;

/// A request ends with the series that brings it to this many samples, or this many series. Each bucket
/// of a histogram counts as a sample.
const FULL_SAMPLES: usize = 20_000;
const FULL_SERIES: usize = 2_000;

impl TimeSeries {
    fn empty(set: &SeriesSet, row: usize) -> Self {
        let labels = set
            .label_table()
            .row(row)
            .iter()
            .map(|(name, value)| Label { name: name.into(), value: value.into() });
        Self { labels: labels.collect(), ..Self::default() }
    }

    /// How many samples it counts as towards [`FULL_SAMPLES`].
    fn weight(&self) -> usize {
        let buckets =
            |histogram: &HistogramMessage| histogram.positive_counts.len() + histogram.negative_counts.len();
        self.samples.len() + self.histograms.iter().map(|histogram| 1 + buckets(histogram)).sum::<usize>()
    }

    fn push(&mut self, value: Value<'_>, timestamp: i64) {
        match value {
            Value::Float(value) => self.samples.push(Sample { value, timestamp, start: 0 }),
            Value::Histogram(histogram) => {
                self.histograms.push(HistogramMessage::of_floats(histogram.into(), timestamp))
            }
        }
    }
}

/// The types of samples as a receiver sorts them. To Prometheus 2.42, a histogram without observations is
/// of another type than the rest.
#[derive(Clone, Copy, PartialEq)]
enum SampleType {
    Float,
    EmptyHistogram,
    Histogram,
}

impl SampleType {
    fn of(value: Value<'_>) -> Self {
        match value {
            Value::Float(_) => Self::Float,
            Value::Histogram(histogram) if histogram.count() > 0.0 || histogram.zero_count() > 0.0 => {
                Self::Histogram
            }
            Value::Histogram(_) => Self::EmptyHistogram,
        }
    }
}

/// The bodies that carry `set`, before compression. Each series' samples come in time order.
///
/// Prometheus stores a request's samples type by type, and silently drops those that are then out of order.
/// So a series goes on in a later request wherever its type changes.
pub(super) fn requests(set: &SeriesSet) -> impl Iterator<Item = Vec<u8>> {
    let period_starts = set.span_ms().into_iter().flat_map(|span| span.step_by(PERIOD_MS as usize));
    period_starts.flat_map(move |first_ms| requests_of_period(set, first_ms))
}

/// The bodies for the period from `first_ms` on: first the series of floats, and then the others in rounds.
/// A round has the next run of each series that has one left.
fn requests_of_period(set: &SeriesSet, first_ms: i64) -> impl Iterator<Item = Vec<u8>> {
    let has_histograms = move |row: usize| set.is_mixed(row, false);
    let float_rows = (0..set.len()).filter(move |&row| !has_histograms(row));
    let floats = float_rows.flat_map(move |row| runs_by_type(set, row, first_ms));
    let mixed_rows = (0..set.len()).filter(|&row| has_histograms(row));
    let mut mixed: Vec<_> = mixed_rows.map(|row| runs_by_type(set, row, first_ms).into_iter()).collect();
    let rounds = std::iter::from_fn(move || {
        let round: Vec<_> = mixed.iter_mut().filter_map(Iterator::next).collect();
        (!round.is_empty()).then_some(round)
    });
    pack(floats).chain(rounds.flat_map(|round| pack(round.into_iter())))
}

/// Packs series into as many bodies as they fill.
fn pack(mut all: impl Iterator<Item = TimeSeries>) -> impl Iterator<Item = Vec<u8>> {
    std::iter::from_fn(move || {
        let mut request = SeriesList::default();
        let mut samples = 0;
        while samples < FULL_SAMPLES
            && request.series.len() < FULL_SERIES
            && let Some(series) = all.next()
        {
            samples += series.weight();
            request.series.push(series);
        }
        (samples > 0).then(|| request.encode_to_vec())
    })
}

/// The samples of a series in the period from `first_ms` on, cut wherever their type changes.
fn runs_by_type(set: &SeriesSet, row: usize, first_ms: i64) -> Vec<TimeSeries> {
    let per_ms = set.unit().per_millisecond();
    let before = |ms: i64| ms.saturating_mul(per_ms).saturating_sub(1);
    let runs = set
        .mixed_runs(row)
        .map(|run| run.between(before(first_ms), before(first_ms.saturating_add(PERIOD_MS))));
    let samples: Vec<_> = runs.flat_map(|run| run.iter()).collect();
    let of_one_type =
        samples.chunk_by(|a, b| SampleType::of(a.value) == SampleType::of(b.value)).map(|run| {
            let mut series = TimeSeries::empty(set, row);
            for sample in run {
                series.push(sample.value, sample.time / per_ms);
            }
            series
        });
    of_one_type.collect()
}
