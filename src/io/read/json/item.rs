//! The items in a series' lists of times and values.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use windrow_kernels::STALE_MARKER;
use windrow_kernels::histogram::ResetHint;

use crate::io::read::cells::EpochNumber;
use crate::io::read::text::quoted;
use crate::series::NativeHistogram;

pub(super) enum JsonItem {
    Integer(i64),
    Float(f64),
    Null,
    /// The API's `[time, "value"]`.
    Sample(EpochNumber, f64),
    Histogram(Box<NativeHistogram>),
}

impl JsonItem {
    pub(super) fn time(&self) -> Option<EpochNumber> {
        match *self {
            Self::Integer(whole) => Some(whole.into()),
            Self::Float(number) => EpochNumber::from_float(number),
            _ => None,
        }
    }

    pub(super) fn value(&self) -> Option<f64> {
        match *self {
            Self::Integer(whole) => Some(whole as f64),
            Self::Float(number) => Some(number),
            Self::Null => Some(STALE_MARKER),
            Self::Sample(..) | Self::Histogram(_) => None,
        }
    }
}

struct ItemVisitor;

impl<'de> Visitor<'de> for ItemVisitor {
    type Value = JsonItem;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number, a histogram, or a time and a value")
    }

    fn visit_i64<E>(self, whole: i64) -> Result<JsonItem, E> {
        Ok(JsonItem::Integer(whole))
    }

    fn visit_u64<E>(self, whole: u64) -> Result<JsonItem, E> {
        Ok(whole.try_into().map_or(JsonItem::Float(whole as f64), JsonItem::Integer))
    }

    fn visit_f64<E>(self, number: f64) -> Result<JsonItem, E> {
        Ok(JsonItem::Float(number))
    }

    fn visit_unit<E>(self) -> Result<JsonItem, E> {
        Ok(JsonItem::Null)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<JsonItem, E> {
        let number = text.trim().parse().map(JsonItem::Float);
        number.map_err(|_| E::custom(format_args!("{} is not a number", quoted(text))))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<JsonItem, A::Error> {
        let time = items.next_element::<JsonItem>()?.and_then(|time| time.time());
        let value = items.next_element::<JsonItem>()?.and_then(|value| value.value());
        let sample = time.zip(value).map(|(time, value)| JsonItem::Sample(time, value));
        sample.ok_or_else(|| de::Error::custom("expected a time and a value"))
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<JsonItem, A::Error> {
        HistogramFields::deserialize(MapAccessDeserializer::new(fields))
            .map(|histogram| JsonItem::Histogram(Box::new(histogram)))
    }
}

impl<'de> Deserialize<'de> for JsonItem {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ItemVisitor)
    }
}

/// A histogram in JSON lines. An unknown field is refused, since it may hold observations.
#[derive(Deserialize)]
#[serde(remote = "NativeHistogram", deny_unknown_fields)]
struct HistogramFields {
    #[serde(default, deserialize_with = "schema")]
    schema: i32,
    #[serde(deserialize_with = "number")]
    count: f64,
    #[serde(deserialize_with = "number")]
    sum: f64,
    #[serde(default, deserialize_with = "number")]
    zero_threshold: f64,
    #[serde(default, deserialize_with = "number")]
    zero_count: f64,
    #[serde(default, deserialize_with = "spans")]
    positive_spans: Vec<(i32, u32)>,
    #[serde(default, deserialize_with = "numbers")]
    positive_counts: Vec<f64>,
    #[serde(default, deserialize_with = "spans")]
    negative_spans: Vec<(i32, u32)>,
    #[serde(default, deserialize_with = "numbers")]
    negative_counts: Vec<f64>,
    #[serde(default, deserialize_with = "numbers")]
    custom_values: Vec<f64>,
    #[serde(default, deserialize_with = "hint")]
    reset_hint: ResetHint,
}

/// A number, with or without quotes.
#[derive(Deserialize)]
pub(super) struct Number(#[serde(deserialize_with = "number")] pub(super) f64);

fn number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    let number = match JsonItem::deserialize(deserializer)? {
        JsonItem::Null => None,
        other => other.value(),
    };
    number.ok_or_else(|| de::Error::custom("expected a number in the histogram"))
}

fn numbers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<f64>, D::Error> {
    Ok(or_default::<Vec<_>, D>(deserializer)?.into_iter().map(|Number(number)| number).collect())
}

/// Tools that copy a table write null for a field that was left out.
pub(super) fn or_default<'de, T: Default + Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// A bucket span, as a pair or as an object.
#[derive(Deserialize)]
#[serde(expecting = "an offset and a length")]
struct BucketSpan {
    offset: Number,
    length: Number,
}

fn schema<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i32, D::Error> {
    NativeHistogram::parse_schema(number(deserializer)?).map_err(de::Error::custom)
}

fn spans<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<(i32, u32)>, D::Error> {
    let spans = or_default::<Vec<BucketSpan>, D>(deserializer)?.into_iter();
    let spans = spans.map(|BucketSpan { offset: Number(offset), length: Number(length) }| {
        NativeHistogram::parse_span(offset, length)
    });
    spans.collect::<Result<_, _>>().map_err(de::Error::custom)
}

fn hint<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ResetHint, D::Error> {
    NativeHistogram::parse_hint(&or_default::<String, D>(deserializer)?).map_err(de::Error::custom)
}
