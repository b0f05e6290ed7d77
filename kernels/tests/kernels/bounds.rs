//! How far a fast result may lie from the reference's. These are the bounds that docs/ states.

use approx::abs_diff_eq;
use windrow_kernels::Function::*;
use windrow_kernels::{Dialect, Function, Mode, Rollup, TimeUnit};

use crate::cases::{Query, Series};

/// What rounding may cost, as a share of the magnitudes that a formula adds.
const ROUNDING: f64 = 1e-12;

pub enum Bound {
    /// The same bits; all NaNs are equal.
    Exact,
    /// Equal, but for the sign of a zero.
    Equal,
    Within(f64),
    /// The squares are within this.
    SquaresWithin(f64),
    /// Rounding decides the reference's value, though not whether there is one.
    Undecided,
}

impl Bound {
    pub fn holds(&self, got: Option<f64>, want: Option<f64>) -> bool {
        match (self, got, want) {
            (Self::Undecided, Some(_), Some(_)) | (_, None, None) => true,
            (_, Some(got), Some(want))
                if got.to_bits() == want.to_bits() || (got.is_nan() && want.is_nan()) =>
            {
                true
            }
            (Self::Equal, Some(got), Some(want)) => got == want,
            (&Self::Within(epsilon), Some(got), Some(want)) => abs_diff_eq!(got, want, epsilon = epsilon),
            (&Self::SquaresWithin(epsilon), Some(got), Some(want)) => {
                abs_diff_eq!(got * got, want * want, epsilon = epsilon)
            }
            _ => false,
        }
    }
}

/// The samples that a bound is computed from.
pub struct Seen {
    times: Vec<i64>,
    values: Vec<f64>,
    unit: TimeUnit,
    /// From the first sample to the evaluation time, in seconds.
    age: f64,
}

impl Seen {
    pub fn between(series: &Series, after: i64, until: i64, time: i64) -> Self {
        let samples = series.samples().between(after, until);
        let pairs = samples.timestamps().iter().zip(samples.values()).filter(|(_, value)| !value.is_nan());
        let (times, values): (Vec<i64>, _) = pairs.unzip();
        let age = series.unit.seconds(times.first().map_or(0, |first| (time - first).abs()));
        Self { times, values, unit: series.unit, age }
    }

    /// The window of a point, widened to what else the function adds up.
    pub fn at(
        rollup: &Rollup,
        dialect: Dialect,
        query: &Query,
        series: &Series,
        point: usize,
        extended: bool,
    ) -> Self {
        let function = rollup.signature().function();
        let per_ms = series.unit.per_millisecond();
        let time = rollup.grid().time(point).unwrap();
        let end = query.at.map_or(time, |at| at * per_ms) - query.offset * per_ms;
        let has_window = query.has_window(dialect, function);
        let margin = 300_000 * per_ms;
        let window = if has_window {
            query.window * per_ms
        } else if query.mode == Mode::Range {
            query.step * per_ms
        } else {
            margin
        };
        let uses_neighbours = extended
            || (dialect == Dialect::MetricsQl
                && matches!(function, AscentOverTime | DescentOverTime | Integrate));
        match dialect {
            _ if !has_window && matches!(function, RateOverSum | Deriv) => {
                Self::between(series, *rollup.reach().start() - 1, end, time)
            }
            Dialect::MetricsQl if removes_resets(function) => {
                Self::between(series, end - window.max(margin) - margin - 1, end, time)
            }
            _ if uses_neighbours => Self::between(series, *rollup.reach().start() - 1, end + margin, time),
            _ => Self::between(series, end - window, end, time),
        }
    }

    fn magnitude(&self) -> f64 {
        self.values.iter().filter(|value| value.is_finite()).map(|value| value.abs()).sum()
    }

    fn has_several_resets(&self) -> bool {
        self.values.windows(2).filter(|pair| pair[1] < pair[0]).count() > 1
    }

    fn spread(&self) -> f64 {
        let finite = || self.values.iter().copied().filter(|value| value.is_finite());
        (finite().fold(f64::MIN, f64::max) - finite().fold(f64::MAX, f64::min)).max(0.0)
    }

    fn least_gap(&self) -> f64 {
        self.unit.seconds(
            self.times.windows(2).map(|pair| pair[1] - pair[0]).filter(|&gap| gap > 0).min().unwrap_or(1),
        )
    }

    /// `window` is the least that the window can be, in seconds.
    pub fn bound(
        &self,
        dialect: Dialect,
        mode: Mode,
        function: Function,
        window: f64,
        want: Option<f64>,
    ) -> Bound {
        let sum = ROUNDING * self.magnitude() + f64::MIN_POSITIVE;
        let size = want.map_or(0.0, f64::abs);
        let slope = sum / self.least_gap() * (1.0 + self.age / self.least_gap()).powi(2);
        match (dialect, function) {
            // Extrapolation multiplies the change by at most 3.2.
            (Dialect::PromQl, Increase) if self.has_several_resets() => Bound::Within(3.2 * sum),
            (Dialect::PromQl, Rate) if self.has_several_resets() => Bound::Within(3.2 * sum / window),
            (Dialect::MetricsQl, _)
                if mode == Mode::PerPoint && removes_resets(function) && self.has_several_resets() =>
            {
                Bound::Within(sum / self.least_gap().min(window).min(1.0))
            }
            (_, QuantileOverTime | QuantilesOverTime | MedianOverTime | ModeOverTime) => Bound::Equal,
            (_, AggrOverTime | RollupIncrease | RollupRate) => Bound::Equal,
            (_, SumOverTime | AvgOverTime | SumEqOverTime | SumGtOverTime | SumLeOverTime) => {
                Bound::Within(sum)
            }
            (_, AscentOverTime | DescentOverTime) => Bound::Within(sum),
            (_, HoeffdingBoundLower | HoeffdingBoundUpper) => Bound::Within(sum + ROUNDING * size),
            (_, RateOverSum) => Bound::Within(sum / window),
            (_, Integrate) => Bound::Within(sum * (self.age + window)),
            (_, Sum2OverTime | GeomeanOverTime) => Bound::Within(ROUNDING * size),
            (_, StdvarOverTime) => Bound::Within(sum * self.spread()),
            (_, StddevOverTime) => Bound::SquaresWithin(sum * self.spread()),
            (_, ZscoreOverTime)
                if self.spread() == 0.0
                    && self.values.iter().any(|value| value.fract() != 0.0 || value.abs() > 1e12) =>
            {
                Bound::Undecided
            }
            (_, ZscoreOverTime) if self.values.contains(&5e-324) => Bound::Undecided,
            (_, ZscoreOverTime) => {
                Bound::Within(sum / self.spread() * (1.0 + size) * self.values.len() as f64)
            }
            (_, Deriv) => Bound::Within(slope),
            (_, PredictLinear) => Bound::Within(sum + slope * (self.age + 15.0)),
            _ => Bound::Exact,
        }
    }
}

fn removes_resets(function: Function) -> bool {
    matches!(function, Rate | Increase | IncreasePure | Irate | IncreasePrometheus | RatePrometheus)
}
