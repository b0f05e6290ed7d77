//! One stage of a query, as an operator: what it needs of its inputs, and what it gives.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, LexOrdering, OrderingRequirements, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, Distribution, ExecutionPlan, ExecutionPlanProperties,
    InputDistributionRequirements, Partitioning, PlanProperties,
};

use super::messages;
use super::reading::Reading;
use super::run::Run;
use super::spec::{Input, Spec, Stage};
use super::thread::stream_from_thread;
use crate::meters::Meters;
use crate::query::call::Query;
use crate::query::output::result_schema;

#[derive(Debug)]
pub(crate) struct QueryExec {
    pub(crate) query: Arc<Query>,
    pub(crate) spec: Spec,
    children: Vec<Arc<dyn ExecutionPlan>>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl QueryExec {
    pub(crate) fn new(query: Arc<Query>, spec: Spec, children: Vec<Arc<dyn ExecutionPlan>>) -> Result<Self> {
        let (schema, partitions) = if spec.stage.is_last() {
            (Arc::new(result_schema(&query.call).project(&spec.columns)?), 1)
        } else {
            let partitions = children.iter().map(|child| child.output_partitioning().partition_count());
            (Arc::clone(&messages::SCHEMA), partitions.max().unwrap_or(1))
        };
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(partitions),
            EmissionType::Final,
            Boundedness::Bounded,
        );
        Ok(Self {
            query,
            spec,
            children,
            properties: Arc::new(properties),
            metrics: ExecutionPlanMetricsSet::new(),
        })
    }

    /// How the child with this `number` is read, if it gives a table's rows.
    fn reading(&self, number: usize) -> Option<&Reading> {
        match self.spec.inputs.get(number)? {
            Input::Rows(reading) => Some(reading),
            Input::Pieces { .. } => None,
        }
    }
}

impl DisplayAs for QueryExec {
    fn fmt_as(&self, _format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: stage={}", self.name(), self.spec.stage.name())?;
        if self.spec.stage.is_last() {
            write!(f, ", query={:?}", self.query.call.text)?;
        }
        for reading in (0..self.children.len()).filter_map(|number| self.reading(number)) {
            write!(f, ", {}", self.query.scans[reading.scan])?;
        }
        Ok(())
    }
}

impl ExecutionPlan for QueryExec {
    fn name(&self) -> &str {
        "WindrowQueryExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.children.iter().collect()
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        let of_child = |number: usize| match self.spec.stage {
            // It merges ordered partitions itself, by series and not by row.
            Stage::Whole if self.reading(number).is_some() => Distribution::UnspecifiedDistribution,
            Stage::Whole | Stage::Finish(_) => Distribution::SinglePartition,
            Stage::Partial { is_shuffled: true } | Stage::Edges(_) => {
                Distribution::KeyPartitioned(vec![messages::key_column()])
            }
            Stage::Partial { is_shuffled: false } | Stage::Shard(_) => Distribution::UnspecifiedDistribution,
        };
        InputDistributionRequirements::new((0..self.children.len()).map(of_child).collect())
    }

    fn required_input_ordering(&self) -> Vec<Option<OrderingRequirements>> {
        let of_child = |(number, child): (usize, &Arc<dyn ExecutionPlan>)| match (
            &self.spec.stage,
            self.reading(number),
        ) {
            (Stage::Finish(_), _) => None,
            (_, Some(reading)) => reading.layout.required_order(&child.schema()),
            (_, None) => Some(OrderingRequirements::from(LexOrdering::from([messages::key_order()]))),
        };
        self.children.iter().enumerate().map(of_child).collect()
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false; self.children.len()]
    }

    fn apply_expressions(
        &self,
        _visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self::new(Arc::clone(&self.query), self.spec.clone(), children)?))
    }

    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let run = Run {
            query: Arc::clone(&self.query),
            spec: self.spec.clone(),
            children: self.children.clone(),
            partition,
            schema: self.schema(),
            meters: Meters::new(self.name(), &self.metrics, partition, &task),
            metrics: self.metrics.clone(),
            task,
        };
        Ok(stream_from_thread(self.schema(), Arc::clone(&run.meters), move |link| run.run(link)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}
