//! The scan of a table for one selector.
//!
//! Its matchers and times are pushed down, so that the table can skip files and row groups. They are not
//! tested on each row, since the operators test them once for each series.

use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::DataType;
use datafusion::catalog::Session;
use datafusion::common::{DFSchema, Result, internal_datafusion_err};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::SessionState;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_expr::{PhysicalExpr, conjunction_opt};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::prelude::ident;
use windrow::host::TableScan;
use windrow::{METRIC_NAME, MatchOperator};

use super::call::Query;
use super::exec::Reading;
use super::filter;
use super::table::{Role, SampleTable, TIMESTAMP};
use crate::files::{arrangements, with_floats_read};
use crate::rows::{FixedLabel, KeyColumn, Layout};
use crate::settings::is_on_cluster;

/// The rows of one selector, in any order so far.
#[derive(Clone)]
pub(super) struct Scan {
    pub(super) plan: Arc<dyn ExecutionPlan>,
    pub(super) reading: Reading,
    /// The filters that `plan` does not apply.
    pub(super) filters: Vec<Arc<dyn PhysicalExpr>>,
    /// The labels that a matcher gives one value.
    fixed: Vec<FixedLabel>,
}

impl Scan {
    /// The scan that has this `number` among the query's. `None` if it can have no rows.
    pub(super) async fn new(
        session: &dyn Session,
        query: &Query,
        number: usize,
        table: &SampleTable,
    ) -> Result<Option<Self>> {
        let wanted = &query.scans[number];
        let Some(filters) = filters(session, table, wanted)? else { return Ok(None) };
        let scan = |is_by_id| Self::of_columns(session, query, number, table, &filters, is_by_id);
        let has_id = Role::SeriesId.find(&table.schema).is_some();
        let chosen = if has_id && wanted.labels.is_some() && !table.has_types_or_units() {
            let narrow = scan(true).await?;
            match narrow.ordered(session, true)? {
                Some(_) => narrow,
                // An order is worth more than the columns that it is on.
                None => Some(scan(false).await?)
                    .filter(|wide| matches!(wide.ordered(session, true), Ok(Some(_))))
                    .unwrap_or(narrow),
            }
        } else {
            scan(false).await?
        };
        Ok((!chosen.plan.is::<EmptyExec>()).then_some(chosen))
    }

    /// It reads all labels; or if it `is_by_id`, the series' ids and only the labels that affect the result.
    async fn of_columns(
        session: &dyn Session,
        query: &Query,
        number: usize,
        table: &SampleTable,
        filters: &[Expr],
        is_by_id: bool,
    ) -> Result<Self> {
        let labels = if is_by_id { query.scans[number].labels.as_ref() } else { None };
        let is_read = |&index: &usize| match Role::of(table.schema.field(index)) {
            Some(Role::Label) => {
                labels.is_none_or(|labels| labels.contains(table.schema.field(index).name()))
            }
            Some(Role::StartTimestamp) => query.call.uses_starts,
            _ => true,
        };
        let columns: Vec<usize> = (0..table.schema.fields().len()).filter(is_read).collect();

        let support = table.provider.supports_filters_pushdown(&filters.iter().collect::<Vec<_>>())?;
        let unless = |kind: TableProviderFilterPushDown| {
            filters
                .iter()
                .zip(&support)
                .filter(move |(_, support)| **support != kind)
                .map(|(filter, _)| filter.clone())
        };
        let pushed: Vec<Expr> = unless(TableProviderFilterPushDown::Unsupported).collect();
        let for_view = view_session(session, table);
        let planning = for_view.as_ref().map_or(session, |state| state as &dyn Session);
        let plan = with_floats_read(table.provider.scan(planning, Some(&columns), &pushed, None).await?)?;

        let schema = plan.schema();
        let logical_schema = DFSchema::try_from(Arc::clone(&schema))?;
        let filters = unless(TableProviderFilterPushDown::Exact)
            .filter(|filter| !filter::has_own_function(filter))
            .map(|filter| session.create_physical_expr(filter, &logical_schema))
            .collect::<Result<_>>()?;
        let is_key =
            |&index: &usize| matches!(Role::of(schema.field(index)), Some(Role::Label | Role::SeriesId));
        let layout = Layout {
            keys: (0..columns.len())
                .filter(is_key)
                .map(|index| KeyColumn::new(index, SortOptions::default()))
                .collect(),
            fixed: Vec::new(),
            timestamp: Role::Timestamp
                .find(&schema)
                .ok_or_else(|| internal_datafusion_err!("the scan has no timestamps"))?,
            value: Role::Value.find(&schema),
            histogram: Role::Histogram.find(&schema),
            start_timestamp: Role::StartTimestamp.find(&schema),
            order: Vec::new(),
        };
        let fixed = query.scans[number].matchers.iter().filter_map(|matcher| {
            let index = schema.index_of(table.label(matcher.label())?.name()).ok()?;
            let has_one_value = matcher.operator() == MatchOperator::Equal && !matcher.value().is_empty();
            has_one_value.then(|| FixedLabel { index, value: matcher.value().to_owned() })
        });
        let fixed = fixed.collect();
        Ok(Self {
            fixed,
            plan,
            reading: Reading { scan: number, layout, metric: table.metric.clone(), is_by_id },
            filters,
        })
    }

