//! Reading one sample of each of four windows.
//!
//! In general each lane's sample is gathered on its own. If the windows are in *lockstep*, they hold equally
//! many samples and lie evenly apart, so that cheaper loads and fewer bounds checks will do. With three
//! samples a window and a stride of 2:
//!
//! ```text
//! offset in the span   0   1   2   3   4   5   6   7   8   9   10
//! lane 0               ·   ●───●───●
//! lane 1                           ●───●───●
//! lane 2                                   ●───●───●
//! lane 3                                           ●───●───●   ·
//! ```

use crate::simd::{LANES, Lanes, per_lane};

/// One sample of each of four windows. It may lie outside the series, and then reads as junk
/// that the formula must mask.
#[derive(Clone, Copy)]
pub(crate) struct Positions {
    pub(crate) indices: [u32; LANES],
    /// In lockstep, the first lane's sample is at this offset in the windows' [span](Lockstep::span).
    pub(super) in_span: Option<(Lockstep, usize)>,
}

impl Positions {
    #[inline(always)]
    pub(crate) fn scattered(indices: [u32; LANES]) -> Self {
        Self { indices, in_span: None }
    }

    #[inline(always)]
    pub(crate) fn next(self) -> Self {
        self.moved(1)
    }

    #[inline(always)]
    pub(crate) fn previous(self) -> Self {
        self.moved(-1)
    }

    #[inline(always)]
    fn moved(self, samples: i32) -> Self {
        Self {
            indices: per_lane(|lane| self.indices[lane].wrapping_add_signed(samples)),
            in_span: self
                .in_span
                .map(|(lockstep, offset)| (lockstep, offset.wrapping_add_signed(samples as isize))),
        }
    }

    /// The entries of `column` at these four positions, all of which must lie within it.
    #[inline(always)]
    pub(crate) fn entries<T: Copy>(self, column: &[T]) -> [T; LANES] {
        match self.in_span {
            Some((lockstep, offset)) => {
                let span = lockstep.span(column);
                per_lane(|lane| span[offset + lane * lockstep.stride as usize])
            }
            None => per_lane(|lane| column[self.indices[lane] as usize]),
        }
    }

    #[inline(always)]
    pub(super) fn read<V: Lanes, T: bytemuck::Pod>(self, column: &[T]) -> V {
        match self.in_span {
            Some((lockstep, offset)) if lockstep.stride == 1 => V::load(lockstep.span(column), offset),
            Some(_) => V::load(&self.entries(column), 0),
            None => V::gather(column, self.indices),
        }
    }
}

/// Four windows that hold equally many samples, and each lie `stride` samples after the one before.
#[derive(Clone, Copy)]
pub(super) struct Lockstep {
    /// The position of the sample before the first window.
    pub(super) before: u32,
    /// How many samples lie between a window's first and its last.
    pub(super) inner: u32,
    pub(super) stride: u32,
}

impl Lockstep {
    /// The entries of `column` from the sample before the four windows to the one after them. The compiler
    /// sees that every position lies within this span, so one bounds check serves a whole formula.
    #[inline(always)]
    fn span<T>(self, column: &[T]) -> &[T] {
        let from = self.before as usize;
        // Besides the inner samples of a window: its first and last, and a neighbour on either side.
        let len = self.inner as usize + 4 + (LANES - 1) * self.stride as usize;
        &column[from..from + len]
    }
}
