//! Seeded datasets in the shapes that benches/peers/workloads.py writes, and variations of them.

#![allow(dead_code, reason = "each bench uses its own share")]

use windrow::kernels::STALE_MARKER;
use windrow::{Grid, SeriesSet, TimeUnit};

pub const EPOCH: i64 = 1_700_000_400_000;
pub const SECOND: i64 = 1_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

#[derive(Clone, Copy)]
pub struct Shape {
    pub series: usize,
    pub scrapes: i64,
    pub scrape_ms: i64,
    /// A series starts this long after the epoch at most.
    pub stagger_ms: i64,
    pub is_gauge: bool,
    /// Exponential times between samples, in place of a jittered scrape.
    pub is_irregular: bool,
    /// Chances per sample.
    pub resets: f64,
    pub markers: f64,
    pub unit: TimeUnit,
}

pub const WEEK: Shape = Shape {
    series: 70,
    scrapes: 40_320,
    scrape_ms: 15 * SECOND,
    stagger_ms: 15 * SECOND,
    is_gauge: false,
    is_irregular: false,
    resets: 1.0 / 5_760.0,
    markers: 0.0,
    unit: TimeUnit::Milliseconds,
};
pub const GAUGE: Shape = Shape { is_gauge: true, resets: 0.0, ..WEEK };
pub const FLEET: Shape = Shape { series: 10_000, scrapes: 1_440, ..WEEK };
pub const CHURN: Shape = Shape { series: 200_000, scrapes: 20, stagger_ms: HOUR, ..WEEK };

impl Shape {
    /// From the epoch to the end of the data.
    pub fn grid(&self, step_ms: i64) -> Grid {
        Grid::new(
            EPOCH,
            EPOCH + self.scrapes * self.scrape_ms + self.stagger_ms - self.scrape_ms.min(self.stagger_ms),
            step_ms,
        )
        .unwrap()
    }

    /// Series of `m` with the labels `op` (seven values), `instance`, and `le` (ten).
    pub fn generate(&self) -> SeriesSet {
        let mut random = fastrand::Rng::with_seed(1);
        let mut timestamps = Vec::new();
        let mut values = Vec::new();
        let mut ends = Vec::new();
        for _ in 0..self.series {
            self.one_series(&mut random, &mut timestamps, &mut values);
            ends.push(values.len());
        }
        let mut builder = SeriesSet::builder(self.unit);
        let columns = builder.columns(timestamps, values).unwrap();
        let mut start = 0;
        for (nth, end) in ends.into_iter().enumerate() {
            let bound = if nth % 10 == 9 { "+Inf".to_owned() } else { (nth % 10).to_string() };
            let labels = [
                ("__name__", "m"),
                ("op", &format!("op{}", nth % 7)),
                ("instance", &format!("host-{nth:06}")),
                ("le", &bound),
            ];
            let series = builder.series(labels).unwrap();
            builder.share(series, columns, std::mem::replace(&mut start, end)..end).unwrap();
        }
        builder.build().unwrap()
    }

    fn one_series(&self, random: &mut fastrand::Rng, timestamps: &mut Vec<i64>, values: &mut Vec<f64>) {
        let exponential = |random: &mut fastrand::Rng| -(1.0 - random.f64()).ln();
        let mut due = EPOCH + random.i64(0..self.stagger_ms);
        let mut paused = 0;
        let mut value = if self.is_gauge { 500.0 + 1e3 * random.f64() } else { 1e5 * random.f64() };
        let pace = 1.0 + 99.0 * random.f64();
        for _ in 0..self.scrapes {
            let jitter = if !self.is_irregular && random.u8(0..3) == 0 { random.i64(-20..=20) } else { 0 };
            value = match random.f64() {
                chance if self.is_gauge => {
                    value + if chance < 0.2 { 0.0 } else { 3.4 * (random.f64() - 0.5) }
                }
                chance if chance < self.resets => pace * exponential(random),
                _ => value + pace * exponential(random),
            };
            paused = if random.u32(0..11_520) == 0 { random.i32(1..=40) } else { paused - 1 };
            if paused <= 0 {
                timestamps.push((due + jitter) * self.unit.per_millisecond());
                values.push(if random.f64() < self.markers { STALE_MARKER } else { value });
            }
            due += if self.is_irregular {
                1 + (self.scrape_ms as f64 * exponential(random)) as i64
            } else {
                self.scrape_ms
            };
        }
    }
}

/// The samples with `after < t ≤ until`, in columns of their own.
pub fn slice(set: &SeriesSet, after: i64, until: i64, instance_suffix: &str) -> SeriesSet {
    let mut builder = SeriesSet::builder(set.unit());
    for series in 0..set.len() {
        let labels = set.labels(series).unwrap();
        let instance = format!("{}{instance_suffix}", labels.get("instance"));
        let id = builder
            .series(
                labels.iter().map(|(name, value)| (name, if name == "instance" { &instance } else { value })),
            )
            .unwrap();
        for run in set.runs(series).map(|run| run.between(after, until)) {
            builder.extend(id, run.timestamps(), run.values()).unwrap();
        }
    }
    builder.build().unwrap()
}

/// A runtime for one query that is asked every minute, without raw data.
pub fn minutely_runtime(query: &str) -> windrow::stream::Runtime {
    use windrow::workload::{Query, Workload};
    let workload = Workload::new(windrow::Dialect::PromQl)
        .keep_raw_data(false)
        .query(Query::new(query).every_ms(MINUTE));
    windrow::stream::Runtime::builder(workload.plan().unwrap().0, EPOCH - DAY).build().unwrap()
}
