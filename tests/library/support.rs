//! Series, results and their comparison, for all tests.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use windrow::*;

pub type LabelSet = BTreeMap<String, String>;
pub type Table = BTreeMap<LabelSet, Vec<Option<f64>>>;

pub fn config(cases: u32) -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(11),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// How often each outcome of a property occurred.
#[derive(Debug, Default)]
pub struct Outcomes(BTreeMap<&'static str, u32>);

impl Outcomes {
    pub fn share(&self, outcome: &str) -> f64 {
        f64::from(self.0.get(outcome).copied().unwrap_or(0)) / f64::from(self.0.values().sum::<u32>())
    }
}

/// Runs a property that names its outcome, so that a test can require that most cases compared something.
pub fn count_outcomes<S: Strategy>(
    cases: u32,
    inputs: S,
    property: impl Fn(S::Value) -> &'static str,
) -> Outcomes {
    let outcomes = RefCell::new(Outcomes::default());
    let run = TestRunner::new(config(cases)).run(&inputs, |input| {
        let outcome = property(input);
        *outcomes.borrow_mut().0.entry(outcome).or_default() += 1;
        Ok(())
    });
    run.unwrap_or_else(|failure| panic!("{failure}"));
    outcomes.into_inner()
}

pub fn project_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[derive(Clone, Debug)]
pub struct Series {
    pub labels: LabelSet,
    pub samples: Vec<(i64, f64)>,
}

/// `labels` is like `m job=a`.
pub fn series(labels: &str, samples: impl IntoIterator<Item = (i64, f64)>) -> Series {
    let pairs = labels.split_whitespace().map(|word| word.split_once('=').unwrap_or((METRIC_NAME, word)));
    Series {
        labels: pairs.map(|(name, value)| (name.into(), value.into())).collect(),
        samples: samples.into_iter().collect(),
    }
}

pub fn set(series: &[Series]) -> SeriesSet {
    let mut builder = SeriesSet::builder(TimeUnit::Milliseconds);
    for Series { labels, samples } in series {
        let id = builder.series(labels.iter().map(|(name, value)| (name.as_str(), value.as_str()))).unwrap();
        for &(time, value) in samples {
            builder.push(id, time, value).unwrap();
        }
    }
    builder.build().unwrap()
}

/// Counters `m` in three jobs, scraped every 5 s at their own phases, that reset now and then.
pub fn counters(count: usize, scrapes: i64) -> Vec<Series> {
    let one = |nth: i64| {
        let samples = (0..scrapes).map(|scrape| {
            (scrape * 5_000 + nth * 701 % 5_000, ((scrape + nth) % 37 * (nth + 3)) as f64 / 7.0)
        });
        series(&format!("m job={} instance={nth}", ["a", "b", "c"][nth as usize % 3]), samples)
    };
    (0..count as i64).map(one).collect()
}

/// Series of `m` and `n` over ten minutes, with gaps, markers and NaNs. Values are multiples of an
/// eighth, so that sums are exact and comparisons do not hang on rounding.
pub fn random_series() -> impl Strategy<Value = Vec<Series>> {
    let value = prop_oneof![
        40 => (0..400).prop_map(|eighths| f64::from(eighths) / 8.0),
        2 => Just(kernels::STALE_MARKER),
        1 => Just(f64::NAN),
    ];
    let samples = prop::collection::btree_map((0..240_i64).prop_map(|slot| slot * 2_500), value, 0..60);
    let names = ["m job=a i=1", "m job=a i=2", "m job=b i=1", "m job=b", "n job=a i=1", "n job=b i=2"];
    prop::collection::vec(samples, names.len())
        .prop_map(move |all| names.iter().zip(all).map(|(labels, samples)| series(labels, samples)).collect())
}

pub fn label_set(labels: Labels<'_>) -> LabelSet {
    labels.iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

pub fn table(matrix: &Matrix) -> Table {
    let table: Table =
        matrix.iter().map(|(series, points)| (label_set(series), points.iter().collect())).collect();
    assert_eq!(table.len(), matrix.len(), "two series have the same labels");
    table
}

pub fn grid(start: i64, end: i64, step: i64) -> Grid {
    Grid::new(start, end, step).unwrap()
}

pub fn promql(query: &str) -> Plan {
    Plan::compile(Dialect::PromQl, [query]).unwrap()
}

pub fn run(plan: &Plan, source: &dyn Source, grid: Grid) -> Vec<Table> {
    Executor::new().run(plan, source, grid).unwrap().results().iter().map(table).collect()
}

#[track_caller]
pub fn assert_within(got: &Table, want: &Table, relative: f64, absolute: f64) {
    assert!(got.keys().eq(want.keys()), "got {got:?}\nwant {want:?}");
    for ((labels, got), want) in got.iter().zip(want.values()) {
        let is_close = |(got, want): (&Option<f64>, &Option<f64>)| match (*got, *want) {
            (Some(a), Some(b)) => {
                (a.is_nan() && b.is_nan())
                    || approx::relative_eq!(a, b, max_relative = relative, epsilon = absolute)
            }
            _ => got == want,
        };
        assert!(got.iter().zip(want).all(is_close), "{labels:?}\n got {got:?}\nwant {want:?}");
    }
}

#[track_caller]
pub fn assert_close(got: &Table, want: &Table) {
    assert_within(got, want, 1e-9, 1e-9);
}

/// Equal only for the same bits, NaNs aside.
pub fn exact(tables: &[Table]) -> String {
    format!("{tables:?}")
}

/// [`random_series`] in the order of their labels, with values whose sums round.
pub fn rounding_series() -> impl Strategy<Value = Vec<Series>> {
    random_series().prop_map(|mut all| {
        for (_, value) in
            all.iter_mut().flat_map(|series| &mut series.samples).filter(|(_, value)| !value.is_nan())
        {
            *value *= 0.37;
        }
        all.sort_by(|a, b| a.labels.cmp(&b.labels));
        all
    })
}

/// The series of [`random_series`], each moved to a period of its own within an hour.
pub fn short_lived_series() -> impl Strategy<Value = Vec<Series>> {
    (random_series(), prop::collection::vec(prop_oneof![Just(40_i64), 0..100_i64], 6)).prop_map(
        |(mut all, delays)| {
            for (series, delay) in all.iter_mut().zip(delays) {
                for (time, _) in &mut series.samples {
                    *time += delay * 30_000;
                }
            }
            all
        },
    )
}

/// Five validity words of points, over the hour of [`short_lived_series`].
pub fn hour() -> Grid {
    grid(0, 3_900_000, 13_000)
}
