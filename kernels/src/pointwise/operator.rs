//! Arithmetic and comparisons between two series.

use super::math::{go_max, go_min};
use crate::error::{Result, expect_len};
use crate::function::Dialect;
use crate::points::{Points, PointsMut, WORD, low_bits, nan_bits};
use crate::simd::{Backend, Mask, Numbers, Scalar, Vector, dispatch_widest};

crate::named_enum! {
    /// An operator that combines two values.
    pub enum Operator {
        Add = "+",
        Subtract = "-",
        Multiply = "*",
        Divide = "/",
        Modulo = "%",
        Power = "^",
        Atan2 = "atan2",
        MinOf = "min_of",
        MaxOf = "max_of",
        Equal = "==",
        NotEqual = "!=",
        Less = "<",
        LessOrEqual = "<=",
        Greater = ">",
        GreaterOrEqual = ">=",
        TrimUpper = "</",
        TrimLower = ">/",
    }
}

impl Operator {
    /// Whether it is one of the six comparisons.
    pub const fn is_comparison(self) -> bool {
        use Operator::*;
        matches!(self, Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual)
    }

    /// Whether it is `</` or `>/`, which cut off a part of a native histogram and give nothing for a float.
    #[doc(hidden)]
    pub const fn is_trim(self) -> bool {
        matches!(self, Self::TrimUpper | Self::TrimLower)
    }

    /// The result for two values; 0 or 1 for a comparison.
    #[inline]
    #[doc(hidden)]
    pub fn apply(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Modulo => left % right,
            Self::Power => left.powf(right),
            Self::Atan2 => left.atan2(right),
            Self::MinOf => go_min(left, right),
            Self::MaxOf => go_max(left, right),
            _ => self.in_lanes(Scalar(left), Scalar(right)).map_or(f64::NAN, |result| result.0),
        }
    }

    #[inline]
    fn has_vector_form(self) -> bool {
        self.in_lanes(Scalar::zero(), Scalar::zero()).is_some()
    }

    /// `None` if the operator has no vector form.
    #[inline(always)]
    fn in_lanes<V: Numbers>(self, left: V, right: V) -> Option<V> {
        Some(match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            Self::Equal => V::one().keep(left.eq(right)),
            Self::NotEqual => V::one().keep(!left.eq(right)),
            Self::Less => V::one().keep(left.lt(right)),
            Self::LessOrEqual => V::one().keep(left.le(right)),
            Self::Greater => V::one().keep(left.gt(right)),
            Self::GreaterOrEqual => V::one().keep(left.ge(right)),
            Self::Modulo | Self::Power | Self::Atan2 | Self::MinOf | Self::MaxOf => return None,
            Self::TrimUpper | Self::TrimLower => return None,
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
    /// The values to use for a missing left and right point. Two missing points give none.
    pub fill: [Option<f64>; 2],
    /// The instruction set to use.
    pub backend: Backend,
}

impl Binary {
    /// Combines `left` and `right` at every point, and writes the results to `out`.
    ///
    /// # Errors
    ///
    /// [`Error::Length`](crate::Error::Length) unless all three have the same length.
    pub fn apply(&self, left: Points<'_>, right: Points<'_>, mut out: PointsMut<'_>) -> Result<()> {
        expect_len("left points", out.values.len(), left.len())?;
        expect_len("right points", out.values.len(), right.len())?;
        if self.operator.is_trim() {
            out.clear();
        } else if self.fill == [None; 2] && self.operator.has_vector_form() {
            // Each operator gets a loop of its own, which has no branch on it.
            macro_rules! loops {
                ($($name:ident)*) => {
                    match self.operator {
                        $(Operator::$name => dispatch_widest!(self.backend, V => {
                            Self { operator: Operator::$name, ..*self }.apply_in_lanes::<V>(left, right, out)
                        }),)*
                        Operator::Modulo | Operator::Power | Operator::Atan2 => {}
                        Operator::MinOf | Operator::MaxOf => {}
                        Operator::TrimUpper | Operator::TrimLower => {}
                    }
                };
            }
            loops!(Add Subtract Multiply Divide Equal NotEqual Less LessOrEqual Greater GreaterOrEqual);
        } else {
            out.fill_with(|point| self.apply_once(left.get(point), right.get(point)));
        }
        Ok(())
    }

    /// Combines one point.
    #[inline]
    fn apply_once(&self, left: Option<f64>, right: Option<f64>) -> Option<f64> {
        if left.is_none() && right.is_none() {
            return None;
        }
        let [left_fill, right_fill] = self.fill;
        let left = left.or(left_fill)?;
        let right = right.or(right_fill)?;
        let mut result = self.operator.apply(left, right);
        if self.filters {
            if result != 1.0 {
                return None;
            }
            result = if self.keeps_right { right } else { left };
        }
        (self.dialect == Dialect::PromQl || !result.is_nan()).then_some(result)
    }

    #[inline(always)]
    fn apply_in_lanes<V: Vector>(self, left: Points<'_>, right: Points<'_>, out: PointsMut<'_>) {
        let inputs = left.values.chunks(WORD).zip(right.values.chunks(WORD));
        let validity = left.validity.iter().zip(right.validity).zip(out.validity);
        for (((left, right), results), ((left_valid, right_valid), valid)) in
            inputs.zip(out.values.chunks_mut(WORD)).zip(validity)
        {
            *valid = left_valid & right_valid & low_bits(results.len());
            if *valid == 0 {
                continue;
            }
            // A length that the compiler knows spares the loop its bounds checks.
            *valid &= if results.len() == WORD {
                self.apply_to_word::<V>(&left[..WORD], &right[..WORD], &mut results[..WORD])
            } else {
                self.apply_to_word::<V>(left, right, results)
            };
            if self.dialect != Dialect::PromQl {
                *valid &= !nan_bits::<V>(results);
            }
        }
    }

    /// Combines up to a word of points, and returns a bit for each result that a filter keeps.
    #[inline(always)]
    fn apply_to_word<V: Vector>(self, left: &[f64], right: &[f64], results: &mut [f64]) -> u64 {
        let filters = self.filters && self.operator.is_comparison();
        let mut kept = 0;
        for at in (0..results.len()).step_by(V::WIDTH) {
            let a = V::load_padded(left, at, 0.0);
            let b = V::load_padded(right, at, 0.0);
            let mut result = self.operator.in_lanes(a, b).unwrap_or(a);
            let mut is_kept = V::mask(true);
            if filters {
                is_kept = result.eq(V::one());
                result = if self.keeps_right { b } else { a };
            }
            result.store_clipped(results, at);
            kept |= u64::from(is_kept.bits()) << at;
        }
        kept
    }
}
