//! The ways to read large input, each against loading the same rows from one plain file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray, TimestampMillisecondArray};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use proptest::prelude::*;
use windrow::io::{Converter, Format, Reader};
use windrow::{Dialect, Grid, Plan, Setting, Source};

use crate::support::*;

const QUERIES: [&str; 4] = [
    "sum by (job) (rate(m[1m]))",
    r#"sum(sum_over_time({__name__=~"m|n", job!="1"}[45s] offset 1m))"#,
    "topk(2, count_over_time(n[2m]))",
    "absent(none)",
];

/// A series' number, the second after noon, and a value.
type Row = (usize, i64, f64);

fn labels_of(series: usize) -> [String; 3] {
    // The label `job` is sometimes missing, which Parquet spells in two ways, and the series are not in the
    // order of their labels.
    let job = Some(series % 4).filter(|&job| job > 0).map_or(String::new(), |job| job.to_string());
    [["m", "n", "other"][series % 3].to_owned(), job, (1_000 - series).to_string()]
}

#[derive(Clone, Copy, Debug)]
enum Spelling {
    Parquet { group_rows: usize },
    Csv,
    Prometheus,
}

fn write_rows(path: &Path, rows: &[Row], spelling: Spelling) {
    let ms = |row: &Row| NOON_MS + row.1 * 1_000;
    let text = |header: &str, line: &dyn Fn([String; 3], &Row) -> String| {
        let lines: String = rows.iter().map(|row| line(labels_of(row.0), row)).collect();
        std::fs::write(path, format!("{header}{lines}")).unwrap();
    };
    match spelling {
        Spelling::Csv => text("__name__,job,pod,timestamp,value\n", &|labels, row| {
            format!("{},{},{:?}\n", labels.join(","), ms(row), row.2)
        }),
        Spelling::Prometheus => text("", &|[name, job, pod], row| {
            format!("{name}{{job=\"{job}\",pod=\"{pod}\"}} {:?} {}\n", row.2, ms(row))
        }),
        Spelling::Parquet { group_rows } => {
            let label = |nth: usize| {
                let cells = rows.iter().map(|row| {
                    Some(labels_of(row.0)[nth].clone()).filter(|cell| !cell.is_empty() || row.2 < 500.0)
                });
                Arc::new(cells.collect::<StringArray>()) as ArrayRef
            };
            let values = Arc::new(rows.iter().map(|row| row.2).collect::<Float64Array>()) as ArrayRef;
            let times =
                Arc::new(TimestampMillisecondArray::from_iter_values(rows.iter().map(ms))) as ArrayRef;
            let columns = [
                ("value", values),
                ("__name__", label(0)),
                ("job", label(1)),
                ("pod", label(2)),
                ("timestamp", times),
            ];
            write_parquet(path, &RecordBatch::try_from_iter(columns).unwrap(), group_rows);
        }
    }
}

fn write_parquet(path: &Path, batch: &RecordBatch, group_rows: usize) {
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(group_rows)).build();
    let file = std::fs::File::create(path).unwrap();
    let mut writer = ArrowWriter::try_new(file, batch.schema(), Some(properties)).unwrap();
    writer.write(batch).unwrap();
    writer.close().unwrap();
}

fn rows_of(series: usize, scrapes: i64, seed: u64) -> Vec<Row> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut rows = Vec::new();
    for series in 0..series {
        for scrape in random.i64(0..=scrapes / 4)..scrapes {
            // Some samples are missing, and some have a second value.
            let count = [0, 2].get(random.usize(..40)).copied().unwrap_or(1);
            rows.extend((0..count).map(|_| (series, scrape * 15, random.f64() * 1e3)));
        }
    }
    rows
}

fn all_answers(source: &dyn Source) -> [String; 2] {
    let grid = Grid::new(NOON_MS, NOON_MS + 900_000, 30_000).unwrap();
    [Dialect::PromQl, Dialect::MetricsQl].map(|dialect| answers(dialect, &QUERIES, source, grid).unwrap())
}

