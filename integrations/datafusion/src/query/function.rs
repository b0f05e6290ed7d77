//! The table function, and the table that a call of it stands for.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::{Result, ScalarValue, TableReference, plan_datafusion_err, plan_err};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use futures::FutureExt;
use windrow::Dialect;
use windrow::host::instant_grid;

use super::call::{Call, Query};
use super::output::result_schema;
use super::plan::plan_query;
use super::table::{SampleTable, find_table, has_histograms};
use crate::arguments;
use crate::error::bad_argument;
use crate::settings::Settings;

/// `promql` or `metricsql`.
#[derive(Debug)]
pub(crate) struct QueryFunction(pub(crate) Dialect);

impl TableFunctionImpl for QueryFunction {
    fn call_with_args(&self, call: TableFunctionArgs<'_, '_>) -> Result<Arc<dyn TableProvider>> {
        let constants = call.exprs().iter().map(constant).collect::<Result<Vec<_>>>()?;
        let (table, text, grid) = match constants[..] {
            [table, text, time] => {
                (table, text, instant_grid(arguments::time("time", time)?).map_err(bad_argument)?)
            }
            [table, text, start, end, step] => (table, text, arguments::grid(start, end, step)?),
            _ => {
                let name = self.0.name();
                return plan_err!("{name} takes (table, query, start, end, step) or (table, query, time)");
            }
        };
        let table = &*arguments::text("table", table)?;
        let settings = Settings::of(call.session().config_options());
        // The result's columns are needed now, and this cannot wait for a remote catalog.
        let provider = find_table(call.session(), table).now_or_never().and_then(Result::ok);
        let is_named = |name: &str| TableReference::from(name.trim()).resolved_eq(&table.into());
        let query = Query::new(Call {
            is_metricsql: self.0 == Dialect::MetricsQl,
            table: table.to_owned(),
            text: arguments::text("query", text)?,
            grid: [grid.start(), grid.end(), grid.step()],
            has_histograms: provider.is_some_and(|provider| has_histograms(&provider.schema())),
            gives_warnings: settings.warnings,
            uses_starts: settings.start_timestamps,
            is_by_series: settings.partitioned_by_series.split(',').any(is_named),
            wants_partials: settings.partials,
        })?;
        Ok(Arc::new(QueryTable { query, samples: None }))
    }
}

fn constant(argument: &Expr) -> Result<&ScalarValue> {
    argument
        .as_literal()
        .ok_or_else(|| plan_datafusion_err!("arguments must be constants, unlike {argument}"))
}

/// The result of a query.
#[derive(Debug)]
pub(crate) struct QueryTable {
    pub(crate) query: Arc<Query>,
    /// The table that it reads, if that came with it from a client. Otherwise it is looked up by its name.
    pub(crate) samples: Option<Arc<dyn TableProvider>>,
}

#[async_trait]
impl TableProvider for QueryTable {
    fn schema(&self) -> SchemaRef {
        result_schema(&self.query.call)
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        _filters: &[Expr],
        _limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let provider = match &self.samples {
            Some(provider) => Arc::clone(provider),
            None => find_table(session, &self.query.call.table).await?,
        };
        let table = SampleTable::new(provider, &self.query.call)?;
        let columns = projection.cloned().unwrap_or_else(|| (0..self.schema().fields().len()).collect());
        plan_query(session, &self.query, &table, columns).await
    }
}
