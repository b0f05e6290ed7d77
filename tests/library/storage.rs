//! Series in chunks, shards and overlaps give the answers of the same series stored whole.

use proptest::prelude::*;
use proptest::sample::select;
use windrow::*;

use crate::chunks::{Host, HostChunk};
use crate::random_queries::{query, rounding_query};
use crate::support::*;

/// The bits of the results, in their order, or the kind of the error.
fn bits(answer: Result<Answer>) -> Result<String, ErrorKind> {
    answer.map(|answer| format!("{:?}", answer.results())).map_err(|error| error.kind())
}

fn host(chunks: impl IntoIterator<Item = (usize, u64, Series)>) -> Host {
    let chunks = chunks.into_iter().map(|(shard, id, series)| HostChunk::new(shard, id, series));
    Host { chunks: chunks.collect(), ..Host::default() }
}

fn at_one_minute(dialect: Dialect, query: &str, source: &dyn Source) -> Result<Vec<f64>> {
    let answer = Executor::new().run_instant(&Plan::compile(dialect, [query])?, source, 60_000)?;
    Ok(answer.results()[0].iter().filter_map(|(_, points)| points.get(0)).collect())
}

#[test]
fn a_series_gives_the_same_bits_however_it_is_cut() {
    let modes = select(vec![Mode::Range, Mode::PerPoint]);
    let cuts = (select(vec![1_usize, 3, 12, 100]), any::<u64>());
    let inputs = (prop_oneof![query(), rounding_query()], rounding_series(), 0..300_000_i64, modes, cuts);
    let outcomes = count_outcomes(1_500, inputs, |((dialect, query), data, start, mode, (most, seed))| {
        let plan = Plan::compile(dialect, [query]).unwrap();
        let run = |source: &dyn Source| {
            Executor::new().mode(mode).run(&plan, source, grid(start, start + 200_000, 20_000))
        };
        let want = run(&set(&data));
        let outcome = match &want {
            Ok(answer) if answer.results()[0].is_empty() => "empty",
            Ok(_) => "compared",
            Err(_) => "refused",
        };
        assert_eq!(bits(run(&Host::cut(&data, most, seed))), bits(want));
        outcome
    });
    assert!(outcomes.share("compared") > 0.6, "{outcomes:?}");
}

#[test]
fn a_long_series_is_decoded_tile_by_tile_to_the_same_bits() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut sample = |nth: i64| {
        let value = if nth % 90_001 == 77 {
            kernels::STALE_MARKER
        } else {
            (nth % 50_000) as f64 * 0.37 + random.f64()
        };
        (nth * 1_000 + random.i64(0..40), value)
    };
    let data =
        [series("m job=a", (0..280_000).map(&mut sample)), series("m job=b", (0..100).map(&mut sample))];
    let whole = set(&data);
    let grid = grid(0, 280_000_000, 170_000);
    let promql_queries =
        ["rate(m[5m])", "sum(avg_over_time(m[20m] offset 1h))", "m", "sum_over_time(m[3m]) / changes(m[3m])"];
    for (seed, query) in (0..).zip(promql_queries) {
        let host = Host::cut(&data, 2_000, seed);
        let run = |source: &dyn Source| Executor::new().run(&promql(query), source, grid).unwrap();
        let got = run(&host);
        let want = run(&whole);
        assert!(bits(Ok(got)) == bits(Ok(want)), "{query}");

        let only_long = Host::cut(&data[..1], 2_000, seed);
        run(&only_long);
        assert!(*only_long.longest_decoded_ms.lock().unwrap() < 100_000_000, "{query}");
    }
    // These have no tiles, and merge the series whole.
    for (dialect, query) in
        [(Dialect::MetricsQl, "increase(m[5m])"), (Dialect::PromQl, "rate(m[80h] @ 280000)")]
    {
        let plan = Plan::compile(dialect, [query]).unwrap();
        let run = |source: &dyn Source| bits(Executor::new().run(&plan, source, grid));
        assert!(run(&Host::cut(&data, 2_000, 9)) == run(&whole), "{query}");
    }
}

#[test]
fn a_storage_can_be_scanned_as_a_source() {
    let data = counters(5, 100);
    let host = Host::cut(&data, 9, 1);
    let request = ScanRequest::new(&[], 0..=i64::MAX);
    let batches: Vec<_> = host.scan(&request).unwrap().map(Result::unwrap).collect();
    let copied = SeriesSet::merge(&batches).unwrap();
    assert_eq!((copied.len(), copied.sample_count()), (5, 500));
    let plan = promql("rate(m[1m])");
    let grid = grid(0, 500_000, 50_000);
    assert_eq!(run(&plan, &copied, grid), run(&plan, &set(&data), grid));
}

#[test]
fn series_that_are_split_by_time_count_once() {
    let files = [(0, 20_000), (1, 50_000)];
    let chunks = files.into_iter().flat_map(|(shard, time)| {
        [(shard, 0, series("m i=1", [(time, 1.0)])), (shard, 1, series("m i=2", [(time, 1.0)]))]
    });
    let mut host = host(chunks);
    for has_ids in [false, true] {
        host.has_ids = has_ids;
        assert_eq!(at_one_minute(Dialect::PromQl, "count(m)", &host).unwrap(), [2.0]);
    }
}

#[test]
fn the_policy_on_duplicates_holds_in_both_dialects() {
    let mut host = host([
        (2, 0, series("m", [(30_000, 2.0)])),
        (0, 0, series("m", [(30_000, 1.0)])),
        (1, 0, series("m", [(30_000, 4.0)])),
    ]);
    for &dialect in Dialect::ALL {
        for (policy, want) in [(Duplicates::First, 1.0), (Duplicates::Last, 2.0), (Duplicates::Max, 4.0)] {
            host.duplicates = policy;
            assert_eq!(at_one_minute(dialect, "sum_over_time(m[1m])", &host).unwrap(), [want]);
        }
        host.duplicates = Duplicates::Refuse;
        let error = at_one_minute(dialect, "sum_over_time(m[1m])", &host).unwrap_err();
        assert!(matches!(error, Error::ConflictingSamples { time_ms: 30_000, .. }), "{error}");
    }
}

