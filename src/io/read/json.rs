//! The replies of Prometheus's query API, and VictoriaMetrics's export of an object per series.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde::de::{self, DeserializeOwned, IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use windrow_kernels::STALE_MARKER;

use super::cells::{Count, EpochUnit, SECONDS_AS_MILLISECONDS};
use super::piece::PieceBuilder;
use super::reading::Reading;
use super::text::{line_at, quoted};
use crate::error::{Error, Result};
use crate::limits::MAX_JSON_BYTES;

/// A dump and the exposition formats may start with a brace too, but no colon follows their name.
pub(super) fn is_json(text: &str) -> bool {
    static START: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"\A\s*(\[\s*[{\]]|\{\s*"([^"\\]|\\.)*"\s*:)"#).ok());
    START.as_ref().is_some_and(|start| start.is_match(text))
}

/// A reply, its data or a series. People keep any of the three.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "a series")]
struct Object {
    error: Option<String>,
    warnings: Vec<String>,
    #[serde(rename = "isPartial")]
    is_partial: bool,
    data: Option<Box<Object>>,
    result: Option<Vec<Object>>,
    metric: Option<BTreeMap<String, Option<String>>>,
    timestamps: Option<Vec<Item>>,
    values: Option<Vec<Item>>,
    value: Option<Item>,
    histograms: Vec<IgnoredAny>,
    histogram: Option<IgnoredAny>,
}

enum Item {
    Integer(i64),
    Float(f64),
    Null,
    /// The API's `[time, "value"]`.
    Sample(Count, f64),
}

impl Item {
    fn time(&self) -> Option<Count> {
        match *self {
            Self::Integer(whole) => Some(whole.into()),
            Self::Float(number) => Count::from_float(number),
            _ => None,
        }
    }

    fn value(&self) -> Option<f64> {
        match *self {
            Self::Integer(whole) => Some(whole as f64),
            Self::Float(number) => Some(number),
            Self::Null => Some(STALE_MARKER),
            Self::Sample(..) => None,
        }
    }
}

struct ItemVisitor;

impl<'de> Visitor<'de> for ItemVisitor {
    type Value = Item;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number, or a time and a value")
    }

    fn visit_i64<E>(self, whole: i64) -> Result<Item, E> {
        Ok(Item::Integer(whole))
    }

    fn visit_u64<E>(self, whole: u64) -> Result<Item, E> {
        Ok(whole.try_into().map_or(Item::Float(whole as f64), Item::Integer))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Item, E> {
        Ok(Item::Float(number))
    }

    fn visit_unit<E>(self) -> Result<Item, E> {
        Ok(Item::Null)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Item, E> {
        let number = text.trim().parse().map(Item::Float);
        number.map_err(|_| E::custom(format_args!("{} is not a number", quoted(text))))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Item, A::Error> {
        let time = items.next_element::<Item>()?.and_then(|time| time.time());
        let value = items.next_element::<Item>()?.and_then(|value| value.value());
        let sample = time.zip(value).map(|(time, value)| Item::Sample(time, value));
        sample.ok_or_else(|| de::Error::custom("expected a time and a value"))
    }
}

impl<'de> Deserialize<'de> for Item {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ItemVisitor)
    }
}

struct Parser {
    piece: PieceBuilder,
    unit: Option<EpochUnit>,
    is_export: bool,
    histograms: usize,
    warnings: Vec<String>,
}

pub(super) fn read(reading: &mut Reading<'_>, text: &str) -> Result<()> {
    let mut parser = Parser {
        piece: PieceBuilder::new(0),
        unit: reading.options.epoch_unit,
        is_export: false,
        histograms: 0,
        warnings: Vec::new(),
    };
    if text.trim_start().starts_with('[') {
        parser.each_document(reading, text, Parser::add_all)?;
    } else {
        parser.each_document(reading, text, Parser::add)?;
    }
    reading.found(if parser.is_export { "VictoriaMetrics JSON lines" } else { "Prometheus API JSON" });
    reading.note_histograms(parser.histograms);
    for warning in &parser.warnings {
        reading.note(format!("the server warned: {warning:?}"));
    }
    let series = parser.piece.write_last(reading)?;
    reading.doubt_epochs(&series, SECONDS_AS_MILLISECONDS);
    Ok(())
}

/// The first line and its length, if it is JSON but for numbers such as `+Inf`, which VictoriaMetrics
/// 1.79 exports, and `1e999`, which it imports.
fn with_bare_numbers<T: DeserializeOwned>(text: &str) -> Option<(T, usize)> {
    static TOKEN: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#""((?:[^"\\]|\\.)*)"|([+-]?(?:Inf(?:inity)?|1e999)|NaN)"#).ok());
    let line = text.lines().next()?;
    Some((serde_json::from_str(&TOKEN.as_ref()?.replace_all(line, r#""$1$2""#)).ok()?, line.len()))
}

/// What a reply, or its data, says that it holds.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ResultType {
    result_type: Option<String>,
    data: Option<Box<ResultType>>,
}

impl ResultType {
    fn get(&self) -> Option<&str> {
        self.result_type.as_deref().or_else(|| self.data.as_ref()?.get())
    }
}

/// `error` is about the document at `start`.
fn refusal(reading: &Reading<'_>, text: &str, start: usize, error: &serde_json::Error) -> Error {
    let reply = serde_json::Deserializer::from_str(&text[start..]).into_iter::<ResultType>().next();
    if let Some(kind @ ("scalar" | "string")) = reply.and_then(Result::ok).as_ref().and_then(ResultType::get)
    {
        let reason = format!("the reply holds a {kind}, and no series; export a range query of a selector");
        return reading.refuse_at(text.as_bytes(), start, reason);
    }
    let reason = error.to_string().replace(&format!(" at line {} ", error.line()), " at ");
    let lines_before = error.line().saturating_sub(1);
    let line = text[start..].lines().nth(lines_before).unwrap_or_default();
    let rest = line.get(error.column().saturating_sub(1)..).filter(|_| error.is_syntax());
    let found = rest.map(|rest| format!(", before {}", quoted(rest))).unwrap_or_default();
    let line = line_at(text.as_bytes(), start) + lines_before;
    reading.refuse_line(line, format!("invalid JSON: {reason}{found}"))
}

impl Parser {
    fn each_document<T: DeserializeOwned>(
        &mut self,
        reading: &Reading<'_>,
        text: &str,
        add: fn(&mut Self, T) -> Result<(), String>,
    ) -> Result<()> {
        let mut end = 0;
        loop {
            let start = text.len() - text.as_bytes()[end..].trim_ascii_start().len();
            let rest = &text[start..text.floor_char_boundary(start.saturating_add(MAX_JSON_BYTES))];
            let is_cut = start + rest.len() < text.len();
            let too_long = || {
                reading.refuse_at(
                    text.as_bytes(),
                    start,
                    format!("the document is longer than the limit of {MAX_JSON_BYTES} bytes"),
                )
            };
            if is_cut && memchr::memchr2(b'\n', b'\r', rest.as_bytes()).is_none() {
                return Err(too_long());
            }
            let mut documents = serde_json::Deserializer::from_str(rest).into_iter();
            let Some(document) = documents.next() else { return Ok(()) };
            let (document, len) = match document {
                Ok(document) => (document, documents.byte_offset()),
                Err(error) if error.is_eof() && is_cut => return Err(too_long()),
                Err(error) => with_bare_numbers(rest).ok_or_else(|| refusal(reading, text, start, &error))?,
            };
            self.piece.cut_if_full(reading, text, start)?;
            add(self, document).map_err(|reason| reading.refuse_at(text.as_bytes(), start, reason))?;
            reading.advance(len, text.len());
            end = start + len;
        }
    }

    fn add_all(&mut self, objects: Vec<Object>) -> Result<(), String> {
        (1..)
            .zip(objects)
            .try_for_each(|(nth, object)| self.add(object).map_err(|why| format!("series {nth}: {why}")))
    }

    fn add(&mut self, mut object: Object) -> Result<(), String> {
        self.warnings.append(&mut object.warnings);
        self.warnings.extend(object.is_partial.then(|| "the reply is partial".to_owned()));
        match (object.metric.take(), object.data.take(), object.result.take(), &object.error) {
            (Some(metric), ..) => self.add_series(metric, object),
            (_, _, _, Some(error)) => Err(format!("the reply is an error: {error:?}")),
            (_, Some(data), ..) => self.add(*data),
            (_, _, Some(result), _) => self.add_all(result),
            _ => Err(r#"expected a series with "metric", or a reply with "data" and "result""#.to_owned()),
        }
    }

    fn add_series(&mut self, metric: BTreeMap<String, Option<String>>, object: Object) -> Result<(), String> {
        let labels = metric.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_deref()?)));
        let series = self.piece.series(labels)?;
        let histograms = object.histograms.len() + usize::from(object.histogram.is_some());
        self.histograms += histograms;
        if object.values.is_none() && object.value.is_none() && histograms == 0 {
            return Err(r#"the series has no "values""#.to_owned());
        }
        let values = object.values.unwrap_or_default();
        let Some(timestamps) = object.timestamps else {
            return values.iter().chain(&object.value).try_for_each(|item| match *item {
                Item::Sample(time, value) => {
                    self.piece.push(series, time.instant(self.unit.unwrap_or(EpochUnit::Seconds))?, value)
                }
                _ => Err(r#"the series has no "timestamps""#.to_owned()),
            });
        };
        self.is_export = true;
        if timestamps.len() != values.len() {
            return Err(format!(
                "the series has {} timestamps and {} values",
                timestamps.len(),
                values.len()
            ));
        }
        timestamps.iter().zip(&values).try_for_each(|(time, value)| {
            let (time, value) =
                time.time().zip(value.value()).ok_or("a timestamp or a value is not a number")?;
            self.piece.push(series, time.instant(self.unit.unwrap_or(EpochUnit::Milliseconds))?, value)
        })
    }
}
