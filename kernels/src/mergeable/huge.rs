//! Windows that may overflow, where the order of operations decides the dialect's answer.

use super::prefix_counts::PrefixCounts;
use crate::asof::{Window, Windows};
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::samples::HUGE;
use crate::simd::{Lanes, inlined};

impl<'a, V: Lanes> Evaluation<'a, V> {
    /// Computes again, with `formula`, the results of the windows that hold a value beyond [`HUGE`]. The
    /// others stay as they are.
    #[inline(always)]
    pub(super) fn walk_huge(&mut self, mut formula: impl FnMut(&Window<'a>) -> f64) -> Result<()> {
        if !self.windows.samples.facts.has_huge_values() {
            return Ok(());
        }
        let huge = count_huge::<V>(self.windows, &mut self.buffers.counts)?;
        self.windows.walk_where(
            &mut self.out,
            |window, merged| merged.is_some() && huge.between(window.range.start, window.range.end) > 0,
            |window| Some(formula(window)),
        )
    }
}

#[inline(never)]
fn count_huge<'a, V: Lanes>(windows: &Windows<'_>, buffer: &'a mut Vec<u32>) -> Result<PrefixCounts<'a>> {
    PrefixCounts::new(
        windows,
        buffer,
        inlined!(|_, value: V| value.is_finite() & value.abs().gt(V::splat(HUGE))),
    )
}
