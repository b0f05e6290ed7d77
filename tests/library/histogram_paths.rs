//! Histograms and start times give the same answers by every way through the executor.

use std::ops::RangeInclusive;

use proptest::prelude::*;
use proptest::sample::select;
use windrow::kernels::mixed::MixedBuffer;
use windrow::storage::{Chunk, ChunkBuffer, Decoder, Listing, Storage};
use windrow::stream::Runtime;
use windrow::workload::{Query, Workload};
use windrow::*;

use crate::mixed_support::*;
use crate::support::*;

fn executor() -> impl Strategy<Value = Executor> {
    any::<bool>().prop_map(|uses_starts| Executor::new().start_timestamps(uses_starts))
}

/// More than one validity word of points.
fn quarter_hour() -> Grid {
    grid(0, 900_000, 11_000)
}

/// Runs a property on random queries and data, and holds what it gives to the plain answer.
fn check<S: Strategy>(
    cases: u32,
    extra: S,
    other_way: impl Fn(&Executor, &Plan, &MixedData, S::Value) -> Result<Answer>,
) {
    let outcomes = count_outcomes(
        cases,
        (executor(), mixed_query(), mixed_data(), extra),
        |(executor, query, data, extra)| {
            println!("{query}");
            let plan = promql(&query);
            assert_same(
                other_way(&executor, &plan, &data, extra),
                executor.run(&plan, &mixed_set(&data), quarter_hour()),
            )
        },
    );
    assert!(outcomes.share("histograms") > 0.3, "{outcomes:?}");
}

