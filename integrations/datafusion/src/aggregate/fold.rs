//! The first step of an aggregate of points, straight from their lists.
//!
//! DataFusion would make a row of each point, and hash its labels and its time. Here the labels are looked up
//! once for each series, and a point's place on the grid gives its *cell*: one group at one time. The
//! aggregate's own accumulators then add the values to their cells, and its last step merges the states.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, RecordBatch, TimestampMillisecondArray, UInt32Array,
};
use datafusion::arrow::compute::{SortOptions, cast, take};
use datafusion::arrow::datatypes::{SchemaRef, TimestampMillisecondType};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{HashMap, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::EmissionType;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricsSet, RecordOutput};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning, PlanProperties,
};
use futures::{TryStreamExt, stream};
use windrow::Grid;

use crate::meters::Meters;
use crate::rows::{KeyColumn, Keys};

/// Beyond this, or this share of a limited pool, the states are passed on. The last step can spill them.
const MAX_BYTES: usize = 32 << 20;
const POOL_SHARE: usize = 8;

/// A group's cells are looked up for this many points at once, so that short series take little memory.
const PAGE: usize = 64;

/// What is folded.
#[derive(Clone, Debug)]
pub(super) struct Fold {
    pub(super) grid: Grid,
    /// Where the time stands among the columns that are grouped by.
    pub(super) time_position: usize,
    /// Each takes the values of the points.
    pub(super) functions: Vec<Arc<AggregateFunctionExpr>>,
    /// The groups, and then the functions' states.
    pub(super) schema: SchemaRef,
}

/// Its input has the keys of a group, and then a list of points.
#[derive(Debug)]
pub(super) struct FoldExec {
    input: Arc<dyn ExecutionPlan>,
    fold: Fold,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl FoldExec {
    pub(super) fn new(input: Arc<dyn ExecutionPlan>, fold: Fold) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(Arc::clone(&fold.schema)),
            Partitioning::UnknownPartitioning(input.output_partitioning().partition_count()),
            EmissionType::Final,
            input.boundedness(),
        );
        Self { input, fold, properties: Arc::new(properties), metrics: ExecutionPlanMetricsSet::new() }
    }
}

impl DisplayAs for FoldExec {
    fn fmt_as(&self, _format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let functions: Vec<&str> = self.fold.functions.iter().map(|function| function.name()).collect();
        write!(f, "{}: aggr=[{}]", self.name(), functions.join(", "))
    }
}

impl ExecutionPlan for FoldExec {
    fn name(&self) -> &str {
        "WindrowFoldExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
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
        Ok(Arc::new(Self::new(children.swap_remove(0), self.fold.clone())))
    }

    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let meters = Meters::new(self.name(), &self.metrics, partition, &task);
        meters.bound_by_itself();
        let budget = meters.pool_bytes().map_or(MAX_BYTES, |pool| MAX_BYTES.min(pool / POOL_SHARE));
        let batch_size = task.session_config().batch_size();
        let start = (Some(self.input.execute(partition, task)?), self.fold.clone(), meters);
        let states = stream::try_unfold(start, move |(input, fold, meters)| async move {
            let Some(mut input) = input else { return Result::<_>::Ok(None) };
            let mut cells = Cells::new(&fold, &input.schema())?;
            let mut has_ended = false;
            while cells.bytes() <= budget && !has_ended {
                match input.try_next().await? {
                    Some(batch) => cells.add(&batch, &fold, &meters)?,
                    None => has_ended = true,
                }
            }
            let states = cells.into_states(&fold)?.record_output(&meters.baseline);
            let rows = states.num_rows();
            let batches = (0..rows)
                .step_by(batch_size)
                .map(move |row| Ok(states.slice(row, batch_size.min(rows - row))));
            Ok(Some((stream::iter(batches), ((!has_ended).then_some(input), fold, meters))))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), states.try_flatten())))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}

/// The cells that have a point so far.
struct Cells {
    keys: Keys,
    /// The number of each group, by its key.
    groups: HashMap<Vec<u8>, u32>,
    key_bytes: usize,
    /// For a group and a page of the grid, the cell of each point.
    pages: HashMap<(u32, usize), [Option<u32>; PAGE]>,
    /// The group and the time of each cell.
    cell_groups: Vec<u32>,
    cell_times: Vec<i64>,
    accumulators: Vec<Box<dyn GroupsAccumulator>>,
}

