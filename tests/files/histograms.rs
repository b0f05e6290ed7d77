//! Native histograms and start times in files.

use proptest::prelude::*;
use windrow::io::{Format, Reader, Writer};
use windrow::kernels::histogram::Value;
use windrow::kernels::mixed::MixedSample;
use windrow::{Error, METRIC_NAME, NativeHistogram, SeriesSet, TimeUnit};

use crate::mixed_cases::mixed_series;
use crate::support::*;

/// Two samples of a counter in schema 0, whose buckets are (1, 2] and (2, 4].
const LINES: &str = r#"{"metric":{"__name__":"h"},"timestamps":[1706702400000,1706702415000],"values":[
{"schema":0,"count":4,"sum":10,"positive_spans":[[1,2]],"positive_counts":[2,2]},
{"schema":0,"count":10,"sum":"25","positive_spans":[[1,2]],"positive_counts":[5,5]}]}"#;

fn query(expression: &str, flags: &[&str], input: &str) -> Outcome {
    windrow(&[&["query", expression, "-"], flags].concat(), input)
}

fn set_of(all: &[Vec<u8>]) -> SeriesSet {
    let mut builder = SeriesSet::builder(TimeUnit::Milliseconds);
    for (nth, bytes) in all.iter().enumerate() {
        let nth = nth.to_string();
        // The labels are named as the columns for histograms and start times are.
        let series =
            builder.series([(METRIC_NAME, "h"), ("histogram", &nth), ("start_timestamp", "x")]).unwrap();
        builder
            .extend_mixed(series, mixed_series(bytes, NOON_MS).samples(TimeUnit::Milliseconds).unwrap())
            .unwrap();
    }
    builder.build().unwrap()
}

fn written(format: Format, set: &SeriesSet) -> Vec<u8> {
    let mut file = Vec::new();
    Writer::new(format).write_series(set, &mut file).unwrap();
    file
}

/// A line per sample, with all its fields.
fn samples(set: &SeriesSet) -> Vec<String> {
    let line = |series, sample: MixedSample<'_>| {
        let value = match sample.value {
            Value::Float(value) => format!("{value} {}", sample.is_marker()),
            Value::Histogram(histogram) => format!("{:?}", NativeHistogram::from(histogram)),
        };
        format!("{} {} {} {value}", set.labels(series).unwrap(), sample.time, sample.start)
    };
    let all = (0..set.len()).flat_map(|series| {
        set.mixed_runs(series).flat_map(|run| run.iter()).map(move |sample| (series, sample))
    });
    all.map(|(series, sample)| line(series, sample)).collect()
}

fn check_round_trip(all: &[Vec<u8>]) -> Result<(), TestCaseError> {
    let set = set_of(all);
    for format in [Format::JsonLines, Format::Arrow, Format::Parquet] {
        let found = read_with(&Reader::new(), written(format, &set)).unwrap().series;
        prop_assert_eq!(samples(&found), samples(&set), "{}", format);
    }
    // A reply has the populated buckets, and no more.
    let shown = |set: &SeriesSet| {
        let reply: serde_json::Value = serde_json::from_slice(&written(Format::Json, set)).unwrap();
        let series = reply["data"]["result"].as_array().unwrap().iter();
        let with_samples = series.filter(|series| series["values"] != serde_json::json!([]));
        with_samples.map(ToString::to_string).collect::<std::collections::BTreeSet<_>>()
    };
    let found = read_with(&Reader::new(), written(Format::Json, &set)).unwrap().series;
    prop_assert_eq!(shown(&found), shown(&set));
    Ok(())
}

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn histograms_and_start_times_round_trip(
        all in prop::collection::vec(prop::collection::vec(any::<u8>(), 5..60), 1..4),
    ) {
        check_round_trip(&all)?;
    }
}

