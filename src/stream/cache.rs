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
        context: &Context<'_>,
        node: usize,
        grid: Grid,
    ) -> Result<Matrix> {
        let missing: Vec<i64> = grid.times().filter(|time| !lock(cache).0.contains_key(time)).collect();
        for stretch in missing.chunk_by(|earlier, later| later - earlier == grid.step()) {
            let stretch = Grid::new(stretch[0], stretch[stretch.len() - 1], grid.step())?;
            context
                .evaluate(&[node], stretch, Some(node))?
                .into_iter()
                .for_each(|matrix| lock(cache).insert(matrix));
        }
        let (cache, mut stitcher) = (lock(cache), Stitcher::default());
        for (point, time) in grid.times().enumerate() {
            cache
                .0
                .get(&time)
                .map_or(Ok(()), |(matrix, column)| stitcher.add(context, point, matrix, *column))?;
        }
        stitcher.finish(context, node, grid)
    }
}
