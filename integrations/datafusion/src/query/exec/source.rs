//! The children of an operator, as the [`Source`] that windrow's executor pulls its series from.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::array::RecordBatch;
use datafusion::common::{Result, internal_err};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::execution_plan::reset_plan_states;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::{StreamExt, TryStreamExt};
use windrow::host::{Piece, join_pieces};
use windrow::{Batches, ScanRequest, Source};

use super::messages;
use super::reading::Reading;
use super::report::Seen;
use super::spec::{Input, Spec, Stage};
use super::thread::{Link, read_ahead};
use crate::error::into_windrow;
use crate::meters::Meters;
use crate::query::call::Query;
use crate::rows::{OrderedSeries, SeriesBatchSize, take_series_batch};

/// What one partition of a stage reads.
pub(super) struct Children<'a> {
    pub(super) query: &'a Query,
    pub(super) spec: &'a Spec,
    pub(super) plans: &'a [Arc<dyn ExecutionPlan>],
    pub(super) partition: usize,
    pub(super) task: &'a Arc<TaskContext>,
    pub(super) meters: &'a Arc<Meters>,
    pub(super) link: &'a Link,
    pub(super) seen: Mutex<Seen>,
    /// The children that have been executed.
    pub(super) executed: Mutex<BTreeSet<usize>>,
}

impl Source for Children<'_> {
    fn scan(&self, request: &ScanRequest<'_>) -> windrow::Result<Batches<'_>> {
        let scans = &self.query.scans;
        let Some(scan) = scans.iter().position(|scan| scan.serves(request.matchers(), &request.times_ms()))
        else {
            return internal_err!("a query asked for a scan that was not planned").map_err(into_windrow);
        };
        // A scan that can have no rows has no child.
        let Some(child) = self.spec.inputs.iter().position(|input| input.scan() == scan) else {
            return Ok(Box::new(std::iter::empty()));
        };
        let sets: Batches<'_> = match &self.spec.inputs[child] {
            Input::Rows(reading) => self.sets_of_rows(child, reading, request).map_err(into_windrow)?,
            Input::Pieces { .. } => {
                let pieces =
                    self.pieces(child).map_err(into_windrow)?.map(|piece| piece.map_err(into_windrow));
                Box::new(join_pieces(pieces, self.spec.unit()))
            }
        };
        if self.spec.stage.is_last() {
            return Ok(sets);
        }
        let lists_series = matches!(self.spec.stage, Stage::Partial { is_shuffled: false });
        Ok(Box::new(sets.inspect(move |set| {
            if let Ok(set) = set {
                self.seen.lock().unwrap_or_else(PoisonError::into_inner).add(scan, set, lists_series);
            }
        })))
    }

    fn splits_series(&self) -> bool {
        false
    }
}

impl Children<'_> {
    /// A child that is ready to be executed, and which of its partitions are this one's.
    fn start(&self, child: usize) -> Result<(Arc<dyn ExecutionPlan>, Range<usize>)> {
        let mut plan = Arc::clone(&self.plans[child]);
        // A query reads a scan again if it must compare whole results, and some operators run only once.
        if !self.executed.lock().unwrap_or_else(PoisonError::into_inner).insert(child) {
            plan = reset_plan_states(plan)?;
        }
        let count = plan.output_partitioning().partition_count();
        let partitions =
            if self.spec.stage.is_last() { 0..count } else { self.partition..count.min(self.partition + 1) };
        Ok((plan, partitions))
    }

    fn sets_of_rows<'a>(
        &'a self,
        child: usize,
        reading: &'a Reading,
        request: &ScanRequest<'_>,
    ) -> Result<Batches<'a>> {
        let (plan, partitions) = self.start(child)?;
        let series = OrderedSeries::new(plan.as_ref(), partitions, &reading.layout, self.task, self.meters)?;
        let keys = Arc::clone(series.keys());
        // Other stages have a partition for each core. This one has only one, so another task finds its
        // series.
        let mut series_batches = if self.spec.stage.is_last() {
            read_ahead(series.series_batches(SeriesBatchSize::ForAnotherThread)).boxed()
        } else {
            series.series_batches(SeriesBatchSize::ForThisThread).boxed()
        };
        let matchers = &self.query.scans[reading.scan].matchers;
        let times_ms = request.times_ms();
        let mut found = VecDeque::new();
        let mut next = move || {
            if found.is_empty() {
                found = self.link.block_on(series_batches.try_next())?.unwrap_or_default().into();
            }
            let series_batch = take_series_batch(&mut found);
            if series_batch.is_empty() {
                return Ok(None);
            }
            reading.to_set(&plan.schema(), &keys, series_batch, matchers, times_ms.clone()).map(Some)
        };
        Ok(Box::new(std::iter::from_fn(move || next().map_err(into_windrow).transpose())))
    }

    /// The rows of a child that gives messages. Those of one key count against the pool, since they are
    /// joined.
    pub(super) fn pieces(&self, child: usize) -> Result<impl Iterator<Item = Result<Piece>>> {
        let (plan, partitions) = self.start(child)?;
        if partitions.len() > 1 {
            return internal_err!("the partitions below a query's last stage were not merged");
        }
        let mut stream =
            partitions.map(|partition| plan.execute(partition, Arc::clone(self.task))).next().transpose()?;
        let mut batch = RecordBatch::new_empty(Arc::clone(&messages::SCHEMA));
        let mut rows = 0..0;
        let mut key = Vec::new();
        let mut memory = self.meters.hold(0)?;
        let mut next = move || {
            while let Some(running) = &mut stream {
                if let Some(row) = rows.next() {
                    let piece = messages::read(&batch, row)?;
                    if piece.key != key {
                        key.clone_from(&piece.key);
                        memory = self.meters.hold(0)?;
                        self.meters.series.add(1);
                    }
                    memory.grow(piece.content.len())?;
                    return Ok(Some(piece));
                }
                match self.link.block_on(running.try_next())? {
                    Some(next) => {
                        self.meters.rows.add(next.num_rows());
                        rows = 0..next.num_rows();
                        batch = next;
                    }
                    None => stream = None,
                }
            }
            Ok(None)
        };
        Ok(std::iter::from_fn(move || next().transpose()))
    }
}
