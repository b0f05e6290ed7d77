//! Getting at the input's samples, chunk by chunk.
//!
//! | The input | Where a chunk reads it |
//! |---|---|
//! | Blocks and data directories | In place: their index finds the series and times |
//! | Servers | In the store, to which the next hours are fetched just before they are needed |
//! | Files | In the store, to which they are copied in one pass, since no chunk could skip much of them |
//!
//! Input series that are the earlier output of a rule are treated apart: that rule *owns* them (see
//! `owners`). They count only before the start, where they may replace the rule's warm-up (see `history`),
//! and those samples always go to the store.

mod blocks;
mod history;
mod open;
mod owners;
mod servers;
mod settings;
mod sink;

pub(super) use blocks::{BlockInput, BlockSelection, unwrap_damage};
pub(super) use history::hand_over;
pub(super) use open::{OpenedInput, open};
pub(super) use owners::Owners;
pub(super) use servers::Servers;
pub(super) use settings::reader_settings;
pub(super) use sink::InputNeeds;
