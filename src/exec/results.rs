//! The results of the steps that are done and still needed.

use std::sync::Arc;

use super::resources::Account;
use crate::series::Matrix;

/// By the position of its step: each result that a later action, or the answer, has yet to take.
pub(super) struct Results<'a>(Vec<Option<Held<'a>>>);

struct Held<'a> {
    matrix: Arc<Matrix>,
    uses_left: usize,
    /// Counts the matrix for as long as it is here.
    _memory: Account<'a>,
}

impl<'a> Results<'a> {
    pub(super) fn new(steps: usize) -> Self {
        Self(std::iter::repeat_with(|| None).take(steps).collect())
    }

    /// The result of `step`, without using up one of its uses.
    pub(super) fn get(&self, step: usize) -> &Arc<Matrix> {
        &self.0[step].as_ref().expect("the schedule puts a step after its inputs").matrix
    }

    /// Takes one use of a result. With the last, the matrix and its bytes pass to the `taker`.
    pub(super) fn take(&mut self, step: usize, taker: &Account<'_>) -> Arc<Matrix> {
        let matrix = Arc::clone(self.get(step));
        match &mut self.0[step] {
            Some(held) if held.uses_left > 1 => held.uses_left -= 1,
            last => {
                *last = None;
                taker.hold(matrix.bytes());
            }
        }
        matrix
    }

    /// Keeps a result until it has been taken `uses` times, and counts it in `memory` meanwhile.
    pub(super) fn put(&mut self, step: usize, matrix: Matrix, uses: usize, memory: Account<'a>) {
        if uses > 0 {
            memory.hold(matrix.bytes());
            self.0[step] = Some(Held { matrix: Arc::new(matrix), uses_left: uses, _memory: memory });
        }
    }
}
