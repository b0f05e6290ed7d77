//! Reading the JSON of an operator, with errors that name the field.

use serde::Deserialize;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::plan::Float;

/// A value, with the key that it was found under, for messages.
#[derive(Clone, Copy)]
pub(super) struct JsonField<'a> {
    pub(super) value: &'a Value,
    key: &'a str,
}

impl<'a> JsonField<'a> {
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

    /// Refuses any field but the `known` ones, since it could change the meaning without our knowing.
    pub(super) fn only(self, known: &[&str]) -> Result<Self> {
        for (key, value) in self.value.as_object().into_iter().flatten() {
            if !known.contains(&key.as_str()) && !value.is_null() {
                return Err(unsupported(&format!("{} field", self.key), key));
            }
        }
        Ok(self)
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

    /// The name of an enum's variant.
    pub(super) fn variant_name(self) -> Result<&'a str> {
        self.variant().map(|(name, _)| name)
    }

    /// The content of an enum's variant, whichever that is.
    pub(super) fn variant_content(self) -> Result<Self> {
        self.variant().map(|(_, content)| content)
    }

    pub(super) fn items(self) -> Result<Vec<Self>> {
        let items = self.value.as_array().ok_or_else(|| self.invalid())?;
        Ok(items.iter().map(|item| Self::new(item, self.key)).collect())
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

    /// A field that is `default` if it is missing or null.
    pub(super) fn get_or<T: Deserialize<'a>>(self, key: &'a str, default: T) -> Result<T> {
        match self.optional(key) {
            Some(field) => field.parse(),
            None => Ok(default),
        }
    }

    pub(super) fn flag(self, key: &'a str) -> Result<bool> {
        self.get_or(key, false)
    }

    /// `{"secs": …, "nanos": …}`, which must be whole milliseconds.
    pub(super) fn duration_ms(self) -> Result<i64> {
        const NANOS_PER_MS: i64 = 1_000_000;
        let seconds: i64 = self.get("secs")?.parse()?;
        let nanos: i64 = self.get("nanos")?.parse()?;
        if nanos % NANOS_PER_MS != 0 {
            return Err(self.invalid());
        }
        let ms = seconds.checked_mul(1_000).and_then(|ms| ms.checked_add(nanos / NANOS_PER_MS));
        ms.ok_or_else(|| self.invalid())
    }
}

/// The refusal of something that the planner emits and windrow lacks.
pub(super) fn unsupported(what: &str, name: &str) -> Error {
    Error::Unsupported(format!("ASAPPlanner's {what} {name:?}"))
}
