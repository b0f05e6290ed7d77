//! Applying an operator to the points of two series.

use windrow_kernels::{Points, PointsMut, pointwise};

use crate::error::{Error, Result};
use crate::plan::Check;

/// How the points of two matched series are combined.
#[derive(Clone, Copy)]
pub(super) struct Combiner {
    pub(super) kernel: pointwise::Binary,
    pub(super) check: Option<Check>,
}

impl Combiner {
    pub(super) fn apply(&self, left: Points<'_>, right: Points<'_>, mut out: PointsMut<'_>) -> Result<()> {
        self.kernel.apply(left, right, out.reborrow())?;
        let Some(check) = self.check else {
            return Ok(());
        };
        let fails = |&(point, result): &(usize, f64)| {
            let is_finite =
                [left.get(point), right.get(point), Some(result)].into_iter().flatten().all(f64::is_finite);
            !is_finite || (check == Check::Normal && !result.is_normal())
        };
        match out.as_points().present().find(fails) {
            Some((_, result)) => Err(Error::Value(format!(
                "the plan's checked `{}` met a value out of range, and gave {result}",
                self.kernel.operator
            ))),
            None => Ok(()),
        }
    }
}
