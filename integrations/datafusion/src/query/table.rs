//! A table of samples, and what each of its columns means.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Result, TableReference, plan_datafusion_err, plan_err};
use windrow::METRIC_NAME;

use super::call::Call;
use crate::rows::{plain_type, time_type};

pub(super) const TIMESTAMP: &str = "timestamp";

/// What a column holds. A column of strings is a label whatever its name, but for `timestamp` and `value`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Timestamp,
    Value,
    Histogram,
    StartTimestamp,
    /// A number that differs between any two series.
    SeriesId,
    Label,
}

impl Role {
    pub(super) fn of(field: &Field) -> Option<Self> {
        match (field.name().as_str(), field.data_type()) {
            (TIMESTAMP, _) => Some(Self::Timestamp),
            ("value", _) => Some(Self::Value),
            ("histogram", DataType::Struct(_)) => Some(Self::Histogram),
            ("start_timestamp", DataType::Timestamp(..) | DataType::Int64) => Some(Self::StartTimestamp),
            ("series_id", found) if plain_type(found).is_integer() => Some(Self::SeriesId),
            (_, found) => plain_type(found).is_string().then_some(Self::Label),
        }
    }

    /// The position of the first column that has this role.
    pub(super) fn find(self, schema: &Schema) -> Option<usize> {
        schema.fields().iter().position(|field| Self::of(field) == Some(self))
    }
}

pub(super) fn has_histograms(schema: &Schema) -> bool {
    Role::Histogram.find(schema).is_some()
}

/// The table or view that the session knows by this `name`.
pub(crate) async fn find_table(session: &dyn Session, name: &str) -> Result<Arc<dyn TableProvider>> {
    let defaults = &session.config_options().catalog;
    let name = TableReference::from(name).resolve(&defaults.default_catalog, &defaults.default_schema);
    let missing = || plan_datafusion_err!("No table named '{name}'");
    let catalog = session.catalog_list().catalog(&name.catalog).ok_or_else(missing)?;
    catalog.schema(&name.schema).ok_or_else(missing)?.table(&name.table).await?.ok_or_else(missing)
}

/// A table whose columns have been checked.
pub(super) struct SampleTable {
    pub(super) provider: Arc<dyn TableProvider>,
    pub(super) schema: SchemaRef,
    pub(super) time_type: DataType,
    /// The table's own name, if no column names the metrics.
    pub(super) metric: Option<String>,
}

impl SampleTable {
    pub(super) fn new(provider: Arc<dyn TableProvider>, call: &Call) -> Result<Self> {
        let name = TableReference::from(&call.table);
        let schema = provider.schema();
        let Some(timestamp) = Role::Timestamp.find(&schema) else {
            return plan_err!("{name} has no column \"timestamp\"");
        };
        let timestamps = schema.field(timestamp).data_type().clone();
        time_type(&timestamps)?;
        match Role::Value.find(&schema).map(|value| schema.field(value).data_type()) {
            Some(found) if !found.is_numeric() => {
                return plan_err!("column \"value\" of {name} must hold numbers, not {found}");
            }
            None if !has_histograms(&schema) => return plan_err!("{name} has no column \"value\""),
            _ => {}
        }
        if let Some(field) = schema.fields().iter().find(|field| Role::of(field).is_none()) {
            let label = field.name();
            let found = field.data_type();
            return plan_err!("column {label:?} of {name} is a label, so it must hold strings, not {found}");
        }
        if has_histograms(&schema) && !call.has_histograms {
            return plan_err!(
                "{name} has histograms, so it must be registered in the session before the query is made"
            );
        }
        let metric = schema.column_with_name(METRIC_NAME).is_none().then(|| name.table().to_owned());
        Ok(Self { provider, schema, time_type: timestamps, metric })
    }

    /// The column of a label.
    pub(super) fn label(&self, name: &str) -> Option<&Field> {
        self.schema.field_with_name(name).ok().filter(|field| Role::of(field) == Some(Role::Label))
    }

    /// Whether two series may differ only in labels that go with the metric name. Only all their labels tell
    /// whether such series collide once the name is dropped.
    pub(super) fn has_types_or_units(&self) -> bool {
        self.label("__type__").or(self.label("__unit__")).is_some()
    }
}
