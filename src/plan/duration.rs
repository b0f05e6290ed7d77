//! Durations and times that may depend on the query's grid.

use std::fmt;

use serde::{Deserialize, Serialize};
use windrow_kernels::pointwise::Operator;

use super::wire::{Float, by_name};
use crate::error::{Error, Result, TIME_OVERFLOW};
use crate::time::{format_duration, format_seconds};

/// A window, an offset or a subquery's step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Duration {
    /// MetricsQL's `Ni`: a number of the steps in force, plus a fixed part.
    Steps { steps: Float, plus_ms: i64 },
    /// A PromQL duration expression.
    Seconds(Seconds),
    /// Milliseconds.
    #[serde(untagged)]
    Fixed(i64),
}

/// A PromQL duration expression, such as `2 * step()`, which is computed in seconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Seconds {
    Number(Float),
    Step,
    Range,
    Binary(#[serde(with = "by_name")] Operator, Box<Seconds>, Box<Seconds>),
}

impl Default for Duration {
    fn default() -> Self {
        Self::Fixed(0)
    }
}

impl Duration {
    pub(crate) const fn fixed(&self) -> Option<i64> {
        match *self {
            Self::Fixed(ms) => Some(ms),
            _ => None,
        }
    }

    /// The sum of two PromQL durations.
    pub(crate) fn plus(self, other: Self) -> Result<Self> {
        match (self, other) {
            (Self::Fixed(0), only) | (only, Self::Fixed(0)) => Ok(only),
            (Self::Fixed(a), Self::Fixed(b)) => a.checked_add(b).map(Self::Fixed).ok_or(TIME_OVERFLOW),
            (a, b) => {
                let left = Box::new(a.into_seconds()?);
                let right = Box::new(b.into_seconds()?);
                Ok(Self::Seconds(Seconds::Binary(Operator::Add, left, right)))
            }
        }
    }

    fn into_seconds(self) -> Result<Seconds> {
        match self {
            Self::Seconds(seconds) => Ok(seconds),
            _ => Ok(Seconds::Number(Float(self.resolve(0, 0)? as f64 / 1e3))),
        }
    }

    /// In milliseconds, given the query's step and length.
    pub(crate) fn resolve(&self, step_ms: i64, range_ms: i64) -> Result<i64> {
        match self {
            Self::Fixed(ms) => Ok(*ms),
            Self::Steps { steps, plus_ms } => {
                truncate(steps.0 * step_ms as f64)?.checked_add(*plus_ms).ok_or(TIME_OVERFLOW)
            }
            Self::Seconds(seconds) => {
                truncate(seconds.evaluate(step_ms as f64 / 1e3, range_ms as f64 / 1e3)? * 1e3)
            }
        }
    }
}

/// Cuts `ms` to whole milliseconds, or fails if it is out of range.
pub(crate) fn truncate(ms: f64) -> Result<i64> {
    if ms.abs() < i64::MAX as f64 {
        Ok(ms as i64)
    } else {
        Err(Error::Value(format!("{} is out of range for a duration or time", ms / 1e3)))
    }
}

impl Seconds {
    fn evaluate(&self, step: f64, range: f64) -> Result<f64> {
        match self {
            Self::Number(number) => Ok(number.0),
            Self::Step => Ok(step),
            Self::Range => Ok(range),
            Self::Binary(operator, left, right) => {
                let right = right.evaluate(step, range)?;
                if matches!(operator, Operator::Divide | Operator::Modulo) && right == 0.0 {
                    return Err(Error::Value("a duration divides by zero".to_owned()));
                }
                Ok(operator.apply(left.evaluate(step, range)?, right))
            }
        }
    }

    pub(crate) fn is_constant(&self) -> bool {
        match self {
            Self::Number(_) => true,
            Self::Step | Self::Range => false,
            Self::Binary(_, left, right) => left.is_constant() && right.is_constant(),
        }
    }
}

/// The `@` modifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum At {
    Start,
    End,
    /// Milliseconds since the epoch.
    #[serde(untagged)]
    Time(i64),
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(ms) => f.write_str(&format_duration(*ms)),
            Self::Steps { steps, plus_ms: 0 } => write!(f, "{}i", steps.0),
            Self::Steps { steps, plus_ms } => write!(f, "{}i{}", steps.0, format_duration(*plus_ms)),
            Self::Seconds(seconds) => seconds.fmt(f),
        }
    }
}

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.0.fmt(f),
            Self::Step => f.write_str("step()"),
            Self::Range => f.write_str("range()"),
            Self::Binary(operator @ (Operator::MinOf | Operator::MaxOf), left, right) => {
                write!(f, "{operator}({left}, {right})")
            }
            Self::Binary(operator, left, right) => write!(f, "({left} {operator} {right})"),
        }
    }
}

impl fmt::Display for At {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Start => f.write_str("start()"),
            Self::End => f.write_str("end()"),
            Self::Time(ms) => f.write_str(&format_seconds(*ms)),
        }
    }
}
