//! The planner's file: its nodes, and the columns of the rows that each gives.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::json::{JsonField, unsupported};
use crate::error::Result;
use crate::labels::Grouping;

/// The column that stands for a series' whole label set.
pub(super) const IDENTITY: &str = "$promql_series_identity";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    #[serde(rename = "wire_version")]
    _version: IgnoredAny,
    pub(super) dag: Dag,
    pub(super) query_texts: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Dag {
    pub(super) nodes: Vec<PlannerNode>,
    /// They repeat what the operators say.
    #[serde(rename = "edges")]
    _edges: IgnoredAny,
    pub(super) roots: Vec<usize>,
    #[serde(default)]
    pub(super) scalar_roots: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "struct Node")]
pub(super) struct PlannerNode {
    pub(super) id: usize,
    payload: Value,
    output_state: Value,
    lifetime: Value,
    output_schema: Schema,
    #[serde(default)]
    pub(super) parameters: Value,
    pub(super) retention_ms: Option<i64>,
    #[serde(default, rename = "view_coverage")]
    _coverage: IgnoredAny,
    #[serde(default, rename = "guarantee")]
    _guarantee: IgnoredAny,
}

#[derive(Deserialize)]
struct Schema {
    fields: Vec<Field>,
}

#[derive(Deserialize)]
pub(super) struct Field {
    pub(super) name: String,
    dtype: Value,
}

impl Field {
    pub(super) fn is_of_type(&self, types: &[&str]) -> bool {
        self.dtype["Plain"].as_str().is_some_and(|found| types.contains(&found))
    }

    pub(super) fn is_value(&self) -> bool {
        self.is_of_type(&["float64", "int64"])
    }
}

impl PlannerNode {
    /// The name and the settings of its operator.
    pub(super) fn operator(&self) -> Result<(&str, JsonField<'_>)> {
        JsonField::new(&self.payload, "payload").variant_content()?.variant()
    }

    /// The ids that its operator names as inputs, wherever in it they are.
    pub(super) fn inputs(&self) -> Vec<usize> {
        const INPUT_KEYS: [&str; 7] =
            ["child", "children", "lhs", "rhs", "summary_input", "levels", "PromqlScalarFromVector"];
        let mut inputs = Vec::new();
        let mut pending = vec![(&self.payload, false)];
        while let Some((value, is_input)) = pending.pop() {
            match value {
                Value::Object(fields) => {
                    for (key, value) in fields {
                        pending.push((value, INPUT_KEYS.contains(&key.as_str())));
                    }
                }
                Value::Array(items) => pending.extend(items.iter().map(|item| (item, is_input))),
                _ => {
                    if is_input && let Ok(id) = usize::deserialize(value) {
                        inputs.push(id);
                    }
                }
            }
        }
        inputs
    }

    pub(super) fn is_stored(&self) -> bool {
        self.lifetime.get("AcrossEvaluations").is_some()
    }

    pub(super) fn is_at_ingestion(&self) -> bool {
        self.output_state["timing"] == "ingestion_time"
    }

    pub(super) fn fields(&self) -> &[Field] {
        &self.output_schema.fields
    }

    pub(super) fn field(&self, column: JsonField<'_>) -> Result<&Field> {
        self.fields().get(column.position()?).ok_or_else(|| column.invalid())
    }

    /// The label in one of its columns.
    pub(super) fn label(&self, column: JsonField<'_>) -> Result<&str> {
        let field = self.field(column)?;
        if field.is_of_type(&["utf8"]) && field.name != IDENTITY {
            Ok(&field.name)
        } else {
            Err(column.invalid())
        }
    }

    /// The grouping by a list of its columns, or `without` them.
    pub(super) fn grouping(&self, columns: JsonField<'_>) -> Result<Grouping> {
        let labels = |columns: JsonField<'_>| {
            columns.items()?.into_iter().map(|column| self.label(column)).collect::<Result<Vec<_>>>()
        };
        match columns.optional("without") {
            Some(columns) => labels(columns).map(Grouping::without),
            None => labels(columns).map(Grouping::by),
        }
    }

    /// An operator's `reduction` of this node's rows. `None` is per series.
    pub(super) fn reduction(&self, operator: JsonField<'_>) -> Result<Option<Grouping>> {
        match operator.get("reduction")?.variant()? {
            ("PerEntity", _) => Ok(None),
            ("Reduce", columns) => self.grouping(columns).map(Some),
            (name, _) => Err(unsupported("reduction", name)),
        }
    }
}
