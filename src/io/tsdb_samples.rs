//! Samples as `windrow-tsdb` has them, to and from those of the kernels.

use std::sync::Arc;

use windrow_kernels::histogram::{Histogram, Layout, ResetHint, Sign, Value};
use windrow_kernels::mixed::MixedSample;
use windrow_tsdb as tsdb;

/// Validates the samples that a chunk gives. The histograms of one chunk share a layout, which is checked
/// once.
#[derive(Default)]
pub(crate) struct FromTsdb {
    /// The last layout that was seen, and its validated form.
    last_layout: Option<(Arc<tsdb::Layout>, Layout)>,
}

impl FromTsdb {
    /// The same sample, or why its histogram is not valid.
    pub(crate) fn sample<'a>(&'a mut self, sample: &'a tsdb::Sample) -> Result<MixedSample<'a>, String> {
        let value = match &sample.value {
            tsdb::Value::Float(value) => Value::Float(*value),
            tsdb::Value::Histogram(histogram) => {
                let invalid = |cause| {
                    format!(
                        "the histogram at {} is not valid: {cause}",
                        crate::time::format_time(sample.time)
                    )
                };
                Value::Histogram(self.histogram(histogram).map_err(invalid)?)
            }
        };
        Ok(MixedSample::new(sample.time, value).with_start(sample.start))
    }

    fn histogram<'a>(&'a mut self, histogram: &'a tsdb::Histogram) -> windrow_kernels::Result<Histogram<'a>> {
        let known = self.last_layout.take().filter(|(stored, _)| Arc::ptr_eq(stored, &histogram.layout));
        let layouts = match known {
            Some(layouts) => layouts,
            None => {
                let tsdb::Layout { schema, zero_threshold, spans, custom_values } = &*histogram.layout;
                let [positive, negative] = spans;
                let layout = Layout::new(*schema, *zero_threshold, custom_values, positive, negative)?;
                (Arc::clone(&histogram.layout), layout)
            }
        };
        let hint = match histogram.hint {
            tsdb::ResetHint::Unknown => ResetHint::Unknown,
            tsdb::ResetHint::Yes => ResetHint::Yes,
            tsdb::ResetHint::No => ResetHint::No,
            tsdb::ResetHint::Gauge => ResetHint::Gauge,
        };
        let (_, layout) = self.last_layout.insert(layouts);
        Histogram::new(layout, &histogram.numbers, hint)
    }
}

/// A sample whose times are in milliseconds, for a block.
pub(crate) fn to_tsdb(sample: MixedSample<'_>) -> tsdb::Sample {
    let value = match sample.value {
        Value::Float(value) => tsdb::Value::Float(value),
        Value::Histogram(histogram) => {
            let layout = histogram.layout();
            let layout = tsdb::Layout {
                schema: layout.schema(),
                zero_threshold: layout.zero_threshold(),
                spans: Sign::BOTH.map(|sign| layout.spans(sign).collect()),
                custom_values: layout.custom_values().to_vec(),
            };
            let totals = [histogram.count(), histogram.sum(), histogram.zero_count()];
            let numbers =
                [&totals, histogram.counts(Sign::Positive), histogram.counts(Sign::Negative)].concat();
            let hint = match histogram.hint() {
                ResetHint::Yes => tsdb::ResetHint::Yes,
                ResetHint::No => tsdb::ResetHint::No,
                ResetHint::Gauge => tsdb::ResetHint::Gauge,
                _ => tsdb::ResetHint::Unknown,
            };
            tsdb::Value::Histogram(Box::new(tsdb::Histogram { layout: Arc::new(layout), numbers, hint }))
        }
    };
    tsdb::Sample { time: sample.time, start: sample.start, value }
}