/// The histograms that are read from a reply with a series for each list of `buckets`.
fn read_reply(buckets: &[&str]) -> Vec<NativeHistogram> {
    let series = buckets.iter().enumerate().map(|(nth, buckets)| {
        let histogram = format!(r#"{{"count":"3","sum":"1","buckets":[{buckets}]}}"#);
        format!(r#"{{"metric":{{"i":"{nth}"}},"histogram":[1706702400,{histogram}]}}"#)
    });
    let reply = format!(r#"{{"data":{{"result":[{}]}}}}"#, series.collect::<Vec<_>>().join(","));
    let loaded = read_with(&Reader::new(), reply).unwrap();
    assert_has(&loaded.notes[0], &["no schema"]);
    let samples =
        (0..buckets.len()).flat_map(|series| loaded.series.mixed_runs(series)).flat_map(|run| run.iter());
    samples.map(|sample| sample.value.histogram().unwrap().into()).collect()
}

#[test]
fn the_bounds_in_a_reply_tell_the_schema() {
    let found = read_reply(&[
        r#"[1,"-4","-2","1"],[3,"-0.7","0.7","1"],[0,"0.7","1","1"]"#,
        r#"[0,"1","1.0905077326652577","3"]"#,
    ]);
    assert_eq!(
        (found[0].schema, found[0].zero_threshold, &found[0].negative_spans[..]),
        (0, 0.7, &[(2, 1)][..])
    );
    assert_eq!((found[1].schema, &found[1].positive_spans[..]), (3, &[(1, 1)][..]));
    // A lone bucket that a zero bucket has cut short, which another series shows.
    let found = read_reply(&[r#"[0,"0.7","1","3"]"#, r#"[3,"-0.7","0.7","3"]"#]);
    assert!(found.iter().all(|one| one.schema != -53 && one.zero_threshold == 0.7), "{found:?}");
    // The first alone would be of schema 0, but the second shows that the metric has custom bounds.
    let found = read_reply(&[r#"[0,"0.5","1","3"]"#, r#"[3,"-Inf","0.1","1"],[0,"1","2.5","2"]"#, ""]);
    assert!(
        found.iter().all(|one| one.schema == -53 && one.custom_values == [0.1, 0.5, 1.0, 2.5]),
        "{found:?}"
    );
    assert_eq!(found[0].positive_spans, [(2, 1)]);
}

#[test]
fn replies_in_several_files_are_read_as_one() {
    let folder = tempfile::tempdir().unwrap();
    let sample = |second: i64, count: i64, more: &str| {
        let time = NOON_MS / 1_000 + second;
        format!(r#"[{time},{{"count":"{count}","sum":"1","buckets":[[0,"0.25","0.5","{count}"]{more}]}}]"#)
    };
    // The first alone looks exponential, and both have the sample at 15 s.
    let replies = [
        [sample(0, 100, ""), sample(15, 101, "")],
        [sample(15, 101, ""), sample(30, 102, r#",[0,"1","2.5","1"]"#)],
    ];
    for (nth, samples) in replies.iter().enumerate() {
        let reply = format!(r#"{{"metric":{{"__name__":"h"}},"histograms":[{}]}}"#, samples.join(","));
        std::fs::write(folder.path().join(nth.to_string()), reply).unwrap();
    }
    let query = "histogram_count(idelta(h[1m])) + 10 * resets(h[1m])";
    let outcome =
        windrow(&["query", query, folder.path().to_str().unwrap(), "--time=1706702430", "--format=json"], "");
    assert_has(&outcome.out, &[r#"[[1706702430,"1"]]"#]);
}

#[test]
fn of_two_copies_of_a_sample_the_one_with_a_start_time_counts() {
    let with_starts =
        LINES.replace("\"values\"", "\"start_timestamps\":[1706702390000,1706702390000],\"values\"");
    for input in [format!("{LINES}\n{with_starts}"), format!("{with_starts}\n{LINES}")] {
        let flags = ["--time=1706702415", "--start-timestamps", "--format=json"];
        assert_has(&query("histogram_count(increase(h[1m]))", &flags, &input).out, &[r#""10"]]"#]);
    }
    assert_noted(
        "timestamp,start_timestamp,value\n1706702400,1706702390,1\n",
        &["\"start_timestamp\" is a label"],
    );
}

#[test]
fn fields_may_be_spelled_as_other_tools_do() {
    let read = |content: &str| samples(&read_with(&Reader::new(), content).unwrap().series);
    assert_eq!(read(&LINES.replace("[[1,2]]", r#"[[1.0,"2"]]"#).replace(":0,", ":0.0,")), read(LINES));
    assert_eq!(
        read(
            &LINES.replace("[[1,2]]", r#"[{"offset":1,"length":2}],"negative_spans":null,"reset_hint":null"#)
        ),
        read(LINES)
    );
    assert_refused(LINES.replace("[[1,2]]", "[[1.5,2]]"), &["line 2", "whole numbers"]);
}

#[test]
fn an_invalid_histogram_names_its_line_series_and_time() {
    let overlapping = concat!(
        r#"{"metric":{"__name__":"h"},"histogram":[1706702415,"#,
        r#"{"count":"2","sum":"1","buckets":[[0,"1","3","1"],[0,"2","5","1"]]}]}"#
    );
    for content in
        [&LINES.replace("[5,5]", "[5]"), &LINES.replace(r#"0,"count":10"#, r#"9,"count":10"#), overlapping]
    {
        let error = read_with(&Reader::new(), format!("\n{content}")).unwrap_err();
        assert!(matches!(error, Error::InvalidHistogram { .. }), "{error}");
        assert_has(&error.to_string(), &["h has an invalid histogram at 2024-01-31T12:00:15Z"]);
        assert_eq!(error.to_string().contains("line 2"), content != overlapping);
    }
    assert_refused(
        LINES.replace("positive_counts\":[5", "positive_deltas\":[5"),
        &["line 3", "positive_deltas"],
    );
    assert_refused(
        LINES.replace("\"values\"", "\"start_timestamps\":[0],\"values\""),
        &["2 timestamps and 1 start"],
    );
}

#[test]
fn the_table_and_the_plot_show_figures_of_a_histogram() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("h.svg");
    let outcome = query("h", &["--step", "15s", "--plot", path.to_str().unwrap()], LINES);
    let rows: Vec<Vec<_>> =
        outcome.out.lines().map(|line| line.split_whitespace().take(5).collect()).collect();
    assert_eq!(
        rows[1..4],
        [
            ["h", "count", "4", "10", "10"],
            ["h", "sum", "10", "25", "25"],
            ["h", "p99", "3.9449", "3.9449", "3.9449"]
        ]
    );
    assert_has(&std::fs::read_to_string(path).unwrap(), &["p50  h", "p99  h"]);
    assert_has(&windrow(&["inspect", "-"], LINES).out, &["15s  native histograms"]);
}

#[test]
fn a_format_that_cannot_hold_histograms_says_so_and_writes_nothing() {
    for format in ["csv", "openmetrics"] {
        let outcome = query("h", &["--step", "15s", "--format", format], LINES);
        assert_eq!((outcome.status, &*outcome.out), (Some(1), ""));
        assert_has(&outcome.err, &["h has native histograms", format]);
    }
}

#[test]
fn an_instant_query_gives_raw_samples_or_a_string() {
    let at = |expression, format| query(expression, &["--time", "1706702420", "--format", format], LINES);
    let raw = at("h[1m]", "jsonl");
    assert_eq!(
        samples(&read_with(&Reader::new(), raw.out).unwrap().series),
        samples(&read_with(&Reader::new(), LINES).unwrap().series)
    );
    assert_eq!(raw.err, "");
    assert_has(&at("h[10s]", "table").out, &["12:00:15Z  count 10, sum 25", "1 series, 1 samples"]);
    assert_has(&at("'a\\tb'", "json").out, &[r#""resultType":"string","result":[1706702420,"a\tb"]"#]);
    assert_eq!(at("'a'", "csv").status, Some(1));
    assert_eq!(query("h[1m]", &["--step", "15s"], LINES).status, Some(1));
}
