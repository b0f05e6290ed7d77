//! Packing rows in any order into pieces of series, so that DataFusion sorts and shuffles a row for each
//! hundred samples or so, and not for each sample.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::EmissionType;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricsSet, RecordOutput};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning, PlanProperties,
};
use futures::stream;
use windrow::host::cut_into_pieces;

use super::messages::{self, Messages};
use super::reading::Reading;
use crate::error::from_windrow;
use crate::meters::Meters;
use crate::query::call::Query;
use crate::rows::GroupedSeries;

/// The most that one partition groups at a time. With more, the pieces of time-ordered rows get longer.
const MAX_GROUPED_BYTES: usize = 128 << 20;

/// All partitions together leave the rest of a limited pool to the sort above them.
const POOL_SHARE: usize = 4;

#[derive(Debug)]
pub(crate) struct PackExec {
    pub(crate) query: Arc<Query>,
    pub(crate) reading: Reading,
    input: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl PackExec {
    pub(crate) fn new(query: Arc<Query>, reading: Reading, input: Arc<dyn ExecutionPlan>) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(Arc::clone(&messages::SCHEMA)),
            Partitioning::UnknownPartitioning(input.output_partitioning().partition_count()),
            EmissionType::Incremental,
            input.boundedness(),
        );
        Self {
            query,
            reading,
            input,
            properties: Arc::new(properties),
            metrics: ExecutionPlanMetricsSet::new(),
        }
    }
}

impl DisplayAs for PackExec {
    fn fmt_as(&self, _format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name(), self.query.scans[self.reading.scan])
    }
}

impl ExecutionPlan for PackExec {
    fn name(&self) -> &str {
        "WindrowPackExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    // The stage above may rely on which rows a partition has.
    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        _visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self::new(Arc::clone(&self.query), self.reading.clone(), children.swap_remove(0))))
    }

    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let meters = Meters::new(self.name(), &self.metrics, partition, &task);
        let partitions = self.properties.partitioning.partition_count();
        let budget = meters
            .pool_bytes()
            .map_or(usize::MAX, |pool| pool / POOL_SHARE / partitions)
            .min(MAX_GROUPED_BYTES);
        let series =
            GroupedSeries::new(self.input.execute(partition, task)?, &self.reading.layout, budget, &meters)?;
        let shared = Arc::new((Arc::clone(&self.query), self.reading.clone(), self.input.schema(), meters));
        let batches = stream::try_unfold((series, shared), |(mut series, shared)| async move {
            let (query, reading, schema, meters) = &*shared;
            let series_batch = series.next_series_batch().await?;
            if series_batch.is_empty() {
                return Ok(None);
            }
            let clock = meters.clock();
            let scan = &query.scans[reading.scan];
            let set =
                reading.to_set(schema, series.keys(), series_batch, &scan.matchers, scan.times_ms.clone())?;
            let mut pieces = Messages::default();
            let mut keep = |key: &[u8], content: &[u8]| {
                pieces.push(key, content);
                Ok(())
            };
            cut_into_pieces(&set, &mut keep).map_err(from_windrow)?;
            let batch = pieces.take()?.record_output(&meters.baseline);
            drop(clock);
            Ok(Some((batch, (series, shared))))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}
