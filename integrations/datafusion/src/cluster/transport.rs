//! A call of `promql` on its way from a client to the scheduler.
//!
//! A client sends its logical plan, and by default can encode only DataFusion's own nodes. So the call
//! travels as a projection over the table that it reads, and a client needs no codec:
//!
//! ```text
//! Projection: windrow_result(CALL, 'labels'), windrow_result(CALL, 'timestamp'), …
//!   TableScan: m
//! ```

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::catalog::view::ViewTable;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNodeRecursion};
use datafusion::common::{HashMap, Result, ScalarValue, internal_datafusion_err, internal_err, plan_err};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, LogicalPlanBuilder, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, TableScan, Volatility,
};
use datafusion::optimizer::AnalyzerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::lit;

use crate::query::{Call, Query, QueryTable, find_table, result_schema};

/// Views may read each other's queries, and so could do that in a circle.
const MAX_NESTED_CALLS: usize = 64;

/// Makes a session able to receive calls, and to send them if it is a client of Ballista.
pub(crate) fn add_transport(mut builder: SessionStateBuilder) -> SessionStateBuilder {
    // This crate does not depend on Ballista unless it is asked to, so it knows that planner only by its
    // name.
    if let Some(planner) = builder.query_planner()
        && format!("{planner:?}").starts_with("BallistaQueryPlanner")
    {
        *planner = Arc::new(SendCalls(Arc::clone(planner)));
    }
    builder.scalar_functions().get_or_insert_default().push(Arc::new(ResultColumn::new().into()));
    builder.with_analyzer_rule(Arc::new(ReceiveCalls))
}

/// Rewrites calls before Ballista's planner encodes the plan.
#[derive(Debug)]
struct SendCalls(Arc<dyn QueryPlanner + Send + Sync>);

#[async_trait]
impl QueryPlanner for SendCalls {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let mut plan = plan.clone();
        // A table that comes into the plan may be a view with calls of its own.
        for _ in 0..MAX_NESTED_CALLS {
            let mut tables = HashMap::new();
            for name in tables_of_calls(&plan)? {
                let provider = find_table(session, &name).await?;
                tables.insert(name, provider);
            }
            if tables.is_empty() {
                return self.0.create_physical_plan(&plan, session).await;
            }
            plan = plan
                .transform_up_with_subqueries(|node| match (&node, query_of(&node)) {
                    (LogicalPlan::TableScan(scan), Some(query)) => {
                        as_projection(scan, &query.call, &tables[&query.call.table]).map(Transformed::yes)
                    }
                    _ => Ok(Transformed::no(node)),
                })
                .data()?;
        }
        plan_err!("queries read each other's results more than {MAX_NESTED_CALLS} deep")
    }
}

fn query_of(node: &LogicalPlan) -> Option<Arc<Query>> {
    let LogicalPlan::TableScan(scan) = node else { return None };
    source_as_provider(&scan.source).ok()?.downcast_ref::<QueryTable>().map(|table| Arc::clone(&table.query))
}

fn tables_of_calls(plan: &LogicalPlan) -> Result<Vec<String>> {
    let mut names = Vec::new();
    plan.apply_with_subqueries(|node| {
        names.extend(query_of(node).map(|query| query.call.table.clone()));
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(names)
}

/// The plan that stands for the `scan` of a `call`, whose samples are in `table`.
fn as_projection(scan: &TableScan, call: &Call, table: &Arc<dyn TableProvider>) -> Result<LogicalPlan> {
    let bytes = postcard::to_stdvec(call).map_err(|error| internal_datafusion_err!("{error}"))?;
    let function = ScalarUDF::from(ResultColumn::new());
    let column =
        |field: &FieldRef| function.call(vec![lit(bytes.clone()), lit(field.name())]).alias(field.name());
    LogicalPlanBuilder::scan(&call.table, provider_as_source(Arc::clone(table)), None)?
        .project(result_schema(call).fields().iter().map(column))?
        .alias(scan.table_name.clone())?
        .project(scan.projected_schema.columns().into_iter().map(Expr::Column))?
        .build()
}

/// Turns those projections into calls again, before the scheduler optimises the plan.
#[derive(Debug)]
struct ReceiveCalls;

impl AnalyzerRule for ReceiveCalls {
    fn analyze(&self, plan: LogicalPlan, _options: &ConfigOptions) -> Result<LogicalPlan> {
        plan.transform_up_with_subqueries(|node| {
            let LogicalPlan::Projection(projection) = &node else { return Ok(Transformed::no(node)) };
            let call = match projection.expr.first() {
                Some(Expr::Alias(alias)) => match &*alias.expr {
                    Expr::ScalarFunction(column) if column.func.inner().is::<ResultColumn>() => {
                        read_call(column.args.first().and_then(Expr::as_literal))?
                    }
                    _ => return Ok(Transformed::no(node)),
                },
                _ => return Ok(Transformed::no(node)),
            };
            let samples = match &*projection.input {
                LogicalPlan::TableScan(scan)
                    if scan.filters.is_empty()
                        && scan.fetch.is_none()
                        && scan.projected_schema.fields().len() == scan.source.schema().fields().len() =>
                {
                    source_as_provider(&scan.source)?
                }
                view => Arc::new(ViewTable::new(view.clone(), None)),
            };
            let name = call.table.clone();
            let table = QueryTable { query: Query::new(call)?, samples: Some(samples) };
            LogicalPlanBuilder::scan(name, provider_as_source(Arc::new(table)), None)?
                .build()
                .map(Transformed::yes)
        })
        .data()
    }

    fn name(&self) -> &str {
        "receive_windrow_calls"
    }
}

fn read_call(argument: Option<&ScalarValue>) -> Result<Call> {
    match argument {
        Some(ScalarValue::Binary(Some(bytes))) if let Ok(call) = postcard::from_bytes(bytes) => Ok(call),
        _ => plan_err!("windrow_result is not for SQL, or the client has another release of windrow"),
    }
}

/// `windrow_result(call, name)` has the type of the result's column of that name. It is never evaluated.
#[derive(Debug, PartialEq, Eq, Hash)]
struct ResultColumn(Signature);

impl ResultColumn {
    fn new() -> Self {
        Self(Signature::any(2, Volatility::Volatile))
    }
}

impl ScalarUDFImpl for ResultColumn {
    fn name(&self) -> &str {
        "windrow_result"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _types: &[DataType]) -> Result<DataType> {
        internal_err!("the type depends on the arguments' values")
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs<'_>) -> Result<FieldRef> {
        let argument = |number: usize| call.scalar_arguments.get(number).copied().flatten();
        let schema = result_schema(&read_call(argument(0))?);
        let name = argument(1).and_then(ScalarValue::try_as_str).flatten().unwrap_or_default();
        Ok(Arc::new(schema.field_with_name(name)?.clone()))
    }

    fn invoke_with_args(&self, _call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        plan_err!("windrow_result is not for SQL")
    }
}
