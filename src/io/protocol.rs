//! The Protobuf messages of Prometheus's remote read and remote write, with the fields that we use.

use prost::Message;
use windrow_kernels::histogram::ResetHint;

use crate::series::NativeHistogram;

/// A request of remote write 1.0, and the answer to one query of remote read that is not streamed.
#[derive(Message)]
pub(crate) struct SeriesList {
    #[prost(message, repeated, tag = "1")]
    pub(crate) series: Vec<TimeSeries>,
}

#[derive(Message)]
pub(crate) struct TimeSeries {
    #[prost(message, repeated, tag = "1")]
    pub(crate) labels: Vec<Label>,
    #[prost(message, repeated, tag = "2")]
    pub(crate) samples: Vec<Sample>,
    #[prost(message, repeated, tag = "4")]
    pub(crate) histograms: Vec<HistogramMessage>,
}

/// A request of remote write 2.0.
#[derive(Message)]
pub(crate) struct SymbolicSeriesList {
    #[prost(string, repeated, tag = "4")]
    pub(crate) symbols: Vec<String>,
    #[prost(message, repeated, tag = "5")]
    pub(crate) series: Vec<SymbolicSeries>,
}

#[derive(Message)]
pub(crate) struct SymbolicSeries {
    /// The symbols of a name, of its value, of the next name, and so on.
    #[prost(uint32, repeated, tag = "1")]
    pub(crate) labels: Vec<u32>,
    #[prost(message, repeated, tag = "2")]
    pub(crate) samples: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    pub(crate) histograms: Vec<HistogramMessage>,
}

#[derive(Message)]
pub(crate) struct Label {
    #[prost(string, tag = "1")]
    pub(crate) name: String,
    #[prost(string, tag = "2")]
    pub(crate) value: String,
}

#[derive(Message)]
pub(crate) struct Sample {
    /// Required, so that −0 is written although it equals the default.
    #[prost(double, required, tag = "1")]
    pub(crate) value: f64,
    #[prost(int64, tag = "2")]
    pub(crate) timestamp: i64,
    #[prost(int64, tag = "3")]
    pub(crate) start: i64,
}

/// A histogram of floats if it has a `float_count`, and else one of integers.
#[derive(Message)]
pub(crate) struct HistogramMessage {
    #[prost(uint64, tag = "1")]
    integer_count: u64,
    #[prost(double, optional, tag = "2")]
    float_count: Option<f64>,
    #[prost(double, required, tag = "3")]
    sum: f64,
    #[prost(sint32, tag = "4")]
    schema: i32,
    #[prost(double, tag = "5")]
    zero_threshold: f64,
    #[prost(uint64, tag = "6")]
    integer_zero_count: u64,
    #[prost(double, optional, tag = "7")]
    float_zero_count: Option<f64>,
    #[prost(message, repeated, tag = "8")]
    negative_spans: Vec<BucketSpan>,
    #[prost(sint64, repeated, tag = "9")]
    negative_differences: Vec<i64>,
    #[prost(double, repeated, tag = "10")]
    pub(crate) negative_counts: Vec<f64>,
    #[prost(message, repeated, tag = "11")]
    positive_spans: Vec<BucketSpan>,
    #[prost(sint64, repeated, tag = "12")]
    positive_differences: Vec<i64>,
    #[prost(double, repeated, tag = "13")]
    pub(crate) positive_counts: Vec<f64>,
    #[prost(int32, tag = "14")]
    reset_hint: i32,
    #[prost(int64, tag = "15")]
    pub(crate) timestamp: i64,
    #[prost(double, repeated, tag = "16")]
    custom_values: Vec<f64>,
    #[prost(int64, tag = "17")]
    pub(crate) start: i64,
}

#[derive(Message)]
struct BucketSpan {
    #[prost(sint32, tag = "1")]
    offset: i32,
    #[prost(uint32, tag = "2")]
    length: u32,
}

/// The reset hints, indexed by their numbers in a message.
const HINTS: [ResetHint; 4] = [ResetHint::Unknown, ResetHint::Yes, ResetHint::No, ResetHint::Gauge];

