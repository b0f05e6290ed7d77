//! Numbers and times as people and their tools spell them.
//!
//! A cell that has two readings is settled by a setting, or by another cell that has only one.

mod date;
mod epoch;
mod number;
mod survey;
mod time;

pub use date::DateOrder;
pub(super) use date::{in_zone, is_date};
pub use epoch::EpochUnit;
pub(super) use epoch::{BEFORE_1973_MS, Count, Instant, SECONDS_AS_MILLISECONDS};
pub use number::DecimalMark;
pub(super) use number::{Numbers, is_missing, is_quantity};
pub(super) use survey::Survey;
pub(super) use time::Times;
