//! Numeric arguments, which may differ from point to point.

use std::sync::Arc;

use crate::error::{Result, expect_len};
use crate::simd::Lanes;

/// A numeric argument of a rollup. Convert it from an `f64`, or from a `Vec<f64>` with one value
/// per grid point.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// The value, if all points have the same one, which allows the faster paths.
    constant: Option<f64>,
    per_point: Option<Arc<[f64]>>,
}

impl From<f64> for Parameter {
    fn from(value: f64) -> Self {
        Self { constant: Some(value), per_point: None }
    }
}

impl From<Vec<f64>> for Parameter {
    fn from(values: Vec<f64>) -> Self {
        let constant =
            values.first().filter(|first| values.iter().all(|value| value.to_bits() == first.to_bits()));
        Self { constant: constant.copied(), per_point: Some(values.into()) }
    }
}

impl Parameter {
    pub(crate) fn check_len(&self, points: usize) -> Result<()> {
        match &self.per_point {
            Some(values) => expect_len("parameter values", points, values.len()),
            None => Ok(()),
        }
    }

    /// The values from `point` on.
    #[inline]
    pub(crate) fn starting_at(&self, point: usize) -> Scalars<'_> {
        match (self.constant, &self.per_point) {
            (None, Some(values)) => Scalars::PerPoint(&values[point..]),
            (constant, _) => Scalars::Constant(constant.unwrap_or(f64::NAN)),
        }
    }
}

/// A parameter's values from some point of the grid on.
#[derive(Clone, Copy)]
pub(crate) enum Scalars<'a> {
    Constant(f64),
    PerPoint(&'a [f64]),
}

impl Scalars<'_> {
    #[inline(always)]
    pub(crate) fn get(self, point: usize) -> f64 {
        match self {
            Self::Constant(value) => value,
            Self::PerPoint(values) => values[point],
        }
    }

    #[inline(always)]
    pub(crate) fn load<V: Lanes>(self, point: usize) -> V {
        match self {
            Self::Constant(value) => V::splat(value),
            Self::PerPoint(values) => V::load_padded(values, point, 0.0),
        }
    }
}
