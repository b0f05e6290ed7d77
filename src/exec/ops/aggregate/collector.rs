//! What the aggregations without an accumulator have in common.

use std::sync::Arc;

use crate::error::Result;
use crate::exec::ops::task::TaskContext;
use crate::series::Matrix;

/// An aggregation that is given its input in batches. The result does not depend on where they are cut.
pub(in crate::exec) trait Collector: Send {
    /// Takes the next series.
    fn add(&mut self, task: TaskContext<'_>, rows: &Arc<Matrix>) -> Result<()>;

    /// Whether it holds on to the matrices that it is given.
    fn keeps_rows(&self) -> bool {
        false
    }

    fn finish(self: Box<Self>, task: TaskContext<'_>) -> Result<Matrix>;
}
