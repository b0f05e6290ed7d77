//! How recent a block may be before it makes Prometheus lose data.

use crate::time::format_time;

/// Prometheus's head, which only its log can restore, holds up to this much time.
const HEAD_MS: i64 = 3 * 3_600_000;

/// Why blocks that end at `end_ms` are a danger, if they are, and the latest time that is safe.
pub(super) fn danger_to_head(end_ms: i64) -> Option<(String, String)> {
    let safe_ms = (jiff::Timestamp::now().as_millisecond() - HEAD_MS) / 60_000 * 60_000;
    (end_ms > safe_ms).then(|| {
        let danger = format!(
            "it ends at {}, less than three hours ago or in the future. Its blocks would overlap the head block, and \
             at the next restart Prometheus would drop the samples of ALL series that only its head has, up to that time",
            format_time(end_ms)
        );
        (danger, format_time(safe_ms))
    })
}
