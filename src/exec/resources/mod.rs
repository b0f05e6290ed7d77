//! What a run works with: threads, a memory budget, and memory that is used again.

mod budget;
mod pool;
mod workers;

pub(super) use budget::{Account, Budget};
pub(super) use pool::{Copies, Rows, Worker};
pub(super) use workers::MOST_TASK_WORK;
pub(crate) use workers::Workers;
