//! What the command writes, and where.

use std::fs;
use std::io::Write;

use windrow::io::{Format, Reader, Writer};
use windrow::{Dialect, Executor, Grid, Plan};

use crate::support::*;

const TABLE: &str = "time,job,load\n1706702400,api,1\n1706702415,api,2\n1706702430,api,4\n";

fn query(expression: &str, flags: &[&str], input: impl AsRef<[u8]>) -> Outcome {
    windrow(&[&["query", expression, "-", "--step", "15s"], flags].concat(), input)
}

#[test]
fn the_extension_picks_the_format() {
    let folder = tempfile::tempdir().unwrap();
    for (extension, format) in [
        ("json", "Prometheus API JSON"),
        ("jsonl", "VictoriaMetrics JSON lines"),
        ("CSV", "CSV"),
        ("arrow", "Arrow IPC file"),
        ("parquet", "Parquet"),
        ("om", "OpenMetrics"),
    ] {
        let path = folder.path().join(format!("out.{extension}"));
        let outcome =
            query("load * 2", &["--name", "twice", "-o", path.to_str().unwrap()], gzip(TABLE.as_bytes()));
        assert_eq!((outcome.status, &*outcome.out, &*outcome.err), (Some(0), "", ""));
        let loaded = Reader::new().read([path]).unwrap();
        assert_eq!(listing(&loaded.series), [r#"twice{job="api"} 2@0 4@15 8@30"#]);
        assert_eq!(loaded.files[0].format, format);
    }
    assert_eq!(
        query("load", &["-o", folder.path().join("out.xlsx").to_str().unwrap()], TABLE).status,
        Some(2)
    );
    assert_eq!(folder.path().read_dir().unwrap().count(), 6);
}

#[test]
fn a_failed_write_leaves_the_old_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.om");
    fs::write(&path, "old").unwrap();
    let outcome = query("load * 2", &["-o", path.to_str().unwrap()], TABLE);
    assert_eq!(outcome.status, Some(1));
    assert_has(&outcome.err, &["--name"]);
    assert_eq!((&*fs::read_to_string(path).unwrap(), folder.path().read_dir().unwrap().count()), ("old", 1));
}

#[test]
fn labels_stay_text() {
    let input = r#"{"metric":{"__name__":"m","=h":"=1+1","a":"@x;=y","b":"-1","c":"+Inf","d":"\u001b[2J<b>"},
        "values":[1],"timestamps":[1706702400000]}"#;
    assert_eq!(
        query("m", &["--format", "csv"], input).out,
        "label:=h,__name__,a,b,c,d,timestamp,value\n\
         '=1+1,m,\"'@x;=y\",-1,+Inf,\x1b[2J<b>,2024-01-31T12:00:00.000Z,1.0\n"
    );
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("plot.svg");
    assert_has(&query("m", &["--plot", path.to_str().unwrap()], input).out, &[r#"d="\u001b[2J<b>""#]);
    assert_has(&fs::read_to_string(path).unwrap(), &[r"\u001b[2J&lt;b&gt;"]);
    assert_has(&windrow(&["inspect", "-"], "time,\x1b[2J\n1706702400,1\n").out, &[r#""\u{1b}[2J""#]);
}

#[test]
fn a_plot_has_a_time_axis_a_legend_and_any_values() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("plot.svg");
    let plot = |expression| {
        assert_eq!(
            query(expression, &["--plot", path.to_str().unwrap()], TABLE).status,
            Some(0),
            "{expression}"
        );
        fs::read_to_string(&path).unwrap()
    };
    assert_has(&plot("load"), &["12:00:20", "load{job=&quot;api&quot;}", "#0072B2"]);
    for expression in
        ["load / 0", "load * 0", "(load - 2) * 8e307", "load * 5e-324", "1e15 + load / 8", "none"]
    {
        assert_has(&plot(expression), &["</svg>"]);
    }
}

#[test]
fn several_results_in_one_file_are_told_apart_by_a_label() {
    let set = read_with(&Reader::new(), TABLE).unwrap().series;
    let plan = Plan::compile(Dialect::PromQl, ["min(load)", "-max(load)"]).unwrap();
    let answer = Executor::new().run(&plan, &set, Grid::new(NOON_MS, NOON_MS, 1).unwrap()).unwrap();
    let results: Vec<_> = plan.query_texts().iter().map(String::as_str).zip(answer.results()).collect();
    let mut file = Vec::new();
    Writer::new(Format::Csv).write(&results, &mut file).unwrap();
    assert_eq!(series(file), [r#"value{query="-max(load)"} -1@0"#, r#"value{query="min(load)"} 1@0"#]);
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    for format in Format::ALL {
        let arguments = ["query", "load", "-", "--step", "1ms", "--format", format.name()];
        let mut child = command(&arguments).spawn().unwrap();
        drop(child.stdout.take());
        child.stdin.take().unwrap().write_all(TABLE.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(
            (output.status.code(), &*String::from_utf8_lossy(&output.stderr)),
            (Some(0), ""),
            "{format}"
        );
    }
}

#[test]
fn repeated_samples_follow_the_dialect() {
    let last_value = |flags: &[&str], extra: &str, expression| {
        let outcome = query(expression, &[&["--format", "csv"], flags].concat(), format!("{TABLE}{extra}"));
        outcome.out.trim_end().rsplit(',').next().unwrap().to_owned()
    };
    let same = "1706702430,api,4\n";
    let other = "1706702430,api,3\n";
    let count = "count_over_time(load[1m])";
    assert_eq!(last_value(&[], same, count), "3.0");
    assert_eq!(last_value(&["--dialect", "metricsql"], same, count), "4.0");
    assert_eq!(last_value(&["--duplicates", "first"], other, "load"), "4.0");
    assert_eq!(last_value(&["--duplicates", "last"], other, "load"), "3.0");
    let refused = query("load", &[], format!("{TABLE}{other}"));
    assert_has(&refused.err, &[r#"load{job="api"}"#, "2024-01-31T12:00:30Z", "--duplicates"]);
}

#[test]
fn an_empty_result_says_why() {
    let table = "time,job,load,heat\n1706702400,api,1,1\n1706702400,web,1,1\n";
    for (expression, flags, reason) in [
        ("laod", &[][..], r#"the nearest metrics are "load""#),
        ("something", &[], r#"the metrics are "heat", "load""#),
        (r#"load{job="apy"}"#, &[], r#"the nearest values of "job" are "api""#),
        (r#"load{zone="a"}"#, &[], r#"none has the label "zone""#),
        ("load", &["--start", "2030-01-01"], "load has samples from 2024-01-31T12:00:00Z to"),
        ("rate(load[1s])", &[], "too short a window"),
    ] {
        let outcome = query(expression, flags, table);
        assert_eq!(outcome.status, Some(0));
        assert_has(&outcome.err, &[reason]);
    }
}

#[test]
fn inspect_shows_format_roles_and_content() {
    let expected = "standard input: CSV, gzip
  time  time
  job   label
  load  values of the metric it names

metric    series      samples  interval
load           1            3       15s
1 metric, 1 series, 3 samples, 2024-01-31T12:00:00Z to 2024-01-31T12:00:30Z
";
    assert_eq!(windrow(&["inspect", "-"], gzip(TABLE.as_bytes())).out, expected);
}

#[test]
fn completions_know_the_flags() {
    assert_has(&windrow(&["completions", "bash"], "").out, &["inspect", "--time-column", "openmetrics"]);
}

#[cfg(target_os = "linux")]
#[test]
fn standard_output_by_name_is_added_to_and_not_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("log");
    let input = folder.path().join("input");
    fs::write(&log, "earlier\n").and(fs::write(&input, TABLE)).unwrap();
    let mut command =
        command(&["query", "load", input.to_str().unwrap(), "--format", "csv", "-o", "/dev/stdout"]);
    assert!(command.stdout(fs::File::options().append(true).open(&log).unwrap()).status().unwrap().success());
    assert_has(&fs::read_to_string(log).unwrap(), &["earlier\n", "api"]);
}

#[test]
fn a_report_goes_to_a_file_in_the_format_of_its_extension() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report.json");
    let outcome = windrow(&["bench", "load", "-", "--runs", "1", "-o", path.to_str().unwrap()], TABLE);
    assert_eq!((outcome.status, &*outcome.out), (Some(0), ""));
    assert_has(&fs::read_to_string(path).unwrap(), &[r#""median_ms":"#]);
}

#[test]
fn a_file_has_its_partitions_labels_however_it_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("zone=a/year=2024/part.csv");
    fs::create_dir_all(file.parent().unwrap()).and(fs::write(&file, TABLE)).unwrap();
    for path in [folder.path(), &file] {
        assert_has(
            &listing(&Reader::new().read([path]).unwrap().series)[0],
            &[r#"load{job="api", zone="a"}"#],
        );
    }
}
