//! `windrow convert`, and the other commands on blocks.

use crate::support::*;

fn data(name: &str) -> String {
    tsdb_fixture(name).join("data").display().to_string()
}

#[test]
fn samples_go_through_every_lossless_format_unchanged() {
    let folder = tempfile::tempdir().unwrap();
    let mut input = data("live_st");
    for format in ["parquet", "jsonl", "tsdb", "arrow"] {
        let output = folder.path().join(format).display().to_string();
        let outcome = windrow(&["convert", &input, "--format", format, "--lossless", "-o", &output], "");
        assert!(outcome.status == Some(0) && !outcome.err.contains("warning"), "{}", outcome.err);
        assert_eq!(lines_at(&output), lines_at(data("live_st")), "{format}");
        input = output;
    }
}

#[test]
fn what_a_format_cannot_hold_is_counted() {
    let folder = tempfile::tempdir().unwrap();
    let cases = [
        ("jsonl", &["staleness markers", "native histograms", "start times", "--lossless keeps them"][..]),
        ("csv", &["native histograms, which csv cannot hold"]),
        ("tsdb", &["start times, which only Prometheus 3 reads"]),
    ];
    for (format, told) in cases {
        let output = folder.path().join(format).display().to_string();
        let outcome = windrow(&["convert", &data("histograms_st"), "--format", format, "-o", &output], "");
        assert_eq!(outcome.status, Some(0));
        assert_has(&outcome.err, told);
    }
}

#[test]
fn the_output_is_the_union_of_the_selectors_within_the_range_and_sorted() {
    let input = "b{Zone=\"x\"} 3 2000\na 2 2000\nc 0 2000\nb 4 3000\na 1 1000\nb 5 3001\na 0 999\n";
    let convert = |format| {
        let selectors = ["--match=a", r#"--match={__name__!="c"}"#];
        windrow(&[&["convert", "-", "--start=1", "--end=3", format], &selectors[..]].concat(), input).out
    };
    let expected = r#"{"metric":{"Zone":"x","__name__":"b"},"values":[3.0],"timestamps":[2000]}
{"metric":{"__name__":"a"},"values":[1.0,2.0],"timestamps":[1000,2000]}
{"metric":{"__name__":"b"},"values":[4.0],"timestamps":[3000]}
"#;
    assert_eq!(convert("--format=jsonl"), expected);
    let families = "# TYPE a unknown\na 1 1\na 2 2\n# TYPE b unknown\nb{Zone=\"x\"} 3 2\nb 4 3\n# EOF\n";
    assert_eq!(convert("--format=openmetrics"), families);
}

#[test]
fn blocks_refuse_two_values_at_one_time_and_leave_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let arguments = ["convert", "-", "--format=tsdb", "-o", folder.path().to_str().unwrap()];
    let input = "m 1 1706702400000\nm 2 1706702400000\n";
    assert_has(&windrow(&arguments, input).err, &["two values", "--duplicates"]);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    assert_eq!(
        windrow(&[&arguments[..], &["--duplicates=max", "--external-label=site=\"eu\""]].concat(), input)
            .status,
        Some(0)
    );
    assert_eq!(listing(&windrow::io::Reader::new().read([&folder]).unwrap().series), [r#"m{site="eu"} 2@0"#]);
}

#[test]
fn wrong_usage_and_wrong_selectors_are_told() {
    let cases = [
        ("--format=tsdb", 2, "need a folder"),
        ("--allow-live", 2, "--format tsdb"),
        ("--remote-header=a: b", 2, "needs a URL"),
        ("--match=rate(m[5m])", 1, "only a selector"),
    ];
    for (flag, status, told) in cases {
        let outcome = windrow(&["convert", "-", flag], "");
        assert_eq!(outcome.status, Some(status), "{flag}");
        assert_has(&outcome.err, &[told]);
    }
}

#[test]
fn every_command_takes_a_data_directory() {
    let (live, expected) = (data("live"), tsdb_fixture("live/expected.jsonl.gz").display().to_string());
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).display().to_string();
    let query = r#"count({__name__=~"..+"})"#;
    std::fs::write(path("workload"), serde_json::json!({"queries": [{"expr": query}]}).to_string()).unwrap();
    let workload = path("workload");
    for arguments in [&["query", query][..], &["run", &workload], &["run", &workload, "--stream"]] {
        let [found, wanted] =
            [&live, &expected].map(|input| windrow(&[arguments, &[input, "--format=json"]].concat(), ""));
        assert!(found.out.contains("values") && found.out == wanted.out, "{arguments:?}: {}", found.err);
    }
    assert_has(&windrow(&["bench", query, &live, "--runs=1"], "").out, &["13 series, 1231 samples"]);
    assert_has(&windrow(&["inspect", &live], "").out, &["data directory", "13 series, 1231 samples"]);
    assert_has(&windrow(&["query", "latenzy", &live], "").err, &[r#"the nearest metrics are "latency""#]);

    let rules = serde_json::json!({"groups": [{"name": "g", "rules": [{"record": "r", "expr": query}]}]});
    std::fs::write(path("rules"), rules.to_string()).unwrap();
    let backfill = |input: &str, format| {
        windrow(&["backfill", "--rules", &path("rules"), input, "--format", format, "-o", &path(format)], "")
    };
    assert_has(&backfill(&live, "tsdb").out, &["3 written"]);
    assert_has(&backfill(&expected, "parquet").out, &["3 written"]);
    let mut entries = std::fs::read_dir(path("tsdb")).unwrap().map(|entry| entry.unwrap().path());
    std::fs::remove_dir_all(entries.find(|path| path.is_dir()).unwrap()).unwrap();
    assert_has(&backfill(&live, "tsdb").out, &["1 written, 2 finished before"]);
    assert_eq!(lines_at(path("tsdb")), lines_at(path("parquet")));
}
