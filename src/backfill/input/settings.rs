//! How the input is read, as the manifest records it.

use jiff::fmt::temporal::DateTimePrinter;

use crate::io::Reader;

/// The settings of `reader` that change what is read and are not the default.
///
/// The manifest stores these names and texts, so a folder resumes only as long as they stay the same.
pub(in crate::backfill) fn reader_settings(reader: &Reader) -> impl Iterator<Item = (&'static str, String)> {
    let options = &reader.options;
    let list = |names: &[String]| (!names.is_empty()).then(|| names.join("\n"));
    let zone = |zone| DateTimePrinter::new().time_zone_to_string(zone).unwrap_or_default();
    let settings = [
        ("keep-nan", options.keep_nan.then(|| true.to_string())),
        ("time-column", options.time_column.clone()),
        ("value-column", options.value_column.clone()),
        ("name-column", options.name_column.clone()),
        ("label-column", list(&options.label_columns)),
        ("ignore-column", list(&options.ignored_columns)),
        ("time-unit", options.epoch_unit.map(|unit| unit.to_string())),
        ("time-zone", options.zone.as_ref().map(zone)),
        ("date-order", options.date_order.map(|order| order.to_string())),
        ("replica-label", list(&options.replica_labels)),
        ("decimal", options.decimal_mark.map(|mark| mark.to_string())),
    ];
    settings.into_iter().filter_map(|(name, value)| Some((name, value?)))
}
