//! The points at which a [shared subquery](super::shared_subquery) may differ from their own instant queries.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, Ordering};

use windrow_kernels::Grid;

/// The subquery within the instant query of one point.
pub(super) struct InnerQuery {
    pub(super) grid: Grid,
    /// The times of those of its points that the outer rollup reads.
    pub(super) read: RangeInclusive<i64>,
}

/// Marks the outer points that the shared query may answer wrongly, and which must run by themselves.
pub(super) struct Doubts {
    /// The inner query of each point of the outer grid.
    pub(super) queries: Vec<InnerQuery>,
    marks: Vec<AtomicBool>,
    all: AtomicBool,
}

impl Doubts {
    pub(super) fn new(queries: Vec<InnerQuery>) -> Self {
        Self {
            marks: queries.iter().map(|_| AtomicBool::new(false)).collect(),
            queries,
            all: AtomicBool::new(false),
        }
    }

    pub(super) fn mark(&self, point: usize) {
        self.marks[point].store(true, Ordering::Relaxed);
    }

    pub(super) fn mark_all(&self) {
        self.all.store(true, Ordering::Relaxed);
    }

    pub(super) fn has(&self, point: usize) -> bool {
        self.all.load(Ordering::Relaxed) || self.marks[point].load(Ordering::Relaxed)
    }
}
