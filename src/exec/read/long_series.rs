//! Sharing one long series between threads.
//!
//! The grid is cut, and each thread evaluates some of its points. Such a cut is a *part* if the series is
//! contiguous in memory, and a *tile* if its samples must first be decoded from chunks.

use windrow_kernels::{PointsMut, Rollup, Samples, Scratch};

use crate::error::Result;
use crate::exec::resources::{MAX_MORSEL_WORK, Workers};
use crate::storage::LongSeries;

/// Whether a contiguous series is worth sharing between threads.
#[inline]
pub(super) fn is_long(workers: &Workers, samples: &Samples<'_>, points: usize) -> bool {
    samples.len() + points > MAX_MORSEL_WORK && workers.threads() > 1
}

/// Evaluates a series that is contiguous in memory.
pub(super) fn evaluate_in_parts(
    workers: &Workers,
    rollup: &Rollup,
    samples: Samples<'_>,
    out: PointsMut<'_>,
    scratch: &mut Scratch,
) -> Result<()> {
    workers.for_each(rollup.split(samples, out, scratch)?, |part| {
        Ok(workers.pool().with_worker(|worker| part.evaluate(&mut worker.scratch))?)
    })
}

/// Evaluates a series that lies in chunks, of which each thread decodes one tile at a time.
/// Returns how many samples the rollup can see.
pub(super) fn evaluate_in_tiles(
    workers: &Workers,
    rollup: &Rollup,
    series: &LongSeries<'_>,
    out: PointsMut<'_>,
) -> Result<usize> {
    // The cuts between tiles, and so the bits of the results, depend on the exact count.
    let counts = workers.map(series.periods(rollup.reach()), |times| {
        workers.pool().with_worker(|worker| Ok(series.samples(&times, &mut worker.copies.chunks)?.len()))
    })?;
    let sample_count = counts.into_iter().sum();
    workers.for_each(rollup.tiles(sample_count, out)?, |tile| {
        workers.pool().with_worker(|worker| {
            let samples = series.samples(&tile.reach(), &mut worker.copies.chunks)?;
            Ok(tile.evaluate(samples, &mut worker.scratch)?)
        })
    })?;
    Ok(sample_count)
}