    /// The same rows with the series of each partition in order, if they can be had so without sorting.
    /// Unless it `may_rearrange` the files, the partitions stay as they are.
    pub(super) fn ordered(&self, session: &dyn Session, may_rearrange: bool) -> Result<Option<Self>> {
        let plans = if may_rearrange { arrangements(&self.plan)? } else { vec![Arc::clone(&self.plan)] };
        let id = Role::SeriesId.find(&self.plan.schema());
        for plan in plans {
            if let Some(layout) = self.reading.layout.ordered_as(&plan, id, &self.fixed)? {
                let scan = Self { plan, reading: Reading { layout, ..self.reading.clone() }, ..self.clone() };
                return Ok(Some(Self { plan: scan.pruned(session)?, ..scan }));
            }
        }
        Ok(None)
    }

    /// Its plan, under a filter. DataFusion passes that on to the source too.
    pub(super) fn filtered(&self) -> Result<Arc<dyn ExecutionPlan>> {
        let plan = Arc::clone(&self.plan);
        match conjunction_opt(self.filters.iter().cloned()) {
            Some(predicate) => Ok(Arc::new(FilterExec::try_new(predicate, plan)?)),
            None => Ok(plan),
        }
    }

    /// Its plan, whose source skips what it can by the filters.
    fn pruned(&self, session: &dyn Session) -> Result<Arc<dyn ExecutionPlan>> {
        if let Some(exec) = self.plan.downcast_ref::<DataSourceExec>()
            && !self.filters.is_empty()
            && let Some(source) = exec
                .data_source()
                .try_pushdown_filters(self.filters.clone(), session.config_options())?
                .updated_node
        {
            return Ok(Arc::new(DataSourceExec::new(source)));
        }
        Ok(Arc::clone(&self.plan))
    }
}

/// What the rows of a scan must pass. `None` if no row can.
fn filters(session: &dyn Session, table: &SampleTable, scan: &TableScan) -> Result<Option<Vec<Expr>>> {
    let mut filters = Vec::from(filter::times(ident(TIMESTAMP), &table.time_type, scan.times_ms.clone()));
    for matcher in &scan.matchers {
        match table.label(matcher.label()) {
            // DataFusion cannot compare those.
            Some(field) if matches!(field.data_type(), DataType::RunEndEncoded(..)) => {}
            Some(field) => filters.push(filter::label(ident(field.name()), matcher)),
            None => {
                let value = if matcher.label() == METRIC_NAME { table.metric.as_deref() } else { None };
                if !matcher.matches(value.unwrap_or_default()) {
                    return Ok(None);
                }
            }
        }
    }
    if is_on_cluster(session.config_options()) {
        filters.retain(|filter| !filter::has_own_function(filter));
    }
    let schema = Arc::new(DFSchema::try_from(Arc::clone(&table.schema))?);
    let simplifier = ExprSimplifier::new(SimplifyContext::builder().with_schema(Arc::clone(&schema)).build());
    filters
        .into_iter()
        .map(|filter| simplifier.simplify(simplifier.coerce(filter, &schema)?).map(Some))
        .collect()
}

/// A view is planned and optimised by itself. These settings stop the optimiser from repartitioning its
/// rows at that point, which would lose their order.
fn view_session(session: &dyn Session, table: &SampleTable) -> Option<SessionState> {
    table.provider.get_logical_plan()?;
    let mut state = session.as_any().downcast_ref::<SessionState>()?.clone();
    let optimizer = &mut state.config_mut().options_mut().optimizer;
    optimizer.enable_round_robin_repartition = false;
    optimizer.repartition_file_scans = false;
    Some(state)
}
