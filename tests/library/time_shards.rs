//! Shards that divide the series by time give the answer of one run.

use std::ops::RangeInclusive;

use proptest::prelude::*;
use windrow::host::{Division, Piece, TimeShards, are_increasing, cut_into_pieces, join_pieces};
use windrow::*;

use crate::mixed_support::*;
use crate::random_queries::{query, rounding_query};
use crate::support::*;

const MS: TimeUnit = TimeUnit::Milliseconds;

/// The answer, and the pieces that were sent. Two nodes share the edges.
fn sharded(executor: &Executor, plan: &Plan, sets: &[SeriesSet], grid: Grid) -> Result<(Answer, Vec<Piece>)> {
    let shards = (&TimeShards::new(sets.iter().filter_map(SeriesSet::span_ms)), sets[0].unit());
    let mut partials = Vec::new();
    let mut pieces = Vec::new();
    for set in sets {
        partials.push(executor.run_shard(plan, set, grid, shards, &mut |key, content| {
            pieces.push(Piece { key: key.to_vec(), content: content.to_vec() });
            Ok(())
        })?);
    }
    pieces.reverse();
    pieces.sort_by(|a, b| a.key.cmp(&b.key));
    for node in 0..2 {
        let share = pieces.iter().filter(|piece| crc32fast::hash(&piece.key) % 2 == node);
        partials.push(executor.run_edges(plan, &mut share.cloned().map(Ok), grid, shards)?);
    }
    let mut partials = partials.into_iter().map(|partial| Partial::from_bytes(&partial.to_bytes()?));
    let first = partials.next().unwrap()?;
    let merged = partials.try_fold(first, |merged, partial| merged.merge(partial?))?;
    Ok((executor.finish_shards(plan, merged)?, pieces))
}

/// The times of up to five shards. Each reaches into the next by up to `overlap`.
fn shard_times(end: i64, overlap: i64) -> impl Strategy<Value = Vec<RangeInclusive<i64>>> {
    let cuts = prop::collection::btree_map(0..end, prop_oneof![3 => Just(0), 1 => 0..=overlap], 0..5);
    cuts.prop_map(|cuts| {
        let firsts = std::iter::once(i64::MIN).chain(cuts.keys().map(|cut| cut + 1));
        let lasts = cuts.iter().map(|(cut, overlap)| cut + overlap).chain([i64::MAX]);
        firsts.zip(lasts).map(|(first, last)| first..=last).collect()
    })
}

/// In `unit`, with two thirds of the samples moved by a tick.
fn part(data: &[Series], times: &RangeInclusive<i64>, unit: TimeUnit) -> SeriesSet {
    let mut builder = SeriesSet::builder(unit);
    for Series { labels, samples } in data {
        let id = builder.series(labels.iter().map(|(name, value)| (name.as_str(), value.as_str()))).unwrap();
        for &(time, value) in samples.iter().filter(|(time, _)| times.contains(time)) {
            builder.push(id, time * unit.per_millisecond() + time / 2_500 % 3 - 1, value).unwrap();
        }
    }
    builder.build().unwrap()
}

#[test]
fn shards_by_time_give_the_answer_of_one_run() {
    let dense = (1..6_usize).prop_map(|count| counters(count, 120));
    let case =
        prop_oneof![(query(), random_series()), (rounding_query(), prop_oneof![rounding_series(), dense])];
    let grids = (0..120_i64, prop_oneof![Just(7_500), Just(40_000), Just(150_000)]);
    let units = prop_oneof![Just(MS), Just(TimeUnit::Nanoseconds)];
    let inputs = (case, grids, shard_times(600_000, 60_000), units);
    let outcomes = count_outcomes(1_500, inputs, |(((_, query), data), (slot, step), times, unit)| {
        let Ok(plan) = Plan::compile(Dialect::PromQl, [query]) else { return "MetricsQL" };
        let grid = grid(slot * 2_500, slot * 2_500 + 450_000, step);
        let sets: Vec<_> = times.iter().map(|times| part(&data, times, unit)).collect();
        let got = sharded(&Executor::new(), &plan, &sets, grid);
        if Division::of(&plan, grid).unwrap() != Division::BySeriesOrTime {
            assert!(got.is_err());
            return "needs whole series";
        }
        let has_panes =
            got.as_ref().is_ok_and(|(_, pieces)| pieces.iter().any(|piece| piece.content[0] == 2));
        let want = Executor::new().run(&plan, &part(&data, &(i64::MIN..=i64::MAX), unit), grid);
        match assert_same(got.map(|(answer, _)| answer), want) {
            "floats" if has_panes => "with panes",
            outcome => outcome,
        }
    });
    assert!(outcomes.share("floats") > 0.25 && outcomes.share("with panes") > 0.1, "{outcomes:?}");
}

