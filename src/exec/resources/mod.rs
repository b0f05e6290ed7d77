//! What a run works with: threads, a memory budget, and memory that is used again.

mod budget;
mod pool;
mod rows;
mod workers;

pub(super) use budget::{Account, Budget};
pub(super) use pool::{Copies, Worker};
pub(super) use rows::Rows;
pub(super) use workers::MOST_TASK_WORK;
pub(crate) use workers::Workers;
