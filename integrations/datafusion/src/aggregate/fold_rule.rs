//! Finding an aggregate of a [`RollupExec`]'s points, as in the SQL for `sum by (op) (rate(m[1h]))`:
//!
//! ```text
//! Aggregate, first step   GROUP BY op, point.timestamp; sum(point.value)
//!   Unnest                a row for each point
//!     RollupExec          a row for each series
//! ```
//!
//! Projections may stand between those. A [`FoldExec`] takes the place of the upper two.

use std::sync::Arc;

use datafusion::common::{NullHandling, Result};
use datafusion::physical_expr::expressions::{Column, Literal};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::unnest::{ListUnnest, UnnestExec};

use super::fold::{Fold, FoldExec};
use super::operator::RollupExec;
use crate::rows::is_key_type;

type Expression = Arc<dyn PhysicalExpr>;

/// The operator that gives the rows of `aggregate`, if that fits the pattern.
pub(super) fn fold_of(aggregate: &AggregateExec) -> Result<Option<FoldExec>> {
    let groups = aggregate.group_expr();
    let functions = aggregate.aggr_expr();
    if *aggregate.mode() != AggregateMode::Partial
        || groups.has_grouping_set()
        || aggregate.filter_expr().iter().any(Option::is_some)
        || !functions.iter().all(|function| {
            function.groups_accumulator_supported()
                && function.order_bys().is_empty()
                && function.expressions().len() == 1
        })
    {
        return Ok(None);
    }
    let arguments = functions.iter().flat_map(|function| function.expressions());
    let (below, mut keys) =
        through_projections(aggregate.input(), groups.input_exprs().into_iter().chain(arguments).collect())?;
    let arguments = keys.split_off(groups.expr().len());

    let Some(unnest) = below.downcast_ref::<UnnestExec>() else { return Ok(None) };
    let &[ListUnnest { index_in_input_schema: points, depth: 1 }] = unnest.list_column_indices() else {
        return Ok(None);
    };
    if !unnest.struct_column_indices().is_empty()
        || unnest.options().null_handling == NullHandling::PreserveAndExpandEmpty
    {
        return Ok(None);
    }
    let schema = unnest.input().schema();
    let lists: Expression = Arc::new(Column::new(schema.field(points).name(), points));
    let (source, origin) = through_projections(unnest.input(), vec![Arc::clone(&lists)])?;
    let rollup = source.downcast_ref::<RollupExec>().zip(origin[0].downcast_ref::<Column>());
    let Some(grid) = rollup.and_then(|(rollup, column)| rollup.grid_of(column.index())) else {
        return Ok(None);
    };

    let Some(time_position) = keys.iter().position(|key| is_field(key, points, "timestamp")) else {
        return Ok(None);
    };
    keys.remove(time_position);
    let is_of_series = |key: &Expression| {
        collect_columns(key).iter().all(|column| column.index() != points)
            && !is_volatile(key)
            && key.data_type(&schema).is_ok_and(|data_type| is_key_type(&data_type))
    };
    if !keys.iter().all(is_of_series) || !arguments.iter().all(|argument| is_field(argument, points, "value"))
    {
        return Ok(None);
    }
    let columns = keys
        .into_iter()
        .chain([lists])
        .enumerate()
        .map(|(number, column)| (column, format!("column_{number}")));
    let input = Arc::new(ProjectionExec::try_new(columns, Arc::clone(unnest.input()))?);
    Ok(Some(FoldExec::new(
        input,
        Fold { grid, time_position, functions: functions.to_vec(), schema: aggregate.schema() },
    )))
}

/// The first operator from `plan` down that is no projection, and `expressions` in terms of its columns.
fn through_projections(
    mut plan: &Arc<dyn ExecutionPlan>,
    mut expressions: Vec<Expression>,
) -> Result<(&Arc<dyn ExecutionPlan>, Vec<Expression>)> {
    while let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        for expression in expressions.iter_mut().filter(|expression| !collect_columns(expression).is_empty())
        {
            *expression = projection.projection_expr().unproject_expr(expression)?;
        }
        plan = projection.input();
    }
    Ok((plan, expressions))
}

/// Whether `expression` is the field `name` of the struct in this `column`.
fn is_field(expression: &Expression, column: usize, name: &str) -> bool {
    let call = expression.downcast_ref::<ScalarFunctionExpr>().filter(|call| call.name() == "get_field");
    let Some([of, field]) = call.map(ScalarFunctionExpr::args) else { return false };
    of.downcast_ref::<Column>().is_some_and(|of| of.index() == column)
        && field.downcast_ref::<Literal>().and_then(|field| field.value().try_as_str()) == Some(Some(name))
}
