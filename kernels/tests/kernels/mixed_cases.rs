//! Series with histograms and start times, spelled by any bytes. The library's tests and the fuzz targets use
//! them too. Counts are whole and sums are eighths, so that adding them up is exact in any order.

use std::collections::BTreeMap;

use windrow_kernels::STALE_MARKER;
use windrow_kernels::histogram::*;
use windrow_kernels::mixed::{MixedBuffer, MixedSample};

pub const SCRAPE_MS: i64 = 15_000;

/// What may happen to a series. Its first two bytes have a bit for each.
#[derive(Clone, Copy, PartialEq)]
pub enum Event {
    Reset,
    LostBucket,
    NewSchema,
    NewThreshold,
    NewKind,
    NewType,
    Marker,
    Gap,
    Hint,
    EmptyBucket,
    NanSum,
    Restart,
}

const EVENTS: [Event; 12] = {
    use Event::*;
    [
        Reset,
        LostBucket,
        NewSchema,
        NewThreshold,
        NewKind,
        NewType,
        Marker,
        Gap,
        Hint,
        EmptyBucket,
        NanSum,
        Restart,
    ]
};
const CUSTOM_BOUNDS: [&[f64]; 4] =
    [&[0.1, 1.0, 2.5, 10.0], &[0.1, 2.5, 10.0], &[-5.0, 0.1, 1.0, 7.0, 10.0, 60.0], &[]];

/// What has been observed since the last reset, and the buckets that it is counted in.
#[derive(Default)]
struct Counter {
    observations: Vec<f64>,
    schema: i32,
    zero_threshold: f64,
    custom_values: Option<&'static [f64]>,
    /// A bucket that is listed even if it is empty.
    listed: Option<i32>,
    has_nan: bool,
}

impl Counter {
    fn histogram(&self, hint: ResetHint) -> HistogramBuf {
        let mut sides = [BTreeMap::new(), BTreeMap::new()];
        let mut zero_count = 0.0;
        sides[0].extend(self.listed.map(|index| (if self.custom_values.is_some() { 0 } else { index }, 0.0)));
        for &x in &self.observations {
            let (side, index) = match self.custom_values {
                Some(bounds) => (0, bounds.partition_point(|&bound| bound < x) as i32),
                None if x.abs() <= self.zero_threshold => {
                    zero_count += 1.0;
                    continue;
                }
                None => {
                    (usize::from(x < 0.0), (x.abs().log2() * f64::from(self.schema).exp2()).ceil() as i32)
                }
            };
            *sides[side].entry(index).or_default() += 1.0;
        }
        let spans = sides.each_ref().map(|side| {
            let ends = [0].into_iter().chain(side.keys().map(|index| index + 1));
            side.keys().zip(ends).map(|(index, end)| (index - end, 1)).collect::<Vec<_>>()
        });
        let layout = match self.custom_values {
            Some(bounds) => Layout::new(CUSTOM_SCHEMA, 0.0, bounds, &spans[0], &[]),
            None => Layout::new(self.schema, self.zero_threshold, &[], &spans[0], &spans[1]),
        };
        let sum = if self.has_nan { f64::NAN } else { self.observations.iter().fold(0.0, |sum, x| sum + x) };
        let count = (self.observations.len() + usize::from(self.has_nan)) as f64;
        let [positive, negative] = sides.map(|side| side.into_values().collect::<Vec<_>>());
        HistogramBuf::new(layout.unwrap(), [count, sum, zero_count], &positive, &negative, hint).unwrap()
    }
}

/// The `bytes` of the same series, but with none of these `events`.
#[allow(dead_code, reason = "not every user of this file needs it")]
pub fn without(mut bytes: Vec<u8>, events: &[Event]) -> Vec<u8> {
    for &event in events {
        bytes[event as usize / 8] &= !(1 << (event as usize % 8));
    }
    bytes
}