#[test]
fn fused_tasks_give_what_whole_matrices_do() {
    let inputs = (executor(), select(&AGGREGATIONS[1..]), mixed_expression(), mixed_data());
    let outcomes = count_outcomes(250, inputs, |(executor, outer, inner, data)| {
        let run = |queries: &[&str]| {
            executor.run(&Plan::compile(Dialect::PromQl, queries).unwrap(), &mixed_set(&data), quarter_hour())
        };
        // No task is fused through `sort_by_label`, and in a range query it changes nothing.
        let (fused, apart) =
            (outer.replace('X', &inner), outer.replace('X', &format!(r#"sort_by_label({inner}, "i")"#)));
        println!("{fused}");
        // Another reader of the scan makes the series come in rounds.
        assert_same(run(&[&fused, "count(idelta(m[1m]))"]), run(&[&apart]));
        assert_same(run(&[&fused]), run(&[&apart]))
    });
    assert!(outcomes.share("histograms") > 0.25, "{outcomes:?}");
}

#[test]
fn instant_queries_and_plan_files_give_the_same() {
    check(100, Just(()), |executor, plan, data, ()| {
        let plan = Plan::from_json(&plan.to_json())?;
        executor.clone().mode(Mode::PerPoint).run(&plan, &mixed_set(data), quarter_hour())
    });
}

#[test]
fn merged_partials_give_the_answer_of_one_run() {
    check(200, 0..=5_usize, |executor, plan, data, cut| {
        let sent = |data| {
            Partial::from_bytes(&executor.run_partial(plan, &mixed_set(data), quarter_hour())?.to_bytes()?)
        };
        executor.finish(plan, sent(&data[..cut])?.merge(sent(&data[cut..])?)?)
    });
}

/// Chunks in two shards, of which every other is decoded on demand.
struct Host(Vec<(LabelSet, MixedBuffer)>);

impl Host {
    /// Cuts each series into chunks of up to `most` samples, which overlap now and then.
    fn cut(data: &MixedData, most: usize, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut chunks = Vec::new();
        for (labels, samples) in data {
            let mut start = 0_usize;
            while start < samples.len() {
                let end = start + random.usize(1..=most);
                let mut chunk = MixedBuffer::new();
                let first = start.saturating_sub(random.choice([0, 0, 2]).unwrap());
                for sample in samples.iter().take(end).skip(first) {
                    chunk.push(sample);
                }
                chunks.push((labels.clone(), chunk));
                start = end;
            }
        }
        random.shuffle(&mut chunks);
        Self(chunks)
    }
}

impl Storage for Host {
    fn shards(&self) -> usize {
        2
    }

    fn list<'a>(&'a self, shard: usize, _: &ScanRequest<'_>, listing: &mut Listing<'a>) -> Result<()> {
        for (key, (labels, samples)) in (0..).zip(&self.0).skip(shard).step_by(2) {
            let times = samples.timestamps()[0]..=samples.timestamps()[samples.len() - 1];
            let chunk = if key % 4 < 2 {
                Chunk::mixed(samples)
            } else {
                Chunk::encoded_mixed(self, key, times, samples.len())
            };
            listing.add(labels.iter().map(|(name, value)| (name.as_str(), value.as_str())), [chunk])?;
        }
        Ok(())
    }
}

impl Decoder for Host {
    fn decode(&self, key: u64, _: RangeInclusive<i64>, out: &mut ChunkBuffer) -> Result<()> {
        for sample in self.0[key as usize].1.iter() {
            match sample.value.histogram() {
                Some(histogram) => out.push_histogram(sample.time, sample.start, &histogram.into())?,
                None => out.push_sample(sample),
            }
        }
        Ok(())
    }
}

#[test]
fn a_storage_gives_the_same_however_it_cuts_its_series() {
    check(200, (select(vec![1_usize, 5, 100]), any::<u64>()), |executor, plan, data, (most, seed)| {
        executor.run(plan, &Host::cut(data, most, seed), quarter_hour())
    });
}

fn views(query: &str, keeps_raw_data: bool) -> Plan {
    let workload = Workload::new(Dialect::PromQl).keep_raw_data(keeps_raw_data);
    workload.query(Query::new(query).every_ms(30_000)).plan().unwrap().0
}

/// Feeds `data` 30 s at a time, and holds each evaluation to that on all samples.
fn feed_and_check(
    runtime: &mut Runtime,
    executor: &Executor,
    data: &MixedData,
    times: RangeInclusive<i64>,
) -> &'static str {
    let whole = mixed_set(data);
    let plan = promql(&runtime.plan().query_texts()[0]);
    let outcomes = times.step_by(30_000).map(|now| {
        assert!(
            runtime.push(&mixed_part(data, |time| now - 30_000 < time && time <= now)).unwrap().is_empty()
        );
        runtime.advance(now).unwrap();
        if now % 90_000 == 0 {
            *runtime =
                Runtime::from_bytes(&runtime.to_bytes().unwrap(), runtime.plan().clone(), executor.clone())
                    .unwrap();
        }
        assert_same(runtime.evaluate_at(0, now), executor.run_instant(&plan, &whole, now))
    });
    outcomes.max().unwrap()
}

#[test]
fn views_at_ingestion_give_the_answer_at_query_time() {
    let query =
        (select(&["X", "X", "sum by (job) (X)", "last_over_time(sum(X)[1m:30s])"][..]), select(&ROLLUPS[..]));
    let inputs = (executor(), query, mixed_data(), prop::bool::weighted(0.2));
    let outcomes = count_outcomes(120, inputs, |(executor, (outer, rollup), data, keeps_raw_data)| {
        // An instant selector always needs raw data.
        let plan = views(&outer.replace('X', rollup), keeps_raw_data || !rollup.contains('['));
        let mut runtime = Runtime::builder(plan, -900_000).executor(executor.clone()).build().unwrap();
        feed_and_check(&mut runtime, &executor, &data, 0..=600_000)
    });
    assert!(outcomes.share("histograms") > 0.5, "{outcomes:?}");
}

const STORED_QUERY: &str = "sum by (job) (increase(m[2m])) + sum by (job) (avg_over_time(m[1m]))";

#[test]
fn state_saved_by_version_2_goes_on_as_if_it_never_stopped() {
    let stored = project_file("tests/fixtures/state-v2.bin");
    let data = histogram_counters(3);
    let plan = views(STORED_QUERY, false);
    let executor = Executor::new().start_timestamps(true);
    if std::env::var_os("WRITE_FIXTURE").is_some() {
        let mut runtime =
            Runtime::builder(plan.clone(), -900_000).executor(executor.clone()).build().unwrap();
        feed_and_check(&mut runtime, &executor, &data, 0..=300_000);
        assert_eq!(runtime.usage().raw_samples, 0);
        runtime.save(&stored).unwrap();
    }
    let mut runtime = Runtime::restore(stored, plan, executor.clone()).unwrap();
    assert_eq!(feed_and_check(&mut runtime, &executor, &data, 330_000..=480_000), "histograms");
}

#[test]
fn a_partial_of_version_2_opens_and_forged_ones_do_not_panic() {
    let stored = project_file("tests/fixtures/partial-v2.bin");
    let data = histogram_counters(4);
    let plan = promql("sum(rate(m[1m])) or m");
    let executor = Executor::new();
    let grid = grid(60_000, 120_000, 60_000);
    let partial = |data| executor.run_partial(&plan, &mixed_set(data), grid).unwrap();
    if std::env::var_os("WRITE_FIXTURE").is_some() {
        std::fs::write(&stored, partial(&data[..2]).to_bytes().unwrap()).unwrap();
    }
    let finish =
        |bytes: &[u8]| executor.finish(&plan, Partial::from_bytes(bytes)?.merge(partial(&data[2..]))?);
    let bytes = std::fs::read(stored).unwrap();
    assert_eq!(assert_same(finish(&bytes), executor.run(&plan, &mixed_set(&data), grid)), "histograms");
    let body = bytes.len() - 4;
    for position in 0..body {
        let mut changed = bytes.clone();
        changed[position] ^= [1, 0x80][position % 3 % 2];
        let checksum = crc32fast::hash(&changed[..body]);
        changed[body..].copy_from_slice(&checksum.to_le_bytes());
        let kind = finish(&changed).err().map(|error| error.kind());
        assert!(matches!(kind, None | Some(ErrorKind::Input | ErrorKind::Evaluation)), "{kind:?}");
    }
}
