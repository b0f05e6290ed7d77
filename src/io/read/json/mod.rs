//! The replies of Prometheus's query API, and VictoriaMetrics's export of an object per series.

mod api_histogram;
mod bare_numbers;
mod item;
mod plain;
mod replies;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use windrow_kernels::TimeUnit;
use windrow_kernels::histogram::Value;
use windrow_kernels::mixed::MixedSample;

use self::api_histogram::ApiHistogram;
pub(super) use self::api_histogram::ApiHistogramSeries;
use self::item::JsonItem;
use self::plain::PlainSeries;
pub(super) use self::replies::write_histograms;
use super::cells::{EpochUnit, Instant, SECONDS_AS_MILLISECONDS};
use super::fragment::FragmentBuilder;
use super::reading::FileReading;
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
struct JsonObject {
    error: Option<String>,
    warnings: Vec<String>,
    #[serde(rename = "isPartial")]
    is_partial: bool,
    data: Option<Box<JsonObject>>,
    result: Option<Vec<JsonObject>>,
    metric: Option<BTreeMap<String, Option<String>>>,
    timestamps: Option<Vec<JsonItem>>,
    values: Option<Vec<JsonItem>>,
    value: Option<JsonItem>,
    start_timestamps: Option<Vec<JsonItem>>,
    histograms: Option<Vec<(JsonItem, ApiHistogram)>>,
    histogram: Option<(JsonItem, ApiHistogram)>,
}

/// Why a document is refused.
enum JsonRefusal {
    Text(String),
    /// An error that keeps its type, and names its series already.
    Typed(Error),
}

impl<T: Into<String>> From<T> for JsonRefusal {
    fn from(reason: T) -> Self {
        Self::Text(reason.into())
    }
}

struct JsonParser {
    fragment: FragmentBuilder,
    unit: Option<EpochUnit>,
    /// Whether a series had VictoriaMetrics's form, with separate lists of times and values.
    is_export: bool,
    /// The histograms of replies, which are completed once all files are read.
    histogram_series: Vec<ApiHistogramSeries>,
    warnings: Vec<String>,
}

