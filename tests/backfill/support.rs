//! Series as maps, rule files as lists, and folders to run in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use windrow::backfill::{Backfill, Summary};
use windrow::io::{Format, Reader, Writer, write_file};
use windrow::kernels::is_stale_marker;
use windrow::{Dialect, SeriesSet, TimeUnit};

pub const SECOND: i64 = 1_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
/// A midnight.
pub const EPOCH: i64 = 1_700_006_400_000;

pub type Labels = BTreeMap<String, String>;
pub type Data = BTreeMap<Labels, BTreeMap<i64, f64>>;

/// From `name,job=a`.
pub fn labels(text: &str) -> Labels {
    let pairs = text.split(',').map(|pair| pair.split_once('=').unwrap_or(("__name__", pair)));
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// A sample a minute, whose value is the minute.
pub fn minutely(series: &str, minutes: impl IntoIterator<Item = i64>) -> (Labels, BTreeMap<i64, f64>) {
    (labels(series), minutes.into_iter().map(|minute| (EPOCH + minute * MINUTE, minute as f64)).collect())
}

/// A series' samples by minute. `None` is a marker.
pub fn by_minute(data: &Data, series: &str) -> Vec<(i64, Option<f64>)> {
    let samples = data.get(&labels(series)).into_iter().flatten();
    samples
        .map(|(time, &value)| ((time - EPOCH) / MINUTE, (!is_stale_marker(value)).then_some(value)))
        .collect()
}

pub fn to_set(data: &Data) -> SeriesSet {
    let mut builder = SeriesSet::builder(TimeUnit::Milliseconds);
    for (labels, samples) in data {
        let series = builder.series(labels.iter().map(|(name, value)| (&**name, &**value))).unwrap();
        for (&time, &value) in samples {
            builder.push(series, time, value).unwrap();
        }
    }
    builder.build().unwrap()
}

pub fn owned(labels: windrow::Labels<'_>) -> Labels {
    labels.iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// The samples in a folder, none of which may occur twice.
pub fn read(folder: &Path) -> Data {
    let set = Reader::new().read([folder]).unwrap().series;
    let series = (0..set.len()).map(|row| {
        let samples: Vec<_> = set
            .runs(row)
            .flat_map(|run| run.timestamps().iter().copied().zip(run.values().iter().copied()))
            .collect();
        assert!(samples.is_sorted_by(|a, b| a.0 < b.0));
        (owned(set.labels(row).unwrap()), samples.into_iter().collect())
    });
    series.collect()
}

/// Every file's name and content.
pub fn files(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = std::fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries
        .map(|entry| (entry.file_name().into_string().unwrap(), std::fs::read(entry.path()).unwrap()))
        .collect()
}

/// A file with one group, of names and expressions.
pub fn group(rules: &[(&str, &str)]) -> String {
    let rules: Vec<_> =
        rules.iter().map(|(record, expr)| serde_json::json!({"record": record, "expr": expr})).collect();
    serde_json::json!({"groups": [{"name": "g", "rules": rules}]}).to_string()
}

/// A PromQL backfill of whole minutes, in chunks of ten.
pub fn backfill(yaml: &str, first: i64, last: i64) -> Backfill {
    let backfill = Backfill::new(Dialect::PromQl).rules("rules.yaml", yaml).chunk_ms(10 * MINUTE);
    backfill.start_ms(EPOCH + first * MINUTE).end_ms(EPOCH + last * MINUTE).format(Format::Arrow)
}

/// A folder with a file `input`.
pub struct Site(TempDir);

impl Site {
    pub fn new(data: &Data) -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        site.save("input", data, Format::Arrow);
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn save(&self, name: &str, data: &Data, format: Format) {
        write_file(self.path(name), |out| Writer::new(format).write_series(&to_set(data), out)).unwrap();
    }

    pub fn try_run(&self, backfill: &Backfill, folder: &str) -> windrow::Result<Summary> {
        backfill.run([self.path("input")], self.path(folder))
    }

    pub fn run(&self, backfill: &Backfill, folder: &str) -> (Summary, Data) {
        (self.try_run(backfill, folder).unwrap(), read(&self.path(folder)))
    }

    /// `windrow backfill` on `input` and these rules.
    pub fn command(&self, yaml: &str, arguments: &str) -> Command {
        std::fs::write(self.path("rules.yaml"), yaml).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_windrow"));
        command.current_dir(self.0.path()).args(["backfill", "--rules", "rules.yaml", "input"]);
        command.args(arguments.split_whitespace());
        command
    }
}

/// The exit status, and all that was printed.
pub fn finish(mut command: Command) -> (Option<i32>, String) {
    let output = command.output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}
