//! Alerting rules: from the series that an expression returns to alerts that are pending or firing.
//!
//! With `for: 2m` and `keep_firing_for: 2m`, evaluated every minute:
//!
//! ```text
//! returned   ·  x  ·  x  x  x  ·  x  ·  ·  ·
//! state      ·  P  ·  P  P  F  F  F  F  F  ·
//! ```
//!
//! An alert remembers when it became pending, however long ago. So its rule is evaluated in time order from
//! the backfill's start, also by a run that writes only later chunks.

mod identity;
mod timeline;
mod tracker;

pub use timeline::AlertSummary;
pub(super) use timeline::{alerts_of, timeline};
pub(super) use tracker::AlertTracker;
