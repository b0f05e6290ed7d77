//! The results of a view that is refreshed on first read.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use windrow_kernels::Grid;

use crate::error::Result;
use crate::exec::{Context, Stitcher};
use crate::plan::NodeIndex;
use crate::series::Matrix;
use crate::sync::lock;

#[derive(Debug, Default)]
pub(super) struct ResultCache {
    /// The results at each time that was read.
    pub(super) by_time: BTreeMap<i64, CachedColumn>,
}

/// The results at one time: one point of a matrix, which neighbouring times share.
#[derive(Debug)]
pub(super) struct CachedColumn {
    pub(super) matrix: Arc<Matrix>,
    pub(super) column: usize,
}

impl ResultCache {
    pub(super) fn insert(&mut self, matrix: Matrix) {
        let matrix = Arc::new(matrix);
        for (column, time) in matrix.grid().times().enumerate() {
            self.by_time.insert(time, CachedColumn { matrix: Arc::clone(&matrix), column });
        }
    }

    pub(super) fn evict(&mut self, before_ms: i64) {
        self.by_time = self.by_time.split_off(&before_ms);
    }

    /// The node's results on `grid`. Those that are not kept yet are computed and kept.
    pub(super) fn read(
        cache: &Mutex<Self>,
        context: Context<'_>,
        node: NodeIndex,
        grid: Grid,
        compute: &dyn Fn(Grid) -> Result<Matrix>,
    ) -> Result<Matrix> {
        let missing: Vec<i64> = grid.times().filter(|time| !lock(cache).by_time.contains_key(time)).collect();
        for gap in missing.chunk_by(|earlier, later| later - earlier == grid.step()) {
            let matrix = compute(Grid::new(gap[0], gap[gap.len() - 1], grid.step())?)?;
            lock(cache).insert(matrix);
        }
        let cache = lock(cache);
        let mut stitcher = Stitcher::default();
        for (point, time) in grid.times().enumerate() {
            if let Some(CachedColumn { matrix, column }) = cache.by_time.get(&time) {
                stitcher.add(context, point, matrix, *column..column + 1)?;
            }
        }
        stitcher.finish(context, node, grid)
    }
}
