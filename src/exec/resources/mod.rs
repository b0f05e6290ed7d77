//! What a run works with: threads, a memory budget, and memory that is used again.

mod budget;
mod pool;
mod rows;
mod workers;

pub(super) use budget::{MemoryAccount, MemoryBudget};
pub(super) use pool::{SeriesBuffers, Worker};
pub(super) use rows::RowBuffers;
pub(super) use workers::MAX_MORSEL_WORK;
pub(crate) use workers::Workers;
