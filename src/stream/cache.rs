//! The results of a view that is refreshed on first read.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use windrow_kernels::Grid;

use crate::error::Result;
use crate::exec::{Context, Stitcher};
use crate::series::Matrix;
use crate::sync::lock;

/// For each time that was read: the matrix that holds it, and its point there.
#[derive(Debug, Default)]
pub(super) struct Cache(pub(super) BTreeMap<i64, (Arc<Matrix>, usize)>);

impl Cache {
    pub(super) fn insert(&mut self, matrix: Matrix) {
        let matrix = Arc::new(matrix);
        self.0.extend(
            matrix.grid().times().enumerate().map(|(point, time)| (time, (Arc::clone(&matrix), point))),
        );
    }

    pub(super) fn evict(&mut self, before_ms: i64) {
        self.0 = self.0.split_off(&before_ms);
    }

    /// The node's results on `grid`. Those that are not kept yet are computed and kept.
    pub(super) fn read(
        cache: &Mutex<Self>,
        context: Context<'_>,
        node: usize,
        grid: Grid,
        compute: &dyn Fn(Grid) -> Result<Matrix>,
    ) -> Result<Matrix> {
        let missing: Vec<i64> = grid.times().filter(|time| !lock(cache).0.contains_key(time)).collect();
        for stretch in missing.chunk_by(|earlier, later| later - earlier == grid.step()) {
            let matrix = compute(Grid::new(stretch[0], stretch[stretch.len() - 1], grid.step())?)?;
            lock(cache).insert(matrix);
        }
        let cache = lock(cache);
        let mut stitcher = Stitcher::default();
        for (point, time) in grid.times().enumerate() {
            if let Some((matrix, column)) = cache.0.get(&time) {
                stitcher.add(context, point, matrix, *column..column + 1)?;
            }
        }
        stitcher.finish(context, node, grid)
    }
}
