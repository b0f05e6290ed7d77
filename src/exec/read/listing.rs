//! Finding the points at which a rollup of MetricsQL's per-point mode lists each series: those that see a
//! sample of it.

use std::ops::RangeInclusive;

use super::batch::Batch;
use super::kernel::Kernel;
use super::reader::{PassReader, RollupListing, TaskOutput};
use crate::error::Result;
use crate::exec::context::Context;
use crate::plan::lower::TaskId;
use crate::series::{Presence, Span};

pub(super) struct ListingReader {
    kernel: Kernel,
    listing: RollupListing,
}

impl ListingReader {
    pub(super) fn new(kernel: Kernel) -> Self {
        Self { kernel, listing: RollupListing::default() }
    }

    /// The points that see one of `timestamps`.
    fn listed(&self, timestamps: &[i64]) -> Presence {
        let rollup = &self.kernel.rollup;
        let points = rollup.grid().points();
        let step = rollup.grid().step();
        let (earliest, latest) = rollup.reach().into_inner();
        let seen = &timestamps[timestamps.partition_point(|&time| time < earliest)..];
        let seen = &seen[..seen.partition_point(|&time| time <= latest)];
        let Some((&first, &last)) = seen.first().zip(seen.last()) else { return Presence::default() };
        if self.kernel.settings.op.selection.at.is_some() {
            return Presence::of_range(0..points);
        }
        // Point `p` sees the times from `earliest + p·step` on, for this `length`.
        let length = latest - earliest - (points as i64 - 1) * step;
        let points_seeing = |times: RangeInclusive<i64>| {
            let first = ((times.start() - earliest - length).max(0) + step - 1) / step;
            first as usize..points.min(((times.end() - earliest) / step) as usize + 1)
        };
        let mut listed = Presence::from_fn(Span::of(points_seeing(first..=last)), |_| 0);
        // No point can look between two samples that are at most `length` apart.
        for run in seen.chunk_by(|earlier, later| later - earlier <= length) {
            listed.insert(points_seeing(run[0]..=run[run.len() - 1]));
        }
        listed
    }
}

impl PassReader for ListingReader {
    fn read(&mut self, context: Context<'_>, batch: &Batch<'_>) -> Result<()> {
        self.kernel.set_unit(context, batch.unit)?;
        let rows = batch.rows_seen(&self.kernel.rollup.reach())?;
        let listed = batch.map_floats(context, &self.kernel, &rows, |_, samples, _| {
            Ok(self.listed(samples.timestamps()))
        })?;
        context.memory.reserve(1, listed.iter().map(Presence::bytes).sum())?;
        self.listing.labels.append(batch.labels.take(&rows, |name| self.kernel.keeps(name)));
        self.listing.listed.extend(listed);
        Ok(())
    }

    fn finish(self: Box<Self>, _: Context<'_>) -> Result<Vec<(TaskId, TaskOutput)>> {
        Ok(vec![(self.kernel.task, TaskOutput::Listing(self.listing))])
    }
}