fn converted(reader: Reader, paths: &[PathBuf]) -> String {
    let mut lines = Vec::new();
    let converter = Converter::new().reader(reader).times_ms(NOON_MS + 20_000..=NOON_MS + 600_000);
    converter.write(paths, Format::JsonLines, &mut lines).unwrap();
    String::from_utf8(lines).unwrap()
}

fn spelling() -> impl Strategy<Value = Spelling> {
    prop_oneof![
        3 => (100..2_000_usize).prop_map(|group_rows| Spelling::Parquet { group_rows }),
        1 => Just(Spelling::Csv),
        1 => Just(Spelling::Prometheus),
    ]
}

fn check_files(
    seed: u64,
    series: usize,
    files: Vec<(Spelling, bool)>,
    is_split_by_time: bool,
    budget: usize,
) -> Result<(), TestCaseError> {
    let mut rows = rows_of(series, 60, seed);
    if is_split_by_time {
        rows.sort_by_key(|row| row.1);
    }
    let folder = tempfile::tempdir().unwrap();
    let mut paths = Vec::new();
    let rows_each = rows.len().div_ceil(files.len());
    for (rows, (spelling, is_in_time_order)) in rows.chunks_mut(rows_each).zip(files) {
        rows.sort_by_key(|row| if is_in_time_order { row.1 } else { row.0 as i64 });
        paths.push(folder.path().join(paths.len().to_string()));
        write_rows(paths.last().unwrap(), rows, spelling);
    }
    let plain = [folder.path().join("plain")];
    write_rows(&plain[0], &rows, Spelling::Prometheus);
    let expected = all_answers(&Reader::new().read(&plain).unwrap().series);

    let reader = Reader::new().spill_above(budget);
    let plan = Plan::compile(Dialect::PromQl, QUERIES).unwrap();
    let dataset = reader.clone().needed_by(&plan).open(&paths).unwrap();
    prop_assert!(budget > 0 || dataset.loaded().is_none());
    // Streamed files are copied once they have been scanned often.
    for _ in 0..3 {
        prop_assert_eq!(&all_answers(&dataset), &expected);
    }
    prop_assert_eq!(dataset.span_ms().unwrap(), Reader::new().read(&plain).unwrap().span_ms);
    prop_assert_eq!(converted(reader, &paths), converted(Reader::new(), &plain));
    Ok(())
}

proptest! {
    #![proptest_config(config(24))]

    /// Sorted rows are streamed, rows in time order are grouped, small files share a table, and a small
    /// budget spills.
    #[test]
    fn no_budget_order_or_split_into_files_changes_a_bit(
        seed: u64,
        series in 1..50_usize,
        // Each file has a range of the rows, in either order.
        files in prop::collection::vec((spelling(), any::<bool>()), 1..6),
        is_split_by_time: bool,
        budget in prop::sample::select(vec![0, 3_000, 12_000, 1 << 30]),
    ) {
        check_files(seed, series, files, is_split_by_time, budget)?;
    }
}

#[test]
fn rows_in_time_order_are_filtered_before_they_are_grouped() {
    let mut rows = rows_of(400, 60, 7);
    rows.sort_by_key(|row| row.1);
    let folder = tempfile::tempdir().unwrap();
    let [parquet, plain] = ["parquet", "plain"].map(|name| folder.path().join(name));
    write_rows(&parquet, &rows, Spelling::Parquet { group_rows: 1 << 20 });
    write_rows(&plain, &rows, Spelling::Prometheus);
    let reader = Reader::new().needed_by(&Plan::compile(Dialect::PromQl, QUERIES).unwrap());
    let [found, expected] = [parquet, plain].map(|path| reader.read([path]).unwrap());
    assert!(found.is_partial && found.series.len() == 267 && expected.series.len() == 400);
    assert_eq!(found.span_ms, expected.span_ms);
    assert_eq!(all_answers(&found.series), all_answers(&expected.series));
}

