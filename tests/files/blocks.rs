//! Prometheus's directories and Thanos's buckets as input, and the blocks that we write.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use serde_json::json;
use tempfile::TempDir;
use windrow::io::{Reader, TsdbWriter};
use windrow::{
    Dialect, Error, Executor, Grid, Matcher, Plan, ScanRequest, SeriesSet, Setting, Source, TimeUnit,
};

use crate::mixed_cases::mixed_series;
use crate::support::*;

const FIXTURES: [&str; 9] =
    ["floats", "xor2", "histograms", "histograms_st", "tombstones", "overlap", "live", "live_st", "torn"];
const PATTERN_PARTS: [&str; 16] =
    ["a", "b", "ab", "é", "|", "|", ".", "*", "?", "+", "(?i)", "[a-b]", "(a|ab)", "$", r"\b", "{2}"];
const HOUR_MS: i64 = 3_600_000;

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.into_iter().flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

fn copy_of(fixture: &str) -> TempDir {
    let original = tsdb_fixture(fixture).join("data");
    let copy = tempfile::tempdir().unwrap();
    for file in files_below(&original) {
        let target = copy.path().join(file.strip_prefix(&original).unwrap());
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        fs::write(target, fs::read(file).unwrap()).unwrap();
    }
    copy
}

/// `m{job="a"}` with a value at each of these seconds after noon.
fn series_of(samples: &[(i64, f64)]) -> SeriesSet {
    let mut builder = SeriesSet::builder(TimeUnit::Milliseconds);
    let series = builder.series([("__name__", "m"), ("job", "a")]).unwrap();
    for &(second, value) in samples {
        builder.push(series, NOON_MS + second * 1_000, value).unwrap();
    }
    builder.build().unwrap()
}

/// Writes a block, gives its `meta.json` some further `fields`, and returns its name.
fn add_block(folder: &Path, samples: &[(i64, f64)], fields: serde_json::Value) -> String {
    let name = TsdbWriter::new().write_series(&series_of(samples), folder).unwrap().remove(0);
    let path = folder.join(&name).join("meta.json");
    let mut meta: serde_json::Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    meta.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    fs::write(path, meta.to_string()).unwrap();
    name
}

fn listing_at(reader: Reader, folder: &TempDir) -> Vec<String> {
    listing(&reader.read([folder]).unwrap().series)
}

#[test]
fn every_directory_gives_the_samples_that_prometheus_reads() {
    for name in FIXTURES {
        let expected = Reader::new().read([tsdb_fixture(name).join("expected.jsonl.gz")]).unwrap();
        let found = Reader::new().read([tsdb_fixture(name).join("data")]).unwrap();
        assert_eq!(sample_lines(&found.series), sample_lines(&expected.series), "{name}");
        assert!(found.span_ms == expected.span_ms || name == "tombstones", "{name}");
    }
}

#[test]
fn queries_on_blocks_give_the_bits_that_they_give_in_memory() {
    let queries = [
        r#"sum(rate({__name__=~"[a-k].*"}[20m]))"#,
        r#"count by (kind) (last_over_time({__name__!="", kind!="float"}[10m]))"#,
        r#"count by (job) ({__name__=~".+", job!~"a.*"} offset 30m)"#,
        r#"resets(latency{kind=~"custom|integer|mixed"}[1h])"#,
    ];
    for name in FIXTURES {
        let data = tsdb_fixture(name).join("data");
        let dataset = Reader::new().open([&data]).unwrap();
        let in_memory = Reader::new().read([&data]).unwrap().series;
        let span = dataset.span_ms().unwrap().unwrap();
        let grid = Grid::new(span.start() + HOUR_MS / 2, *span.end(), 420_000).unwrap();
        for dialect in [Dialect::PromQl, Dialect::MetricsQl] {
            for query in queries {
                let [found, expected] = [
                    answers(dialect, &[query], &dataset, grid),
                    answers(dialect, &[query], &in_memory, grid),
                ];
                assert_eq!(found.ok(), expected.ok(), "{name}: {query}");
            }
        }
        assert!(
            answers(Dialect::PromQl, &queries[1..2], &dataset, grid).unwrap().contains("values"),
            "{name}"
        );
    }
}

