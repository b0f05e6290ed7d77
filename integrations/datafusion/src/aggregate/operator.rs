//! `promql_rollup` on ordered rows: each series is rolled up as soon as it has ended.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::DataFusionError;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, OrderingRequirements, PhysicalExpr};
use datafusion::physical_plan::execution_plan::EmissionType;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricsSet, RecordOutput};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning, PlanProperties,
};
use futures::TryStreamExt;
use windrow::Grid;
use windrow::host::{RollupCall, RollupScratch};

use super::points::PointLists;
use crate::meters::Meters;
use crate::rows::{Floats, Keys, Layout, OrderedSeries, Series, SeriesBatchSize};

/// Merges the ordered partitions of its input, and gives a row per series: its keys, and a list of points for
/// each call. The input has those keys first.
#[derive(Debug)]
pub(super) struct RollupExec {
    input: Arc<dyn ExecutionPlan>,
    layout: Layout,
    calls: Vec<RollupCall>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl RollupExec {
    pub(super) fn new(
        input: Arc<dyn ExecutionPlan>,
        layout: Layout,
        calls: Vec<RollupCall>,
        schema: SchemaRef,
    ) -> Self {
        let order: Vec<_> = layout.keys.iter().map(|key| key.sort_expression(&schema)).collect();
        let properties = PlanProperties::new(
            EquivalenceProperties::new_with_orderings(schema, [order]),
            Partitioning::UnknownPartitioning(1),
            EmissionType::Incremental,
            input.boundedness(),
        );
        Self {
            input,
            layout,
            calls,
            properties: Arc::new(properties),
            metrics: ExecutionPlanMetricsSet::new(),
        }
    }

    /// The grid of the points in an output column, if that holds lists of them.
    pub(super) fn grid_of(&self, column: usize) -> Option<Grid> {
        self.calls.get(column.checked_sub(self.layout.keys.len())?).map(RollupCall::grid_ms)
    }
}

impl DisplayAs for RollupExec {
    fn fmt_as(&self, _format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let schema = self.schema();
        let names: Vec<&str> = schema.fields().iter().map(|field| field.name().as_str()).collect();
        let (keys, calls) = names.split_at(self.layout.keys.len());
        write!(f, "{}: series=[{}], rollups=[{}]", self.name(), keys.join(", "), calls.join(", "))
    }
}

impl ExecutionPlan for RollupExec {
    fn name(&self) -> &str {
        "WindrowRollupExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn required_input_ordering(&self) -> Vec<Option<OrderingRequirements>> {
        vec![self.layout.required_order(&self.input.schema())]
    }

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
        Ok(Arc::new(Self::new(
            children.swap_remove(0),
            self.layout.clone(),
            self.calls.clone(),
            self.schema(),
        )))
    }

    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let meters = Meters::new(self.name(), &self.metrics, partition, &task);
        let partitions = 0..self.input.output_partitioning().partition_count();
        let series = OrderedSeries::new(self.input.as_ref(), partitions, &self.layout, &task, &meters)?;
        let work = Arc::new(Work {
            layout: self.layout.clone(),
            calls: self.calls.clone(),
            schema: self.schema(),
            keys: Arc::clone(series.keys()),
            meters,
            idle: Mutex::default(),
        });
        // Finding series is quick, so one task does it, while each core rolls some up.
        let batches = series.series_batches(SeriesBatchSize::ForAnotherThread).map_ok(move |series_batch| {
            let work = Arc::clone(&work);
            let rolling_up = SpawnedTask::spawn(async move { work.roll_up(series_batch) });
            async {
                rolling_up
                    .join_unwind()
                    .await
                    .map_err(|error| DataFusionError::ExecutionJoin(Box::new(error)))?
            }
        });
        let batches = batches.try_buffered(task.session_config().target_partitions() + 1);
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}

/// What the tasks of one execution share.
struct Work {
    layout: Layout,
    calls: Vec<RollupCall>,
    schema: SchemaRef,
    keys: Arc<Keys>,
    meters: Arc<Meters>,
    /// Working memory that no task is using.
    idle: Mutex<Vec<(Floats, RollupScratch)>>,
}

impl Work {
    fn roll_up(&self, mut series_batch: Vec<Series>) -> Result<RecordBatch> {
        let _clock = self.meters.clock();
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut copy, mut scratch) = idle().pop().unwrap_or_default();
        let reaches = self.calls.iter().map(|call| call.reach().into_inner());
        let (first, last) =
            reaches.fold((i64::MAX, i64::MIN), |all, one| (all.0.min(one.0), all.1.max(one.1)));

        let mut lists: Vec<PointLists<'_>> = self.calls.iter().map(PointLists::new).collect();
        let mut memory = self.meters.hold(0)?;
        for series in &mut series_batch {
            let (timestamps, values, facts) = series.floats(&self.layout, &(first..=last), &mut copy)?;
            for lists in &mut lists {
                let before = lists.bytes();
                lists.push(timestamps, values, facts, &mut scratch)?;
                memory.grow(lists.bytes() - before)?;
            }
        }
        idle().push((copy, scratch));

        let mut keys: Vec<_> = self
            .layout
            .keys
            .iter()
            .zip(self.keys.decode(series_batch.iter().map(|series| &*series.key))?)
            .collect();
        keys.sort_by_key(|(key, _)| key.index);
        let keys =
            keys.iter().map(|(key, values)| Ok(cast(values, self.schema.field(key.index).data_type())?));
        let columns = keys.chain(lists.into_iter().map(PointLists::into_array)).collect::<Result<_>>()?;
        Ok(RecordBatch::try_new(Arc::clone(&self.schema), columns)?.record_output(&self.meters.baseline))
    }
}
