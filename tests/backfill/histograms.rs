//! Rules that read and record native histograms.

use std::collections::BTreeMap;

use windrow::backfill::RemoteWrite;
use windrow::io::{Format, Reader, Writer, write_file};
use windrow::kernels::STALE_MARKER;
use windrow::kernels::histogram::{HistogramBuf, Value};
use windrow::{Dialect, Executor, Grid, Plan, SeriesSet, TimeUnit};

use crate::mixed_cases::{Event, are_close, is_close, mixed_series, without};
use crate::receiver::serve;
use crate::support::*;

/// A site whose input is series of `m`, spelled by `all` these bytes.
fn site(all: &[Vec<u8>], format: Format) -> (Site, SeriesSet) {
    let mut builder = SeriesSet::builder(TimeUnit::Milliseconds);
    for (nth, bytes) in all.iter().enumerate() {
        let series = builder.series([("__name__", "m"), ("i", &nth.to_string())]).unwrap();
        builder
            .extend_mixed(series, mixed_series(bytes, EPOCH).samples(TimeUnit::Milliseconds).unwrap())
            .unwrap();
    }
    let site = Site::new(&Data::new());
    let set = builder.build().unwrap();
    write_file(site.path("input"), |out| Writer::new(format).write_series(&set, out)).unwrap();
    (site, set)
}

/// A counter of histograms that is scraped for ten minutes.
fn plain_site() -> Site {
    site(&[[vec![0, 0], vec![1; 81]].concat()], Format::Parquet).0
}

/// The points of `query` at each minute up to the 40th, by the label `i`.
fn points(
    executor: &Executor,
    query: &str,
    set: &SeriesSet,
) -> BTreeMap<(String, usize), Result<f64, HistogramBuf>> {
    let grid = Grid::new(EPOCH, EPOCH + 40 * MINUTE, MINUTE).unwrap();
    let answer = executor.run(&Plan::compile(Dialect::PromQl, [query]).unwrap(), set, grid).unwrap();
    let matrix = &answer.results()[0];
    let mut all = BTreeMap::new();
    for (series, (labels, floats)) in matrix.iter().enumerate() {
        let histograms = matrix
            .histograms(series)
            .map(|(point, one)| (point, Err(one.with_hint(one.hint().detached()).to_buf())));
        for (point, value) in floats.present().map(|(point, value)| (point, Ok(value))).chain(histograms) {
            all.insert((labels.get("i").to_owned(), point), value);
        }
    }
    all
}

#[test]
fn rules_record_what_their_queries_give() {
    // Each rule, and the query on the input that it comes to. Windows beyond two chunks are lifted.
    let rules = [
        ("a", "rate(m[2m])", "rate(m[2m])"),
        ("b", "sum(a)", "sum(rate(m[2m]))"),
        ("c", "increase(m[9m])", "increase(m[9m])"),
        ("d", "histogram_count(c)", "histogram_count(increase(m[9m]))"),
        ("e", "sum_over_time((m * 2)[8m:1m])", "sum_over_time((m * 2)[8m:1m])"),
        ("f", "m", "m"),
        ("g", "last_over_time(m[7m]) - m offset 15s", "last_over_time(m[7m]) - m offset 15s"),
    ];
    let mut histograms = 0;
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes = || without((0..250).map(|_| random.u8(..)).collect(), &[Event::NewThreshold]);
        let (site, input) = site(
            &[bytes(), bytes(), bytes()],
            [Format::JsonLines, Format::Parquet, Format::Arrow][seed as usize % 3],
        );
        let executor = Executor::new().start_timestamps(seed % 2 == 0);
        let job =
            backfill(&group(&rules.map(|(record, expr, _)| (record, expr))), 0, 40).chunk_ms(3 * MINUTE);
        assert!(!site.try_run(&job.executor(executor.clone()), "out").unwrap().has_failures());
        let output = Reader::new().read([site.path("out")]).unwrap().series;
        for (record, _, query) in rules {
            let got = points(&executor, record, &output);
            let want = points(&executor, query, &input);
            assert!(got.keys().eq(want.keys()), "{seed} {record}");
            for ((place, got), want) in got.iter().zip(want.values()) {
                let agree = match (got, want) {
                    (&Ok(got), &Ok(want)) => is_close(got, want),
                    (Err(got), Err(want)) => are_close(got.view(), want.view()),
                    _ => false,
                };
                assert!(agree, "{seed} {record} {place:?}\n got {got:?}\nwant {want:?}");
                histograms += usize::from(got.is_err());
            }
        }
    }
    assert!(histograms > 500, "{histograms}");
}

#[test]
fn files_that_leave_histograms_out_count_them() {
    let site = plain_site();
    let yaml = group(&[("x", "m"), ("y", "histogram_count(m)")]);
    for (flags, folder, is_left_out) in
        [("openmetrics", "a", true), ("jsonl", "b", true), ("jsonl --lossless", "c", false)]
    {
        let arguments = format!(
            "--start {} --end {} --format {flags} -o {folder}",
            EPOCH / 1_000 + 60,
            EPOCH / 1_000 + 300
        );
        let (status, text) = finish(site.command(&yaml, &arguments));
        assert_eq!(
            (status, text.contains("leave out 5 native histograms")),
            (Some(0), is_left_out),
            "{text}"
        );
        let output = Reader::new().read([site.path(folder)]).unwrap().series;
        let samples =
            (0..output.len()).flat_map(|series| output.mixed_runs(series)).flat_map(|run| run.iter());
        let histograms = samples.filter(|sample| matches!(sample.value, Value::Histogram(_))).count();
        assert_eq!((histograms, output.sample_count()), if is_left_out { (0, 5) } else { (5, 10) });
    }
}

#[test]
fn a_folder_does_not_resume_with_another_use_of_start_times() {
    let site = plain_site();
    let job = backfill(&group(&[("x", "m")]), 0, 5);
    site.try_run(&job, "out").unwrap();
    let error = site.try_run(&job.executor(Executor::new().start_timestamps(true)), "out").unwrap_err();
    assert!(error.to_string().contains("start-timestamps"), "{error}");
}

#[test]
fn remote_write_sends_a_series_on_in_another_request_where_its_type_changes() {
    let (url, server) = serve(&[(204, ""); 2]);
    // Histograms, a marker, and from the 20th minute on floats.
    let rule = format!("sum(m) or vector(time()) >= {}", EPOCH / 1_000 + 1_200);
    let job =
        backfill(&group(&[("x", &rule)]), 1, 25).chunk_ms(HOUR).remote_write(RemoteWrite::new(&url).unwrap());
    let summary = plain_site().try_run(&job, "out").unwrap();
    assert!(summary.notes.iter().any(|note| note.contains("native histograms were sent")));
    let requests = server.join().unwrap();
    // A field of eight bytes has its number, times eight, plus one, before it.
    let has = |request: usize, field: u8, number: f64| {
        requests[request]
            .body
            .windows(9)
            .any(|bytes| bytes[0] == field * 8 + 1 && bytes[1..] == number.to_le_bytes())
    };
    let value = 1;
    let count = 2;
    let time = (EPOCH / 1_000 + 1_200) as f64;
    assert!(
        has(0, count, 40.0) && !has(0, value, time) && has(1, value, STALE_MARKER) && has(1, value, time)
    );
}
