//! Sending what the edge points need of a shard's series.

use windrow_kernels::mixed::MixedSamples;
use windrow_kernels::{Dialect, Samples, TimeUnit};

use super::edges::NeededPeriod;
use super::panes::EdgePanes;
use crate::error::Result;
use crate::exec::context::Context;
use crate::exec::read::Batch;
use crate::exec::resources::SeriesBuffers;
use crate::series::{SendPiece, series_key, write_panes, write_samples};

/// Names a pass by its position among the passes that scan. The key of each piece starts with it.
#[derive(Clone, Copy, Default)]
pub(super) struct PassId(u32);

impl PassId {
    /// Returns this id, and moves on to the next.
    pub(super) fn take(&mut self) -> Self {
        std::mem::replace(self, Self(self.number() + 1))
    }

    pub(super) fn number(self) -> u32 {
        self.0
    }
}

/// Sends the pieces of one pass.
pub(super) struct PieceSender<'a> {
    pub(super) pass: PassId,
    pub(super) periods: Vec<NeededPeriod>,
    /// The panes of each task of the pass. Empty if the pass needs samples.
    pub(super) panes: Vec<EdgePanes<'a>>,
}

impl PieceSender<'_> {
    pub(super) fn send(&self, context: Context<'_>, batch: &Batch<'_>, send: SendPiece<'_>) -> Result<()> {
        let mut copies = SeriesBuffers::default();
        let mut cursor = batch.cursor(context, Dialect::PromQl, 0, &mut copies);
        for &row in &batch.rows {
            let key = series_key(self.pass.number(), batch.labels.row(row as usize));
            for (period, samples) in self.cut(cursor.mixed(row)?) {
                let may_send_panes = !period.is_shared && !self.panes.is_empty();
                if may_send_panes
                    && let Some(floats) = samples.as_floats()
                    && let Some(content) = self.smaller_as_panes(floats)?
                {
                    send(&key, &content)?;
                } else {
                    write_samples(samples, &mut |content| send(&key, content))?;
                }
            }
        }
        Ok(())
    }

    /// The periods in which a series has samples, each with its samples.
    fn cut<'s>(&self, series: MixedSamples<'s>) -> impl Iterator<Item = (&NeededPeriod, MixedSamples<'s>)> {
        let unit: TimeUnit = series.unit();
        let ticks = move |ms: i64| ms.saturating_mul(unit.per_millisecond());
        let first = series.timestamps().first().copied().unwrap_or(i64::MAX);
        let last = series.timestamps().last().copied().unwrap_or(i64::MIN);
        let ended = self.periods.partition_point(|period| ticks(*period.times.end()) < first);
        // In a finer unit, a millisecond stands for the times since the one before it.
        let after = move |period: &NeededPeriod| ticks(period.times.start().saturating_sub(1));
        self.periods[ended..]
            .iter()
            .take_while(move |period| after(period) < last)
            .map(move |period| (period, series.between(after(period), ticks(*period.times.end()))))
            .filter(|(_, samples)| !samples.is_empty())
    }

    /// The states of the panes of `samples`, if they take fewer bytes than the samples.
    fn smaller_as_panes(&self, samples: Samples<'_>) -> Result<Option<Vec<u8>>> {
        let states = self.panes.iter().flat_map(|panes| panes.summarise(samples));
        write_panes(states, samples.len() * size_of::<(i64, f64)>())
    }
}
