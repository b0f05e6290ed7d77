//! The optimiser rule for aggregates with a rollup. Where their input is ordered, it puts [`RollupExec`] in
//! their place, and [folds](super::fold) its points into an aggregate above it.

use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::projection::ProjectionExec;

use super::call;
use super::fold_rule::fold_of;
use super::function::RollupFunction;
use super::operator::RollupExec;
use crate::files::{arrangements, with_floats_read};
use crate::rows::{KeyColumn, Layout, is_key_type};
use crate::settings::{Settings, is_on_cluster};

#[derive(Debug)]
pub(crate) struct UseRollupOperator;

impl PhysicalOptimizerRule for UseRollupOperator {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        options: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        // The operator reads all partitions in one process, where a cluster spreads the aggregate over many.
        let may_replace = Settings::of(options).rollup_operator && !is_on_cluster(options);
        plan.transform_up(|plan| {
            if let Some(fold) = plan.downcast_ref().map(fold_of).transpose()?.flatten() {
                return Ok(Transformed::yes(Arc::new(fold)));
            }
            if !first_step(plan.as_ref()).is_some_and(has_rollup) {
                return Ok(Transformed::no(plan));
            }
            let plan = with_floats_read(plan)?;
            let operator = if may_replace { replacement(plan.as_ref())? } else { None };
            Ok(Transformed::yes(operator.map_or(plan, |operator| Arc::new(operator))))
        })
        .data()
    }

    fn name(&self) -> &str {
        "use_windrow_rollup_operator"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn has_rollup(aggregate: &AggregateExec) -> bool {
    aggregate.aggr_expr().iter().any(|function| function.fun().inner().is::<RollupFunction>())
}

/// The operator that gives the rows of `plan`, if that is the last step of an aggregate of only rollups.
fn replacement(plan: &dyn ExecutionPlan) -> Result<Option<RollupExec>> {
    let Some(aggregate) = first_step(plan) else { return Ok(None) };
    let input = aggregate.input();
    let schema = input.schema();
    let keys = aggregate.group_expr().expr();
    let Some(sample) =
        aggregate.aggr_expr().first().and_then(|first| first.expressions().first_chunk::<2>().cloned())
    else {
        return Ok(None);
    };
    if keys.is_empty()
        || aggregate.group_expr().has_grouping_set()
        || aggregate.filter_expr().iter().any(Option::is_some)
        || !keys.iter().all(|(key, _)| key.data_type(&schema).is_ok_and(|data_type| is_key_type(&data_type)))
    {
        return Ok(None);
    }

    let mut calls = Vec::new();
    for function in aggregate.aggr_expr() {
        let arguments = function.expressions();
        match function.fun().inner().downcast_ref::<RollupFunction>() {
            Some(rollup) if !function.is_distinct() && arguments.starts_with(&sample) => {
                calls.push(call::read(rollup.dialect, &arguments, &sample[0].data_type(&schema)?)?);
            }
            _ => return Ok(None),
        }
    }

    let layout = Layout {
        keys: (0..keys.len()).map(|index| KeyColumn::new(index, SortOptions::default())).collect(),
        fixed: Vec::new(),
        timestamp: keys.len(),
        value: Some(keys.len() + 1),
        histogram: None,
        start_timestamp: None,
        order: Vec::new(),
    };
    let sample = sample.into_iter().zip(["timestamp", "value"].map(str::to_owned));
    let columns: Vec<_> = keys.iter().cloned().chain(sample).collect();
    for input in arrangements(input)? {
        let rows: Arc<dyn ExecutionPlan> = Arc::new(ProjectionExec::try_new(columns.clone(), input)?);
        if let Some(layout) = layout.ordered_as(&rows, None, &[])? {
            return Ok(Some(RollupExec::new(rows, layout, calls, plan.schema())));
        }
    }
    Ok(None)
}

/// The planner makes two steps of an aggregate. This is the first, if `plan` is the second.
fn first_step(plan: &dyn ExecutionPlan) -> Option<&AggregateExec> {
    let last = plan.downcast_ref::<AggregateExec>()?;
    let first = last.input().downcast_ref::<AggregateExec>()?;
    let is_last = matches!(last.mode(), AggregateMode::Final | AggregateMode::FinalPartitioned);
    (is_last && *first.mode() == AggregateMode::Partial).then_some(first)
}