pub(super) fn read(reading: &mut FileReading<'_>, text: &str) -> Result<()> {
    let mut parser = JsonParser {
        fragment: FragmentBuilder::new(0),
        unit: reading.options.epoch_unit,
        is_export: false,
        histogram_series: Vec::new(),
        warnings: Vec::new(),
    };
    if text.trim_start().starts_with('[') {
        parser.each_document(reading, text, JsonParser::add_all)?;
    } else {
        parser.each_document(reading, text, JsonParser::add)?;
    }
    reading.record_format(if parser.is_export {
        "VictoriaMetrics JSON lines"
    } else {
        "Prometheus API JSON"
    });
    if !parser.histogram_series.is_empty() {
        reading.note(
            "a reply has no schema or reset hint for a native histogram, so its populated buckets had to \
             tell; custom bounds count as exponential if all that the metric shows are powers of two",
        );
    }
    reading.hold_back(parser.histogram_series);
    for warning in &parser.warnings {
        reading.note(format!("the server warned: {warning:?}"));
    }
    let series = parser.fragment.write_last(reading)?;
    reading.note_unlikely_epochs(&series, SECONDS_AS_MILLISECONDS);
    Ok(())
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

/// Words the `error` of the parser about the document at `start`.
fn invalid_json(reading: &FileReading<'_>, text: &str, start: usize, error: &serde_json::Error) -> Error {
    let mut replies = serde_json::Deserializer::from_str(&text[start..]).into_iter::<ResultType>();
    if let Some(Ok(reply)) = replies.next()
        && let Some(kind @ ("scalar" | "string")) = reply.get()
    {
        let reason = format!("the reply holds a {kind}, and no series; export a range query of a selector");
        return reading.refuse_at(text.as_bytes(), start, reason);
    }
    // The parser counts lines from the start of the document, so its line number is taken out.
    let reason = error.to_string().replace(&format!(" at line {} ", error.line()), " at ");
    let lines_before = error.line().saturating_sub(1);
    let line = text[start..].lines().nth(lines_before).unwrap_or_default();
    let found = match line.get(error.column().saturating_sub(1)..) {
        Some(rest) if error.is_syntax() => format!(", before {}", quoted(rest)),
        _ => String::new(),
    };
    let line = line_at(text.as_bytes(), start) + lines_before;
    reading.refuse_line(line, format!("invalid JSON: {reason}{found}"))
}

impl JsonParser {
    /// Parses the documents of `text` one after another, and gives each to `add`.
    fn each_document<T: DeserializeOwned>(
        &mut self,
        reading: &FileReading<'_>,
        text: &str,
        add: fn(&mut Self, T) -> Result<(), JsonRefusal>,
    ) -> Result<()> {
        let mut end = 0;
        loop {
            let start = text.len() - text.as_bytes()[end..].trim_ascii_start().len();
            let rest = &text[start..text.floor_char_boundary(start.saturating_add(MAX_JSON_BYTES))];
            let is_cut = start + rest.len() < text.len();
            let too_long = || {
                let reason = format!("the document is longer than the limit of {MAX_JSON_BYTES} bytes");
                reading.refuse_at(text.as_bytes(), start, reason)
            };
            if is_cut && memchr::memchr2(b'\n', b'\r', rest.as_bytes()).is_none() {
                return Err(too_long());
            }
            let is_in_ms = self.unit.is_none_or(|unit| unit == EpochUnit::Milliseconds)
                && self.fragment.builder().unit() == TimeUnit::Milliseconds;
            let (added, len) = if is_in_ms && let Some((series, len)) = PlainSeries::at_start_of(rest) {
                self.fragment.cut_if_full(reading, text, start)?;
                (self.add_plain(series), len)
            } else {
                let mut documents = serde_json::Deserializer::from_str(rest).into_iter();
                let Some(document) = documents.next() else { return Ok(()) };
                let (document, len) = match document {
                    Ok(document) => (document, documents.byte_offset()),
                    Err(error) if error.is_eof() && is_cut => return Err(too_long()),
                    Err(error) => bare_numbers::parse_first_line(rest)
                        .ok_or_else(|| invalid_json(reading, text, start, &error))?,
                };
                self.fragment.cut_if_full(reading, text, start)?;
                (add(self, document), len)
            };
            added.map_err(|refusal| match refusal {
                JsonRefusal::Text(reason) => reading.refuse_at(text.as_bytes(), start, reason),
                JsonRefusal::Typed(error) => {
                    error.at_place(reading.place_of_line(line_at(text.as_bytes(), start)))
                }
            })?;
            reading.advance(len, text.len())?;
            end = start + len;
        }
    }

    fn add_plain(&mut self, plain: PlainSeries<'_>) -> Result<(), JsonRefusal> {
        let PlainSeries { metric, timestamps, values } = plain;
        self.is_export = true;
        let series = self.fragment.series(metric.into_iter())?;
        self.fragment.builder().extend(series, &timestamps, &values).map_err(JsonRefusal::Typed)
    }

    fn add_all(&mut self, objects: Vec<JsonObject>) -> Result<(), JsonRefusal> {
        for (nth, object) in (1..).zip(objects) {
            self.add(object).map_err(|refusal| match refusal {
                JsonRefusal::Text(why) => format!("series {nth}: {why}").into(),
                typed => typed,
            })?;
        }
        Ok(())
    }

    fn add(&mut self, mut object: JsonObject) -> Result<(), JsonRefusal> {
        self.warnings.append(&mut object.warnings);
        if object.is_partial {
            self.warnings.push("the reply is partial".to_owned());
        }
        if let Some(metric) = object.metric.take() {
            self.add_series(metric, object)
        } else if let Some(error) = object.error {
            Err(format!("the reply is an error: {error:?}").into())
        } else if let Some(data) = object.data {
            self.add(*data)
        } else if let Some(result) = object.result {
            self.add_all(result)
        } else {
            Err(r#"expected a series with "metric", or a reply with "data" and "result""#.into())
        }
    }

    fn add_series(
        &mut self,
        metric: BTreeMap<String, Option<String>>,
        object: JsonObject,
    ) -> Result<(), JsonRefusal> {
        let labels = || metric.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_deref()?)));
        let series = self.fragment.series(labels())?;
        let unit = self.unit.unwrap_or(EpochUnit::Seconds);
        let histograms = object.histograms.into_iter().flatten().chain(object.histogram);
        let samples = histograms
            .map(|(time, histogram)| Ok((instant(&time, unit)?, histogram)))
            .collect::<Result<Vec<_>, JsonRefusal>>()?;
        if !samples.is_empty() {
            let labels = labels().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
            self.histogram_series.push(ApiHistogramSeries { labels, samples });
        } else if object.values.is_none() && object.value.is_none() {
            return Err(r#"the series has no "values""#.into());
        }
        let values = object.values.as_deref().unwrap_or_default();
        if let Some(timestamps) = &object.timestamps {
            self.is_export = true;
            return self.add_export(series, timestamps, values, object.start_timestamps.as_deref());
        }
        for item in values.iter().chain(&object.value) {
            let JsonItem::Sample(time, value) = *item else {
                return Err(r#"the series has no "timestamps""#.into());
            };
            self.fragment.push(series, time.instant(unit)?, value)?;
        }
        Ok(())
    }

    fn add_export(
        &mut self,
        series: SeriesId,
        timestamps: &[JsonItem],
        values: &[JsonItem],
        starts: Option<&[JsonItem]>,
    ) -> Result<(), JsonRefusal> {
        let expect_one_per_timestamp = |items: &[JsonItem], what: &str| {
            if items.len() == timestamps.len() {
                return Ok(());
            }
            Err(format!("the series has {} timestamps and {} {what}", timestamps.len(), items.len()))
        };
        expect_one_per_timestamp(values, "values")?;
        if let Some(starts) = starts {
            expect_one_per_timestamp(starts, "start timestamps")?;
        }
        let unit = self.unit.unwrap_or(EpochUnit::Milliseconds);
        for (nth, (time, value)) in timestamps.iter().zip(values).enumerate() {
            let time = instant(time, unit)?;
            let start = starts.map(|starts| &starts[nth]).filter(|start| !matches!(start, JsonItem::Null));
            if let (Some(value), None) = (value.value(), start) {
                self.fragment.push(series, time, value)?;
                continue;
            }
            let start = start.map(|start| instant(start, unit)).transpose()?;
            let (time, start) = self.fragment.ticks(time, start).map_err(JsonRefusal::Typed)?;
            let builder = self.fragment.builder();
            let pushed = match value {
                JsonItem::Histogram(histogram) => builder.push_histogram(series, time, start, histogram),
                float => {
                    let value = Value::Float(float.value().ok_or(NO_NUMBER)?);
                    builder.push_sample(series, MixedSample::new(time, value).with_start(start))
                }
            };
            pushed.map_err(JsonRefusal::Typed)?;
        }
        Ok(())
    }
}

const NO_NUMBER: &str = "a timestamp or a value is not a number";

#[inline]
fn instant(time: &JsonItem, unit: EpochUnit) -> Result<Instant, JsonRefusal> {
    Ok(time.time().ok_or(NO_NUMBER)?.instant(unit)?)
}
