//! Markers, warm-up, rules that share a name, failures and what each format keeps.

use windrow::io::Format;
use windrow::{Cancellation, Error, Executor, Setting};

use crate::support::*;

#[test]
fn a_marker_falls_on_the_first_time_of_the_next_chunk() {
    let site = Site::new(&Data::from([minutely("m", 0..30)]));
    let (summary, found) = site.run(&backfill(&group(&[("low", "m < 10 > 7")]), 0, 29), "out");
    assert_eq!(by_minute(&found, "low"), [(8, Some(8.0)), (9, Some(9.0)), (10, None)]);
    assert_eq!((summary.chunks, summary.rules[0].most_series, summary.rules[0].points), (3, 1, 2));
}

#[test]
fn input_of_a_recorded_name_stands_in_for_the_warm_up_and_is_then_ignored() {
    let rules = group(&[("total", "sum_over_time(one[4m])"), ("one", "vector(1)")]);
    let (_, evaluated) = Site::new(&Data::new()).run(&backfill(&rules, 20, 20), "out");
    assert_eq!(by_minute(&evaluated, "total"), [(20, Some(4.0))]);

    let (summary, found) =
        Site::new(&Data::from([minutely("one", 0..30)])).run(&backfill(&rules, 20, 21), "out");
    assert_eq!(
        by_minute(&found, "total"),
        [(20, Some(17.0 + 18.0 + 19.0 + 1.0)), (21, Some(18.0 + 19.0 + 2.0))]
    );
    assert_eq!(by_minute(&found, "one"), [(20, Some(1.0)), (21, Some(1.0))]);
    assert!(summary.notes.iter().any(|note| note.contains("\"one\"") && note.contains("stand in")));

    let (summary, found) =
        Site::new(&Data::from([minutely("one", 20..30)])).run(&backfill(&rules, 20, 20), "out");
    assert_eq!(found, evaluated);
    assert!(summary.notes.iter().any(|note| note.contains("ignored") && !note.contains("stand in")));
}

#[test]
fn rules_may_take_turns_at_one_series_and_the_first_wins_a_conflict() {
    let site = Site::new(&Data::from([minutely("m", 0..5)]));
    let rules = group(&[("x", "m < 2"), ("x", "-(m >= 2)"), ("x", "100 * (m == 4)"), ("twice", "2 * x")]);
    let (summary, found) = site.run(&backfill(&rules, 0, 4), "out");
    let expected = |factor: f64| {
        (0..).zip([0.0, 1.0, -2.0, -3.0, -4.0].map(|value| Some(factor * value))).collect::<Vec<_>>()
    };
    assert_eq!((by_minute(&found, "x"), by_minute(&found, "twice")), (expected(1.0), expected(2.0)));
    assert_eq!(summary.conflicts, 1);
}

