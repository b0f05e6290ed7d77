//! Arithmetic and comparisons between two series.

use super::math::{greater, lesser};
use crate::error::{Result, expect_len};
use crate::function::Dialect;
use crate::points::{Points, PointsMut, WORD};
use crate::simd::{Backend, Floats, LANES, Lanes, Scalar, dispatch, vectorized};

crate::named_enum! {
    /// An operator that combines two values.
    pub enum Operator {
        Add = "+", Subtract = "-", Multiply = "*", Divide = "/", Modulo = "%", Power = "^", Atan2 = "atan2",
        MinOf = "min_of", MaxOf = "max_of",
        Equal = "==", NotEqual = "!=", Less = "<", LessOrEqual = "<=", Greater = ">", GreaterOrEqual = ">=",
    }
}

impl Operator {
    /// Whether it compares.
    pub const fn is_comparison(self) -> bool {
        use Operator::*;
        matches!(self, Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual)
    }

    /// The result for two values; 0 or 1 for a comparison.
    #[inline]
    #[doc(hidden)]
    pub fn apply(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Modulo => left % right,
            Self::Power => left.powf(right),
            Self::Atan2 => left.atan2(right),
            Self::MinOf => lesser(left, right),
            Self::MaxOf => greater(left, right),
            _ => self.in_lanes(Scalar(left), Scalar(right)).map_or(f64::NAN, |result| result.0),
        }
    }

    /// `None` if the operator has no vector form.
    #[inline(always)]
    fn in_lanes<V: Floats>(self, left: V, right: V) -> Option<V> {
        Some(match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            Self::Equal => V::one() & left.eq(right),
            Self::NotEqual => V::one() & !left.eq(right),
            Self::Less => V::one() & left.lt(right),
            Self::LessOrEqual => V::one() & left.le(right),
            Self::Greater => V::one() & left.gt(right),
            Self::GreaterOrEqual => V::one() & left.ge(right),
            Self::Modulo | Self::Power | Self::Atan2 | Self::MinOf | Self::MaxOf => return None,
        })
    }
}

/// How to combine two matched series.
#[derive(Clone, Copy, Debug)]
#[allow(clippy::exhaustive_structs, reason = "not a stable API")]
pub struct Binary {
    /// What to compute.
    pub operator: Operator,
    /// Whose rules apply to missing points.
    pub dialect: Dialect,
    /// A comparison keeps the points where it holds, in place of giving 0 or 1.
    pub filters: bool,
    /// A filter keeps the right value, as it does when the left is a scalar.
    pub keeps_right: bool,
    /// Stand-ins for a missing left and right point. Two missing points give none.
    pub fill: [Option<f64>; 2],
    /// The instruction set to use.
    pub backend: Backend,
}

impl Binary {
    /// Combines every point.
    pub fn apply(&self, left: Points<'_>, right: Points<'_>, mut out: PointsMut<'_>) -> Result<()> {
        expect_len("left points", out.values.len(), left.len())?;
        expect_len("right points", out.values.len(), right.len())?;
        if self.fill == [None; 2] && self.operator.in_lanes(Scalar::zero(), Scalar::zero()).is_some() {
            dispatch!(self.backend, V => vectorized!(V, self.apply_in_lanes::<V>(left, right, out)));
        } else {
            out.fill_with(|point| self.apply_once(left.get(point), right.get(point)));
        }
        Ok(())
    }

    /// Combines one point.
    #[inline]
    fn apply_once(&self, left: Option<f64>, right: Option<f64>) -> Option<f64> {
        left.or(right)?;
        let (left, right) = (left.or(self.fill[0])?, right.or(self.fill[1])?);
        let mut result = self.operator.apply(left, right);
        if self.filters {
            result = (result == 1.0).then_some(if self.keeps_right { right } else { left })?;
        }
        (self.dialect == Dialect::PromQl || !result.is_nan()).then_some(result)
    }

    #[inline(always)]
    fn apply_in_lanes<V: Lanes>(&self, left: Points<'_>, right: Points<'_>, mut out: PointsMut<'_>) {
        out.clear();
        let mut out = out.quads_from(0);
        for point in (0..left.len()).step_by(LANES) {
            let (a, b) = (V::load_padded(left.values, point, 0.0), V::load_padded(right.values, point, 0.0));
            let mut valid =
                V::from_bits((left.validity[point / WORD] & right.validity[point / WORD]) >> (point % WORD));
            let mut result = self.operator.in_lanes(a, b).unwrap_or(a);
            if self.filters {
                (valid, result) = (valid & result.eq(V::one()), if self.keeps_right { b } else { a });
            }
            out.push(result, valid & (V::mask(self.dialect == Dialect::PromQl) | !result.is_nan()));
        }
        out.finish();
    }
}
