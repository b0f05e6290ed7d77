//! A registered table of samples, and the DataFusion query that makes series of it.

use datafusion::arrow::datatypes::DataType;
use datafusion::catalog::Session;
use datafusion::common::{Result, TableReference, not_impl_datafusion_err, plan_err};
use datafusion::execution::SessionState;
use datafusion::functions::core::expr_fn::nullif;
use datafusion::logical_expr::AggregateUDF;
use datafusion::prelude::{DataFrame, Expr, SessionContext, cast, ident, lit};
use windrow::{METRIC_NAME, Matcher, ScanRequest};

use super::filter;
use crate::aggregate::{SamplesFunction, time_type};

const TIMESTAMP: &str = "timestamp";
const VALUE: &str = "value";

#[derive(Debug)]
pub(super) struct SampleTable {
    rows: DataFrame,
    pub(super) time_type: DataType,
    /// The other columns, sorted.
    pub(super) labels: Vec<String>,
    /// The table's own name, if no column names the metrics.
    pub(super) metric: Option<String>,
}

impl SampleTable {
    pub(super) async fn find(session: &dyn Session, name: &TableReference) -> Result<Self> {
        let state = session.as_any().downcast_ref::<SessionState>();
        let state =
            state.ok_or_else(|| not_impl_datafusion_err!("a query needs a SessionState to scan with"))?;
        let rows = SessionContext::new_with_state(state.clone()).table(name.clone()).await?;

        let column_type =
            |name| rows.schema().field_with_unqualified_name(name).map(|field| field.data_type());
        let (timestamps, values) = (column_type(TIMESTAMP)?.clone(), column_type(VALUE)?);
        time_type(&timestamps)?;
        if !values.is_numeric() {
            return plan_err!("column {VALUE:?} of {name} must hold numbers, not {values}");
        }
        let mut labels = Vec::new();
        for field in
            rows.schema().fields().iter().filter(|field| ![TIMESTAMP, VALUE].contains(&&**field.name()))
        {
            let (label, found) = (field.name(), field.data_type());
            if !holds_strings(found) {
                return plan_err!(
                    "column {label:?} of {name} is a label, so it must hold strings, not {found}"
                );
            }
            labels.push(label.clone());
        }
        labels.sort();
        let metric = labels.iter().all(|label| label != METRIC_NAME).then(|| name.table().to_owned());
        Ok(Self { rows, time_type: timestamps, labels, metric })
    }

    /// A row per requested series: its labels, then its samples.
    pub(super) fn series(&self, request: &ScanRequest<'_>) -> Result<DataFrame> {
        let in_time = filter::times(ident(TIMESTAMP), &self.time_type, request.times_ms());
        let wanted = request.matchers().iter().map(|matcher| self.filter(matcher)).fold(in_time, Expr::and);
        // A null and an empty string both mean that the label is missing.
        let key = |label: &String| nullif(cast(ident(label), DataType::Utf8View), lit("")).alias(label);
        let samples = AggregateUDF::from(SamplesFunction::new()).call(vec![ident(TIMESTAMP), ident(VALUE)]);
        let rows = self.rows.clone().filter(wanted)?;
        rows.aggregate(self.labels.iter().map(key).collect(), vec![samples.alias(VALUE)])
    }

    fn filter(&self, matcher: &Matcher) -> Expr {
        match (matcher.label(), &self.metric) {
            (METRIC_NAME, Some(metric)) => lit(matcher.matches(metric)),
            (label, _) if self.labels.iter().any(|column| column == label) => {
                filter::label(ident(label), matcher)
            }
            _ => lit(matcher.matches("")),
        }
    }
}

fn holds_strings(column: &DataType) -> bool {
    match column {
        DataType::Dictionary(_, values) => holds_strings(values),
        _ => matches!(column, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View),
    }
}
