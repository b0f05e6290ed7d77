//! A native histogram in the fields that files and protocols give it.

use windrow_kernels::TimeUnit;
use windrow_kernels::histogram::{Histogram, HistogramBuf, Layout, ResetHint, Sign};

use crate::error::{Error, Result};

/// A native histogram as Prometheus describes it, not yet validated.
///
/// ```
/// use windrow::{Dialect, Executor, NativeHistogram, Plan, SeriesSet, TimeUnit};
///
/// // In schema 0, bucket 1 is (1, 2] and bucket 2 is (2, 4].
/// let histogram = NativeHistogram {
///     count: 8.0,
///     sum: 20.0,
///     positive_spans: vec![(1, 2)],
///     positive_counts: vec![4.0, 4.0],
///     ..NativeHistogram::default()
/// };
/// let mut builder = SeriesSet::builder(TimeUnit::Milliseconds);
/// let series = builder.series([("__name__", "latency")])?;
/// builder.push_histogram(series, 1_000, 0, &histogram)?;
///
/// let plan = Plan::compile(Dialect::PromQl, ["latency * 2"])?;
/// let answer = Executor::new().run_instant(&plan, &builder.build()?, 1_000)?;
/// let (_point, doubled) = answer.results()[0].histograms(0).next().unwrap();
/// assert_eq!(doubled.to_string(), "{count:16, sum:40, (1,2]:8, (2,4]:8}");
/// # Ok::<(), windrow::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NativeHistogram {
    /// From −4 to 8 for exponential buckets, or −53 for custom ones.
    pub schema: i32,
    /// The number of observations.
    pub count: f64,
    /// The sum of the observations.
    pub sum: f64,
    /// How far the zero bucket reaches on both sides.
    pub zero_threshold: f64,
    /// The count of the zero bucket.
    pub zero_count: f64,
    /// Which buckets are listed, as offsets and lengths. The first offset is an index, and a later one is
    /// the gap after the span before.
    pub positive_spans: Vec<(i32, u32)>,
    /// Each listed bucket's own count: neither cumulative nor a difference.
    pub positive_counts: Vec<f64>,
    /// Like `positive_spans`, for the buckets below zero.
    pub negative_spans: Vec<(i32, u32)>,
    /// Like `positive_counts`, for the buckets below zero.
    pub negative_counts: Vec<f64>,
    /// The upper bounds of custom buckets, but for +∞.
    pub custom_values: Vec<f64>,
    /// What it says of the histogram before it.
    pub reset_hint: ResetHint,
}

impl NativeHistogram {
    /// Validates the sample of a `series` at a `time`, which an error names.
    pub(crate) fn validate(
        &self,
        series: impl FnOnce() -> String,
        time: i64,
        unit: TimeUnit,
    ) -> Result<HistogramBuf> {
        let Self {
            schema, zero_threshold, ref custom_values, ref positive_spans, ref negative_spans, ..
        } = *self;
        let totals = [self.count, self.sum, self.zero_count];
        Layout::new(schema, zero_threshold, custom_values, positive_spans, negative_spans)
            .and_then(|layout| {
                HistogramBuf::new(
                    layout,
                    totals,
                    &self.positive_counts,
                    &self.negative_counts,
                    self.reset_hint,
                )
            })
            .map_err(|cause| invalid(series(), time, unit, cause))
    }
}

/// The fields as files spell them. Some tools write every number as a float.
#[cfg(any(feature = "io", feature = "arrow_60"))]
impl NativeHistogram {
    pub(crate) fn parse_schema(schema: f64) -> Result<i32, &'static str> {
        Self::whole(schema).ok_or("a schema must be a small whole number")
    }

    pub(crate) fn parse_span(offset: f64, length: f64) -> Result<(i32, u32), &'static str> {
        Self::whole(offset)
            .zip(Self::whole(length))
            .ok_or("a span must be an offset and a length, in whole numbers")
    }

    pub(crate) fn parse_hint(name: &str) -> Result<ResetHint, &'static str> {
        let name = if name.is_empty() { ResetHint::Unknown.name() } else { name };
        ResetHint::from_name(name).ok_or(r#"a reset hint must be "unknown", "yes", "no" or "gauge""#)
    }

    fn whole<T: TryFrom<i64>>(number: f64) -> Option<T> {
        if number.fract() == 0.0 { T::try_from(number as i64).ok() } else { None }
    }
}

pub(super) fn invalid(series: String, time: i64, unit: TimeUnit, cause: windrow_kernels::Error) -> Error {
    Error::InvalidHistogram { place: None, series, time_ms: time.div_euclid(unit.per_millisecond()), cause }
}

impl From<Histogram<'_>> for NativeHistogram {
    fn from(histogram: Histogram<'_>) -> Self {
        let listed = histogram.to_buf();
        let histogram = listed.view();
        let layout = histogram.layout();
        Self {
            schema: layout.schema(),
            count: histogram.count(),
            sum: histogram.sum(),
            zero_threshold: layout.zero_threshold(),
            zero_count: histogram.zero_count(),
            positive_spans: layout.spans(Sign::Positive).collect(),
            positive_counts: histogram.counts(Sign::Positive).to_vec(),
            negative_spans: layout.spans(Sign::Negative).collect(),
            negative_counts: histogram.counts(Sign::Negative).to_vec(),
            custom_values: layout.custom_values().to_vec(),
            reset_hint: histogram.hint(),
        }
    }
}
