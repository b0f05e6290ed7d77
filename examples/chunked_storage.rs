//! A [`Storage`] over a database that is split by time: a file for each two hours, and a memtable.
//!
//! The files hold encoded chunks, which are decoded only when their series is evaluated. The
//! memtable's samples are borrowed. It still has the last minutes of the newest file, and those count once.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use windrow::kernels::Samples;
use windrow::storage::{Chunk, ChunkBuffer, Decoder, Listing, Storage};
use windrow::{Dialect, Duplicates, Executor, Grid, Matcher, Plan, Result, ScanRequest, TimeUnit};

const MINUTE_MS: i64 = 60_000;
const HOUR_MS: i64 = 60 * MINUTE_MS;
const SCRAPE_MS: i64 = 15_000;
const CHUNK_SAMPLES: usize = 120;

struct Database {
    /// The labels of each series. Its position is its id.
    index: Vec<BTreeMap<&'static str, String>>,
    files: Vec<File>,
    /// The timestamps and values of each series.
    memtable: Vec<(Vec<i64>, Vec<f64>)>,
}

#[derive(Default)]
struct File {
    chunks: Vec<EncodedChunk>,
    /// The positions of each series' chunks.
    chunks_of_series: Vec<Range<usize>>,
}

/// A toy encoding: each timestamp is kept as its distance from the first.
struct EncodedChunk {
    times: RangeInclusive<i64>,
    samples: Vec<(u32, f64)>,
}

impl Decoder for File {
    /// Samples outside `_times` could be left out.
    fn decode(&self, key: u64, _times: RangeInclusive<i64>, out: &mut ChunkBuffer) -> Result<()> {
        let chunk = &self.chunks[key as usize];
        for &(distance, value) in &chunk.samples {
            out.push(chunk.times.start() + i64::from(distance), value);
        }
        Ok(())
    }
}

impl Storage for Database {
    /// The files from old to new, and then the memtable.
    fn shards(&self) -> usize {
        self.files.len() + 1
    }

    /// `list` applies every matcher itself, so windrow need not check them again.
    fn applies(&self, _: &Matcher) -> bool {
        true
    }

    /// A later write replaces an earlier one.
    fn duplicates(&self) -> Duplicates {
        Duplicates::Last
    }

    fn list<'a>(&'a self, shard: usize, request: &ScanRequest<'_>, listing: &mut Listing<'a>) -> Result<()> {
        for (id, labels) in self.index.iter().enumerate() {
            let value_of = |name| labels.get(name).map_or("", String::as_str);
            if !request.matchers().iter().all(|matcher| matcher.matches(value_of(matcher.label()))) {
                continue;
            }
            // The listing drops the labels and the chunks that the query does not need.
            let labels = labels.iter().map(|(&name, value)| (name, value.as_str()));
            if let Some(file) = self.files.get(shard) {
                let chunks = file.chunks_of_series[id].clone().map(|key| {
                    let chunk = &file.chunks[key];
                    Chunk::encoded(file, key as u64, chunk.times.clone(), chunk.samples.len())
                });
                listing.add_with_id(id as u64, labels, chunks)?;
            } else {
                let (timestamps, values) = &self.memtable[id];
                let samples = Samples::new(timestamps, values, TimeUnit::Milliseconds)?;
                listing.add_with_id(id as u64, labels, [Chunk::borrowed(samples)])?;
            }
        }
        Ok(())
    }
}

/// A counter that rises by one a second.
fn scrapes(times: Range<i64>) -> Vec<(i64, f64)> {
    times.step_by(SCRAPE_MS as usize).map(|time| (time, time as f64 / 1e3)).collect()
}

fn write_file(series: usize, times: Range<i64>) -> File {
    let mut file = File::default();
    for _ in 0..series {
        let first_chunk = file.chunks.len();
        for samples in scrapes(times.clone()).chunks(CHUNK_SAMPLES) {
            let times = samples[0].0..=samples[samples.len() - 1].0;
            let samples =
                samples.iter().map(|&(time, value)| ((time - times.start()) as u32, value)).collect();
            file.chunks.push(EncodedChunk { times, samples });
        }
        file.chunks_of_series.push(first_chunk..file.chunks.len());
    }
    file
}

fn main() -> Result<()> {
    let hosts = 300;
    let labels = |host: usize| {
        let zone = ["east", "north", "west"][host % 3];
        BTreeMap::from([("__name__", "requests".into()), ("host", host.to_string()), ("zone", zone.into())])
    };
    let database = Database {
        index: (0..hosts).map(labels).collect(),
        files: vec![write_file(hosts, 0..2 * HOUR_MS), write_file(hosts, 2 * HOUR_MS..4 * HOUR_MS)],
        memtable: vec![scrapes(4 * HOUR_MS - 5 * MINUTE_MS..5 * HOUR_MS).into_iter().unzip(); hosts],
    };

    let plan = Plan::compile(Dialect::PromQl, [r#"sum by (zone) (rate(requests{zone!="north"}[1h]))"#])?;
    let grid = Grid::new(150 * MINUTE_MS, 270 * MINUTE_MS, HOUR_MS)?;
    let answer = Executor::new().run(&plan, &database, grid)?;
    for (labels, points) in answer.results()[0].iter() {
        // A point is `None` at a time when the series has no value.
        for (time_ms, point) in grid.times().zip(points.iter()) {
            println!("{labels} at {time_ms} ms: {point:?}");
        }
    }
    let statistics = answer.statistics();
    println!("{} samples of {} series were read", statistics.samples(), statistics.series());
    Ok(())
}