/// Three bytes set the character of the series, and each further two make a sample.
pub fn mixed_series(bytes: &[u8], first_ms: i64) -> MixedBuffer {
    let mut series = MixedBuffer::new();
    let Some((&[low, high, shape], draws)) = bytes.split_first_chunk() else { return series };
    let may_happen = |event: &Event| u16::from_le_bytes([low, high]) >> *event as usize & 1 == 1;
    let custom_values = (shape % 4 == 0).then_some(CUSTOM_BOUNDS[0]);
    let mut counter = Counter { schema: i32::from(shape % 5) - 1, custom_values, ..Counter::default() };
    let is_gauge = shape % 7 == 0;
    let is_delta = shape % 11 < 2;
    let rarity = [12, 40, 120][usize::from(shape) % 3];
    let mut time = first_ms;
    let mut is_float = shape % 13 == 0;
    let mut start = if may_happen(&Event::Restart) { time - 1 } else { 0 };
    for &[draw, amount] in draws.as_chunks().0 {
        let event = EVENTS.get(usize::from(draw) % rarity).copied().filter(may_happen);
        let choice = usize::from(amount);
        let previous = time;
        time += if event == Some(Event::Gap) { SCRAPE_MS * i64::from(amount % 30 + 1) } else { SCRAPE_MS };
        time += if shape < 128 { 0 } else { i64::from(draw % 5) * 500 };
        let mut hint = if is_gauge { ResetHint::Gauge } else { ResetHint::Unknown };
        match event {
            Some(Event::Reset) => (counter.observations, counter.has_nan) = (Vec::new(), false),
            Some(Event::LostBucket) => {
                if let Some(first) = counter.observations.first_mut() {
                    *first += 50.0;
                }
            }
            Some(Event::NewSchema) => {
                counter.schema = i32::from(amount % 7) - 2;
                counter.custom_values = counter.custom_values.map(|_| CUSTOM_BOUNDS[choice % 4]);
            }
            Some(Event::NewThreshold) => {
                counter.zero_threshold = [0.0, 0.001, 0.5, 0.7, 1.0, 3.0][choice % 6]
            }
            Some(Event::NewKind) => {
                counter.custom_values = counter.custom_values.xor(Some(CUSTOM_BOUNDS[choice % 4]))
            }
            Some(Event::NewType) => is_float = !is_float,
            Some(Event::Hint) => hint = ResetHint::ALL[choice % 4],
            Some(Event::EmptyBucket) => {
                counter.listed = (amount % 3 > 0).then_some(i32::from(amount % 20) - 10)
            }
            Some(Event::NanSum) => counter.has_nan = true,
            Some(Event::Restart) => start = [previous, previous + 1, previous - 1, time, 0][choice % 5],
            _ => {}
        }
        if is_delta && may_happen(&Event::Restart) {
            start = previous;
            counter.observations.clear();
        }
        counter.observations.extend(
            (0..amount % 3).map(|nth| f64::from(i32::from(amount.rotate_left(nth.into())) - 40) / 8.0),
        );
        let histogram = counter.histogram(hint);
        let value = match event {
            Some(Event::Marker) => Value::Float(STALE_MARKER),
            _ if is_float => Value::Float(histogram.view().count()),
            _ => Value::Histogram(histogram.view()),
        };
        series.push(MixedSample::new(time, value).with_start(start));
    }
    series
}

/// Whether two numbers agree but for rounding.
pub fn is_close(a: f64, b: f64) -> bool {
    a.is_nan() && b.is_nan() || approx::relative_eq!(a, b, max_relative = 1e-11, epsilon = 1e-10)
}

/// The same for histograms. A bucket that one does not list counts as empty.
pub fn are_close(a: Histogram<'_>, b: Histogram<'_>) -> bool {
    let fixed = |h: Histogram<'_>| {
        (h.layout().schema(), h.layout().zero_threshold(), h.layout().custom_values().to_vec(), h.hint())
    };
    let mut counts: BTreeMap<_, [f64; 2]> = BTreeMap::new();
    for (nth, histogram) in [a, b].into_iter().enumerate() {
        for bucket in histogram.buckets() {
            counts.entry([bucket.lower, bucket.upper].map(f64::to_bits)).or_default()[nth] += bucket.count;
        }
    }
    let head = [[a.count(), b.count()], [a.sum(), b.sum()], [a.zero_count(), b.zero_count()]];
    fixed(a) == fixed(b) && head.into_iter().chain(counts.into_values()).all(|[a, b]| is_close(a, b))
}
