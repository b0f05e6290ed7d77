//! Numbers and times as people and their tools spell them.
//!
//! A cell that has two readings is settled by a setting, or by another cell that has only one.

mod date;
mod epoch;
mod number;
mod time;

pub use date::DateOrder;
pub(super) use date::{in_zone, is_date};
pub use epoch::EpochUnit;
pub(super) use epoch::{BEFORE_1973_MS, Count, Instant, SECONDS_AS_MILLISECONDS};
pub use number::DecimalMark;
pub(super) use number::{Numbers, is_missing, is_quantity};
pub(super) use time::Times;

/// Shows a visitor the cells that are spelled alike, in order, until it returns true.
pub(super) type Survey<'a> = &'a (dyn Fn(&mut dyn FnMut(&str) -> bool) + Sync);

/// What the first cell that proves anything proves.
fn first_proof<T>(survey: Survey<'_>, proves: impl Fn(&str) -> Option<T>) -> Option<T> {
    let mut proof = None;
    survey(&mut |cell| {
        proof = proves(cell.trim());
        proof.is_some()
    });
    proof
}
