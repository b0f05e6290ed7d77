//! The results of the tasks that are done and still needed.

use std::sync::Arc;

use super::resources::MemoryAccount;
use crate::plan::lower::{ByTask, Schedule, Task, TaskId};
use crate::series::Matrix;

/// The results that a later action, or the answer, has yet to take.
pub(super) struct Results<'a> {
    held: ByTask<Option<HeldResult<'a>>>,
}

struct HeldResult<'a> {
    matrix: Arc<Matrix>,
    uses_left: usize,
    /// Counts the matrix for as long as it is here.
    _memory: MemoryAccount<'a>,
}

impl<'a> Results<'a> {
    pub(super) fn new(schedule: &Schedule) -> Self {
        Self { held: schedule.tasks.map(|_| None) }
    }

    /// The result of `task`, without using up one of its uses.
    pub(super) fn get(&self, task: TaskId) -> &Arc<Matrix> {
        &self.held[task].as_ref().expect("the schedule puts a task after its inputs").matrix
    }

    /// Takes one use of a result. With the last use, the matrix and its bytes pass to the `taker`.
    pub(super) fn take(&mut self, task: TaskId, taker: &MemoryAccount<'_>) -> Arc<Matrix> {
        let matrix = Arc::clone(self.get(task));
        match &mut self.held[task] {
            Some(held) if held.uses_left > 1 => held.uses_left -= 1,
            last => {
                *last = None;
                taker.hold(matrix.bytes());
            }
        }
        matrix
    }

    /// Keeps the result of `task` until all its uses have taken it, and counts it in `memory` meanwhile.
    pub(super) fn put(&mut self, task: &Task, matrix: Matrix, memory: MemoryAccount<'a>) {
        if task.uses > 0 {
            memory.hold(matrix.bytes());
            let held = HeldResult { matrix: Arc::new(matrix), uses_left: task.uses, _memory: memory };
            self.held[task.id] = Some(held);
        }
    }
}
