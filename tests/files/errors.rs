//! The kinds of errors, and the settings that messages name.

use std::fs;
use std::path::Path;

use windrow::io::{Format, Reader, Writer};
use windrow::{
    Cancellation, Dialect, Error, ErrorKind, Executor, Grid, Plan, Result, SeriesSet, Setting, kernels,
};

use crate::support::*;

const TWO_JOBS: &str = "time,job,up\n1706702400,a,1\n1706702400,b,2\n";

fn run(executor: Executor, query: &str, table: &str) -> Result<()> {
    let series = read_with(&Reader::new(), table)?.series;
    let plan = Plan::compile(Dialect::PromQl, [query])?;
    executor.run(&plan, &series, Grid::new(NOON_MS, NOON_MS + 60_000, 1_000)?).map(drop)
}

#[track_caller]
fn assert_kind<T>(result: Result<T>, kind: ErrorKind) {
    let Err(error) = result else { panic!("it did not fail with {kind:?}") };
    assert_eq!(error.kind(), kind, "{error}");
}

#[test]
fn errors_have_the_kind_that_a_host_can_act_on() {
    let query = |text| run(Executor::new(), text, TWO_JOBS);
    assert_kind(query("rate(up"), ErrorKind::Query);
    assert_kind(Grid::new(1, 0, 1).map_err(Error::from), ErrorKind::Query);
    assert_kind(query("up + on () up"), ErrorKind::Evaluation);
    assert_kind(run(Executor::new(), "up", "time,up\nnoon,1\n"), ErrorKind::Input);
    assert_kind(run(Executor::new(), "up", "time,up\n1706702400,1\n1706702400,2\n"), ErrorKind::Input);
    assert_kind(run(Executor::new().memory_budget(1), "up", TWO_JOBS), ErrorKind::Memory);
    assert_kind(Reader::new().read([fixtures().join("absent")]), ErrorKind::Io);

    let no_series = SeriesSet::merge(&[]).unwrap();
    assert_kind(Writer::new(Format::Table).write_series(&no_series, &mut Vec::new()), ErrorKind::Unsupported);

    let cancellation = Cancellation::default();
    cancellation.cancel();
    assert_kind(run(Executor::new().cancellation(cancellation), "up", TWO_JOBS), ErrorKind::Stopped);

    for (error, kind) in [
        (Error::Deadline, ErrorKind::Stopped),
        (Error::Limit { what: "nodes", limit: 1 }, ErrorKind::Limit),
        (Error::SavedState("it is cut short".to_owned()), ErrorKind::StoredState),
        (Error::Source("the disk is gone".into()), ErrorKind::Source),
        (kernels::Error::Unsorted { index: 1 }.into(), ErrorKind::Input),
        (kernels::Error::TooManyPoints { found: usize::MAX }.into(), ErrorKind::Limit),
    ] {
        assert_eq!(error.kind(), kind, "{error}");
    }
}

#[test]
fn a_choice_of_columns_names_the_setting_that_makes_it() {
    for (table, setting) in [
        ("time,value,val\n1706702400,1,2\n", Setting::ValueColumn),
        ("time,job\n1706702400,a\n", Setting::ValueColumn),
        ("time,metric,metric_name,value\n1706702400,a,b,1\n", Setting::NameColumn),
        ("from,to,up\n2024-01-30,2024-01-31,1\n", Setting::TimeColumn),
    ] {
        assert_refused_with_hint(table, &[], setting);
    }
}

#[test]
fn a_message_may_name_two_settings_or_suggest_a_value() {
    let table = "time,took,up\n1706702400,12ms,1\n1706702415,15ms,1\n";
    let message = read_with(&Reader::new(), table).unwrap_err().message();
    assert!(message.settings().eq([Setting::LabelColumn, Setting::IgnoreColumn]));
    let partly_named = message.with_names(|setting| (setting == Setting::LabelColumn).then_some("labels="));
    assert_has(&partly_named, &["or use labels= or `Reader::ignore_column`"]);
    assert_has(&windrow(&["inspect", "-"], table).err, &["or use --label-column or --ignore-column\n"]);

    let table = "time;value\n1706702400;1,250\n";
    assert_noted(table, &["for thousands, use `Reader::decimal_mark` set to point"]);
    assert_has(&windrow(&["inspect", "-"], table).err, &["for thousands, use --decimal point\n"]);
}

#[test]
fn text_from_a_file_is_never_taken_for_a_setting() {
    let table = "time,value\n1706702400,1\n1706702415,`Reader::keep_nan`\n";
    let error = read_with(&Reader::new(), table).unwrap_err();
    assert!(matches!(error, Error::Input { hint: None, .. }), "{error:?}");
    assert_has(&windrow(&["inspect", "-"], table).err, &["\"`Reader::keep_nan`\" is not a number"]);
}

#[test]
fn the_limit_of_decoding_and_a_missing_name_have_hints() {
    let mut parquet = Vec::new();
    let series = read_with(&Reader::new(), TWO_JOBS).unwrap().series;
    Writer::new(Format::Parquet).write_series(&series, &mut parquet).unwrap();
    let error = read_with(&Reader::new().memory_budget(1), &parquet).unwrap_err();
    assert!(error.message().settings().eq([Setting::InputMemory]), "{error:?}");
    assert_has(
        &windrow(&["inspect", "--input-memory=1", "-"], parquet).err,
        &["; --input-memory raises that"],
    );

    let nameless = "{job=\"a\"} 1 1706702400000\n";
    let series = read_with(&Reader::new(), nameless).unwrap().series;
    let error = Writer::new(Format::OpenMetrics).write_series(&series, &mut Vec::new()).unwrap_err();
    assert!(error.message().settings().eq([Setting::OutputName]), "{error:?}");
    let told = windrow(&["query", "sum(up)", "--format=openmetrics", "-"], TWO_JOBS).err;
    assert_has(&told, &["give one with --name"]);
}

#[test]
fn an_ambiguous_partition_names_its_setting_and_its_flag() {
    for (partition, setting) in
        [("p=2024-01", Setting::IgnoreColumn), ("ts_day=20240131", Setting::LabelColumn)]
    {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join(partition)).unwrap();
        fs::write(folder.path().join(partition).join("0.csv"), TWO_JOBS).unwrap();
        let loaded = Reader::new().read([folder.path()]).unwrap();
        assert!(loaded.messages[0].settings().eq([setting]), "{:?}", loaded.messages);
        assert_has(&windrow(&["inspect", folder.path().to_str().unwrap()], "").err, &[flag(setting)]);
    }
}

/// Adds each line of code below `path` that spells a flag, but for the command's own.
fn find_flags(path: &Path, found: &mut Vec<String>) {
    if path.is_dir() {
        if !path.ends_with("src/bin") {
            for entry in fs::read_dir(path).unwrap() {
                find_flags(&entry.unwrap().path(), found);
            }
        }
        return;
    }
    // One message tells how to configure Thanos.
    let is_our_flag = |after_dashes: &str| {
        after_dashes.starts_with(|c: char| c.is_ascii_lowercase()) && !after_dashes.starts_with("tsdb.")
    };
    for line in fs::read_to_string(path).unwrap().lines() {
        if !line.trim_start().starts_with("//") && line.split("--").skip(1).any(is_our_flag) {
            found.push(format!("{}: {}", path.display(), line.trim()));
        }
    }
}

#[test]
fn no_message_of_the_library_names_a_flag() {
    let mut found = Vec::new();
    find_flags(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &mut found);
    assert_eq!(found, [""; 0]);
}
