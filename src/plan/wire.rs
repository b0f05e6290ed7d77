//! How values without a JSON form of their own are written in plan files.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use windrow_kernels::pointwise::{Math, Operator, format_plain};
use windrow_kernels::summary::SummaryKind;
use windrow_kernels::{Dialect, Function, Modifier};

use super::functions::{Aggregation, Clock, HistogramFunction};

/// A number, or `"NaN"`, `"+Inf"` or `"-Inf"`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Float(pub(crate) f64);

impl Serialize for Float {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.is_finite() {
            self.0.serialize(serializer)
        } else {
            format_plain(self.0).serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Float {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        let number = match value.as_str() {
            Some(name) => name.parse().ok().filter(|number: &f64| !number.is_finite()),
            None => value.as_f64(),
        };
        number.map(Self).ok_or_else(|| D::Error::custom(format_args!("{value} is not a number")))
    }
}

/// A value that is written as its name, or as null.
pub(crate) trait Named: Sized {
    /// What a message calls such a value.
    const WHAT: &str;

    fn to_name(&self) -> Option<&'static str>;

    fn of_name(name: &str) -> Option<Self>;
}

/// Implements [`Named`] for enums of `named_enum!`, each with what messages call it.
macro_rules! named {
    ($($type:ty: $what:literal,)*) => {$(
        impl $crate::plan::wire::Named for $type {
            const WHAT: &str = $what;

            fn to_name(&self) -> Option<&'static str> {
                Some(self.name())
            }

            fn of_name(name: &str) -> Option<Self> {
                Self::from_name(name)
            }
        }
    )*};
}
pub(super) use named;

named! {
    Aggregation: "aggregation",
    Clock: "clock",
    Dialect: "dialect",
    Function: "rollup function",
    HistogramFunction: "histogram function",
    Math: "function",
    Modifier: "modifier",
    Operator: "operator",
    SummaryKind: "summary",
}

impl<T: Named> Named for Option<T> {
    const WHAT: &str = T::WHAT;

    fn to_name(&self) -> Option<&'static str> {
        self.as_ref()?.to_name()
    }

    fn of_name(name: &str) -> Option<Self> {
        T::of_name(name).map(Some)
    }
}

/// For `#[serde(with = "by_name")]`.
pub(crate) mod by_name {
    use super::*;

    pub(crate) fn serialize<T: Named, S: Serializer>(value: &T, serializer: S) -> Result<S::Ok, S::Error> {
        value.to_name().serialize(serializer)
    }

    pub(crate) fn deserialize<'de, T: Named, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
        let name = String::deserialize(deserializer)?;
        T::of_name(&name).ok_or_else(|| D::Error::custom(format_args!("unknown {} `{name}`", T::WHAT)))
    }
}

/// For `skip_serializing_if`.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