#[test]
fn a_long_series_over_many_blocks_is_read_once_and_whole() {
    let samples: Vec<_> = (0..300_000).map(|second| (second, second as f64)).collect();
    for hours in [2, 162] {
        let folder = tempfile::tempdir().unwrap();
        TsdbWriter::new()
            .block_duration_ms(hours * HOUR_MS)
            .write_series(&series_of(&samples), &folder)
            .unwrap();
        // These repeat some of the samples.
        TsdbWriter::new().write_series(&series_of(&samples[60_000..70_000]), &folder).unwrap();
        let grid = Grid::new(NOON_MS, NOON_MS + 84 * HOUR_MS, HOUR_MS).unwrap();
        let queries = ["sum_over_time(m[90m])", "rate(m[1d])"];
        let found = answers(Dialect::PromQl, &queries, &Reader::new().open([&folder]).unwrap(), grid);
        assert_eq!(found.unwrap(), answers(Dialect::PromQl, &queries, &series_of(&samples), grid).unwrap());
    }
}

fn check_round_trip(all: &[Vec<u8>]) -> Result<(), TestCaseError> {
    let mut builder = SeriesSet::builder(TimeUnit::Milliseconds);
    for (nth, bytes) in all.iter().enumerate() {
        let series = builder.series([("__name__", "h"), ("nth", &nth.to_string())]).unwrap();
        // Noon is the edge of a block.
        let mixed = mixed_series(bytes, NOON_MS - 200_000);
        builder.extend_mixed(series, mixed.samples(TimeUnit::Milliseconds).unwrap()).unwrap();
    }
    let written = builder.build().unwrap();
    let folder = tempfile::tempdir().unwrap();
    TsdbWriter::new().write_series(&written, &folder).unwrap();
    let found = Reader::new().read([&folder]).unwrap().series;
    prop_assert_eq!(sample_lines(&found), sample_lines(&written));

    // A reader trusts that a chunk has no reset, so one that the values show must have begun a new chunk.
    let resets_without_hints = |set: &SeriesSet| {
        let mut builder = SeriesSet::builder(TimeUnit::Milliseconds);
        for series in 0..set.len() {
            let id = builder.series(set.labels(series).unwrap().iter()).unwrap();
            for sample in set.mixed_runs(series).flat_map(|run| run.iter()) {
                builder.push_sample(id, sample.detached()).unwrap();
            }
        }
        builder.build().unwrap()
    };
    let grid = Grid::new(NOON_MS, NOON_MS + HOUR_MS, 60_000).unwrap();
    let resets = |set: &SeriesSet| answers(Dialect::PromQl, &["resets(h[5m])"], set, grid).unwrap();
    prop_assert_eq!(resets(&found), resets(&resets_without_hints(&found)));
    Ok(())
}

proptest! {
    #![proptest_config(config(40))]

    #[test]
    fn floats_and_histograms_round_trip_through_our_blocks(
        all in prop::collection::vec(prop::collection::vec(any::<u8>(), 5..400), 1..4),
    ) {
        check_round_trip(&all)?;
    }
}

fn check_patterns(patterns: &[Vec<&str>]) -> Result<(), TestCaseError> {
    let letters = ["", "a", "b", "A", "é", "\n"];
    let mut builder = SeriesSet::builder(TimeUnit::Milliseconds);
    for nth in 0..216 {
        let value = [letters[nth % 6], letters[nth / 6 % 6], letters[nth / 36]].concat();
        let series = builder.series([("__name__", "m"), ("v", &value)]).unwrap();
        builder.push(series, NOON_MS, 1.0).unwrap();
    }
    let all = builder.build().unwrap();
    let folder = tempfile::tempdir().unwrap();
    TsdbWriter::new().write_series(&all, &folder).unwrap();
    let dataset = Reader::new().open([&folder]).unwrap();
    let values = |set: &SeriesSet| {
        (0..set.len()).map(|series| set.labels(series).unwrap().get("v").to_owned()).collect::<Vec<_>>()
    };
    for pattern in patterns.iter().map(|parts| parts.concat()) {
        let of_text = [Matcher::equal("v", &pattern), Matcher::not_equal("v", &pattern)];
        let of_regex = [Matcher::regex("v", &pattern), Matcher::not_regex("v", &pattern)];
        for matcher in of_regex.into_iter().flatten().chain(of_text) {
            let request = ScanRequest::new(std::slice::from_ref(&matcher), NOON_MS..=NOON_MS);
            let batches = dataset.scan(&request).unwrap();
            let found: BTreeSet<_> = batches.flat_map(|batch| values(&batch.unwrap())).collect();
            let expected: BTreeSet<_> =
                values(&all).into_iter().filter(|value| matcher.matches(value)).collect();
            prop_assert_eq!(found, expected, "{}", matcher);
        }
    }
    Ok(())
}

