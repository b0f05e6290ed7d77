//! Series with histograms, queries on them, and the comparison of their results.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::select;
use windrow::kernels::mixed::MixedBuffer;
use windrow::*;

use crate::mixed_cases::{Event, are_close, mixed_series, without};
use crate::support::*;

pub type MixedData = Vec<(LabelSet, MixedBuffer)>;

/// Series of `m` and `n` from time 0 on, in the order of their labels.
///
/// Their zero thresholds never change, since a sum would then depend on the order of its terms.
pub fn mixed_data() -> impl Strategy<Value = MixedData> {
    let names = ["m i=1 job=a", "m i=1 job=b", "m i=2 job=a", "n i=1 job=a", "n i=2 job=b"];
    prop::collection::vec(prop::collection::vec(any::<u8>(), 3..110), names.len()).prop_map(move |all| {
        let buffers = all.into_iter().map(|bytes| mixed_series(&without(bytes, &[Event::NewThreshold]), 0));
        names.iter().map(|labels| series(labels, []).labels).zip(buffers).collect()
    })
}

/// Counters `m` in two jobs whose buckets change now and then, and which have start times.
pub fn histogram_counters(count: u8) -> MixedData {
    let one = |nth: u8| {
        let mut random = fastrand::Rng::with_seed(nth.into());
        let bytes: Vec<u8> = [0b101, 0b1000, 31].into_iter().chain((0..120).map(|_| random.u8(..))).collect();
        (series(&format!("m i={nth} job={}", nth % 2), []).labels, mixed_series(&bytes, 0))
    };
    (0..count).map(one).collect()
}

/// The samples of `data` whose times pass `test`.
pub fn mixed_part(data: &[(LabelSet, MixedBuffer)], test: impl Fn(i64) -> bool) -> SeriesSet {
    let mut builder = SeriesSet::builder(TimeUnit::Milliseconds);
    for (labels, samples) in data {
        let id = builder.series(labels.iter().map(|(name, value)| (name.as_str(), value.as_str()))).unwrap();
        for sample in samples.iter().filter(|sample| test(sample.time)) {
            builder.push_sample(id, sample).unwrap();
        }
    }
    builder.build().unwrap()
}

pub fn mixed_set(data: &[(LabelSet, MixedBuffer)]) -> SeriesSet {
    mixed_part(data, |_| true)
}

pub const ROLLUPS: [&str; 16] = [
    "m",
    "rate(m[1m])",
    "increase(m[4m])",
    "increase(m[2m] offset 30s)",
    "delta(m[2m])",
    "irate(m[1m])",
    "idelta(m[90s])",
    "sum_over_time(m[2m])",
    "avg_over_time(m[1m])",
    "last_over_time(m[30s])",
    "first_over_time(m[1m])",
    "count_over_time(m[1m])",
    "max_over_time(m[2m])",
    "resets(m[3m])",
    "changes(m[1m])",
    "start_timestamp(m)",
];

/// Most of these go on series by series.
const LINKS: [&str; 14] = [
    "(X) * 2",
    "-(X)",
    "(X) / 4",
    "(X) >/ 2",
    "(X) + last_over_time(n[1m])",
    "(X) * on (job) group_left () histogram_count(n)",
    "(X) unless on (job, i) n",
    "(X) or n",
    "histogram_count(X)",
    "histogram_fraction(0, 4, X)",
    r#"label_replace(X, "l", "x$1", "i", "(.+)")"#,
    "last_over_time((X)[1m:20s])",
    "sum_over_time((X)[1m:30s])",
    "limit_ratio(0.7, X)",
];

pub const AGGREGATIONS: [&str; 7] =
    ["X", "sum(X)", "sum by (job) (X)", "avg by (i) (X)", "count(X)", "max by (job) (X)", "limitk(9, X)"];

pub fn mixed_expression() -> impl Strategy<Value = String> {
    let leaves = [&ROLLUPS[..], &["increase(m[1m] anchored)", "rate(m[2m] smoothed)"]].concat();
    (select(leaves), prop::collection::vec(select(&LINKS[..]), 0..3))
        .prop_map(|(leaf, links)| links.iter().fold(leaf.to_owned(), |inner, link| link.replace('X', &inner)))
}

pub fn mixed_query() -> impl Strategy<Value = String> {
    (select(&AGGREGATIONS[..]), mixed_expression()).prop_map(|(outer, inner)| outer.replace('X', &inner))
}

/// Holds the first result of `got` to that of `want`, and says what that was like.
#[track_caller]
pub fn assert_same(got: Result<Answer>, want: Result<Answer>) -> &'static str {
    let (got, want) = match (got, want) {
        (Ok(got), Ok(want)) => (got, want),
        (got, want) => {
            let kind = |answer: Result<Answer>| answer.map(drop).map_err(|error| error.kind());
            assert_eq!(kind(got), kind(want));
            return "refused";
        }
    };
    let got = &got.results()[0];
    let want = &want.results()[0];
    assert_close(&table(got), &table(want));
    let [got, want] = [got, want].map(|matrix| {
        let all = matrix.iter().enumerate().flat_map(|(series, (labels, _))| {
            matrix.histograms(series).map(move |(point, histogram)| ((labels.to_string(), point), histogram))
        });
        all.collect::<BTreeMap<_, _>>()
    });
    assert_eq!(got.keys().collect::<Vec<_>>(), want.keys().collect::<Vec<_>>());
    for ((place, &got), &want) in got.iter().zip(want.values()) {
        let [got, want] = [got, want].map(|histogram| histogram.with_hint(histogram.hint().detached()));
        assert!(are_close(got, want), "{place:?}\n got {got:?}\nwant {want:?}");
    }
    if want.is_empty() { "floats" } else { "histograms" }
}
