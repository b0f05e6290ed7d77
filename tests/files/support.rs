//! What the tests share.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use proptest::test_runner::{Config, RngSeed};
use windrow::io::{Format, Loaded, Reader, Writer};
use windrow::kernels::histogram::{ResetHint, Value};
use windrow::kernels::is_stale_marker;
use windrow::kernels::mixed::MixedSample;
use windrow::{Dialect, Duplicates, Error, Executor, Grid, Plan, Result, SeriesSet, Setting, Source};

/// 2024-01-31T12:00:00Z. [`listing`] counts from it.
pub const NOON_MS: i64 = 1_706_702_400_000;

/// `PROPTEST_CASES` overrides `cases`, for a longer search.
pub fn config(cases: u32) -> Config {
    let default = Config::default();
    let is_set = |name| std::env::var_os(name).is_some();
    let cases = if is_set("PROPTEST_CASES") { default.cases } else { cases };
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..default }
}

pub fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files/fixtures")
}

/// Reads `content` from a file whose name tells nothing.
pub fn read_with(reader: &Reader, content: impl AsRef<[u8]>) -> Result<Loaded> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(content.as_ref()).unwrap();
    reader.read([file.path()])
}

/// A line per series, in order: its labels, and `value@seconds after noon` for each sample.
pub fn listing(set: &SeriesSet) -> Vec<String> {
    let per_ms = i128::from(set.unit().per_millisecond());
    let line = |series| {
        let samples = set.runs(series).flat_map(|run| run.timestamps().iter().zip(run.values()));
        let samples = samples.map(|(&ticks, &value)| {
            let seconds = (i128::from(ticks) - i128::from(NOON_MS) * per_ms) as f64 / (per_ms * 1_000) as f64;
            if is_stale_marker(value) { format!(" stale@{seconds}") } else { format!(" {value}@{seconds}") }
        });
        format!("{}{}", set.labels(series).unwrap(), samples.collect::<String>())
    };
    let mut lines: Vec<_> = (0..set.len()).map(line).collect();
    lines.sort();
    lines
}

#[track_caller]
pub fn series_with(reader: Reader, content: impl AsRef<[u8]>) -> Vec<String> {
    listing(&read_with(&reader, content).unwrap().series)
}

#[track_caller]
pub fn series(content: impl AsRef<[u8]>) -> Vec<String> {
    series_with(Reader::new(), content)
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{text:?} lacks one of {parts:?}");
}

#[track_caller]
pub fn assert_refused(content: impl AsRef<[u8]>, parts: &[&str]) {
    match read_with(&Reader::new(), content) {
        Err(error @ Error::Input { .. }) => assert_has(&error.to_string(), parts),
        other => panic!("not refused: {:?}", other.map(|loaded| listing(&loaded.series))),
    }
}

#[track_caller]
pub fn assert_noted(content: impl AsRef<[u8]>, parts: &[&str]) {
    assert_has(&read_with(&Reader::new(), content).unwrap().notes.join("\n"), parts);
}

/// What the command must call a setting.
pub fn flag(setting: Setting) -> &'static str {
    match setting {
        Setting::TimeColumn => "--time-column",
        Setting::ValueColumn => "--value-column",
        Setting::NameColumn => "--name-column",
        Setting::LabelColumn => "--label-column",
        Setting::IgnoreColumn => "--ignore-column",
        Setting::EpochUnit => "--time-unit",
        Setting::DateOrder => "--date-order",
        Setting::DecimalMark => "--decimal",
        Setting::KeepNan => "--keep-nan",
        other => panic!("no test expects {other:?} of a file"),
    }
}

/// The library refuses `content` and hints at `setting`, and the command names its flag.
#[track_caller]
pub fn assert_refused_with_hint(content: impl AsRef<[u8]>, parts: &[&str], setting: Setting) {
    assert_refused(&content, parts);
    let error = read_with(&Reader::new(), &content).unwrap_err();
    assert!(error.message().settings().any(|named| named == setting), "{error:?}");
    assert_eq!(error.message().to_string(), error.to_string());
    assert_worded(&error.to_string(), content.as_ref(), parts, setting);
}

/// The library notes something about `content` and hints at `setting`, and the command names its flag.
#[track_caller]
pub fn assert_noted_with_hint(content: impl AsRef<[u8]>, parts: &[&str], setting: Setting) {
    assert_noted(&content, parts);
    let loaded = read_with(&Reader::new(), &content).unwrap();
    let mut named = loaded.messages.iter().flat_map(|note| note.settings());
    assert!(named.any(|named| named == setting), "{:?}", loaded.messages);
    assert_worded(&loaded.notes.join("\n"), content.as_ref(), parts, setting);
}

/// The library's `text` and the command's message about `content` each have their own name for `setting`.
#[track_caller]
fn assert_worded(text: &str, content: &[u8], parts: &[&str], setting: Setting) {
    assert!(text.contains(&setting.to_string()) && !text.contains("--"), "{text}");
    let told = windrow(&["inspect", "-"], content).err;
    assert_has(&told, parts);
    assert!(told.contains(flag(setting)) && !told.contains("Reader::"), "{told}");
}

pub fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

pub fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_windrow"));
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub struct Outcome {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

/// Runs the command with `input` on its standard input.
pub fn windrow(arguments: &[&str], input: impl AsRef<[u8]>) -> Outcome {
    let mut child = command(arguments).spawn().unwrap();
    // A command that refuses its arguments may be gone already.
    let _ = child.stdin.take().unwrap().write_all(input.as_ref());
    let output = child.wait_with_output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Outcome { status: output.status.code(), out, err }
}

/// A path among the directories that Prometheus wrote.
pub fn tsdb_fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/tsdb").join(path)
}

/// A line per sample, in order. It leaves out what depends on where chunks are cut: empty buckets, and hints.
pub fn sample_lines(set: &SeriesSet) -> Vec<String> {
    let line = |series, sample: MixedSample<'_>| {
        let value = match sample.value {
            Value::Float(value) => format!("{value:?} {}", sample.is_marker()),
            Value::Histogram(histogram) => {
                let layout = histogram.layout();
                let is_gauge = histogram.hint() == ResetHint::Gauge;
                format!(
                    "{histogram} {:?}",
                    (layout.schema(), layout.zero_threshold(), layout.custom_values(), is_gauge)
                )
            }
        };
        format!("{} {} {} {value}", set.labels(series).unwrap(), sample.time, sample.start)
    };
    let samples =
        |series| set.mixed_runs(series).flat_map(|run| run.iter()).map(move |sample| line(series, sample));
    (0..set.len()).flat_map(samples).collect()
}

#[track_caller]
pub fn lines_at(path: impl AsRef<Path>) -> Vec<String> {
    sample_lines(&Reader::new().read([path]).unwrap().series)
}

/// The answers to `queries` as JSON, with their series in the order in which they came.
pub fn answers(dialect: Dialect, queries: &[&str], source: &dyn Source, grid: Grid) -> Result<String> {
    let executor = Executor::new().start_timestamps(true).duplicates(Duplicates::Last);
    let answer = executor.run(&Plan::compile(dialect, queries)?, source, grid)?;
    let mut json = Vec::new();
    Writer::new(Format::Json)
        .write(&queries.iter().copied().zip(answer.results()).collect::<Vec<_>>(), &mut json)?;
    Ok(String::from_utf8(json).unwrap())
}
