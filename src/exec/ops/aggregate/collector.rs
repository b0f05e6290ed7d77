//! What the aggregations without an accumulator have in common.

use std::sync::Arc;

use crate::error::Result;
use crate::exec::ops::step::StepContext;
use crate::series::Matrix;

/// An aggregation that is given its input in parts. The result does not depend on where those are cut.
pub(in crate::exec) trait Collector: Send {
    /// Takes the next series.
    fn add(&mut self, step: StepContext<'_>, rows: &Arc<Matrix>) -> Result<()>;

    /// Whether it holds on to the matrices that it is given.
    fn keeps_rows(&self) -> bool {
        false
    }

    fn finish(self: Box<Self>, step: StepContext<'_>) -> Result<Matrix>;
}