proptest! {
    #![proptest_config(config(4))]

    #[test]
    fn a_pattern_selects_through_the_index_what_it_matches(
        patterns in prop::collection::vec(
            prop::collection::vec(prop::sample::select(PATTERN_PARTS.to_vec()), 0..5),
            150,
        ),
    ) {
        check_patterns(&patterns)?;
    }
}

#[test]
fn a_damaged_byte_is_told_or_changes_nothing() {
    let mut random = fastrand::Rng::with_seed(7);
    for name in ["tombstones", "live_st"] {
        let copy = copy_of(name);
        let expected = lines_at(&copy);
        for file in files_below(copy.path()).into_iter().filter(|file| !file.ends_with("meta.json")) {
            let whole = fs::read(&file).unwrap();
            let used = whole.iter().rposition(|&byte| byte != 0).unwrap() + 1;
            let mut refusals = 0;
            for _ in 0..12 {
                let mut damaged = whole.clone();
                damaged[random.usize(..used)] ^= 1 << random.u8(..8);
                fs::write(&file, damaged).unwrap();
                match Reader::new().read([&copy]) {
                    Ok(loaded) if !loaded.notes.is_empty() => {
                        assert_has(&loaded.notes[0], &["samples may be missing"])
                    }
                    Ok(loaded) => assert_eq!(sample_lines(&loaded.series), expected, "{}", file.display()),
                    Err(Error::Input { place, .. }) => {
                        assert_has(&place, &[&file.display().to_string(), ", offset "]);
                        refusals += 1;
                    }
                    Err(error) => panic!("{error}"),
                }
            }
            assert!(refusals > 0, "{}", file.display());
            fs::write(&file, whole).unwrap();
        }
    }
}

#[test]
fn a_last_record_that_may_be_torn_or_damaged_gets_a_note() {
    let copy = copy_of("live_st");
    let segment = copy.path().join("wbl/00000005");
    let mut bytes = fs::read(&segment).unwrap();
    // The record ends with a round number, whose last bytes are zeros.
    *bytes.iter_mut().rfind(|byte| **byte != 0).unwrap() ^= 1;
    fs::write(&segment, bytes).unwrap();
    assert_has(&Reader::new().read([&copy]).unwrap().notes[0], &["torn or damaged"]);
}

#[test]
fn a_missing_segment_is_refused() {
    for (name, missing) in [("floats", "01MARSD69CB4NY9B6PQYPMB5MH/chunks/000002"), ("live", "wal/00000003")]
    {
        let copy = copy_of(name);
        fs::remove_file(copy.path().join(missing)).unwrap();
        assert_has(
            &Reader::new().read([&copy]).unwrap_err().to_string(),
            &["segment before this one is missing"],
        );
    }
}

