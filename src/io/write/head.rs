//! How recent a block may be before it makes Prometheus lose data.

use crate::time::format_time;

/// Prometheus's head, which only its log can restore, holds up to this much time.
const HEAD_MS: i64 = 3 * 3_600_000;

const MINUTE_MS: i64 = 60_000;

/// The words for a warning about blocks that are too recent.
pub(super) struct HeadDanger {
    /// What would happen.
    pub(super) danger: String,
    /// The latest whole minute at which they may end.
    pub(super) safe_end: String,
}

/// `None` if blocks that end at `end_ms` are safe.
pub(super) fn danger_to_head(end_ms: i64) -> Option<HeadDanger> {
    let safe_ms = jiff::Timestamp::now().as_millisecond() - HEAD_MS;
    if end_ms <= safe_ms {
        return None;
    }
    let danger = format!(
        "it ends at {}, less than three hours ago or in the future. Its blocks would overlap the head \
         block, and at the next restart Prometheus would drop the samples of ALL series that only its head \
         has, up to that time",
        format_time(end_ms)
    );
    Some(HeadDanger { danger, safe_end: format_time(safe_ms / MINUTE_MS * MINUTE_MS) })
}
