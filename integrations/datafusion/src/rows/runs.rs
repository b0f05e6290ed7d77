//! One partition of an input, as a sequence of runs.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use datafusion::arrow::array::{Array, UInt32Array};
use datafusion::arrow::row::Rows;
use datafusion::common::Result;
use datafusion::execution::SendableRecordBatchStream;
use futures::TryStreamExt;
use windrow::host::are_increasing;
use windrow::kernels::{Facts, Samples};

use super::columns::{Layout, SampleColumns};
use super::keys::Keys;
use crate::meters::{Clock, Meters};

/// Neighbouring rows of one series.
pub(crate) struct Run {
    pub(super) columns: Arc<SampleColumns>,
    pub(super) rows: Range<u32>,
    /// Which of the partitions that are read together it comes from.
    pub(super) partition: u32,
}

impl Run {
    pub(super) fn rows(&self) -> Range<usize> {
        self.rows.start as usize..self.rows.end as usize
    }

    /// Those of null rows may hold anything.
    pub(super) fn timestamps(&self) -> &[i64] {
        &self.columns.timestamps.values()[self.rows()]
    }

    /// Those of null rows may hold anything.
    pub(super) fn values(&self) -> &[f64] {
        &self.columns.values.values()[self.rows()]
    }

    /// Cuts it to `times`, and gives the facts of what is left, if all its rows are floats at increasing
    /// times.
    pub(super) fn validate(&mut self, times: &RangeInclusive<i64>) -> Option<Facts> {
        let timestamps = self.timestamps();
        let lies_within = times.contains(timestamps.first()?) && times.contains(timestamps.last()?);
        if !self.is_plain() || !(lies_within || are_increasing(timestamps)) {
            return None;
        }
        if !lies_within {
            let start = timestamps.partition_point(|time| time < times.start()) as u32;
            let end = start.max(timestamps.partition_point(|time| time <= times.end()) as u32);
            self.rows = self.rows.start + start..self.rows.start + end;
        }
        let facts = Samples::new(self.timestamps(), self.values(), self.columns.unit).ok()?.facts();
        (!facts.has_duplicates()).then_some(facts)
    }

    /// Whether each row is a sample, and a float without a start time.
    fn is_plain(&self) -> bool {
        let mut nulls = [self.columns.timestamps.nulls(), self.columns.values.nulls()].into_iter().flatten();
        !self.columns.is_mixed()
            && nulls.all(|nulls| nulls.slice(self.rows().start, self.rows.len()).null_count() == 0)
    }
}

/// The runs of one batch.
struct CutBatch {
    columns: Arc<SampleColumns>,
    starts: UInt32Array,
    keys: Rows,
}

/// Reads the runs of one partition.
pub(super) struct Runs {
    stream: Option<SendableRecordBatchStream>,
    partition: u32,
    batch: Option<CutBatch>,
    /// The next run in `batch`.
    next: usize,
}

impl Runs {
    pub(super) fn new(stream: SendableRecordBatchStream, partition: u32) -> Self {
        Self { stream: Some(stream), partition, batch: None, next: 0 }
    }

    /// Makes sure that there is a next run, unless the partition has ended.
    pub(super) async fn fill(
        &mut self,
        layout: &Layout,
        keys: &Keys,
        meters: &Arc<Meters>,
        clock: &Clock,
    ) -> Result<()> {
        while self.key().is_none()
            && let Some(stream) = &mut self.stream
        {
            self.batch = None;
            self.next = 0;
            match clock.wait(stream.try_next()).await? {
                Some(batch) => {
                    meters.rows.add(batch.num_rows());
                    let batch = layout.fixed.iter().try_fold(batch, |batch, label| label.filter(batch))?;
                    let (starts, keys) = keys.runs(&batch)?;
                    let columns = Arc::new(SampleColumns::new(&batch, layout, meters)?);
                    self.batch = Some(CutBatch { columns, starts, keys });
                }
                None => self.stream = None,
            }
        }
        Ok(())
    }

    /// The key of the next run in the current batch.
    pub(super) fn key(&self) -> Option<&[u8]> {
        self.batch
            .as_ref()
            .filter(|batch| self.next < batch.starts.len())
            .map(|batch| batch.keys.row(self.next).data())
    }

    /// Takes the run that has that [`key`](Self::key).
    pub(super) fn take(&mut self) -> Option<Run> {
        let CutBatch { columns, starts, .. } = self.batch.as_ref()?;
        let start = *starts.values().get(self.next)?;
        self.next += 1;
        let end = starts.values().get(self.next).copied().unwrap_or(columns.timestamps.len() as u32);
        Some(Run { columns: Arc::clone(columns), rows: start..end, partition: self.partition })
    }
}