#[test]
fn what_a_directory_may_have_lost_or_hides_is_noted() {
    let notes = |folder: &TempDir| Reader::new().read([folder]).unwrap().notes.join("\n");
    assert_eq!(notes(&copy_of("live_st")) + &notes(&copy_of("overlap")), "");
    let copy = copy_of("live_st");
    fs::write(copy.path().join("wal/00000004"), [0; 32 << 10]).unwrap();
    fs::write(copy.path().join("export.csv"), "").unwrap();
    assert_has(&notes(&copy), &["1 blank pages", r#"no blocks, such as "export.csv""#]);
    fs::remove_dir_all(copy.path().join("wal/checkpoint.00000002")).unwrap();
    assert_has(&notes(&copy), &["samples without a series"]);

    // An empty folder of that name does not make a data directory.
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("wal")).unwrap();
    fs::write(folder.path().join("export"), "m 1 1706702400000\n").unwrap();
    assert_eq!(listing_at(Reader::new(), &folder), ["m 1@0"]);
}

#[test]
fn a_log_that_is_torn_anywhere_gives_what_came_before() {
    let copy = copy_of("torn");
    let segment = files_below(copy.path()).pop().unwrap();
    let whole = fs::read(&segment).unwrap();
    let mut earlier = Vec::new();
    for len in (0..whole.len()).step_by(2_111) {
        fs::write(&segment, &whole[..len]).unwrap();
        let found = lines_at(&copy);
        assert!(earlier.iter().all(|line| found.contains(line)));
        // After a crash, a file may be longer than what reached the disk.
        fs::write(&segment, [&whole[..len], &[0; 40_000]].concat()).unwrap();
        assert!(lines_at(&copy).len() >= found.len());
        earlier = found;
    }
    assert!(!earlier.is_empty());
}

#[test]
fn a_chunk_of_another_series_or_time_is_never_touched() {
    let mut builder = SeriesSet::builder(TimeUnit::Milliseconds);
    for job in ["a", "b"] {
        let series = builder.series([("__name__", "m"), ("job", job)]).unwrap();
        for nth in 0..240 {
            builder.push(series, NOON_MS + nth * 15_000, 1.0).unwrap();
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let name = TsdbWriter::new().write_series(&builder.build().unwrap(), &folder).unwrap().remove(0);
    // All but the first of the four chunks is cut off.
    let segment = folder.path().join(name).join("chunks/000001");
    let whole = fs::read(&segment).unwrap();
    fs::write(&segment, &whole[..8 + (whole.len() - 8) / 4]).unwrap();

    let dataset = Reader::new().open([&folder]).unwrap();
    let run = |query, time| {
        Executor::new().run_instant(&Plan::compile(Dialect::PromQl, [query]).unwrap(), &dataset, time)
    };
    assert_eq!(run(r#"m{job="a"}"#, NOON_MS + 60_000).unwrap().results()[0].len(), 1);
    assert!(run("m", NOON_MS + 60_000).is_err() && run(r#"m{job="a"}"#, NOON_MS + HOUR_MS).is_err());
}

#[test]
fn blocks_stay_readable_while_a_server_deletes_them() {
    let copy = copy_of("live");
    let expected = lines_at(&copy);
    let dataset = Reader::new().open([&copy]).unwrap();
    copy.close().unwrap();
    let batches = dataset.scan(&ScanRequest::new(&[], i64::MIN..=i64::MAX)).unwrap();
    assert_eq!(batches.flat_map(|batch| sample_lines(&batch.unwrap())).collect::<Vec<_>>(), expected);
}

#[test]
fn a_directory_that_is_compacted_meanwhile_is_read_whole() {
    let folder = tempfile::tempdir().unwrap();
    let writer = |generation: i32| TsdbWriter::new().external_label("__org_id__", generation.to_string());
    let samples = series_of(&[(0, 1.0), (7_200, 2.0)]);
    let mut names = writer(0).write_series(&samples, &folder).unwrap();
    std::thread::scope(|scope| {
        let server = scope.spawn(|| {
            for generation in 1..40 {
                for old in
                    std::mem::replace(&mut names, writer(generation).write_series(&samples, &folder).unwrap())
                {
                    let doomed = folder.path().join(format!("{old}.tmp-for-deletion"));
                    fs::rename(folder.path().join(old), &doomed)
                        .and_then(|()| fs::remove_dir_all(doomed))
                        .unwrap();
                }
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
        });
        while !server.is_finished() {
            match Reader::new().read([&folder]) {
                Ok(loaded) => assert_eq!(listing(&loaded.series), listing(&samples)),
                Err(error) => assert_has(&error.to_string(), &["keep changing"]),
            }
        }
    });
}

#[test]
fn external_labels_belong_to_every_series_and_replicas_merge_on_request() {
    let folder = tempfile::tempdir().unwrap();
    let thanos =
        |replica| json!({"thanos": {"labels": {"job": "eu", "replica": replica, "__org_id__": "me"}}});
    add_block(folder.path(), &[(0, 1.0), (30, 3.0)], thanos("x"));
    add_block(folder.path(), &[(15, 2.0), (30, 3.0)], thanos("y"));
    let apart = [r#"m{job="eu", replica="x"} 1@0 3@30"#, r#"m{job="eu", replica="y"} 2@15 3@30"#];
    assert_eq!(listing_at(Reader::new(), &folder), apart);
    assert_eq!(listing_at(Reader::new().replica_label("replica"), &folder), [r#"m{job="eu"} 1@0 2@15 3@30"#]);

    let selecting = |selector| Reader::new().needed_by(&Plan::compile(Dialect::PromQl, [selector]).unwrap());
    assert_eq!(listing_at(selecting(r#"m{job="eu", replica!~"x"}"#), &folder), apart[1..]);
    assert!(listing_at(selecting(r#"m{job="a"}"#), &folder).is_empty());
    assert!(listing_at(selecting(r#"m{replica="x"}"#).replica_label("replica"), &folder).is_empty());
}

#[test]
fn only_the_blocks_that_count_are_read() {
    let folder = tempfile::tempdir().unwrap();
    let bucket = folder.path();
    let thanos = |resolution| json!({"labels": {"site": "eu"}, "downsample": {"resolution": resolution}});
    add_block(bucket, &[(0, -1.0)], json!({"thanos": thanos(300_000)}));
    assert_has(&Reader::new().read([bucket]).unwrap_err().to_string(), &["only downsampled blocks"]);

    let source = add_block(bucket, &[(1, -1.0)], json!({"thanos": thanos(0)}));
    add_block(
        bucket,
        &[(2, 2.0)],
        json!({"thanos": thanos(0), "compaction": {"sources": [source, "other"]}}),
    );
    add_block(bucket, &[(3, -1.0)], json!({"compaction": {"deletable": true, "sources": null}}));
    let marked = add_block(bucket, &[(4, -1.0)], json!({}));
    fs::write(bucket.join(marked).join("deletion-mark.json"), "{}").unwrap();
    let unfinished = add_block(bucket, &[(5, -1.0)], json!({}));
    fs::remove_file(bucket.join(unfinished).join("meta.json")).unwrap();
    fs::write(bucket.join("bucket-index.json.gz"), "not read").unwrap();

    let loaded = Reader::new().read([bucket]).unwrap();
    assert_eq!(listing(&loaded.series), [r#"m{job="a", site="eu"} 2@2"#]);
    assert_has(
        &loaded.notes.join("\n"),
        &["downsampled blocks; no raw block has the samples from", "marked for deletion", "unfinished"],
    );
}

#[test]
fn a_query_after_the_last_sample_says_why_it_is_empty() {
    let folder = tempfile::tempdir().unwrap();
    TsdbWriter::new().write_series(&series_of(&[(0, 1.0), (60, 2.0)]), &folder).unwrap();
    let query_at = |expression: &str, time: &str| {
        windrow(&["query", expression, folder.path().to_str().unwrap(), "--time", time], "")
    };
    let late = query_at("m", "2024-02-01T00:00:00Z");
    assert_eq!(late.status, Some(0));
    assert_has(&late.err, &["has no samples after 2024-01-31T12:01:00Z", "starts at 2024-02-01T00:00:00Z"]);

    let empty_for_another_reason = query_at("m > 5", "2024-01-31T12:01:00Z");
    assert_eq!(empty_for_another_reason.status, Some(0));
    assert!(!empty_for_another_reason.err.contains("has no samples after"));
}

#[test]
fn blocks_that_could_harm_a_server_need_a_setting() {
    let names_setting = |outcome: windrow::Result<Vec<String>>, setting| {
        outcome.unwrap_err().message().settings().any(|named| named == setting)
    };
    let old = series_of(&[(0, 1.0)]);
    let live = copy_of("torn");
    assert!(names_setting(TsdbWriter::new().write_series(&old, &live), Setting::AllowLive));
    assert_eq!(TsdbWriter::new().allow_live(true).write_series(&old, &live).unwrap().len(), 1);

    let two_hours_ago = (jiff::Timestamp::now().as_millisecond() - 2 * HOUR_MS - NOON_MS) / 1_000;
    let recent = series_of(&[(0, 1.0), (two_hours_ago, 2.0)]);
    let folder = tempfile::tempdir().unwrap();
    assert!(names_setting(TsdbWriter::new().write_series(&recent, &folder), Setting::AllowRecent));
    assert!(names_setting(
        TsdbWriter::new().block_duration_ms(4 * HOUR_MS).write_series(&old, &folder),
        Setting::BlockDuration
    ));
    assert!(files_below(folder.path()).is_empty());
    for _ in 0..2 {
        assert_eq!(TsdbWriter::new().allow_recent(true).write_series(&recent, &folder).unwrap().len(), 2);
        assert_eq!(folder.path().read_dir().unwrap().count(), 2);
    }
}
