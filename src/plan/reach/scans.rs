//! The scans of a run, known before it starts.

use std::ops::RangeInclusive;

use windrow_kernels::{Grid, Mode};

use super::window::QueryGrid;
use crate::error::Result;
use crate::labels::Matcher;
use crate::plan::lower::{Action, Lowering, PassInput};
use crate::plan::{NodeIndex, Plan};

/// Takes the node of a scan, its times, and the only labels that it needs if it needs only some.
type OnScan<'a> = &'a mut dyn FnMut(NodeIndex, RangeInclusive<i64>, Option<&[String]>);

/// What one scan of a run reads.
#[derive(Clone, Debug)]
pub struct ScanReach<'a> {
    matchers: &'a [Matcher],
    times_ms: RangeInclusive<i64>,
}

impl<'a> ScanReach<'a> {
    /// It reads the series that pass all of these.
    pub const fn matchers(&self) -> &'a [Matcher] {
        self.matchers
    }

    /// It reads no sample outside these times.
    pub fn times_ms(&self) -> RangeInclusive<i64> {
        self.times_ms.clone()
    }
}

impl Plan {
    /// What a run on `grid` reads, so that a host can choose files or fetch them beforehand. The
    /// times of one selector do not overlap.
    ///
    /// ```
    /// use windrow::{Dialect, Grid, Mode, Plan};
    ///
    /// let plan = Plan::compile(Dialect::PromQl, ["rate(m[1m]) / rate(m[1m] offset 1d)"])?;
    /// let scans = plan.scans(Grid::new(0, 120_000, 60_000)?, Mode::Range)?;
    /// let times: Vec<_> = scans.iter().map(|scan| scan.times_ms()).collect();
    /// assert_eq!(times, [-86_460_000..=-86_280_000, -60_000..=120_000]);
    /// # Ok::<(), windrow::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a run on this grid would be refused for its size, or for a time that overflows.
    pub fn scans(&self, grid: Grid, mode: Mode) -> Result<Vec<ScanReach<'_>>> {
        let mut found = Vec::new();
        self.find_scans(&self.roots, QueryGrid { grid, mode }, &mut |scan, times, _| {
            found.push((scan, times))
        })?;
        found.sort_by_key(|(scan, times)| (*scan, *times.start()));
        found.dedup_by(|(scan, later), (earlier_scan, joined)| {
            let overlaps = scan == earlier_scan && later.start() <= joined.end();
            if overlaps {
                *joined = *joined.start()..=*joined.end().max(later.end());
            }
            overlaps
        });
        let scans =
            found.into_iter().map(|(scan, times_ms)| ScanReach { matchers: self.matchers(scan), times_ms });
        Ok(scans.collect())
    }

    /// Gives `found` the node, the times and the needed labels of each scan.
    pub(super) fn find_scans(&self, roots: &[NodeIndex], query: QueryGrid, found: OnScan<'_>) -> Result<()> {
        let schedule = Lowering::new(self, query).lower(roots, query.grid)?;
        for action in &schedule.actions {
            match action {
                Action::Read(pass) => {
                    if let PassInput::Scan(scan) = pass.input {
                        found(scan, pass.times_ms.clone(), pass.labels.as_deref());
                    }
                }
                Action::EachPoint(task) => {
                    let task = &schedule.tasks[*task];
                    for time in task.grid.times() {
                        self.find_scans(&[task.node], QueryGrid::instant(time)?, found)?;
                    }
                }
                // The time of the `@` is known only once series have been read.
                Action::At(task) => {
                    let below = self.nodes_below(schedule.tasks[*task].node).into_iter();
                    for scan in below.filter(|&node| self.nodes[node].op.gives_samples()) {
                        found(scan, i64::MIN..=i64::MAX, None);
                    }
                }
                Action::Compute(_) | Action::Stored(..) => {}
            }
        }
        Ok(())
    }
}
