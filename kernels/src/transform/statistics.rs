//! Statistics of values with holes, as VictoriaMetrics computes them.

use crate::holistic::quantile_by_rank;

/// The values that are no holes.
pub(super) fn present(values: &[f64]) -> impl DoubleEndedIterator<Item = f64> + Clone {
    values.iter().copied().filter(|value| !value.is_nan())
}

/// The sum from left to right, or a hole if there is no value.
pub fn total(values: impl Iterator<Item = f64>) -> f64 {
    values.reduce(|sum, value| sum + value).unwrap_or(f64::NAN)
}

pub(super) fn mean(values: &[f64]) -> f64 {
    total(present(values)) / present(values).count() as f64
}

/// The mean and the population variance, both by Welford's update.
pub(super) fn mean_and_variance(values: &[f64]) -> (f64, f64) {
    let mut mean = 0.0;
    let mut squares = 0.0;
    let mut count = 0.0;
    for value in present(values) {
        count += 1.0;
        let next_mean = mean + (value - mean) / count;
        squares += (value - mean) * (value - next_mean);
        mean = next_mean;
    }
    (mean, squares / count)
}

/// Memory for sorting values, and the quantiles of those that were sorted last.
#[derive(Debug, Default)]
pub struct Sorted(Vec<f64>);

impl Sorted {
    /// Takes `values` without their holes, in place of any earlier ones.
    pub fn of(&mut self, values: &[f64]) -> &mut Self {
        self.0.clear();
        self.0.extend(present(values));
        self.0.sort_unstable_by(f64::total_cmp);
        self
    }

    pub(super) fn values(&self) -> &[f64] {
        &self.0
    }

    /// The `quantile` of the values, interpolated between the two nearest.
    pub fn quantile(&self, quantile: f64) -> f64 {
        quantile_by_rank(quantile, self.0.len(), |nth| self.0[nth])
    }

    /// The median, and the median distance from it. The values are used up.
    pub fn median_and_deviation(&mut self) -> (f64, f64) {
        let median = self.quantile(0.5);
        self.0.retain_mut(|value| {
            *value = (*value - median).abs();
            !value.is_nan()
        });
        self.0.sort_unstable_by(f64::total_cmp);
        (median, self.quantile(0.5))
    }
}

crate::named_enum! {
    /// What `topk_min` and its relatives rank a whole series by.
    pub enum Score {
        Min = "min",
        Max = "max",
        Avg = "avg",
        Median = "median",
        Last = "last",
    }
}

impl Score {
    /// The score of a series.
    pub fn of(self, values: &[f64], sorted: &mut Sorted) -> f64 {
        match self {
            Self::Min => present(values).fold(f64::NAN, f64::min),
            Self::Max => present(values).fold(f64::NAN, f64::max),
            Self::Avg => mean(values),
            Self::Median => sorted.of(values).quantile(0.5),
            Self::Last => present(values).next_back().unwrap_or(f64::NAN),
        }
    }
}

/// Whether two evaluations of a point differ by no more than the rounding of a counter's resets explains.
pub fn agree(a: Option<f64>, b: Option<f64>) -> bool {
    const RELATIVE_TOLERANCE: f64 = 1e-10;
    let (Some(a), Some(b)) = (a, b) else { return a == b };
    let distance = (a - b).abs();
    a == b || (distance.is_finite() && distance <= RELATIVE_TOLERANCE * a.abs().min(b.abs()))
}
