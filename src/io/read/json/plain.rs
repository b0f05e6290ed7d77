//! The usual line of an export: labels, whole timestamps and as many plain numbers.
//!
//! It is read straight into two columns, which is several times as fast as a list of items that may each be
//! anything. Whatever does not fit, errors included, is left to the general reader.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PlainSeries<'a> {
    #[serde(borrow)]
    pub(super) metric: BTreeMap<&'a str, &'a str>,
    pub(super) timestamps: Vec<i64>,
    pub(super) values: Vec<f64>,
}

impl<'a> PlainSeries<'a> {
    /// The series that `text` starts with, and its length.
    pub(super) fn at_start_of(text: &'a str) -> Option<(Self, usize)> {
        if !text.starts_with('{') {
            return None;
        }
        let mut documents = serde_json::Deserializer::from_str(text).into_iter::<Self>();
        let series = documents.next()?.ok()?;
        (series.timestamps.len() == series.values.len()).then(|| (series, documents.byte_offset()))
    }
}
