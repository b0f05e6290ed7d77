//! Random series and queries. Every run draws the same ones, unless `PROPTEST_RNG_SEED` is set.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use windrow_kernels::*;

/// `PROPTEST_CASES` overrides `cases`, for a longer search.
pub fn config(cases: u32) -> ProptestConfig {
    let default = ProptestConfig::default();
    let is_set = |name| std::env::var_os(name).is_some();
    ProptestConfig {
        cases: if is_set("PROPTEST_CASES") { default.cases } else { cases },
        rng_seed: if is_set("PROPTEST_RNG_SEED") { default.rng_seed } else { RngSeed::Fixed(7) },
        failure_persistence: None,
        ..default
    }
}

pub const EPOCH_MS: i64 = 1_700_000_000_000;

#[derive(Clone, Debug)]
pub struct Series {
    pub timestamps: Vec<i64>,
    pub values: Vec<f64>,
    pub unit: TimeUnit,
}

impl Series {
    pub fn regular(values: &[f64]) -> Self {
        let timestamps = (1..=values.len() as i64).map(|nth| nth * 1000).collect();
        Self { timestamps, values: values.to_vec(), unit: TimeUnit::Milliseconds }
    }

    pub fn samples(&self) -> Samples<'_> {
        Samples::new(&self.timestamps, &self.values, self.unit).unwrap()
    }
}

/// How often, in percent, each irregularity occurs in one series.
fn rarely_or_often() -> impl Strategy<Value = u8> {
    select(&[0, 0, 0, 2, 50][..])
}

fn timestamps(len: usize, duplicates: bool) -> impl Strategy<Value = (Vec<i64>, TimeUnit)> {
    let unit = select(
        &[TimeUnit::Milliseconds, TimeUnit::Milliseconds, TimeUnit::Microseconds, TimeUnit::Nanoseconds][..],
    );
    let shape = (
        select(&[1_000_i64, 5_000, 15_000, 15_000, 60_000][..]),
        rarely_or_often(),
        rarely_or_often(),
        rarely_or_often(),
    );
    let draws = prop::collection::vec((0..100_u8, 0..100_u8, 0..100_u8, 0..1_000_000_i64), len);
    (unit, shape, draws).prop_map(move |(unit, (scrape, jitter, gaps, repeats), draws)| {
        let per_ms = unit.per_millisecond();
        let mut due = EPOCH_MS * per_ms;
        let mut last = 0;
        let times = draws.into_iter().map(|(jitters, pauses, repeated, amount)| {
            if duplicates && repeated < repeats && last > 0 {
                return last;
            }
            due += scrape * per_ms * if pauses < gaps { 1 + amount % 8 * (amount % 7) } else { 1 };
            last = due + if jitters < jitter { (amount * 7919) % (scrape * per_ms / 2) } else { 0 };
            last
        });
        (times.collect(), unit)
    })
}

