//! The requests of remote write 1.0.

use prost::Message;

use crate::series::SeriesSet;

/// Prometheus refuses a sample that is an hour older than its newest, so all series move on together.
const SLICE_MS: i64 = 1_800_000;

/// A request ends with the series that brings it to this many samples, or this many series.
const FULL_SAMPLES: usize = 20_000;
const FULL_SERIES: usize = 2_000;

#[derive(Message)]
struct WriteRequest {
    #[prost(message, repeated, tag = "1")]
    series: Vec<Series>,
}

#[derive(Message)]
struct Series {
    #[prost(message, repeated, tag = "1")]
    labels: Vec<Label>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
}

#[derive(Message)]
struct Label {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Message)]
struct Sample {
    /// Required, so that −0 is written although it equals the default.
    #[prost(double, required, tag = "1")]
    value: f64,
    #[prost(int64, tag = "2")]
    timestamp: i64,
}

/// The bodies that carry `set`, before compression. Each series' samples come in time order.
pub(super) fn requests(set: &SeriesSet) -> impl Iterator<Item = Vec<u8>> {
    let slices = set.span_ms().into_iter().flat_map(|span| span.step_by(SLICE_MS as usize));
    slices.flat_map(move |first| {
        let mut all = (0..set.len()).filter_map(move |row| slice_of(set, row, first));
        std::iter::from_fn(move || {
            let (mut request, mut samples) = (WriteRequest::default(), 0);
            while samples < FULL_SAMPLES
                && request.series.len() < FULL_SERIES
                && let Some(series) = all.next()
            {
                samples += series.samples.len();
                request.series.push(series);
            }
            (samples > 0).then(|| request.encode_to_vec())
        })
    })
}

fn slice_of(set: &SeriesSet, row: usize, first_ms: i64) -> Option<Series> {
    let per_ms = set.unit().per_millisecond();
    let before = |ms: i64| ms.saturating_mul(per_ms).saturating_sub(1);
    let runs =
        set.runs(row).map(|run| run.between(before(first_ms), before(first_ms.saturating_add(SLICE_MS))));
    let samples = runs.flat_map(|run| run.timestamps().iter().zip(run.values()));
    let samples: Vec<_> =
        samples.map(|(ticks, &value)| Sample { value, timestamp: ticks / per_ms }).collect();
    let labels =
        set.labels(row)?.iter().map(|(name, value)| Label { name: name.into(), value: value.into() });
    (!samples.is_empty()).then(|| Series { labels: labels.collect(), samples })
}
