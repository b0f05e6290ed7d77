//! The table function: a whole query over a registered table.
//!
//! `run` gives the plan a blocking thread, `source` answers its scans with DataFusion queries whose
//! filters come from `filter`, and `rows` turns the result into batches.

mod filter;
mod rows;
mod run;
mod source;
mod table;

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::{Result, ScalarValue, TableReference, plan_datafusion_err, plan_err};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::streaming::StreamingTableExec;
use windrow::{Dialect, Plan};

use self::run::{QueryRun, Times};
use self::table::SampleTable;
use crate::arguments;
use crate::error::from_windrow;

/// `promql` or `metricsql`.
#[derive(Debug)]
pub(crate) struct QueryFunction(pub(crate) Dialect);

impl TableFunctionImpl for QueryFunction {
    fn call_with_args(&self, call: TableFunctionArgs<'_, '_>) -> Result<Arc<dyn TableProvider>> {
        let constants = call.exprs().iter().map(constant).collect::<Result<Vec<_>>>()?;
        let (table, text, times) = match constants[..] {
            [table, text, time] => (table, text, Times::Instant(arguments::time("time", time)?)),
            [table, text, start, end, step] => {
                (table, text, Times::Range(arguments::grid(start, end, step)?))
            }
            _ => {
                let name = self.0.name();
                return plan_err!("{name} takes (table, query, start, end, step) or (table, query, time)");
            }
        };
        let plan = Plan::compile(self.0, [arguments::text("query", text)?]).map_err(from_windrow)?;
        Ok(Arc::new(Query { table: arguments::text("table", table)?.into(), plan: Arc::new(plan), times }))
    }
}

fn constant(argument: &Expr) -> Result<&ScalarValue> {
    argument
        .as_literal()
        .ok_or_else(|| plan_datafusion_err!("arguments must be constants, unlike {argument}"))
}

#[derive(Debug)]
struct Query {
    table: TableReference,
    plan: Arc<Plan>,
    times: Times,
}

#[async_trait]
impl TableProvider for Query {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&rows::SCHEMA)
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        _filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let table = Arc::new(SampleTable::find(session, &self.table).await?);
        let run = Arc::new(QueryRun { table, plan: Arc::clone(&self.plan), times: self.times });
        Ok(Arc::new(StreamingTableExec::try_new(self.schema(), vec![run], projection, [], false, limit)?))
    }
}
