//! The command's defaults hide nothing, or say what they hide.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::support::*;

const NOON_S: i64 = NOON_MS / 1_000;

fn table(samples: impl IntoIterator<Item = (i64, i32)>) -> String {
    let rows: String = samples.into_iter().map(|(ms, value)| format!("{},{value}\n", NOON_MS + ms)).collect();
    format!("time,up\n{rows}")
}

fn query(expression: &str, flags: &[&str], input: impl AsRef<[u8]>) -> Outcome {
    windrow(&[&["query", expression, "-"], flags].concat(), input)
}

#[test]
fn the_default_grid_ends_on_the_last_sample() {
    for last_ms in [30_400, 3_599_999, 86_400_001] {
        let last = format!("[{},\"0\"]]", (NOON_MS + last_ms) as f64 / 1e3);
        for dialect in ["promql", "metricsql"] {
            let outcome =
                query("up", &["--format=json", "--dialect", dialect], table([(0, 1), (last_ms, 0)]));
            assert_has(&outcome.out, &[&last]);
        }
    }
}

#[test]
fn a_grid_that_is_given_stays_and_says_what_it_misses() {
    let outcome = query("up", &["--format=json", "--step=15s"], table([(0, 1), (20_000, 0)]));
    assert_has(&outcome.out, &[&format!("[[{NOON_S},\"1\"],[{},\"1\"]]", NOON_S + 15)]);
    assert_has(&outcome.err, &["misses the last samples", "12:00:20"]);
}

#[test]
fn a_default_step_that_skips_samples_is_noted() {
    let day = table((0..2_880).map(|nth| (nth * 30_000, i32::from(nth != 1_000))));
    let outcome = query("up == 0", &[], &day);
    assert_has(&outcome.err, &["default step is 10m", "--step 30s", "gave no value at these"]);
    assert!(!outcome.err.contains("filter"), "{}", outcome.err);
    assert_has(&query("up", &["--start=2024-01-31"], &day).err, &["default step"]);
    let outcome = query("up == 0", &["--step=30s"], &day);
    assert_eq!((outcome.out.contains("1 series"), &*outcome.err), (true, ""));
}

#[test]
fn a_time_in_milliseconds_is_refused() {
    for flag in ["--start", "--end", "--time"] {
        let outcome = query("up", &[flag, &NOON_MS.to_string()], table([(0, 1)]));
        assert_eq!(outcome.status, Some(1));
        assert_has(&outcome.err, &["milliseconds"]);
    }
}

#[test]
fn a_typo_in_a_large_file_is_explained_without_reading_it() {
    let folder = tempfile::tempdir().unwrap();
    for (seconds, words) in [(10, "the metrics are \"load\""), (300_000, "at the times that the query reads")]
    {
        let path = folder.path().join("load.parquet");
        let flags = [
            "--name=load",
            "--start=0",
            "--step=1s",
            &format!("--end={seconds}"),
            "-o",
            path.to_str().unwrap(),
        ];
        assert_eq!(query("vector(1)", &flags, "").status, Some(0));
        assert_has(
            &windrow(&["query", "laod", path.to_str().unwrap()], "").err,
            &["no series matches laod", words],
        );
    }
}

#[test]
fn output_that_a_database_would_mishandle_is_pointed_out() {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    for (time, is_risky) in [(now - 4 * 3_600, false), (now - 2 * 3_600, true), (now + 60, true)] {
        let outcome = query(
            "vector(1)",
            &["--format=openmetrics", "--name=x", &format!("--time={time}")],
            table([(0, 1)]),
        );
        assert_eq!(
            outcome.err.contains("head block") && outcome.err.contains("--end "),
            is_risky,
            "{}",
            outcome.err
        );
    }
    assert_has(&query("sum(up)", &["--format=jsonl"], table([(0, 1)])).err, &["no metric name", "--name"]);
    assert_eq!(query("sum(up)", &["--format=jsonl", "--name=x"], table([(0, 1)])).err, "");
}

#[test]
fn long_legends_show_what_tells_series_apart() {
    let folder = tempfile::tempdir().unwrap();
    let plot = folder.path().join("plot.svg");
    let long = "x".repeat(150);
    for labels in [
        format!("a=\"{long}\",b=\"NAME\""),
        format!("a=\"{long}NAME{long}\""),
        format!("a=\"NAME\",b=\"{long}\""),
    ] {
        let lines =
            ["first", "second"].map(|name| format!("up{{{}}} 1 {NOON_MS}\n", labels.replace("NAME", name)));
        assert_eq!(query("up", &["--plot", plot.to_str().unwrap()], lines.concat()).status, Some(0));
        assert_has(&std::fs::read_to_string(&plot).unwrap(), &["first", "second"]);
    }
}

#[test]
fn no_output_lets_text_turn_a_line_around() {
    for mark in ['\u{202e}', '\u{2067}', '\u{200f}'] {
        let table = format!("time,a{mark}b,metric,value\n{NOON_S},c{mark},d{mark},1\n");
        for arguments in
            [&["inspect", "-"][..], &["query", "{__name__=~'.+'}", "-"], &["query", &format!("'{mark}"), "-"]]
        {
            let outcome = windrow(arguments, &table);
            let shown = outcome.out + &outcome.err;
            assert!(!shown.is_empty() && !shown.contains(mark), "{shown:?}");
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_that_is_being_written_has_no_name_to_leave_behind() {
    let folder = tempfile::tempdir().unwrap();
    let names = || {
        std::fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().file_name()).collect::<Vec<_>>()
    };
    let written = windrow::io::write_file(folder.path().join("result"), |out| {
        out.write_all(&[0; 100_000]).unwrap();
        assert!(names().is_empty());
        Ok(())
    });
    assert!(written.is_ok() && names() == ["result"]);
}
