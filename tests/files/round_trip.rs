//! What is written is read again.

use std::collections::BTreeMap;

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use windrow::io::{Format, Reader, Writer};
use windrow::kernels::{STALE_MARKER, is_stale_marker};
use windrow::{METRIC_NAME, SeriesSet, TimeUnit};

use crate::support::*;

type Series = BTreeMap<BTreeMap<String, String>, BTreeMap<i64, f64>>;

/// Text that means something to one of the formats or to the reader.
fn text() -> impl Strategy<Value = String> {
    let words = "a job le time timestamp Value values name metric date _time _field table label: Unnamed: \
        sep= #group = + - @ ' \" \\ , ; | # { } 1 0.50 +Inf NaN null 2024-01-31 é 😀 \
        \u{feff} \0 \x1b count: or";
    let fragments: Vec<_> = words.split(' ').chain([" ", "\t", "\n", "\r", "\u{a0}", "# EOF"]).collect();
    vec(select(fragments), 1..3).prop_map(|fragments| fragments.concat())
}

fn any_series() -> impl Strategy<Value = Series> {
    let labels = (btree_map(text(), text(), 0..4), text()).prop_map(|(mut labels, name)| {
        labels.insert(METRIC_NAME.to_owned(), name);
        labels
    });
    let special = select(vec![f64::NAN, STALE_MARKER, f64::INFINITY, f64::NEG_INFINITY, -0.0, 1.234]);
    let samples = btree_map(-NOON_MS..2 * NOON_MS, prop_oneof![any::<f64>(), -1e3..1e3, special], 1..5);
    btree_map(labels, samples, 0..4)
}

fn set_of(series: &Series, keeps_markers: bool) -> SeriesSet {
    let mut builder = SeriesSet::builder(TimeUnit::Milliseconds);
    for (labels, samples) in series {
        let id = builder.series(labels.iter().map(|(name, value)| (name.as_str(), value.as_str()))).unwrap();
        for (&time, &value) in samples.iter().filter(|(_, value)| keeps_markers || !is_stale_marker(**value))
        {
            builder.push(id, time, value).unwrap();
        }
    }
    builder.build().unwrap()
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn every_format_round_trips(series in any_series()) {
        for &format in Format::ALL.iter().filter(|&&format| format != Format::Table) {
            let mut file = Vec::new();
            Writer::new(format).write_series(&set_of(&series, true), &mut file).unwrap();
            let keeps_markers = matches!(format, Format::Arrow | Format::Parquet | Format::JsonLines);
            let found = read_with(&Reader::new(), &file).map(|loaded| listing(&loaded.series));
            let expected = listing(&set_of(&series, keeps_markers));
            prop_assert_eq!(found.map_err(|error| error.to_string()), Ok(expected), "{}", format);
        }
    }
}

#[test]
fn series_without_a_name_are_read_back_as_value() {
    let series = Series::from([([("name".to_owned(), "db".to_owned())].into(), [(NOON_MS, 1.0)].into())]);
    for format in [Format::Csv, Format::Arrow, Format::Parquet] {
        let mut file = Vec::new();
        Writer::new(format).write_series(&set_of(&series, true), &mut file).unwrap();
        assert_eq!(crate::support::series(file), [r#"value{name="db"} 1@0"#]);
    }
}
