//! Functions of one value.

use std::f64::consts::PI;

use super::calendar::DateTime;
use crate::error::{Result, expect_len};
use crate::function::Dialect;
use crate::points::{Points, PointsMut};

crate::named_enum! {
    /// A function that maps each value to another.
    pub enum Math {
        Abs = "abs",
        Acos = "acos",
        Acosh = "acosh",
        Asin = "asin",
        Asinh = "asinh",
        Atan = "atan",
        Atanh = "atanh",
        Ceil = "ceil",
        Clamp = "clamp",
        ClampMax = "clamp_max",
        ClampMin = "clamp_min",
        Cos = "cos",
        Cosh = "cosh",
        DayOfMonth = "day_of_month",
        DayOfWeek = "day_of_week",
        DayOfYear = "day_of_year",
        DaysInMonth = "days_in_month",
        Deg = "deg",
        Exp = "exp",
        Floor = "floor",
        Hour = "hour",
        Ln = "ln",
        Log10 = "log10",
        Log2 = "log2",
        Minute = "minute",
        Month = "month",
        Negate = "negate",
        Rad = "rad",
        Round = "round",
        Sgn = "sgn",
        Sin = "sin",
        Sinh = "sinh",
        Sqrt = "sqrt",
        Tan = "tan",
        Tanh = "tanh",
        Year = "year",
        BitmapAnd = "bitmap_and",
        BitmapOr = "bitmap_or",
        BitmapXor = "bitmap_xor",
    }
}

impl Math {
    /// How many numbers it takes after the value.
    #[doc(hidden)]
    pub const fn parameters(self) -> usize {
        match self {
            Self::Clamp => 2,
            Self::ClampMax | Self::ClampMin | Self::Round => 1,
            Self::BitmapAnd | Self::BitmapOr | Self::BitmapXor => 1,
            _ => 0,
        }
    }

    /// Whether it reads its value as a time, which a query may leave out.
    #[doc(hidden)]
    pub const fn is_calendar(self) -> bool {
        use Math::*;
        matches!(self, DayOfMonth | DayOfWeek | DayOfYear | DaysInMonth | Hour | Minute | Month | Year)
    }

