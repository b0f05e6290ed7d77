//! The constant arguments of SQL functions, and the values of options.

use std::fmt;

use windrow_kernels::Grid;

use crate::error::{Error, Result};
use crate::limits::{self, MAX_POINTS};
use crate::time::{format_duration, format_time, parse_duration, parse_time};

const DAY_MS: i64 = 86_400_000;
const NANOSECONDS_PER_MS: i64 = 1_000_000;

/// A constant of SQL, whatever the host calls its type.
#[derive(Clone, Debug, PartialEq)]
pub enum Constant {
    /// SQL's `NULL`.
    Null,
    /// True or false.
    Boolean(bool),
    /// As a time or a duration, it counts milliseconds.
    Integer(i64),
    /// Any other number.
    Number(f64),
    /// A string.
    Text(String),
    /// A timestamp or a date, rounded down to milliseconds.
    TimeMs(i64),
    /// An interval of whole milliseconds, without months.
    DurationMs(i64),
    /// What no function takes, as an error would describe it.
    Other(String),
}

impl Constant {
    /// A date, in days since 1970.
    pub fn date(days: i32) -> Self {
        Self::TimeMs(i64::from(days) * DAY_MS)
    }

    /// An interval, in the three parts that SQL keeps.
    pub fn interval(months: i32, days: i32, nanoseconds: i128) -> Self {
        let per_ms = i128::from(NANOSECONDS_PER_MS);
        match i64::try_from(i128::from(days) * i128::from(DAY_MS) + nanoseconds / per_ms) {
            _ if months != 0 => Self::Other("an interval of months".to_owned()),
            Ok(ms) if nanoseconds % per_ms == 0 => Self::DurationMs(ms),
            _ => Self::Other("an interval that is not whole milliseconds".to_owned()),
        }
    }

    /// The string that the argument called `name` must be.
    ///
    /// # Errors
    ///
    /// If it is none.
    pub fn text(&self, name: &str) -> Result<&str> {
        match self {
            Self::Text(text) => Ok(text),
            _ => Err(self.refuse(name, "a string")),
        }
    }

    /// The number that the argument called `name` must be.
    ///
    /// # Errors
    ///
    /// If it is none.
    pub fn number(&self, name: &str) -> Result<f64> {
        match *self {
            Self::Integer(number) => Ok(number as f64),
            Self::Number(number) => Ok(number),
            _ => Err(self.refuse(name, "a number")),
        }
    }

    /// The time that the argument called `name` must be.
    ///
    /// # Errors
    ///
    /// If it is none.
    pub fn time_ms(&self, name: &str) -> Result<i64> {
        match self {
            Self::TimeMs(ms) | Self::Integer(ms) => Ok(*ms),
            // SQL and Python both spell a time without its zone, which is then UTC.
            Self::Text(text) => {
                (parse_time(text).or_else(|| parse_time(&format!("{text}Z")))).ok_or_else(|| {
                    self.refuse(name, "a time such as '2025-01-31T12:00:00Z', in whole milliseconds")
                })
            }
            _ => {
                Err(self
                    .refuse(name, "a timestamp, a string such as '2025-01-31T12:00:00Z', or milliseconds"))
            }
        }
    }

    /// The duration that the argument called `name` must be.
    ///
    /// # Errors
    ///
    /// If it is none.
    pub fn duration_ms(&self, name: &str) -> Result<i64> {
        match self {
            Self::DurationMs(ms) | Self::Integer(ms) => Ok(*ms),
            Self::Text(text) => parse_duration(text).ok_or_else(|| {
                self.refuse(name, "a duration such as '30s', '5m' or '1h30m', in whole milliseconds")
            }),
            _ => Err(self.refuse(name, "an interval without months, a string such as '5m', or milliseconds")),
        }
    }

    /// The truth value that the argument called `name` must be.
    ///
    /// # Errors
    ///
    /// If it is none.
    pub fn boolean(&self, name: &str) -> Result<bool> {
        match *self {
            Self::Boolean(truth) => Ok(truth),
            _ => Err(self.refuse(name, "true or false")),
        }
    }

    /// The size that the argument called `name` must be.
    ///
    /// # Errors
    ///
    /// If it is none.
    pub fn bytes(&self, name: &str) -> Result<usize> {
        let bytes = self.number(name).ok().filter(|&bytes| bytes >= 1.0);
        bytes.map(|bytes| bytes as usize).ok_or_else(|| self.refuse(name, "a number of bytes"))
    }

    /// The one of the `choices` that the argument called `name` must spell.
    ///
    /// # Errors
    ///
    /// If it spells none.
    pub fn one_of<T: Copy>(&self, name: &str, choices: &[T], spell: fn(T) -> &'static str) -> Result<T> {
        let text = self.text(name).ok();
        choices.iter().copied().find(|&choice| Some(spell(choice)) == text).ok_or_else(|| {
            let spellings: Vec<_> = choices.iter().map(|&choice| format!("'{}'", spell(choice))).collect();
            self.refuse(name, &format!("one of {}", spellings.join(", ")))
        })
    }

    fn refuse(&self, name: &str, expected: &str) -> Error {
        Error::Argument(format!("the {name} must be {expected}, not {self}"))
    }
}

impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Boolean(truth) => write!(f, "{truth}"),
            Self::Integer(number) => write!(f, "{number}"),
            Self::Number(number) => write!(f, "{number:?}"),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::TimeMs(ms) => write!(f, "the time {}", format_time(*ms)),
            Self::DurationMs(ms) => write!(f, "the interval {}", format_duration(*ms)),
            Self::Other(description) => f.write_str(description),
        }
    }
}

/// The grid of a query, in milliseconds.
///
/// # Errors
///
/// If an argument is of the wrong kind, the end is before the start, the step is not positive, or there are
/// too many points.
pub fn query_grid(start: &Constant, end: &Constant, step: &Constant) -> Result<Grid> {
    let grid = Grid::new(start.time_ms("start")?, end.time_ms("end")?, step.duration_ms("step")?)?;
    limits::check("points", grid.points(), MAX_POINTS)?;
    Ok(grid)
}
