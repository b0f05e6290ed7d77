//! Numbers and times as people and their tools spell them.
//!
//! Where a cell can be read in two ways, a setting decides, or else another cell that can be read in only
//! one.

mod date;
mod epoch;
mod number;
mod scan;
mod time;

pub use date::DateOrder;
pub(super) use date::{in_zone, is_date};
pub use epoch::EpochUnit;
pub(super) use epoch::{BEFORE_1973_MS, EpochNumber, Instant, SECONDS_AS_MILLISECONDS};
pub use number::DecimalMark;
pub(super) use number::{NumberParser, is_missing, is_quantity};
pub(super) use scan::CellScan;
pub(super) use time::TimeParser;
