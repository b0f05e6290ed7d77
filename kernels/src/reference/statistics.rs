//! Sums, quantiles and the like, as the engines compute them.

/// A Kahan–Neumaier sum: the sum so far, and what rounding has lost from it.
#[derive(Clone, Copy, Default)]
pub(super) struct CompensatedSum {
    sum: f64,
    error: f64,
}

impl CompensatedSum {
    pub(super) fn plus(self, term: f64) -> Self {
        let Self { sum, error } = self;
        let next = sum + term;
        let lost = if sum.abs() >= term.abs() { (sum - next) + term } else { (term - next) + sum };
        Self { sum: next, error: if next.is_infinite() { 0.0 } else { error + lost } }
    }

    pub(super) fn value(self) -> f64 {
        self.sum + self.error
    }

    fn times(self, factor: f64) -> Self {
        Self { sum: self.sum * factor, error: self.error * factor }
    }

    fn divided_by(self, divisor: f64) -> Self {
        Self { sum: self.sum / divisor, error: self.error / divisor }
    }
}

/// A straight line through samples.
pub(super) struct FittedLine {
    /// The change per second.
    pub(super) slope: f64,
    /// The value at the time from which the fit counted.
    pub(super) intercept: f64,
}

pub(super) fn compensated_sum(terms: impl IntoIterator<Item = f64>) -> f64 {
    let mut sum = CompensatedSum::default();
    for term in terms {
        sum = sum.plus(term);
    }
    sum.value()
}

pub(super) fn plain_sum(terms: impl IntoIterator<Item = f64>) -> f64 {
    let mut sum = 0.0;
    for term in terms {
        sum += term;
    }
    sum
}

/// Sorts with NaN first.
pub(super) fn sorted(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(|a, b| b.is_nan().cmp(&a.is_nan()).then(a.total_cmp(b)));
    sorted
}

pub(super) fn quantile(phi: f64, values: &[f64]) -> f64 {
    if values.is_empty() || phi.is_nan() {
        return f64::NAN;
    }
    if !(0.0..=1.0).contains(&phi) {
        return f64::INFINITY.copysign(phi);
    }
    let sorted = sorted(values);
    let last = values.len() - 1;
    let rank = phi * last as f64;
    let below = rank.floor() as usize;
    let weight = rank - rank.floor();
    sorted[below] * (1.0 - weight) + sorted[last.min(below + 1)] * weight
}

/// The level after double exponential smoothing.
pub(super) fn smoothed_level(values: &[f64], level_factor: f64, trend_factor: f64) -> f64 {
    let mut level = values[0];
    let mut trend = values.get(1).map_or(0.0, |second| second - level);
    for value in &values[1..] {
        let next = level_factor * value + (1.0 - level_factor) * (level + trend);
        trend = trend_factor * (next - level) + (1.0 - trend_factor) * trend;
        level = next;
    }
    level
}

/// PromQL's mean: the sum divided by the count, unless the sum overflows.
pub(super) fn mean(values: &[f64]) -> f64 {
    let mut sum = CompensatedSum::default();
    for (added, &value) in values.iter().enumerate() {
        let next = sum.plus(value);
        if added > 0 && next.sum.is_infinite() {
            return running_mean(sum.divided_by(added as f64), added, values);
        }
        sum = next;
    }
    sum.divided_by(values.len() as f64).value()
}

/// The mean of `values`, given the `mean` of the first `done`. It is updated value by value, so it cannot
/// overflow.
fn running_mean(mut mean: CompensatedSum, done: usize, values: &[f64]) -> f64 {
    for (earlier, &value) in values.iter().enumerate().skip(done) {
        let count = (earlier + 1) as f64;
        mean = mean.times(earlier as f64 / count).plus(value / count);
    }
    mean.value()
}
