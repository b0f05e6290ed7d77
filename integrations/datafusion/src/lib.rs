//! PromQL and MetricsQL in DataFusion's SQL.
//!
//! [`register`] adds two functions per dialect to a session:
//!
//! | Function | Gives |
//! |---|---|
//! | `promql_rollup(timestamp, value, function, range, start, end, step [, argument…])` | For each group of rows, a list of `{timestamp, value, label}` |
//! | `promql(table, query, start, end, step)`, `promql(table, query, time)` | A table of `labels`, `timestamp` and `value` |
//!
//! `metricsql_rollup` and `metricsql` are their twins. The README describes the arguments.

mod aggregate;
mod arguments;
mod error;
mod query;

use std::sync::Arc;

use datafusion::prelude::SessionContext;
use windrow::Dialect;

/// Adds `promql_rollup`, `metricsql_rollup`, `promql` and `metricsql` to `context`.
///
/// ```
/// use datafusion::prelude::SessionContext;
///
/// # #[tokio::main]
/// # async fn main() -> datafusion::error::Result<()> {
/// let context = SessionContext::new();
/// windrow_datafusion::register(&context);
/// context
///     .sql("CREATE TABLE m (job VARCHAR, timestamp BIGINT, value DOUBLE)
///           AS VALUES ('api', 60000, 220.0), ('api', 30000, 160.0)")
///     .await?;
///
/// for sql in [
///     "SELECT point.value FROM (
///          SELECT unnest(promql_rollup(timestamp, value, 'increase', '1m', 0, 60000, '1m')) AS point
///          FROM m GROUP BY job)",
///     "SELECT value FROM promql('m', 'increase(m{job=\"api\"}[1m])', 0, 60000, '1m')",
/// ] {
///     assert!(context.sql(sql).await?.to_string().await?.contains("| 120.0 "));
/// }
/// # Ok(())
/// # }
/// ```
pub fn register(context: &SessionContext) {
    for dialect in [Dialect::PromQl, Dialect::MetricsQl] {
        context.register_udaf(aggregate::RollupFunction::new(dialect).into());
        context.register_udtf(dialect.name(), Arc::new(query::QueryFunction(dialect)));
    }
}