#[test]
fn histograms_and_finer_times_survive_a_spill() {
    let folder = tempfile::tempdir().unwrap();
    let fine = folder.path().join("fine.csv");
    std::fs::write(&fine, "time,latency\n2023-11-15T00:00:00.000001Z,1\n").unwrap();
    let paths = [tsdb_fixture("histograms_st/expected.jsonl.gz"), tsdb_fixture("xor2/data"), fine];
    let dataset = Reader::new().spill_above(0).open(&paths).unwrap();
    let batches = dataset.scan(&windrow::ScanRequest::new(&[], i64::MIN..=i64::MAX)).unwrap();
    let found: Vec<_> = batches.flat_map(|batch| sample_lines(&batch.unwrap())).collect();
    assert!(dataset.loaded().is_none());
    assert_eq!(found, sample_lines(&Reader::new().read(&paths).unwrap().series));
}

#[test]
fn a_wide_table_that_is_streamed_is_still_reviewed() {
    let column = |cell: fn(i64) -> i64| Arc::new((0..4_000).map(cell).collect::<Int64Array>()) as ArrayRef;
    let columns = [
        ("time", column(|row| NOON_MS + row % 100)),
        ("cpu", column(|row| row / 100)),
        ("usage", column(|row| row)),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    write_parquet(file.path(), &batch, 200);
    let dataset = Reader::new().spill_above(50_000).open([&file]).unwrap();
    assert!(dataset.loaded().is_none());
    assert!(dataset.messages()[0].settings().any(|setting| setting == Setting::LabelColumn));
}

#[test]
fn input_that_is_not_in_memory_tells_that_it_ends_before_the_query() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let plan = Plan::compile(Dialect::PromQl, ["m"]).unwrap();
    let at = |time_ms| Grid::new(time_ms, time_ms, 1).unwrap();
    for spelling in [Spelling::Parquet { group_rows: 100 }, Spelling::Csv] {
        write_rows(file.path(), &rows_of(30, 100, 7), spelling);
        let dataset = Reader::new().spill_above(20_000).open([&file]).unwrap();
        assert!(dataset.loaded().is_none());
        let last_ms = *dataset.span_ms().unwrap().unwrap().end();
        assert_eq!(dataset.why_empty(&plan, at(last_ms)), [""; 0]);
        assert_has(&dataset.why_empty(&plan, at(last_ms + 3_600_000))[0], &["has no samples after"]);
    }
}

#[test]
fn a_series_that_cannot_be_loaded_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for spelling in [Spelling::Parquet { group_rows: 100 }, Spelling::Csv] {
        write_rows(file.path(), &rows_of(1, 1_000, 7), spelling);
        let error = Reader::new().spill_above(1_000).memory_budget(2_000).open([&file]).unwrap_err();
        assert_has(&error.to_string(), &[r#"m{pod="1000"}"#, "the limit for one series"]);
        assert!(error.message().settings().eq([Setting::InputMemory]));
    }
}

#[test]
fn small_files_that_share_a_table_keep_their_own_notes_and_errors() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    write("1.csv", "time,job,value\n1706702400,a,1\n");
    write("2.csv", "time,job,value\n1706702415,a,\n");
    write("3.csv", "time,pod,value\n1706702430,a,3\n");
    let loaded = Reader::new().read([&folder]).unwrap();
    assert_eq!(listing(&loaded.series), [r#"value{job="a"} 1@0"#, r#"value{pod="a"} 3@30"#]);
    assert!(loaded.files.len() == 3 && loaded.notes.len() == 1);
    assert_has(&loaded.notes[0], &["2.csv: it has no samples"]);
    write("4.csv", "time,pod,value\n1706702445,a,4\n1706702460,a,five\n");
    assert_has(&Reader::new().read([&folder]).unwrap_err().to_string(), &["4.csv, line 3"]);
}
