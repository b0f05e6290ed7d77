//! The planner's file, and careful access to its operators.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::labels::Grouping;
use crate::plan::Float;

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
    pub(super) nodes: Vec<Node>,
    /// They repeat what the operators say.
    #[serde(rename = "edges")]
    _edges: IgnoredAny,
    pub(super) roots: Vec<usize>,
    #[serde(default)]
    pub(super) scalar_roots: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Node {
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

impl Node {
    pub(super) fn operator(&self) -> Result<(&str, Json<'_>)> {
        Json::new(&self.payload, "payload").variant()?.1.variant()
    }

    /// The ids that its operator names as inputs, wherever in it they are.
    pub(super) fn inputs(&self) -> Vec<usize> {
        const INPUT_KEYS: [&str; 7] =
            ["child", "children", "lhs", "rhs", "summary_input", "levels", "PromqlScalarFromVector"];
        let mut inputs = Vec::new();
        let mut pending = vec![(&self.payload, false)];
        while let Some((value, is_input)) = pending.pop() {
            match value {
                Value::Object(fields) => pending
                    .extend(fields.iter().map(|(key, value)| (value, INPUT_KEYS.contains(&key.as_str())))),
                Value::Array(items) => pending.extend(items.iter().map(|item| (item, is_input))),
                _ => inputs.extend(Json::new(value, "").position().ok().filter(|_| is_input)),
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

    pub(super) fn field(&self, column: Json<'_>) -> Result<&Field> {
        self.fields().get(column.position()?).ok_or_else(|| column.invalid())
    }

    /// The label in one of its columns.
    pub(super) fn label(&self, column: Json<'_>) -> Result<&str> {
        let field =
            Some(self.field(column)?).filter(|field| field.is_of_type(&["utf8"]) && field.name != IDENTITY);
        field.map(|field| field.name.as_str()).ok_or_else(|| column.invalid())
    }

    /// The grouping by a list of its columns, or `without` them.
    pub(super) fn grouping(&self, columns: Json<'_>) -> Result<Grouping> {
        let labels = |columns: Json<'_>| {
            columns.items()?.into_iter().map(|column| self.label(column)).collect::<Result<Vec<_>>>()
        };
        match columns.optional("without") {
            Some(columns) => labels(columns).map(Grouping::without),
            None => labels(columns).map(Grouping::by),
        }
    }

    /// An operator's `reduction` of this node's rows. `None` is per series.
    pub(super) fn reduction(&self, operator: Json<'_>) -> Result<Option<Grouping>> {
        match operator.get("reduction")?.variant()? {
            ("PerEntity", _) => Ok(None),
            ("Reduce", columns) => self.grouping(columns).map(Some),
            (name, _) => Err(unsupported("reduction", name)),
        }
    }
}

/// A value, with the key that it was found under, for messages.
#[derive(Clone, Copy)]
pub(super) struct Json<'a> {
    pub(super) value: &'a Value,
    key: &'a str,
}

impl<'a> Json<'a> {
    pub(super) fn new(value: &'a Value, key: &'a str) -> Self {
        Self { value, key }
    }

    pub(super) fn invalid(self) -> Error {
        Error::plan(None, format!("`{}` cannot be {:.100}", self.key, self.value.to_string()))
    }

    /// A field that may be missing or null.
    pub(super) fn optional(self, key: &'a str) -> Option<Self> {
        self.value.get(key).filter(|value| !value.is_null()).map(|value| Self::new(value, key))
    }

    pub(super) fn get(self, key: &'a str) -> Result<Self> {
        self.optional(key).ok_or_else(|| Error::plan(None, format!("`{}` has no `{key}`", self.key)))
    }

    /// Refuses a field that could change the meaning without our knowing.
    pub(super) fn only(self, known: &[&str]) -> Result<Self> {
        let mut fields = self.value.as_object().into_iter().flatten();
        let unknown = fields.find(|(key, value)| !known.contains(&key.as_str()) && !value.is_null());
        unknown.map_or(Ok(self), |(key, _)| Err(unsupported(&format!("{} field", self.key), key)))
    }

    /// An enum's name and content.
    pub(super) fn variant(self) -> Result<(&'a str, Self)> {
        match self.value {
            Value::String(name) => Ok((name, Self::new(&Value::Null, name))),
            Value::Object(fields) if fields.len() == 1 => fields
                .iter()
                .next()
                .map(|(name, content)| (name.as_str(), Self::new(content, name)))
                .ok_or_else(|| self.invalid()),
            _ => Err(self.invalid()),
        }
    }

    pub(super) fn items(self) -> Result<Vec<Self>> {
        Ok(self
            .value
            .as_array()
            .ok_or_else(|| self.invalid())?
            .iter()
            .map(|item| Self::new(item, self.key))
            .collect())
    }

    pub(super) fn parse<T: Deserialize<'a>>(self) -> Result<T> {
        T::deserialize(self.value).map_err(|_| self.invalid())
    }

    pub(super) fn text(self) -> Result<&'a str> {
        self.parse()
    }

    pub(super) fn position(self) -> Result<usize> {
        self.parse()
    }

    pub(super) fn number(self) -> Result<f64> {
        self.parse().map(|Float(number)| number)
    }

    pub(super) fn flag(self, key: &'a str) -> Result<bool> {
        self.optional(key).map_or(Ok(false), Self::parse)
    }

    /// `{"secs": …, "nanos": …}`, which must be whole milliseconds.
    pub(super) fn duration_ms(self) -> Result<i64> {
        let (seconds, nanos): (i64, i64) = (self.get("secs")?.parse()?, self.get("nanos")?.parse()?);
        let ms = seconds.checked_mul(1_000).and_then(|ms| ms.checked_add(nanos / 1_000_000));
        ms.filter(|_| nanos % 1_000_000 == 0).ok_or_else(|| self.invalid())
    }
}

/// The refusal of something that the planner emits and windrow lacks.
pub(super) fn unsupported(what: &str, name: &str) -> Error {
    Error::Unsupported(format!("ASAPPlanner's {what} {name:?}"))
}