#[test]
fn histograms_and_start_times_cross_the_edges_too() {
    let inputs = (mixed_query(), mixed_data(), shard_times(900_000, 0), any::<bool>());
    let outcomes = count_outcomes(600, inputs, |(query, data, times, uses_starts)| {
        let plan = promql(&query);
        let grid = grid(0, 1_200_000, 120_000);
        let executor = Executor::new().start_timestamps(uses_starts);
        let sets: Vec<_> =
            times.iter().map(|times| mixed_part(&data, |time| times.contains(&time))).collect();
        let got = sharded(&executor, &plan, &sets, grid).map(|(answer, _)| answer);
        assert_same(got, executor.run(&plan, &mixed_set(&data), grid))
    });
    assert!(outcomes.share("histograms") > 0.2, "{outcomes:?}");
}

#[test]
fn what_is_sent_is_the_smaller_of_panes_and_the_samples_near_the_edges() {
    let data = counters(4, 2_880);
    let hours = [0, 1, 2, 3].map(|hour| part(&data, &(hour * 3_600_000..=hour * 3_600_000 + 3_599_999), MS));
    let share_sent = |query: &str, step: i64| {
        let (_, pieces) =
            sharded(&Executor::new(), &promql(query), &hours, grid(0, 14_400_000, step)).unwrap();
        pieces.iter().map(|piece| piece.content.len()).sum::<usize>() as f64 / (4.0 * 2_880.0 * 16.0)
    };
    // Nearly every window crosses an edge, and a pane stands for 120 samples.
    assert!(share_sent("sum(rate(m[1h]))", 600_000) < 0.05);
    // A pane would stand for one sample, and three edges need ten minutes each.
    assert!((0.12..0.13).contains(&share_sent("sum(rate(m[5m]))", 5_000)));
}

#[test]
fn times_that_were_found_must_each_fit_a_shard_of_their_own() {
    let shards = TimeShards::new([0..=100, 10..=20, 101..=200]);
    assert!(shards.hold([11..=19, 5..=90, 150..=150]) && shards.hold([11..=19, 12..=13]));
    assert!(!shards.hold([90..=101]) && !shards.hold([110..=120, 130..=140]) && !shards.hold([-1..=5]));
}

#[test]
fn pieces_make_the_same_series_again_in_any_order() {
    count_outcomes(100, (mixed_data(), any::<u64>()), |(data, seed)| {
        let mut pieces = Vec::new();
        for third in 0..3 {
            cut_into_pieces(&mixed_part(&data, |time| time % 3 == third), &mut |key, content| {
                pieces.push(Piece { key: key.to_vec(), content: content.to_vec() });
                Ok(())
            })
            .unwrap();
        }
        fastrand::Rng::with_seed(seed).shuffle(&mut pieces);
        pieces.sort_by(|a, b| a.key.cmp(&b.key));
        let words = |set: &SeriesSet| -> Vec<_> {
            let words = |series| set.mixed_runs(series).flat_map(|run| run.to_words()).collect::<Vec<_>>();
            (0..set.len()).map(|series| (set.labels(series).unwrap().to_string(), words(series))).collect()
        };
        let joined: Vec<_> =
            join_pieces(pieces.into_iter().map(Ok), MS).flat_map(|set| words(&set.unwrap())).collect();
        assert_eq!(joined, words(&mixed_set(&data)));
        "compared"
    });
}

#[test]
fn damaged_or_unsorted_pieces_never_panic() {
    let plan = promql("sum(rate(m[4m]))");
    let grid = grid(0, 600_000, 120_000);
    let data = counters(2, 120);
    let sets = [0..=245_000, 240_000..=600_000].map(|times| part(&data, &times, MS));
    let shards = (&TimeShards::new(sets.iter().filter_map(SeriesSet::span_ms)), MS);
    let (_, pieces) = sharded(&Executor::new(), &plan, &sets, grid).unwrap();
    let run =
        |pieces: Vec<Piece>| Executor::new().run_edges(&plan, &mut pieces.into_iter().map(Ok), grid, shards);
    assert_eq!(run(pieces.iter().rev().cloned().collect()).unwrap_err().kind(), ErrorKind::Input);
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..3_000 {
        let mut damaged = pieces.clone();
        let Piece { key, content } = &mut damaged[random.usize(..pieces.len())];
        let bytes = if random.u8(..8) == 0 { key } else { content };
        let position = random.usize(..bytes.len());
        if random.bool() {
            bytes[position] = random.u8(..)
        } else {
            bytes.truncate(position)
        }
        assert!(run(damaged).err().is_none_or(|error| error.kind() == ErrorKind::Input));
    }
}

#[test]
fn increasing_timestamps_are_told_even_where_their_difference_overflows() {
    let times = [i64::MIN, i64::MIN + 1, -1, 0, 1, i64::MAX - 1, i64::MAX];
    for (earlier, later) in times.into_iter().flat_map(|earlier| times.map(|later| (earlier, later))) {
        assert_eq!(are_increasing(&[earlier, later]), earlier < later);
    }
    assert!(are_increasing(&[]) && are_increasing(&times));
}
