//! PromQL and MetricsQL in DataFusion's SQL.
//!
//! [`register`] adds two functions per dialect to a session:
//!
//! | Function | Gives |
//! |---|---|
//! | `promql_rollup(timestamp, value, function, range, start, end, step [, argument…])` | For each group of rows, a list of `{timestamp, value, label}` |
//! | `promql(table, query, start, end, step)`, `promql(table, query, time)` | A table of `labels`, `timestamp` and `value` |
//!
//! `metricsql_rollup` and `metricsql` are their twins. The README describes the arguments, the settings,
//! and the plans.

mod aggregate;
mod arguments;
mod cluster;
mod error;
mod files;
mod meters;
mod query;
mod rows;
mod settings;

use std::sync::Arc;

use datafusion::execution::SessionStateBuilder;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::prelude::SessionContext;
use windrow::Dialect;

use crate::aggregate::UseRollupOperator;
#[cfg(feature = "ballista")]
pub use crate::cluster::physical_codec;
use crate::settings::Settings;

/// Adds `promql_rollup`, `metricsql_rollup`, `promql` and `metricsql` to `context`, with their settings and
/// their optimiser rule. For a client of Ballista, call it after connecting.
///
/// Call it before any `PREPARE`, since DataFusion forgets prepared statements when it gets a new rule.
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
    add_planning(context);
    for dialect in [Dialect::PromQl, Dialect::MetricsQl] {
        context.register_udaf(aggregate::RollupFunction::new(dialect).into());
        context.register_udtf(dialect.name(), Arc::new(query::QueryFunction(dialect)));
    }
}

/// Adds the settings and the rules, unless the session has them.
fn add_planning(context: &SessionContext) {
    let shared = context.state_ref();
    let mut state = shared.write();
    let rule: Arc<dyn PhysicalOptimizerRule + Send + Sync> = Arc::new(UseRollupOperator);
    if state.physical_optimizers().iter().any(|known| known.name() == rule.name()) {
        return;
    }
    Settings::add_to(state.config_mut().options_mut());
    // It goes first, before DataFusion adds the repartitions and sorts that an aggregate needs.
    let rules = std::iter::once(rule).chain(state.physical_optimizers().iter().cloned()).collect();
    let builder = SessionStateBuilder::new_from_existing(state.clone())
        .with_session_id(state.session_id().to_owned())
        .with_physical_optimizer_rules(rules);
    *state = cluster::add_transport(builder).build();
}