#[test]
fn series_whose_labels_become_equal_may_follow_each_other() {
    let site = Site::new(&Data::from([minutely("a,job=x", 0..2), minutely("b,job=x", 2..4)]));
    let (summary, found) =
        site.run(&backfill(&group(&[("x", r#"max_over_time({__name__=~"a|b"}[1m])"#)]), 0, 3), "out");
    assert!(!summary.has_failures());
    assert_eq!(
        by_minute(&found, "x,job=x"),
        (0..4).map(|minute| (minute, Some(minute as f64))).collect::<Vec<_>>()
    );
}

/// `n` has a twin for five minutes from `twin_from`, in which joining it fails. One `m` lasts until minute 7.
fn failing_join(twin_from: i64) -> (Site, String) {
    let site = Site::new(&Data::from([
        minutely("m,job=ends", 0..4),
        minutely("m,job=stays", 0..30),
        minutely("n,twin=a", 0..30),
        minutely("n,twin=b", [twin_from]),
    ]));
    (site, group(&[("bad", "m + on () group_left n"), ("seen", "count_over_time(bad[25m])")]))
}

#[test]
fn a_failed_evaluation_loses_only_its_own_samples_and_ends_no_series() {
    // Within a chunk of 30 minutes, and across two of ten, which two shards evaluate.
    let (site, rules) = failing_join(7);
    let (summary, found) = site.run(&backfill(&rules, 0, 19).chunk_ms(30 * MINUTE), "whole");
    let points = |minutes: Vec<i64>| minutes.into_iter().map(|minute| (minute, Some(2.0 * minute as f64)));
    assert_eq!(by_minute(&found, "bad,job=stays"), Vec::from_iter(points((0..7).chain(12..20).collect())));
    assert_eq!(by_minute(&found, "bad,job=ends")[6..], [(6, Some(9.0)), (12, None)]);
    assert_eq!(by_minute(&found, "seen,job=stays")[19], (19, Some(15.0)));
    assert_eq!([0, 1].map(|rule| summary.rules[rule].failed_evaluations), [5, 0]);
    assert!(summary.rules[0].failure.as_ref().unwrap().starts_with("at 2023-11-15T00:07:00Z"));

    let shard = |index| site.run(&backfill(&rules, 0, 19).shard(index, 2), "shards");
    let (later, _) = shard(1);
    let (earlier, both) = shard(0);
    assert_eq!([earlier, later].map(|summary| summary.rules[0].failed_evaluations), [3, 2]);
    assert_eq!(format!("{both:?}"), format!("{found:?}"));
}

#[test]
fn a_failure_in_the_warm_up_is_reported() {
    let (site, rules) = failing_join(2);
    let (summary, found) = site.run(&backfill(&rules, 20, 20), "out");
    assert_eq!((summary.rules[0].failed_evaluations, summary.has_failures()), (5, true));
    assert_eq!(by_minute(&found, "seen,job=stays"), [(20, Some(16.0))]);
}

#[test]
fn a_failure_throughout_a_chunk_also_stops_the_readers_that_it_reaches() {
    let site = Site::new(&Data::from([
        minutely("m", 0..90),
        minutely("n,twin=a", 0..90),
        minutely("n,twin=b", [10, 15]),
    ]));
    let rules = group(&[("bad", "m + on () n"), ("good", "m"), ("long", "max_over_time(bad[25m])")]);
    let (summary, found) = site.run(&backfill(&rules, 0, 69), "out");
    let chunks = |name| {
        let mut chunks: Vec<_> = by_minute(&found, name).iter().map(|sample| sample.0 / 10).collect();
        chunks.dedup();
        chunks
    };
    assert_eq!(
        [chunks("bad"), chunks("good"), chunks("long")],
        [vec![0, 2, 3, 4, 5, 6], (0..7).collect(), vec![0, 5, 6]]
    );
    assert!(summary.rules[0].failure.as_ref().unwrap().starts_with("at 2023-11-15T00:10:00Z"));
    assert!(summary.rules[2].failure.as_ref().unwrap().starts_with("it depends on \"bad\""));

    // The second run does nothing, and still knows.
    for _ in 0..2 {
        let (status, printed) = finish(site.command(&rules, "-o command --chunk 10m"));
        assert_eq!(status, Some(1));
        assert!(printed.contains("rule \"bad\" failed at 10 of its evaluations"), "{printed}");
    }
}

#[test]
fn a_groups_limit_and_a_rules_labels_can_fail_it() {
    let site = Site::new(&Data::from([minutely("m,job=a", 0..5), minutely("m,job=b", 3..5)]));
    let rules = "groups:
      - {name: a, limit: 1, rules: [{record: many, expr: m}]}
      - {name: b, rules: [{record: same, expr: m, labels: {job: c}}]}";
    let (summary, found) = site.run(&backfill(rules, 0, 4), "out");
    let [many, same] = [0, 1].map(|rule| summary.rules[rule].failure.clone().unwrap());
    assert!(
        many.contains("00:03:00Z") && many.contains("limit of 1") && same.contains("more than one series")
    );
    let before_the_second_series: Vec<_> = (0..3).map(|minute| (minute, Some(minute as f64))).collect();
    assert_eq!(by_minute(&found, "many,job=a"), before_the_second_series);
    assert_eq!((by_minute(&found, "same,job=c"), found.len()), (before_the_second_series, 2));
}

#[test]
fn notes_tell_what_the_output_lacks() {
    let site = Site::new(&Data::from([minutely("m", 0..240)]));
    let rules = group(&[("x", "count_over_time(m[1h])")]);
    let notes = |job, folder| site.run(&job, folder).0.notes.join("\n");
    assert!(notes(backfill(&rules, 10, 20), "early").contains("the input begins at 2023-11-15T00:00:00Z"));
    assert_eq!(notes(backfill(&rules, 60, 70), "late"), "");
    assert!(
        notes(backfill(&rules, 60, 89).shard(1, 2), "part").starts_with("shard 1/2 has 1 of 3 chunks of 10m")
    );
    let (_, printed) = finish(site.command(&rules, "-o small --shard 0/2 --memory 200MB"));
    assert!(printed.contains("chunks of 1h") && printed.contains("the same chunk length"), "{printed}");
}

#[test]
fn milliseconds_given_as_seconds_are_refused() {
    let flags = "-o out --start 1700006400000 --end 1700010000000";
    let (status, printed) = finish(Site::new(&Data::new()).command(&group(&[("x", "m")]), flags));
    assert!(status == Some(1) && printed.contains("is it in milliseconds?"), "{printed}");
}

#[test]
fn each_format_keeps_what_its_readers_take() {
    let site = Site::new(&Data::from([minutely("m", 0..4)]));
    let job = backfill(&group(&[("x", "(m < 2) / m")]), 0, 3);
    let formats = [
        (Format::Parquet, false, (0, 0)),
        (Format::JsonLines, true, (0, 0)),
        (Format::JsonLines, false, (1, 1)),
        (Format::OpenMetrics, false, (1, 0)),
        (Format::Csv, false, (1, 0)),
    ];
    for (nth, (format, is_lossless, (markers, values))) in formats.into_iter().enumerate() {
        let (summary, found) = site.run(&job.clone().format(format).lossless(is_lossless), &nth.to_string());
        assert_eq!((summary.markers_left_out, summary.nans_left_out), (markers, values), "{format}");
        let expected = &[(0, Some(f64::NAN)), (1, Some(1.0)), (2, None)][values..3 - markers];
        assert_eq!(format!("{:?}", by_minute(&found, "x")), format!("{expected:?}"), "{format}");
    }
}

#[test]
fn the_command_sums_up_each_rule_and_warns_of_one_without_points() {
    let site = Site::new(&Data::from([minutely("m,job=a", 0..5), minutely("m,job=b", 0..5)]));
    let (status, printed) = finish(site.command(&group(&[("copy", "m"), ("none", "typo")]), "-o out"));
    assert_eq!(status, Some(0));
    assert!(printed.lines().any(|line| line.split_whitespace().eq(["2", "10", "copy", "(g)"])), "{printed}");
    assert!(printed.contains("warning: rules.yaml, group \"g\", rule \"none\" gave no points"));
    assert!(files(&site.path("out")).keys().eq(["2023-11-15T000000Z.parquet", "_manifest"]));
}

#[test]
fn limits_and_cancellation_end_the_run() {
    let site = Site::new(&Data::from([minutely("m", 0..5)]));
    let rules = group(&[("x", "m")]);
    let with = |executor| site.try_run(&backfill(&rules, 0, 4).executor(executor), "out");
    assert!(matches!(with(Executor::new().memory_budget(10)), Err(Error::Memory { .. })));
    let cancellation = Cancellation::new();
    cancellation.cancel();
    assert!(matches!(with(Executor::new().cancellation(cancellation)), Err(Error::Cancelled)));
    assert_eq!(with(Executor::new()).unwrap().rules[0].points, 5);

    let endless = backfill(&rules, 0, 4).start_ms(i64::MIN).end_ms(i64::MAX);
    let centuries = backfill(&group(&[("x", "m"), ("y", "max_over_time(x[200y])")]), 0, 4);
    for job in [endless, centuries] {
        assert!(matches!(site.try_run(&job, "other"), Err(Error::Limit { .. })));
    }
}

#[test]
fn json_lines_spell_infinity_as_a_number_that_reads_back() {
    let site = Site::new(&Data::from([minutely("m,note=+Inf", 1..4)]));
    let (_, found) =
        site.run(&backfill(&group(&[("x", "(m - 1.5) / 0")]), 1, 2).format(Format::JsonLines), "out");
    assert_eq!(by_minute(&found, "x,note=+Inf"), [(1, Some(f64::NEG_INFINITY)), (2, Some(f64::INFINITY))]);
    let text = std::fs::read_to_string(site.path("out/2023-11-15T000000Z.jsonl")).unwrap();
    assert!(text.contains("[-1e999,1e999]"));
}

#[test]
fn a_stand_in_with_other_labels_ends_where_the_rule_takes_over() {
    let site = Site::new(&Data::from([minutely("m", 0..30), minutely("a,replica=0", 15..30)]));
    let rules = group(&[("a", "m"), ("b", "count(a)"), ("c", "count_over_time(a[1h])")]);
    let (summary, found) = site.run(&backfill(&rules, 20, 21), "out");
    assert_eq!(by_minute(&found, "b"), [(20, Some(1.0)), (21, Some(1.0))]);
    assert!(by_minute(&found, "a,replica=0").is_empty());
    assert!(summary.notes.iter().any(|note| note.contains("only from 2023-11-15T00:15:00Z")));
}

#[test]
fn notes_are_told_even_if_the_run_then_fails() {
    let site = Site::new(&Data::from([minutely("m", 0..5), minutely("x", 0..5)]));
    let (status, printed) = finish(site.command(&group(&[("x", "m")]), "-o out --memory 10"));
    assert!(status == Some(1) && printed.contains("are ignored from the start on"), "{printed}");
}

#[test]
fn a_stand_in_lasts_until_the_slowest_rule_of_its_name_takes_over() {
    let series = ["m,k=a", "m,k=b", "r,k=a", "r,k=b"];
    let site = Site::new(&series.into_iter().map(|series| minutely(series, 0..30)).collect());
    let rules = r#"groups:
      - {name: fast, rules: [{record: r, expr: 'm{k="a"}'}, {record: s, expr: count(r)}]}
      - {name: slow, interval: 4m, rules: [{record: r, expr: 'm{k="b"}'}]}"#;
    let (_, found) = site.run(&backfill(rules, 21, 25), "out");
    assert!(by_minute(&found, "s").into_iter().eq((21..=25).map(|minute| (minute, Some(2.0)))));
}

#[test]
fn an_old_series_of_a_recorded_name_is_the_same_to_every_shard() {
    let site =
        Site::new(&Data::from([minutely("m", 0..400), minutely("r", 290..300), minutely("r,k=gone", [5])]));
    let rules = group(&[("r", "m"), ("markers", "stale_samples_over_time(r[1h])"), ("old", "m offset 5h")]);
    for flags in ["-o whole", "-o parts --shard 0/2", "-o parts --shard 1/2"] {
        let range =
            format!("--start {} --end {}", (EPOCH + 5 * HOUR) / SECOND, (EPOCH + 6 * HOUR) / SECOND - 1);
        assert_eq!(
            finish(site.command(&rules, &format!("{flags} {range} --chunk 30m --dialect metricsql"))).0,
            Some(0)
        );
    }
    assert!(files(&site.path("parts")) == files(&site.path("whole")));
}

#[test]
fn openmetrics_that_reaches_into_prometheuss_head_block_comes_with_a_warning() {
    use windrow::io::Format;
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    let site = Site::new(&Data::from([minutely("m", 0..10)]));
    let cases = [
        (Format::OpenMetrics, -4, false),
        (Format::OpenMetrics, -2, true),
        (Format::OpenMetrics, 1, true),
        (Format::Arrow, 0, false),
    ];
    for (nth, (format, hours, is_risky)) in cases.into_iter().enumerate() {
        let end = now + hours * HOUR;
        let job =
            backfill(&group(&[("x", "vector(1)")]), 0, 0).format(format).start_ms(end - HOUR).end_ms(end);
        // A run that finds everything written must warn too.
        for _ in 0..2 {
            let summary = site.try_run(&job, &nth.to_string()).unwrap();
            assert_eq!(summary.import_warning.is_some_and(|text| text.contains("head block")), is_risky);
            assert_eq!(
                summary.import_message.is_some_and(|message| message.settings().eq([Setting::End])),
                is_risky
            );
        }
        let flags = format!(
            "-o command{nth} --format {format} --start {} --end {}",
            (end - HOUR) / SECOND,
            end / SECOND
        );
        let (_, printed) = finish(site.command(&group(&[("x", "vector(1)")]), &flags));
        assert_eq!(printed.contains("head block") && printed.contains(". --end 2"), is_risky, "{printed}");
    }
}