impl Cells {
    fn new(fold: &Fold, input: &SchemaRef) -> Result<Self> {
        let keys: Vec<_> = (0..input.fields().len() - 1)
            .map(|index| KeyColumn::new(index, SortOptions::default()))
            .collect();
        Ok(Self {
            keys: Keys::new(input, &keys)?,
            groups: HashMap::default(),
            key_bytes: 0,
            pages: HashMap::default(),
            cell_groups: Vec::new(),
            cell_times: Vec::new(),
            accumulators: fold
                .functions
                .iter()
                .map(|function| function.create_groups_accumulator())
                .collect::<Result<_>>()?,
        })
    }

    fn bytes(&self) -> usize {
        self.key_bytes
            + self.pages.len() * size_of::<[Option<u32>; PAGE]>()
            + self.cell_times.len() * size_of::<(u32, i64)>()
            + self.accumulators.iter().map(|accumulator| accumulator.size()).sum::<usize>()
    }

    fn add(&mut self, batch: &RecordBatch, fold: &Fold, meters: &Arc<Meters>) -> Result<()> {
        let _clock = meters.clock();
        meters.rows.add(batch.num_rows());
        meters.series.add(batch.num_rows());
        let lists = batch.column(batch.num_columns() - 1).as_list::<i64>();
        let offset = |row: usize| lists.offsets()[row] as usize;
        let points = lists.values().as_struct();
        let times = points["timestamp"].as_primitive::<TimestampMillisecondType>().values();

        let all = offset(0)..offset(lists.len());
        let mut cell_of_point = Vec::with_capacity(all.len());
        let (starts, keys) = self.keys.runs(batch)?;
        let starts = starts.values().iter().map(|&row| row as usize);
        for ((start, end), key) in starts.clone().zip(starts.skip(1).chain([lists.len()])).zip(&keys) {
            let next_group = self.groups.len() as u32;
            let group = *self.groups.entry_ref(key.data()).or_insert_with(|| {
                self.key_bytes += key.data().len() + size_of::<(Vec<u8>, u32)>();
                next_group
            });
            self.find_cells(group, &times[offset(start)..offset(end)], fold.grid, &mut cell_of_point);
        }
        let values = [points["value"].slice(all.start, all.len())];
        for accumulator in &mut self.accumulators {
            accumulator.update_batch(&values, &cell_of_point, None, self.cell_times.len())?;
        }
        meters.hold(self.bytes()).map(drop)
    }

    /// Adds to `cells` that of `group` at each of `times`.
    fn find_cells(&mut self, group: u32, mut times: &[i64], grid: Grid, cells: &mut Vec<usize>) {
        let point_at = |time: i64| ((time - grid.start()) / grid.step()) as usize;
        while let Some(&first) = times.first() {
            let number = point_at(first) / PAGE;
            let page = self.pages.entry((group, number)).or_insert([None; PAGE]);
            while let Some((&time, rest)) = times.split_first()
                && let Some(cell) = page.get_mut(point_at(time).wrapping_sub(number * PAGE))
            {
                let cell = cell.get_or_insert_with(|| {
                    self.cell_groups.push(group);
                    self.cell_times.push(time);
                    self.cell_times.len() as u32 - 1
                });
                cells.push(*cell as usize);
                times = rest;
            }
        }
    }

    /// A row for each cell.
    fn into_states(self, fold: &Fold) -> Result<RecordBatch> {
        let mut groups: Vec<_> = self.groups.iter().collect();
        groups.sort_by_key(|&(_, number)| number);
        let keys = self.keys.decode(groups.into_iter().map(|(key, _)| &key[..]))?;
        let cell_groups = UInt32Array::from(self.cell_groups);
        let mut columns =
            keys.iter().map(|key| take(key, &cell_groups, None)).collect::<Result<Vec<ArrayRef>, _>>()?;
        columns.insert(
            fold.time_position,
            Arc::new(TimestampMillisecondArray::from(self.cell_times).with_timezone("UTC")),
        );
        for (column, field) in columns.iter_mut().zip(fold.schema.fields()) {
            *column = cast(column, field.data_type())?;
        }
        for mut accumulator in self.accumulators {
            columns.extend(accumulator.state(EmitTo::All)?);
        }
        Ok(RecordBatch::try_new(Arc::clone(&fold.schema), columns)?)
    }
}
