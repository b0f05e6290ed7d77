//! Windows that the host has found itself.

use super::Rollup;
use crate::asof::WindowEdges;
use crate::error::{Error, Result, expect_len};
use crate::rank::rank;

/// An `(offset, length)` per grid point, known to be the samples of its window.
pub(crate) struct HostWindows<'a> {
    timestamps: &'a [i64],
    windows: &'a [(u32, u32)],
    edges: WindowEdges,
}

impl<'a> HostWindows<'a> {
    pub(super) fn new(rollup: &Rollup, timestamps: &'a [i64], windows: &'a [(u32, u32)]) -> Result<Self> {
        let edges = rollup.frame.edges;
        if rollup.settings.at.is_some() {
            return Err(rollup.settings.unsupported("cannot combine a host's windows with `@`"));
        }
        expect_len("windows", edges.points, windows.len())?;
        let is_rank = |position: usize, time: i64| {
            position <= timestamps.len()
                && (position == 0 || timestamps[position - 1] <= time)
                && timestamps.get(position).is_none_or(|&next| time < next)
        };
        let host_windows = Self { timestamps, windows, edges };
        for point in 0..windows.len() {
            let (start, end) = host_windows.bounds(point);
            if !is_rank(start, edges.start(point)) || !is_rank(end, edges.end(point)) {
                return Err(Error::WrongWindow { point });
            }
        }
        Ok(host_windows)
    }

    /// The ranks of a window's start and end. The host's offset of an empty window means nothing.
    #[inline]
    fn bounds(&self, point: usize) -> (usize, usize) {
        let (offset, len) = self.windows[point];
        let start = if len > 0 { offset as usize } else { rank(self.timestamps, self.edges.end(point)) };
        (start, start.saturating_add(len as usize))
    }

    /// The bounds of the windows from `first_point` on, counted within `part` of the timestamps.
    /// `None` if `part` is a filtered copy or the windows were widened, and they must be searched.
    pub(super) fn within(
        &self,
        part: &[i64],
        width: i64,
        first_point: usize,
    ) -> Option<impl Fn(usize) -> (u32, u32)> {
        if width != self.edges.width {
            return None;
        }
        let skipped = self.timestamps.element_offset(part.first()?)?;
        Some(move |point| {
            let (start, end) = self.bounds(first_point + point);
            ((start - skipped) as u32, (end - skipped) as u32)
        })
    }
}
