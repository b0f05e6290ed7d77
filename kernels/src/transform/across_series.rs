//! Functions of the values that the series of a group have at one point.

use super::statistics::{Sorted, mean_and_variance, present, total};

/// How many different values there are, or a hole for none.
pub fn distinct(sorted: &Sorted) -> f64 {
    total(sorted.values().chunk_by(|a, b| a == b).map(|_| 1.0))
}

/// The most frequent value, or the least such value on a tie.
pub fn mode(sorted: &Sorted) -> f64 {
    let runs = sorted.values().chunk_by(|a, b| a == b);
    runs.min_by_key(|run| std::cmp::Reverse(run.len())).map_or(f64::NAN, |run| run[0])
}

/// Replaces each value with its share of the sum. Negative values take no part.
pub fn shares(values: &mut [f64]) {
    let sum = total(present(values).filter(|&value| value >= 0.0));
    for value in values {
        *value = if *value >= 0.0 { *value / sum } else { f64::NAN };
    }
}

/// Replaces each value with its distance from the mean, in standard deviations.
pub fn zscores(values: &mut [f64]) {
    let (mean, variance) = mean_and_variance(values);
    for value in values {
        *value = (*value - mean) / variance.sqrt();
    }
}

/// The score of `outliersk`: how far a series is from its group's `medians`. One hole makes it a hole.
pub fn squared_distance(values: &[f64], medians: &[f64]) -> f64 {
    total(values.iter().zip(medians).map(|(value, median)| (value - median) * (value - median)))
}

/// Tells the values that stand out from their group.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Outliers {
    /// Values that lie further than `distance` from the `median`.
    Around { median: f64, distance: f64 },
    /// Values below `lower` or above `upper`.
    Outside { lower: f64, upper: f64 },
}

impl Outliers {
    /// The values that are more than `tolerance` median deviations from the median.
    pub fn by_deviation(sorted: &mut Sorted, tolerance: f64) -> Self {
        let (median, deviation) = sorted.median_and_deviation();
        Self::Around { median, distance: tolerance * deviation }
    }

    /// The values that are more than one and a half interquartile ranges beyond a quartile.
    pub fn by_quartiles(sorted: &Sorted) -> Self {
        let lower = sorted.quantile(0.25);
        let upper = sorted.quantile(0.75);
        let margin = 1.5 * (upper - lower);
        Self::Outside { lower: lower - margin, upper: upper + margin }
    }

    /// Whether `value` is an outlier. A comparison with a hole is false.
    pub fn has(self, value: f64) -> bool {
        match self {
            Self::Around { median, distance } => (value - median).abs() > distance,
            Self::Outside { lower, upper } => value < lower || value > upper,
        }
    }
}
