//! The formats that are not tables, and what surrounds any format.

use std::fs;

use windrow::Setting;
use windrow::io::{EpochUnit, Reader};

use crate::support::*;

const UP: [&str; 1] = [r#"up{job="a b"} 1@0 0.5@15.5"#];
const DUMP: &str =
    "{__name__=\"up\", job=\"a b\"} 1 1706702400000\n{__name__=\"up\", job=\"a b\"} 0.5 1706702415500\n";

#[test]
fn each_format_is_found_by_its_content() {
    let samples =
        r#"{"metric":{"__name__":"up","job":"a b"},"values":[[1706702400,"1"],[1706702415.5,"0.5"]]}"#;
    for (format, content) in [
        ("promtool dump", DUMP),
        ("Prometheus text", "up{job=\"a b\",} 1 1706702400000\nup {job=\"a b\"}\t0.5  1706702415500"),
        ("Prometheus text", "{\"up\",job=\"a b\"} 1 1706702400000\n{\"up\",job=\"a b\"} .5 1706702415500"),
        (
            "OpenMetrics",
            "# TYPE up gauge\nup{job=\"a b\"} 1 1706702400 # {id=\"x\"} 7 3\n\
             up{job=\"a b\"} 0.5 1.7067024155e9\n# EOF\n",
        ),
        (
            "Prometheus API JSON",
            &format!("{{\n \"status\": \"success\",\n \"data\": {{\"result\": [{samples}]}}\n}}"),
        ),
        ("Prometheus API JSON", &format!("[{samples}]")),
        (
            "VictoriaMetrics JSON lines",
            concat!(
                r#"{"metric":{"__name__":"up","job":"a b"},"#,
                r#""values":[1,0.5],"timestamps":[1706702400000,1706702415500]}"#
            ),
        ),
    ] {
        let loaded = read_with(&Reader::new(), content).unwrap();
        assert_eq!(listing(&loaded.series), UP, "{content}");
        assert_eq!((&*loaded.files[0].format, loaded.notes.len()), (format, 0), "{content}");
    }
}

#[test]
fn an_instant_reply_is_a_sample_per_series() {
    let reply =
        r#"{"data":{"resultType":"vector","result":[{"metric":{"a":"b"},"value":[1706702400.1,"+Inf"]}]}}"#;
    assert_eq!(series(reply), [r#"{a="b"} inf@0.1"#]);
}

#[test]
fn only_a_dump_prints_markers_as_nan() {
    let dump = "{__name__=\"up\"} NaN 1706702400000\n";
    assert_eq!(series(dump), ["up stale@0"]);
    assert_noted(dump, &["1 NaN values as staleness markers"]);
    assert_eq!(series_with(Reader::new().keep_nan(true), dump), ["up NaN@0"]);
    assert_eq!(series("up NaN 1706702400000\n"), ["up NaN@0"]);
}

#[test]
fn seconds_are_not_silently_taken_for_milliseconds() {
    assert_eq!(series("up 1 1706702400\n"), ["up 1@0"]);
    assert_noted("up 1 1706702400\n", &["as seconds", "# EOF"]);
    assert_noted_with_hint("up 1 1706702400000\n# EOF\n", &[], Setting::EpochUnit);
    let export = r#"{"metric":{"__name__":"up"},"values":[1],"timestamps":[1706702400]}"#;
    assert_noted_with_hint(export, &["1970-01-20"], Setting::EpochUnit);
    assert_eq!(series_with(Reader::new().epoch_unit(EpochUnit::Seconds), export), ["up 1@0"]);
}

#[test]
fn native_histograms_in_text_are_counted_in_a_note() {
    let dump = format!("{{__name__=\"h\"}} {{count:3, sum:1.5, (0.5,1]:3}} 1706702400000\n{DUMP}");
    assert_eq!(series(&dump), UP);
    assert_noted(&dump, &["skipped 1 native histogram"]);
    assert_noted("h {count:3,sum:1.5} 1706702400\n# EOF\n", &["skipped 1 native histogram"]);
    assert_refused("time,value\n1706702400,\"{count:3, sum:1.5}\"\n", &["line 2", "not a number"]);
}

#[test]
fn bad_lines_are_refused_by_number() {
    assert_refused("# TYPE up gauge\nup 1\n", &["line 2", "no timestamp"]);
    assert_refused(format!("{DUMP}\n{{a=\"b\"}} one 5\n"), &["line 4", "\"one\" is not a number"]);
    assert_refused(format!("{DUMP}{{a=\"b\", a=\"c\"}} 1 5\n"), &["line 3", "two values"]);
    assert_refused(&DUMP[..DUMP.len() - 4], &["line 2", "ends within a timestamp"]);
    assert_refused(
        "\n{\"metric\":{},\"values\":[1],\"timestamps\":[]}",
        &["line 2", "0 timestamps and 1 values"],
    );
    assert_refused("{\"metric\":{},\n\"values\":[NaN]}", &["line 2", "invalid JSON", "NaN"]);
    assert_refused(r#"{"status":"error","error":"too many samples"}"#, &["too many samples"]);
    assert_refused(r#"{"time":1,"value":2}"#, &["\"metric\""]);
    assert_refused("Dear reader\n", &["no known format"]);
    assert_refused(
        "// saved\n{\"metric\":{},\"values\":[]}",
        &["no known format", "starts with \"// saved\""],
    );
    assert_refused(b"PK\x03\x04", &["save it as CSV"]);
    let long = format!("up{{a=\"{}\"}} 1 5\n", "x".repeat(windrow::limits::MAX_LINE_BYTES));
    assert_refused(long, &["line 1", "longer than the limit"]);
}

#[test]
fn compression_is_found_by_content() {
    let (first, second) = DUMP.as_bytes().split_at(20);
    assert_eq!(series([gzip(first), gzip(second)].concat()), UP);
    assert_eq!(series(zstd::encode_all(DUMP.as_bytes(), 0).unwrap()), UP);
    let parquet = fs::read(fixtures().join("polars.parquet")).unwrap();
    assert_eq!(series(gzip(&parquet)), series(&parquet));
    assert_refused(&gzip(DUMP.as_bytes())[..30], &["gzip"]);
}

#[test]
fn an_empty_file_is_no_series_and_a_note() {
    for content in ["", "\u{feff}\r\n", "time,value\n", "# EOF\n"] {
        assert_eq!(series(content), [""; 0]);
        assert_noted(content, &["no samples"]);
    }
}

#[test]
fn a_series_is_merged_stably_across_the_files_of_a_folder() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("date=2024-01-31")).unwrap();
    for (name, content) in [
        ("a", "time,up\n1706702430,3\n1706702400,1\n"),
        ("b", "up 4 1706702430000\n"),
        ("date=2024-01-31/c", "time,up\n2024-01-31T12:00:15.000001Z,2\n"),
        (".hidden", "not data"),
        ("_SUCCESS", "not data"),
    ] {
        fs::write(folder.path().join(name), content).unwrap();
    }
    assert_eq!(
        listing(&Reader::new().read([folder.path()]).unwrap().series),
        ["up 1@0 2@15.000001 3@30 4@30"]
    );
}

#[test]
fn progress_ends_at_one() {
    let (sender, shares) = std::sync::mpsc::channel();
    Reader::new().on_progress(move |share| sender.send(share).unwrap()).read([fixtures()]).unwrap();
    assert_eq!(shares.iter().reduce(f64::max), Some(1.0));
}
