//! The replies of Prometheus's query API, and VictoriaMetrics's export of an object per series.

mod item;
mod plain;
mod replies;
mod shown;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use windrow_kernels::TimeUnit;
use windrow_kernels::histogram::Value;
use windrow_kernels::mixed::MixedSample;

use self::item::Item;
use self::plain::PlainSeries;
pub(super) use self::replies::write_histograms;
use self::shown::Shown;
pub(super) use self::shown::ShownSeries;
use super::cells::{EpochUnit, Instant, SECONDS_AS_MILLISECONDS};
use super::piece::PieceBuilder;
use super::reading::Reading;
use super::text::{line_at, quoted};
use crate::error::{Error, Result};
use crate::limits::MAX_JSON_BYTES;
use crate::series::SeriesId;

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
    start_timestamps: Option<Vec<Item>>,
    histograms: Option<Vec<(Item, Shown)>>,
    histogram: Option<(Item, Shown)>,
}

/// Why a document is refused.
enum Refusal {
    Text(String),
    /// An error that keeps its type, and names its series already.
    Typed(Error),
}

impl<T: Into<String>> From<T> for Refusal {
    fn from(reason: T) -> Self {
        Self::Text(reason.into())
    }
}

struct Parser {
    piece: PieceBuilder,
    unit: Option<EpochUnit>,
    is_export: bool,
    shown: Vec<ShownSeries>,
    warnings: Vec<String>,
}

