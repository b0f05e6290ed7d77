//! Sums, quantiles and the like, as the engines compute them.

/// A Kahan–Neumaier sum and its error.
pub(super) type Compensated = (f64, f64);

pub(super) fn add((sum, error): Compensated, term: f64) -> Compensated {
    let next = sum + term;
    let lost = if sum.abs() >= term.abs() { (sum - next) + term } else { (term - next) + sum };
    (next, if next.is_infinite() { 0.0 } else { error + lost })
}

pub(super) fn compensated_sum(terms: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, error) = terms.into_iter().fold((0.0, 0.0), add);
    sum + error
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
pub(super) fn smoothed_level(values: &[f64], alpha: f64, beta: f64) -> f64 {
    let mut level = values[0];
    let mut trend = values.get(1).map_or(0.0, |second| second - level);
    for value in &values[1..] {
        let next = alpha * value + (1.0 - alpha) * (level + trend);
        trend = beta * (next - level) + (1.0 - beta) * trend;
        level = next;
    }
    level
}

pub(super) fn mean(values: &[f64]) -> f64 {
    let mut sum = (0.0, 0.0);
    for (seen, &value) in values.iter().enumerate() {
        if seen > 0 && add(sum, value).0.is_infinite() {
            let mut mean = (sum.0 / seen as f64, sum.1 / seen as f64);
            for (seen, &value) in values.iter().enumerate().skip(seen) {
                let count = (seen + 1) as f64;
                let kept = seen as f64 / (seen + 1) as f64;
                mean = add((mean.0 * kept, mean.1 * kept), value / count);
            }
            return mean.0 + mean.1;
        }
        sum = add(sum, value);
    }
    sum.0 / values.len() as f64 + sum.1 / values.len() as f64
}
