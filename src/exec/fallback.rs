//! The points at which a [shared subquery](super::shared_subquery) falls back to their own instant queries.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, Ordering};

use windrow_kernels::Grid;

/// The subquery within the instant query of one point.
pub(super) struct InnerQuery {
    pub(super) grid: Grid,
    /// The times of the inner points that the outer rollup reads.
    pub(super) times_read: RangeInclusive<i64>,
}

/// The outer points that the shared query may answer wrongly, and which must run by themselves.
pub(super) struct FallbackPoints {
    /// The inner query of each point of the outer grid.
    pub(super) queries: Vec<InnerQuery>,
    has_point: Vec<AtomicBool>,
    has_all: AtomicBool,
}

impl FallbackPoints {
    pub(super) fn new(queries: Vec<InnerQuery>) -> Self {
        Self {
            has_point: queries.iter().map(|_| AtomicBool::new(false)).collect(),
            queries,
            has_all: AtomicBool::new(false),
        }
    }

    pub(super) fn insert(&self, point: usize) {
        self.has_point[point].store(true, Ordering::Relaxed);
    }

    pub(super) fn insert_all(&self) {
        self.has_all.store(true, Ordering::Relaxed);
    }

    pub(super) fn has(&self, point: usize) -> bool {
        self.has_all.load(Ordering::Relaxed) || self.has_point[point].load(Ordering::Relaxed)
    }
}