#[test]
fn conflicts_are_resolved_as_in_the_chunks_laid_end_to_end() {
    let samples = prop::collection::vec((0..12_i64, 0..2_i32), 1..8).prop_map(|mut samples| {
        samples.sort_by_key(|&(time, _)| time);
        series("m", samples.into_iter().map(|(time, value)| (time * 1_000, f64::from(value))))
    });
    let policies = select(vec![Duplicates::Refuse, Duplicates::First, Duplicates::Last, Duplicates::Max]);
    let inputs = (prop::collection::vec((0..3_usize, samples, any::<bool>()), 1..5), policies);
    let plan = promql("sum_over_time(m[1s])");
    let grid = grid(0, 12_000, 1_000);
    let outcomes = count_outcomes(2_000, inputs, |(mut chunks, duplicates)| {
        let stored = chunks
            .iter()
            .cloned()
            .map(|(shard, series, is_encoded)| HostChunk { is_encoded, ..HostChunk::new(shard, 0, series) });
        let host = Host { chunks: stored.collect(), duplicates, ..Host::default() };
        chunks.sort_by_key(|&(shard, ..)| shard);
        let whole = set(&chunks.into_iter().map(|(_, series, _)| series).collect::<Vec<_>>());
        let want = bits(Executor::new().duplicates(duplicates).run(&plan, &whole, grid));
        assert_eq!(bits(Executor::new().run(&plan, &host, grid)), want);
        if want.is_ok() { "compared" } else { "refused" }
    });
    assert!(outcomes.share("compared") > 0.7 && outcomes.share("refused") > 0.1, "{outcomes:?}");
}

#[test]
fn a_host_is_asked_for_only_the_labels_that_a_query_reads() {
    let asked = |query: &str, has_index: bool| {
        let host = Host { has_ids: true, has_index, ..Host::cut(&counters(3, 20), 5, 1) };
        at_one_minute(Dialect::MetricsQl, query, &host).unwrap();
        host.asked_labels.into_inner().unwrap().remove(0).map(|names| names.join(" "))
    };
    assert_eq!(asked(r#"sum by (instance) (m{job="a"})"#, false).unwrap(), "__name__ instance job");
    assert_eq!(asked(r#"sum by (instance) (m{job="a"})"#, true).unwrap(), "__name__ instance");
    assert_eq!(asked("sum without (instance) (m)", true), None);
    assert_eq!(asked("topk(1, m)", true), None);
}

#[test]
fn series_that_differ_only_in_their_unit_collide_though_few_labels_are_asked_for() {
    let samples = [(20_000, 1.0), (50_000, 2.0)];
    let with_second = |labels| Host {
        has_ids: true,
        ..host([(0, 0, series("m i=1 __unit__=s", samples)), (0, 1, series(labels, samples))])
    };
    let count = |host| at_one_minute(Dialect::PromQl, "count(rate(m[1m]))", &host);
    assert_eq!(count(with_second("m i=2 __unit__=ms")).unwrap(), [2.0]);
    assert!(matches!(count(with_second("m i=1 __unit__=ms")), Err(Error::DuplicateSeries { .. })));
}

#[test]
fn a_host_that_breaks_the_contract_is_refused() {
    let one = |labels| series(labels, [(30_000, 1.0)]);
    let encoded = |samples: [(i64, f64); 3]| {
        let mut host = host([(0, 0, series("m", samples))]);
        host.chunks[0].is_encoded = true;
        host
    };
    let mut misindexed = host([(0, 0, series("m", [(10, 1.0), (20, 1.0)])), (1, 0, one("m"))]);
    misindexed.chunks[0].slack_ms = Some(-1);
    for (host, reason) in [
        (misindexed, "outside the times"),
        (Host { has_ids: true, ..host([(0, 7, one("m i=1")), (1, 7, one("m i=2"))]) }, "the id 7 is both"),
        (
            Host { has_ids: true, ..host([(0, 7, one("m i=1")), (1, 8, one("m i=1"))]) },
            "two ids have the labels",
        ),
        (encoded([(1, 1.0), (3, 1.0), (2, 1.0)]), "chunk 0"),
        (encoded([(1, 1.0), (3, 1.0), (2, 1.0)]), "before it, in the series m"),
        (encoded([(3, 1.0), (2, 1.0), (1, 1.0)]), "end before they start"),
    ] {
        let error = at_one_minute(Dialect::PromQl, "m", &host).unwrap_err();
        assert!(error.kind() == ErrorKind::Input && error.to_string().contains(reason), "{error}");
    }
}

#[test]
fn a_request_tells_of_a_cancellation() {
    let cancellation = Cancellation::new();
    let request = ScanRequest::new(&[], 0..=1).with_cancellation(cancellation.clone());
    request.check().unwrap();
    cancellation.cancel();
    assert!(matches!(Host::default().scan(&request).err(), Some(Error::Cancelled)));
}

#[test]
fn statistics_count_each_sample_in_range_once() {
    let data = [series("m", (1..=1_000).map(|nth| (nth * 1_000 + 500, 1.0)))];
    for source in [&set(&data) as &dyn Source, &Host::cut(&data, 30, 5)] {
        let answer = Executor::new().run_instant(&promql("rate(m[1m])"), source, 500_000).unwrap();
        assert_eq!((answer.statistics().series(), answer.statistics().samples()), (1, 60));
    }
}
