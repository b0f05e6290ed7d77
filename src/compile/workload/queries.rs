//! A workload as its author describes it: the queries, and when each is asked.

use windrow_kernels::Dialect;

use crate::error::{Error, Result};

const DEFAULT_SCRAPE_INTERVAL_MS: i64 = 15_000;

/// Queries that will be run, and whether raw data is kept for them.
#[derive(Clone, Debug)]
#[must_use]
pub struct Workload {
    pub(super) dialect: Dialect,
    pub(super) keeps_raw_data: bool,
    pub(super) scrape_interval_ms: i64,
    pub(super) queries: Vec<Query>,
}

/// One query of a [`Workload`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Query {
    pub(super) text: String,
    pub(super) every_ms: Option<i64>,
    pub(super) phase_ms: i64,
    pub(super) error: Option<f64>,
}

impl Query {
    /// A query that may be asked at any time, and so needs raw data.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), every_ms: None, phase_ms: 0, error: None }
    }

    /// It is asked only at the multiples of `every_ms` from the epoch, plus the phase.
    pub fn every_ms(self, every_ms: i64) -> Self {
        Self { every_ms: Some(every_ms), ..self }
    }

    /// Shifts the times of [`every_ms`](Self::every_ms).
    pub fn phase_ms(self, phase_ms: i64) -> Self {
        Self { phase_ms, ..self }
    }

    /// Its quantiles over time may be off by this share of their value.
    pub fn error(self, error: f64) -> Self {
        Self { error: Some(error), ..self }
    }

    /// The greatest duration that divides every time that it is asked.
    pub(super) fn divisor_ms(&self) -> Option<i64> {
        self.every_ms.map(|every| gcd(every, self.phase_ms))
    }

    pub(super) fn check(&self) -> Result<(), &'static str> {
        match *self {
            Self { every_ms: Some(..=0), .. } => Err("`every` must be positive"),
            Self { every_ms: None, phase_ms, .. } if phase_ms != 0 => Err("`phase` needs `every`"),
            Self { error: Some(error), .. } if !(1e-6..1.0).contains(&error) => {
                Err("`error` must be at least 0.000001 and below 1")
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.saturating_abs() } else { gcd(b, a.wrapping_rem(b)) }
}

impl Workload {
    /// No queries yet. Raw data is kept, and scrapes are taken to be 15 s apart.
    pub fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            keeps_raw_data: true,
            scrape_interval_ms: DEFAULT_SCRAPE_INTERVAL_MS,
            queries: Vec::new(),
        }
    }

    /// Without raw data, every query must be answerable from panes.
    pub fn keep_raw_data(self, keeps_raw_data: bool) -> Self {
        Self { keeps_raw_data, ..self }
    }

    /// How far apart samples usually are. It affects only costs, never answers.
    pub fn scrape_interval_ms(self, scrape_interval_ms: i64) -> Self {
        Self { scrape_interval_ms: scrape_interval_ms.max(1), ..self }
    }

    /// Adds a query.
    pub fn query(mut self, query: Query) -> Self {
        self.queries.push(query);
        self
    }
}

pub(super) fn refused(query: usize, reason: impl std::fmt::Display) -> Error {
    Error::Workload { query, reason: reason.to_string() }
}
