//! Sending what the edge points need of a shard's series.

use windrow_kernels::mixed::MixedSamples;
use windrow_kernels::{Dialect, Samples, TimeUnit};

use super::edges::Stretch;
use super::panes::Panes;
use crate::error::Result;
use crate::exec::context::Context;
use crate::exec::read::Batch;
use crate::exec::resources::Copies;
use crate::series::{SendPiece, series_key, write_panes, write_samples};

/// Sends the pieces of one pass.
pub(super) struct Sender<'a> {
    /// The number of the pass, with which each key starts.
    pub(super) pass: u32,
    pub(super) stretches: Vec<Stretch>,
    /// The panes of each step of the pass. Empty if the pass needs samples.
    pub(super) panes: Vec<Panes<'a>>,
}

impl Sender<'_> {
    pub(super) fn send(&self, context: Context<'_>, batch: &Batch<'_>, send: SendPiece<'_>) -> Result<()> {
        let mut copies = Copies::default();
        let mut cursor = batch.cursor(context, Dialect::PromQl, 0, &mut copies);
        for &row in &batch.rows {
            let key = series_key(self.pass, batch.labels.row(row as usize));
            for (stretch, samples) in self.cut(cursor.mixed(row)?) {
                let floats = samples.as_floats().filter(|_| !stretch.is_shared && !self.panes.is_empty());
                match floats.map(|floats| self.smaller_as_panes(floats)).transpose()?.flatten() {
                    Some(content) => send(&key, &content)?,
                    None => write_samples(samples, &mut |content| send(&key, content))?,
                }
            }
        }
        Ok(())
    }

    /// The stretches in which a series has samples, each with those.
    fn cut<'s>(&self, series: MixedSamples<'s>) -> impl Iterator<Item = (&Stretch, MixedSamples<'s>)> {
        let unit: TimeUnit = series.unit();
        let ticks = move |ms: i64| ms.saturating_mul(unit.per_millisecond());
        let first = series.timestamps().first().copied().unwrap_or(i64::MAX);
        let last = series.timestamps().last().copied().unwrap_or(i64::MIN);
        let ended = self.stretches.partition_point(|stretch| ticks(*stretch.times.end()) < first);
        // In a finer unit, a millisecond stands for the times since the one before it.
        let after = move |stretch: &Stretch| ticks(stretch.times.start().saturating_sub(1));
        self.stretches[ended..]
            .iter()
            .take_while(move |stretch| after(stretch) < last)
            .map(move |stretch| (stretch, series.between(after(stretch), ticks(*stretch.times.end()))))
            .filter(|(_, samples)| !samples.is_empty())
    }

    /// The states of the panes of `samples`, if they take fewer bytes than the samples.
    fn smaller_as_panes(&self, samples: Samples<'_>) -> Result<Option<Vec<u8>>> {
        let states = self.panes.iter().flat_map(|panes| panes.summarise(samples));
        write_panes(states, samples.len() * size_of::<(i64, f64)>())
    }
}
