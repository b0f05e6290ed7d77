//! The same series as a database holds them: in chunks, in three files that overlap, with 12 labels.
//!
//! Listing the chunks, reading the labels, merging and evaluating are all timed. As in any index,
//! the files know each chunk's place, times and facts beforehand.

use std::cell::LazyCell;
use std::ops::Range;

use windrow::kernels::{Facts, Samples};
use windrow::storage::{Chunk, Listing, Storage};
use windrow::{Executor, Matcher, Result, ScanRequest, SeriesSet, Source, TimeUnit};

use crate::data::*;
use crate::{Suite, dataset, promql};

const CHUNK_SAMPLES: usize = 120;
const FILES: i64 = 3;
const OVERLAP_MS: i64 = 30 * SECOND;
const LABELS: [&str; 12] = [
    "__name__",
    "app",
    "cluster",
    "container",
    "env",
    "instance",
    "job",
    "le",
    "namespace",
    "op",
    "pod",
    "zone",
];

pub fn bench(suite: &mut Suite) {
    for (name, shape, window, step) in [
        ("week", WEEK, "1h", 10 * MINUTE),
        ("fleet", FLEET, "5m", 15 * SECOND),
        ("churn", CHURN, "5m", MINUTE),
    ] {
        let plan = promql([&*format!("sum by (op) (rate(m[{window}]))")]);
        let executor = Executor::new();
        let run = |source: &dyn Source| executor.run(&plan, source, shape.grid(step)).unwrap().into_results();
        let resident = dataset(shape);
        let files = LazyCell::new(|| write_files(&resident));
        suite.time(&format!("storage/{name} resident"), |bencher| {
            let resident: &SeriesSet = &resident;
            bencher.iter(|| run(resident));
        });
        // A host that works in batches lists each as a shard.
        for batch in [100, 1_000, 1_000_000] {
            suite.time(&format!("storage/{name} {batch}"), |bencher| {
                let database = Database::new(&files, batch);
                assert_eq!(format!("{:?}", run(&database)), format!("{:?}", run(&*resident)));
                bencher.iter(|| run(&database));
            });
        }
    }
}

#[derive(Default)]
struct File {
    timestamps: Vec<i64>,
    values: Vec<f64>,
    /// The rows, the first and last time, and the facts of each chunk.
    chunks: Vec<(Range<u32>, [i64; 2], Facts)>,
    series: Vec<StoredSeries>,
    /// The values of labels.
    symbols: Vec<String>,
}

struct StoredSeries {
    id: u64,
    chunks: Range<u32>,
    /// The symbol of each of [`LABELS`].
    labels: [u32; LABELS.len()],
}

fn write_files(set: &SeriesSet) -> Vec<File> {
    let (first, last) = set.span_ms().unwrap().into_inner();
    let boundary = |file: i64| first - 1 + (last - first + 1) * file / FILES;
    (0..FILES).map(|file| write_file(set, boundary(file) - OVERLAP_MS, boundary(file + 1))).collect()
}

/// The file of the samples with `after < t ≤ until`.
fn write_file(set: &SeriesSet, after: i64, until: i64) -> File {
    let mut file = File::default();
    let mut symbols = std::collections::HashMap::new();
    for series in 0..set.len() {
        let first_chunk = file.chunks.len() as u32;
        let samples = set.runs(series).next().unwrap().between(after, until);
        for (timestamps, values) in
            samples.timestamps().chunks(CHUNK_SAMPLES).zip(samples.values().chunks(CHUNK_SAMPLES))
        {
            let start = file.values.len() as u32;
            let facts = Samples::new(timestamps, values, set.unit()).unwrap().facts();
            let times = [timestamps[0], timestamps[timestamps.len() - 1]];
            file.chunks.push((start..start + values.len() as u32, times, facts));
            file.timestamps.extend(timestamps);
            file.values.extend(values);
        }
        if samples.is_empty() {
            continue;
        }
        let labels = LABELS.map(|name| {
            let value = match set.labels(series).unwrap().get(name) {
                "" if name == "pod" => format!("pod-{series}"),
                "" => format!("{name}-{}", series % 23),
                value => value.to_owned(),
            };
            *symbols.entry(value).or_insert_with_key(|value| {
                file.symbols.push(value.clone());
                file.symbols.len() as u32 - 1
            })
        });
        file.series.push(StoredSeries {
            id: series as u64,
            chunks: first_chunk..file.chunks.len() as u32,
            labels,
        });
    }
    file
}

struct Database<'a> {
    shards: Vec<(&'a File, &'a [StoredSeries])>,
}

impl<'a> Database<'a> {
    fn new(files: &'a [File], batch: usize) -> Self {
        let shards =
            files.iter().flat_map(|file| file.series.chunks(batch).map(move |series| (file, series)));
        Self { shards: shards.collect() }
    }
}

impl Storage for Database<'_> {
    fn shards(&self) -> usize {
        self.shards.len()
    }

    /// Its files hold one metric.
    fn applies(&self, matcher: &Matcher) -> bool {
        matcher.label() == "__name__" && matcher.matches("m")
    }

    fn list<'a>(&'a self, shard: usize, request: &ScanRequest<'_>, listing: &mut Listing<'a>) -> Result<()> {
        let (file, all_series) = self.shards[shard];
        let needed: Vec<usize> =
            (0..LABELS.len()).filter(|&label| request.needs_label(LABELS[label])).collect();
        let chunks = all_series[0].chunks.start..all_series[all_series.len() - 1].chunks.end;
        listing.reserve(all_series.len(), chunks.len());
        for series in all_series {
            let labels =
                needed.iter().map(|&label| (LABELS[label], &*file.symbols[series.labels[label] as usize]));
            let chunks = file.chunks[series.chunks.start as usize..series.chunks.end as usize].iter().map(
                |(rows, [first, last], facts)| {
                    let rows = rows.start as usize..rows.end as usize;
                    let timestamps = &file.timestamps[rows.clone()];
                    let values = &file.values[rows];
                    let samples =
                        Samples::with_facts(timestamps, values, TimeUnit::Milliseconds, *facts).unwrap();
                    Chunk::borrowed_within(samples, *first..=*last)
                },
            );
            listing.add_with_id(series.id, labels, chunks)?;
        }
        Ok(())
    }
}
