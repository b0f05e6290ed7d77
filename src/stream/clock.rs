//! The time of a stream.

use windrow_kernels::TimeUnit;

/// Where the stream is in time, in milliseconds. Saved state holds it, so its fields never change.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(super) struct StreamClock {
    /// Every sample from here on is pushed.
    pub(super) start: i64,
    pub(super) lateness: i64,
    /// No further sample is accepted up to here. `None` until the watermark gets to the start.
    pub(super) closed: Option<i64>,
    /// Evaluations from here on are still answered, so retention counts back from here.
    pub(super) oldest_evaluation: i64,
    pub(super) ticks_per_ms: i64,
}

impl StreamClock {
    pub(super) fn unit(&self) -> TimeUnit {
        [TimeUnit::Microseconds, TimeUnit::Nanoseconds]
            .into_iter()
            .find(|unit| unit.per_millisecond() == self.ticks_per_ms)
            .unwrap_or_default()
    }

    pub(super) fn ticks(&self, ms: i64) -> i64 {
        ms.saturating_mul(self.ticks_per_ms)
    }

    /// The last tick that is late.
    pub(super) fn closed_ticks(&self) -> i64 {
        self.closed.map_or(self.ticks(self.start).saturating_sub(1), |closed| self.ticks(closed))
    }

    /// The oldest time that something with this retention still holds. `None` keeps everything.
    pub(super) fn horizon(&self, retention: Option<i64>) -> i64 {
        retention.map_or(i64::MIN, |retention| self.oldest_evaluation.saturating_sub(retention))
    }
}
