//! Keyword arguments, as the library's settings.

use pyo3::prelude::*;
use windrow::host::{Constant, Settings, cancellable};
use windrow::{Cancellation, Dialect, Executor, Result};

/// The value of an option. The Python side has turned times and durations into text.
#[derive(FromPyObject)]
pub(crate) enum Value {
    Boolean(bool),
    Integer(i64),
    Number(f64),
    Text(String),
}

impl From<Value> for Constant {
    fn from(value: Value) -> Self {
        match value {
            Value::Boolean(truth) => Self::Boolean(truth),
            Value::Integer(number) => Self::Integer(number),
            Value::Number(number) => Self::Number(number),
            Value::Text(text) => Self::Text(text),
        }
    }
}

/// Each with its name. An option that takes a list comes once for each item.
pub(crate) type Options = Vec<(String, Value)>;

/// Settings under which reading and evaluating both stop on `cancellation`.
pub(crate) fn settings(
    executor: Executor,
    options: Options,
    cancellation: &Cancellation,
) -> Result<Settings> {
    let mut settings = Settings::new(executor.cancellation(cancellation.clone()));
    for (name, value) in options {
        settings = settings.with(&name, &value.into())?;
    }
    settings.reader = cancellable(settings.reader, cancellation.clone());
    Ok(settings)
}

pub(crate) fn dialect(name: String) -> Result<Dialect> {
    Constant::Text(name).one_of("dialect", Dialect::ALL, Dialect::name)
}