impl HistogramMessage {
    #[cfg(feature = "remote-write")]
    pub(crate) fn of_floats(histogram: NativeHistogram, timestamp: i64) -> Self {
        let spans = |spans: Vec<(i32, u32)>| {
            spans.into_iter().map(|(offset, length)| BucketSpan { offset, length }).collect()
        };
        Self {
            float_count: Some(histogram.count),
            sum: histogram.sum,
            schema: histogram.schema,
            zero_threshold: histogram.zero_threshold,
            float_zero_count: Some(histogram.zero_count),
            negative_spans: spans(histogram.negative_spans),
            negative_counts: histogram.negative_counts,
            positive_spans: spans(histogram.positive_spans),
            positive_counts: histogram.positive_counts,
            reset_hint: HINTS.iter().position(|&hint| hint == histogram.reset_hint).unwrap_or(0) as i32,
            timestamp,
            custom_values: histogram.custom_values,
            ..Self::default()
        }
    }

    pub(crate) fn into_native(self) -> NativeHistogram {
        let spans =
            |spans: Vec<BucketSpan>| spans.into_iter().map(|span| (span.offset, span.length)).collect();
        let counts = |floats: Vec<f64>, differences: Vec<i64>| {
            let integers = differences.into_iter().scan(0_i64, |count, difference| {
                *count = count.wrapping_add(difference);
                Some(*count as f64)
            });
            if self.float_count.is_some() { floats } else { integers.collect() }
        };
        NativeHistogram {
            schema: self.schema,
            count: self.float_count.unwrap_or(self.integer_count as f64),
            sum: self.sum,
            zero_threshold: self.zero_threshold,
            zero_count: self.float_zero_count.unwrap_or(self.integer_zero_count as f64),
            positive_spans: spans(self.positive_spans),
            positive_counts: counts(self.positive_counts, self.positive_differences),
            negative_spans: spans(self.negative_spans),
            negative_counts: counts(self.negative_counts, self.negative_differences),
            custom_values: self.custom_values,
            reset_hint: HINTS.get(self.reset_hint as usize).copied().unwrap_or_default(),
        }
    }
}

/// The kinds of reply that remote read has.
pub(crate) const SAMPLES: i32 = 0;
pub(crate) const STREAMED_CHUNKS: i32 = 1;

#[derive(Message)]
pub(crate) struct ReadRequest {
    #[prost(message, repeated, tag = "1")]
    pub(crate) queries: Vec<ReadQuery>,
    /// [`STREAMED_CHUNKS`] or [`SAMPLES`], in order of preference.
    #[prost(int32, repeated, tag = "2")]
    pub(crate) accepted_replies: Vec<i32>,
}

#[derive(Message)]
pub(crate) struct ReadQuery {
    #[prost(int64, tag = "1")]
    pub(crate) start_ms: i64,
    #[prost(int64, tag = "2")]
    pub(crate) end_ms: i64,
    #[prost(message, repeated, tag = "3")]
    pub(crate) matchers: Vec<LabelMatcher>,
}

#[derive(Message)]
pub(crate) struct LabelMatcher {
    #[prost(int32, tag = "1")]
    pub(crate) operator: i32,
    #[prost(string, tag = "2")]
    pub(crate) name: String,
    #[prost(string, tag = "3")]
    pub(crate) value: String,
}

impl LabelMatcher {
    pub(crate) const EQUAL: i32 = 0;
    pub(crate) const NOT_EQUAL: i32 = 1;
    pub(crate) const REGEX: i32 = 2;
    pub(crate) const NOT_REGEX: i32 = 3;
}

/// A reply of remote read that is not streamed.
#[derive(Message)]
pub(crate) struct ReadReply {
    #[prost(message, repeated, tag = "1")]
    pub(crate) answers: Vec<SeriesList>,
}

/// One frame of a streamed reply.
#[derive(Message)]
pub(crate) struct Frame {
    #[prost(message, repeated, tag = "1")]
    pub(crate) series: Vec<ChunkedSeries>,
}

#[derive(Message)]
pub(crate) struct ChunkedSeries {
    #[prost(message, repeated, tag = "1")]
    pub(crate) labels: Vec<Label>,
    #[prost(message, repeated, tag = "2")]
    pub(crate) chunks: Vec<ChunkMessage>,
}

#[derive(Message)]
pub(crate) struct ChunkMessage {
    #[prost(int32, tag = "3")]
    pub(crate) encoding: i32,
    #[prost(bytes, tag = "4")]
    pub(crate) data: Vec<u8>,
}
