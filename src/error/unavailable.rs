//! Why stored data cannot answer for a time.

use std::fmt;

use crate::time::{format_duration, format_time};

/// A read that would need something that is not stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unavailable {
    /// The id of the pane chain or scan.
    pub node: usize,
    /// The width of the chain's panes. `None` for raw samples.
    pub pane_ms: Option<i64>,
    /// The start or end of a window that cannot be read.
    pub time_ms: i64,
    /// Why not.
    pub reason: Reason,
}

/// See [`Unavailable`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// The time lies inside a pane.
    OffBoundary,
    /// Samples up to that time may still arrive.
    NotClosed,
    /// The time is before the stream's start.
    NeverBuilt,
    /// The time is older than the retention.
    Evicted,
}

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stored = match self.pane_ms {
            Some(width) => format!("panes of {}", format_duration(width)),
            None => "raw samples".to_owned(),
        };
        let reason = match self.reason {
            Reason::OffBoundary => "that is not a boundary of its panes",
            Reason::NotClosed => "the watermark has not closed that time yet",
            Reason::NeverBuilt => "that is before the stream started",
            Reason::Evicted => "that has been evicted",
        };
        write!(f, "node {} ({stored}) cannot be read at {}: {reason}", self.node, format_time(self.time_ms))
    }
}

impl std::error::Error for Unavailable {}
