//! What one [`QueryExec`](super::QueryExec) does. This is all that is sent to an executor, beside the call.

use serde::{Deserialize, Serialize};
use windrow::TimeUnit;
use windrow::host::TimeShards;

use super::reading::Reading;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Spec {
    pub(in crate::query) stage: Stage,
    /// What each child gives, if the stage reads the query's scans.
    pub(in crate::query) inputs: Vec<Input>,
    pub(in crate::query) ticks_per_ms: i64,
    /// Which columns of the result are wanted.
    pub(in crate::query) columns: Vec<usize>,
}

impl Spec {
    /// The unit of the table's timestamps.
    pub(super) fn unit(&self) -> TimeUnit {
        let mut finer = [TimeUnit::Microseconds, TimeUnit::Nanoseconds].into_iter();
        finer.find(|unit| unit.per_millisecond() == self.ticks_per_ms).unwrap_or(TimeUnit::Milliseconds)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::query) enum Stage {
    /// From all series to the result.
    Whole,
    /// From the whole series of one partition to a report. Unless a shuffle has made them whole, the report
    /// lists them, so that one that is in two partitions can be found.
    Partial { is_shuffled: bool },
    /// From one partition's period to a report, and to pieces of the series near its edges.
    Shard(TimeShards),
    /// From those pieces to a report. It passes the shards' reports on.
    Edges(TimeShards),
    /// From all reports to the result.
    Finish(Option<TimeShards>),
}

impl Stage {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Whole => "whole",
            Self::Partial { .. } => "partial",
            Self::Shard(_) => "shard",
            Self::Edges(_) => "edges",
            Self::Finish(_) => "finish",
        }
    }

    /// Whether it gives the result, in one partition.
    pub(super) fn is_last(&self) -> bool {
        matches!(self, Self::Whole | Self::Finish(_))
    }
}

/// The series of one of the query's scans.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::query) enum Input {
    /// Rows of the table, ordered by series.
    Rows(Reading),
    /// Pieces, ordered by key.
    Pieces { scan: usize },
}

impl Input {
    pub(super) fn scan(&self) -> usize {
        match self {
            Self::Rows(reading) => reading.scan,
            Self::Pieces { scan } => *scan,
        }
    }
}