pub(super) fn read(reading: &mut Reading<'_>, text: &str) -> Result<()> {
    let mut parser = Parser {
        piece: PieceBuilder::new(0),
        unit: reading.options.epoch_unit,
        is_export: false,
        shown: Vec::new(),
        warnings: Vec::new(),
    };
    if text.trim_start().starts_with('[') {
        parser.each_document(reading, text, Parser::add_all)?;
    } else {
        parser.each_document(reading, text, Parser::add)?;
    }
    reading.found(if parser.is_export { "VictoriaMetrics JSON lines" } else { "Prometheus API JSON" });
    if !parser.shown.is_empty() {
        reading.note(
            "a reply has no schema or reset hint for a native histogram, so its populated buckets had to tell; \
             custom bounds count as exponential if all that the metric shows are powers of two",
        );
    }
    reading.hold_back(parser.shown);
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
        add: fn(&mut Self, T) -> Result<(), Refusal>,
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
            let is_in_ms = self.unit.is_none_or(|unit| unit == EpochUnit::Milliseconds)
                && self.piece.builder().unit() == TimeUnit::Milliseconds;
            let (added, len) = if is_in_ms && let Some((series, len)) = PlainSeries::at_start_of(rest) {
                self.piece.cut_if_full(reading, text, start)?;
                (self.add_plain(series), len)
            } else {
                let mut documents = serde_json::Deserializer::from_str(rest).into_iter();
                let Some(document) = documents.next() else { return Ok(()) };
                let (document, len) = match document {
                    Ok(document) => (document, documents.byte_offset()),
                    Err(error) if error.is_eof() && is_cut => return Err(too_long()),
                    Err(error) => {
                        with_bare_numbers(rest).ok_or_else(|| refusal(reading, text, start, &error))?
                    }
                };
                self.piece.cut_if_full(reading, text, start)?;
                (add(self, document), len)
            };
            added.map_err(|refusal| match refusal {
                Refusal::Text(reason) => reading.refuse_at(text.as_bytes(), start, reason),
                Refusal::Typed(error) => {
                    error.at_place(reading.place_of_line(line_at(text.as_bytes(), start)))
                }
            })?;
            reading.advance(len, text.len())?;
            end = start + len;
        }
    }

    fn add_plain(
        &mut self,
        PlainSeries { metric, timestamps, values }: PlainSeries<'_>,
    ) -> Result<(), Refusal> {
        self.is_export = true;
        let series = self.piece.series(metric.into_iter())?;
        self.piece.builder().extend(series, &timestamps, &values).map_err(Refusal::Typed)
    }

    fn add_all(&mut self, objects: Vec<Object>) -> Result<(), Refusal> {
        (1..).zip(objects).try_for_each(|(nth, object)| {
            self.add(object).map_err(|refusal| match refusal {
                Refusal::Text(why) => format!("series {nth}: {why}").into(),
                typed => typed,
            })
        })
    }

    fn add(&mut self, mut object: Object) -> Result<(), Refusal> {
        self.warnings.append(&mut object.warnings);
        self.warnings.extend(object.is_partial.then(|| "the reply is partial".to_owned()));
        match (object.metric.take(), object.data.take(), object.result.take(), &object.error) {
            (Some(metric), ..) => self.add_series(metric, object),
            (_, _, _, Some(error)) => Err(format!("the reply is an error: {error:?}").into()),
            (_, Some(data), ..) => self.add(*data),
            (_, _, Some(result), _) => self.add_all(result),
            _ => Err(r#"expected a series with "metric", or a reply with "data" and "result""#.into()),
        }
    }

    fn add_series(
        &mut self,
        metric: BTreeMap<String, Option<String>>,
        object: Object,
    ) -> Result<(), Refusal> {
        let labels = || metric.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_deref()?)));
        let series = self.piece.series(labels())?;
        let unit = self.unit.unwrap_or(EpochUnit::Seconds);
        let shown = object.histograms.into_iter().flatten().chain(object.histogram);
        let samples = shown
            .map(|(time, shown)| Ok((instant(&time, unit)?, shown)))
            .collect::<Result<Vec<_>, Refusal>>()?;
        if !samples.is_empty() {
            let labels = labels().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
            self.shown.push(ShownSeries { labels, samples });
        } else if object.values.is_none() && object.value.is_none() {
            return Err(r#"the series has no "values""#.into());
        }
        let values = object.values.as_deref().unwrap_or_default();
        if let Some(timestamps) = &object.timestamps {
            self.is_export = true;
            return self.add_export(series, timestamps, values, object.start_timestamps.as_deref());
        }
        values.iter().chain(&object.value).try_for_each(|item| match *item {
            Item::Sample(time, value) => Ok(self.piece.push(series, time.instant(unit)?, value)?),
            _ => Err(r#"the series has no "timestamps""#.into()),
        })
    }

    fn add_export(
        &mut self,
        series: SeriesId,
        timestamps: &[Item],
        values: &[Item],
        starts: Option<&[Item]>,
    ) -> Result<(), Refusal> {
        for (what, items) in [("values", Some(values)), ("start timestamps", starts)] {
            if let Some(found) = items.map(<[Item]>::len).filter(|&found| found != timestamps.len()) {
                return Err(
                    format!("the series has {} timestamps and {found} {what}", timestamps.len()).into()
                );
            }
        }
        let unit = self.unit.unwrap_or(EpochUnit::Milliseconds);
        for (nth, (time, value)) in timestamps.iter().zip(values).enumerate() {
            let time = instant(time, unit)?;
            let start = starts.map(|starts| &starts[nth]).filter(|start| !matches!(start, Item::Null));
            if let (Some(value), None) = (value.value(), start) {
                self.piece.push(series, time, value)?;
                continue;
            }
            let start = start.map(|start| instant(start, unit)).transpose()?;
            let (time, start) = self.piece.ticks(time, start).map_err(Refusal::Typed)?;
            let builder = self.piece.builder();
            match value {
                Item::Histogram(histogram) => builder.push_histogram(series, time, start, histogram),
                float => {
                    let value = Value::Float(float.value().ok_or(NO_NUMBER)?);
                    builder.push_sample(series, MixedSample::new(time, value).with_start(start))
                }
            }
            .map_err(Refusal::Typed)?;
        }
        Ok(())
    }
}

const NO_NUMBER: &str = "a timestamp or a value is not a number";

#[inline]
fn instant(time: &Item, unit: EpochUnit) -> Result<Instant, Refusal> {
    Ok(time.time().ok_or(NO_NUMBER)?.instant(unit)?)
}