const NOT_FINITE: &[f64] = &[STALE_MARKER, f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
const EXTREME: &[f64] = &[0.0, -0.0, 1e100, -1e100, 1e200, -1e250, 5e-324];

fn values(len: usize) -> impl Strategy<Value = Vec<f64>> {
    let specials =
        select(vec![&NOT_FINITE[..1], &NOT_FINITE[..2], NOT_FINITE, &EXTREME[..2], &EXTREME[..4], EXTREME]);
    let shape = (
        select(&[0.0, 3.0, -40.0, 1e6, 1e15][..]),
        any::<bool>(),
        any::<bool>(),
        rarely_or_often(),
        rarely_or_often(),
    );
    let draws = prop::collection::vec((0..100_u8, 0..100_u8, 0..1000_usize), len);
    (specials, shape, draws).prop_map(
        |(specials, (mut value, is_counter, is_whole, resets, special), draws)| {
            let values = draws.into_iter().map(|(resets_now, is_special, amount)| {
                let step = if amount % 5 == 0 {
                    0.0
                } else if is_whole {
                    (amount % 4) as f64
                } else {
                    amount as f64 / 7.0
                };
                value = match resets_now < resets {
                    true if amount % 3 == 0 => value * 0.9375,
                    true => step,
                    false if is_counter || amount % 2 == 0 => value + step,
                    false => value - step,
                };
                if is_special < special { specials[amount % specials.len()] } else { value }
            });
            values.collect()
        },
    )
}

pub fn series(duplicates: bool) -> impl Strategy<Value = Series> {
    prop_oneof![0..8_usize, 8..64_usize, 64..400_usize]
        .prop_flat_map(move |len| (timestamps(len, duplicates), values(len)))
        .prop_map(|((timestamps, unit), values)| Series { timestamps, values, unit })
}

/// A query in milliseconds, to be scaled to a series' unit.
#[derive(Clone, Debug)]
pub struct Query {
    pub start: i64,
    pub step: i64,
    pub points: i64,
    /// How far off the grid the end lies, in thousandths of a step.
    pub overhang: i64,
    pub window: i64,
    pub omits_window: bool,
    pub offset: i64,
    pub at: Option<i64>,
    pub mode: Mode,
    /// Cycled through by point.
    pub parameters: Vec<f64>,
}

pub fn query() -> impl Strategy<Value = Query> {
    let step = prop_oneof![
        3 => select(&[1_000_i64, 5_000, 15_000, 15_000, 60_000, 600_000][..]),
        1 => 1..100_000_i64,
    ];
    let window = prop_oneof![
        3 => select(&[15_000_i64, 60_000, 300_000, 615_000, 3_600_000, 86_400_000][..]),
        1 => 1..400_000_i64
    ];
    let start = prop_oneof![(-20..80_i64).prop_map(|scrapes| scrapes * 15_000), -300_000..2_000_000_i64];
    let grid = (
        start,
        step,
        prop_oneof![1 => Just(1_i64), 2 => 2..12_i64, 4 => 12..150_i64],
        select(&[0_i64, 0, 500][..]),
    );
    let shift = (select(&[0_i64, 0, 0, 60_000, -7_001][..]), prop::option::weighted(0.05, 0..900_000_i64));
    let numbers = select(&[0.5, 0.5, 0.99, 0.9, 0.01, 0.2, 0.0, 1.0, 3.0, 15.0, -1.0, f64::NAN][..]);
    let parameters =
        prop_oneof![3 => prop::collection::vec(numbers.clone(), 1), 1 => prop::collection::vec(numbers, 3)];
    (grid, window, prop::bool::weighted(0.2), shift, select(&[Mode::Range, Mode::PerPoint][..]), parameters)
        .prop_map(
            |((start, step, points, overhang), window, omits_window, (offset, at), mode, parameters)| {
                let start = EPOCH_MS + start;
                let at = at.map(|at| EPOCH_MS + at);
                Query { start, step, points, overhang, window, omits_window, offset, at, mode, parameters }
            },
        )
}

/// A long series whose step is a whole number of scrapes, which the kernels take in long even
/// runs. Rare gaps interrupt those, and random arrivals prevent them.
pub fn steady() -> impl Strategy<Value = (Query, Series)> {
    const SCRAPE: i64 = 15_000;
    let pace = (select(&[1_i64, 1, 2, 3, 4, 4, 4, 7, 40][..]), select(&[1_i64, 4, 5, 20, 61, 160][..]));
    let arrivals = (select(&[0, 2][..]), prop::bool::weighted(0.25), -3 * SCRAPE..3 * SCRAPE);
    let draws = (600..2_500_usize)
        .prop_flat_map(|len| (prop::collection::vec((0..1_000, 0..2 * SCRAPE), len), values(len)));
    (query(), pace, arrivals, draws).prop_map(
        |(query, (stride, quarter_steps), (gaps, is_random, phase), (draws, values))| {
            let mut due = EPOCH_MS;
            let times = draws.iter().map(|&(pauses, amount)| {
                due += if is_random { 1 + amount } else { SCRAPE } * if pauses < gaps { 9 } else { 1 };
                if is_random { due } else { due + amount % 20 }
            });
            let step = stride * SCRAPE;
            let points = values.len() as i64 / stride + 9;
            let start = EPOCH_MS + phase;
            let window = step * quarter_steps / 4;
            (
                Query { start, step, points, window, at: None, ..query },
                Series { timestamps: times.collect(), values, unit: TimeUnit::Milliseconds },
            )
        },
    )
}

impl Query {
    pub fn grid(&self, unit: TimeUnit) -> Grid {
        let end = self.start + (self.points - 1) * self.step + self.overhang * self.step / 1000;
        let per_ms = unit.per_millisecond();
        Grid::new(self.start * per_ms, end * per_ms, self.step * per_ms).unwrap()
    }

    pub fn has_window(&self, dialect: Dialect, function: Function) -> bool {
        match dialect {
            Dialect::PromQl => !matches!(
                function,
                Function::InstantSelector | Function::Timestamp | Function::StartTimestamp
            ),
            _ => !self.omits_window,
        }
    }

    pub fn builder(&self, dialect: Dialect, function: Function, unit: TimeUnit) -> RollupBuilder {
        let grid = self.grid(unit);
        let per_ms = unit.per_millisecond();
        let mut builder =
            Rollup::builder(dialect, function, grid).unit(unit).offset(self.offset * per_ms).mode(self.mode);
        if self.has_window(dialect, function) {
            builder = builder.window(self.window * per_ms);
        }
        if let Some(at) = self.at {
            builder = builder.at(at * per_ms);
        }
        let varying = |index| {
            self.parameters.iter().copied().cycle().skip(index).take(grid.points()).collect::<Vec<_>>()
        };
        let arguments = dialect.signature(function).unwrap().arguments().iter().enumerate();
        arguments.fold(builder, |builder, (index, argument)| match argument {
            Argument::Scalar => builder.parameter(varying(index)),
            Argument::Scalars => builder.parameter(varying(0)).parameter(0.75),
            Argument::Functions => ["rate", "max_over_time", "iqr_over_time", "absent_over_time"]
                .into_iter()
                .fold(builder, RollupBuilder::output),
            _ => builder,
        })
    }
}

/// Evaluates into memory that is full of junk, as a reused buffer is.
pub fn evaluate(rollup: &Rollup, samples: Samples<'_>, scratch: &mut Scratch) -> Result<Vec<Option<f64>>> {
    let mut out: PointsBuffer = (0..rollup.grid().points()).map(|_| Some(-7.0)).collect();
    rollup.evaluate(samples, out.as_points_mut(), scratch)?;
    Ok(out.to_vec())
}

/// The bits of a result, where all NaNs count as equal.
pub fn bits(points: &[Option<f64>]) -> Vec<Option<u64>> {
    points
        .iter()
        .map(|point| point.map(|value| if value.is_nan() { u64::MAX } else { value.to_bits() }))
        .collect()
}