    /// Maps one series.
    #[doc(hidden)]
    pub fn apply(
        self,
        dialect: Dialect,
        input: Points<'_>,
        parameters: &[Points<'_>],
        mut out: PointsMut<'_>,
    ) -> Result<()> {
        expect_len("parameters", self.parameters(), parameters.len())?;
        expect_len("output points", input.len(), out.values.len())?;
        let parameter = |index: usize, point: usize| {
            parameters.get(index).and_then(|row| row.get(point)).unwrap_or(f64::NAN)
        };
        out.fill_with(|point| {
            // MetricsQL's sign of a hole is 0.
            let at_hole = (self == Self::Sgn && dialect == Dialect::MetricsQl).then_some(0.0);
            let value = input.get(point).or(at_hole)?;
            let first = parameter(0, point);
            let second = parameter(1, point);
            match dialect {
                // A `clamp` whose maximum is below its minimum gives no point.
                Dialect::PromQl if self == Self::Clamp && second < first => None,
                Dialect::PromQl => Some(self.of(value, first, second)),
                Dialect::MetricsQl => {
                    Some(self.of_metricsql(value, first, second)).filter(|value| !value.is_nan())
                }
            }
        });
        Ok(())
    }

    /// The result in PromQL for a `value` and the function's `first` and `second` parameter.
    #[inline]
    fn of(self, value: f64, first: f64, second: f64) -> f64 {
        let calendar = |field: fn(DateTime) -> i64| {
            if value.is_finite() { field(DateTime::at(value as i64)) as f64 } else { f64::NAN }
        };
        match self {
            Self::Abs => value.abs(),
            Self::Acos => value.acos(),
            Self::Acosh => value.acosh(),
            Self::Asin => value.asin(),
            Self::Asinh => value.asinh(),
            Self::Atan => value.atan(),
            Self::Atanh => value.atanh(),
            Self::BitmapAnd => on_bits(value, first, |a, b| a & b),
            Self::BitmapOr => on_bits(value, first, |a, b| a | b),
            Self::BitmapXor => on_bits(value, first, |a, b| a ^ b),
            Self::Ceil => value.ceil(),
            Self::Clamp => go_max(first, go_min(second, value)),
            Self::ClampMax => go_max(f64::NEG_INFINITY, go_min(first, value)),
            Self::ClampMin => go_max(first, go_min(f64::INFINITY, value)),
            Self::Cos => value.cos(),
            Self::Cosh => value.cosh(),
            Self::DayOfMonth => calendar(|time| time.day_of_month),
            Self::DayOfWeek => calendar(|time| time.day_of_week),
            Self::DayOfYear => calendar(|time| time.day_of_year),
            Self::DaysInMonth => calendar(|time| time.days_in_month),
            Self::Deg => value * 180.0 / PI,
            Self::Exp => value.exp(),
            Self::Floor => value.floor(),
            Self::Hour => calendar(|time| time.second_of_day / 3600),
            Self::Ln => value.ln(),
            Self::Log10 => value.log10(),
            Self::Log2 => value.log2(),
            Self::Minute => calendar(|time| time.second_of_day / 60 % 60),
            Self::Month => calendar(|time| time.month),
            Self::Negate => -value,
            Self::Rad => value * PI / 180.0,
            Self::Round => (value * (1.0 / first) + 0.5).floor() / (1.0 / first),
            Self::Sgn if value == 0.0 => value,
            Self::Sgn => value.signum(),
            Self::Sin => value.sin(),
            Self::Sinh => value.sinh(),
            Self::Sqrt => value.sqrt(),
            Self::Tan => value.tan(),
            Self::Tanh => value.tanh(),
            Self::Year => calendar(|time| time.year),
        }
    }

    /// MetricsQL ignores a bound that is missing, and rounds in its own way.
    #[inline]
    fn of_metricsql(self, value: f64, first: f64, second: f64) -> f64 {
        match self {
            Self::Clamp if value > second => second,
            Self::Clamp | Self::ClampMin if value < first => first,
            Self::ClampMax if value > first => first,
            Self::Clamp | Self::ClampMin | Self::ClampMax => value,
            Self::Sgn => f64::from(value > 0.0) - f64::from(value < 0.0),
            Self::Round => round_away_from_zero(value, first),
            _ => self.of(value, first, second),
        }
    }
}

/// Combines two numbers as 64 bits each. Negative ones are in two's complement.
fn on_bits(a: f64, b: f64, combine: impl Fn(u64, u64) -> u64) -> f64 {
    let bits = |number: f64| if number < 0.0 { number as i64 as u64 } else { number as u64 };
    if a.is_nan() || b.is_nan() { f64::NAN } else { combine(bits(a), bits(b)) as f64 }
}

/// The nearest multiple of `unit`, with no more decimal places than `unit` has in twelve digits.
fn round_away_from_zero(value: f64, unit: f64) -> f64 {
    const DIGITS: i32 = 12;
    let is_whole = |scaled: f64| (scaled - scaled.round()).abs() <= scaled.abs() * 1e-12;
    let first_digit = (-unit.abs().log10().floor()).clamp(-300.0, 290.0) as i32;
    let power = |places: i32| if places < 0 { 1.0 / 10_f64.powi(-places) } else { 10_f64.powi(places) };
    let last_digit = first_digit + DIGITS - 1;
    let places = (first_digit..=last_digit).find(|&places| is_whole(unit * power(places)));
    let scale = power(places.unwrap_or(last_digit));
    let beyond = value + (unit / 2.0).copysign(value);
    ((beyond - beyond % unit) * scale).trunc() / scale
}

/// Go's `math.Max`: +∞ wins even over NaN.
pub(super) fn go_max(a: f64, b: f64) -> f64 {
    if a == f64::INFINITY || b == f64::INFINITY {
        f64::INFINITY
    } else if a.is_nan() || b.is_nan() {
        f64::NAN
    } else {
        std::cmp::max_by(a, b, f64::total_cmp)
    }
}

/// Go's `math.Min`.
pub(super) fn go_min(a: f64, b: f64) -> f64 {
    -go_max(-a, -b)
}
