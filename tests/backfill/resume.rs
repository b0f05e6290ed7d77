//! Runs that are killed, run out of disk, or find another job in their folder.

use std::process::Stdio;

use windrow::Error;
use windrow::io::{Format, Reader};

use crate::support::*;

fn rules() -> String {
    group(&[("slow", "avg_over_time(fast[45m])"), ("fast", "sum by (job) (rate(m[5m])) > 0.01")])
}

fn data() -> Data {
    (0..6)
        .map(|nth| minutely(&format!("m,job={},instance={nth}", nth / 2), nth * 40..300 + nth * 50))
        .collect()
}

#[test]
fn a_killed_run_resumes_and_ends_with_the_same_bytes() {
    let site = Site::new(&data());
    let flags = "--chunk 10m";
    assert_eq!(finish(site.command(&rules(), &format!("{flags} -o whole"))).0, Some(0));
    let mut kills = 0;
    for (entries, threads) in [(0, 1), (1, 2), (2, 1), (7, 3), (20, 2), (40, 1)] {
        let mut command = site.command(&rules(), &format!("{flags} -o killed --threads {threads}"));
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let count = || std::fs::read_dir(site.path("killed")).map_or(0, Iterator::count);
        while count() < entries && child.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        child.kill().unwrap();
        kills += usize::from(!child.wait().unwrap().success());
    }
    assert!(kills > 0);
    assert_eq!(finish(site.command(&rules(), "-o killed")).0, Some(0));
    assert!(files(&site.path("killed")) == files(&site.path("whole")));
}

#[test]
fn whatever_a_kill_can_leave_is_repaired() {
    let site = Site::new(&data());
    let job = backfill(&rules(), 100, 139);
    site.run(&job, "out");
    let whole = files(&site.path("out"));
    let manifest = &whole["_manifest"];
    let last = "2023-11-15T021000Z.arrow";
    for kept in [0, 1, manifest.len() - 200, manifest.len() - 1] {
        std::fs::write(site.path("out/_manifest"), &manifest[..kept]).unwrap();
        let lost = whole.keys().filter(|&name| name == last || kept < 2 && name != "_manifest");
        for name in lost {
            std::fs::remove_file(site.path("out").join(name)).unwrap();
        }
        std::fs::write(site.path("out").join(format!(".{last}.partial")), [7; 100_000]).unwrap();
        assert!(site.try_run(&job, "out").unwrap().resumed_chunks < 4);
        assert!(files(&site.path("out")) == whole, "{kept}");
    }
    std::fs::write(site.path("out/2023-11-15T015000Z.arrow"), "cut").unwrap();
    assert_eq!(site.try_run(&job, "out").unwrap().resumed_chunks, 3);
    assert!(files(&site.path("out")) == whole);
}

#[test]
fn another_job_is_refused_and_changes_nothing() {
    let site = Site::new(&data());
    let job = backfill(&rules(), 100, 119);
    site.run(&job, "out");
    let before = files(&site.path("out"));
    let refusal = |job| match site.try_run(&job, "out") {
        Err(Error::Resume { reason, .. }) => reason,
        other => panic!("{other:?}"),
    };
    assert!(refusal(backfill(&rules().replace("45m", "46m"), 100, 119)).contains("other rules"));
    assert!(refusal(backfill(&rules(), 100, 120)).contains("another range"));
    assert!(refusal(job.clone().chunk_ms(HOUR)).contains("chunk length"));
    assert!(refusal(job.clone().format(Format::Csv)).contains(r#"format, "arrow""#));
    assert!(refusal(job.clone().lookback_ms(MINUTE)).contains(r#"lookback, "300000""#));
    assert!(refusal(job.clone().reader(Reader::new().keep_nan(true))).contains("no setting of keep-nan"));
    let mut changed = data();
    changed.values_mut().next().unwrap().insert(EPOCH + 110 * MINUTE, 0.5);
    site.save("input", &changed, Format::Arrow);
    assert!(refusal(job.clone()).contains("other input"));
    assert!(files(&site.path("out")) == before);

    std::fs::write(site.path("out/_manifest"), "{\"windrow_backfill\":2,\"more\":1}\n").unwrap();
    assert!(refusal(job.clone()).contains("version 2"));
    std::fs::remove_file(site.path("out/_manifest")).unwrap();
    assert!(refusal(job).contains("would be overwritten"));
}

#[test]
fn a_failed_write_is_a_clear_error_that_loses_no_chunk() {
    let site = Site::new(&data());
    let job = backfill(&rules(), 100, 139);
    site.run(&job, "whole");
    std::fs::create_dir(site.path("out")).unwrap();
    // A folder in place of the temporary file fails the write, as a full disk does.
    let obstacle = site.path("out/.2023-11-15T021000Z.arrow.partial");
    std::fs::create_dir(&obstacle).unwrap();
    let error = site.try_run(&job, "out").unwrap_err();
    assert!(matches!(&error, Error::Io { place, .. } if place.ends_with("021000Z.arrow")), "{error}");
    std::fs::remove_dir(obstacle).unwrap();
    assert_eq!(site.try_run(&job, "out").unwrap().resumed_chunks, 3);
    assert!(files(&site.path("out")) == files(&site.path("whole")));
}

/// Run with `WRITE_FIXTURE` set to make the fixture of a new version, and add a `sent` entry to it.
#[test]
fn a_stored_manifest_of_version_1_resumes() {
    let fixtures = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    let site = Site::new(&Data::new());
    let fixture = fixtures.join("backfill-v1");
    std::fs::write(site.path("input"), "m 1 1700006400\nm 2 1700007000\n# EOF\n").unwrap();
    let failing = "m + on () (m or label_replace(m, 'twin', 'b', '', ''))";
    let job = backfill(&group(&[("x", "m"), ("failing", failing)]), 0, 19).format(Format::JsonLines);
    if std::env::var_os("WRITE_FIXTURE").is_some() {
        job.clone().shard(0, 2).run([site.path("input")], &fixture).unwrap();
    }
    std::fs::create_dir(site.path("out")).unwrap();
    for (name, bytes) in files(&fixture) {
        std::fs::write(site.path("out").join(name), bytes).unwrap();
    }
    let (summary, found) = site.run(&job, "out");
    assert_eq!((summary.resumed_chunks, summary.rules[0].points, by_minute(&found, "x").len()), (1, 10, 10));
    assert_eq!((summary.rules[1].failed_evaluations, summary.doubtful_requests), (10, 1));
}

#[test]
fn shards_may_count_from_zero_or_from_one() {
    let site = Site::new(&data());
    for flags in ["-o whole", "-o a --shard 0/2", "-o a --shard 1/2", "-o b --shard 2/2", "-o b --shard 1/2"]
    {
        assert_eq!(finish(site.command(&rules(), flags)).0, Some(0));
    }
    let whole = files(&site.path("whole"));
    assert!(files(&site.path("a")) == whole && files(&site.path("b")) == whole);
    assert_eq!(finish(site.command(&rules(), "-o c --shard 3/2")).0, Some(2));
}

#[test]
fn little_memory_shortens_the_chunks_of_a_new_folder_only() {
    let site = Site::new(&Data::from([minutely("m", 0..120)]));
    for (flags, chunks) in [("-o a", 1), ("-o a --memory 9MB", 1), ("-o b --memory 9MB", 8), ("-o b", 8)] {
        assert_eq!(finish(site.command(&rules(), flags)).0, Some(0));
        assert_eq!(files(&site.path(&flags[3..4])).len(), chunks + 1);
    }
}

#[test]
fn a_chunk_that_is_removed_while_the_input_is_read_is_not_written_from_nothing() {
    let site = Site::new(&data());
    let job = backfill(&rules(), 100, 139);
    site.run(&job, "out");
    let whole = files(&site.path("out"));
    let first = site.path("out/2023-11-15T014000Z.arrow");
    let remover = Reader::new().on_progress(move |_| drop(std::fs::remove_file(&first)));
    assert!(matches!(site.try_run(&job.clone().reader(remover), "out"), Err(Error::Resume { .. })));
    site.run(&job, "out");
    assert!(files(&site.path("out")) == whole);
}

#[test]
fn an_output_folder_within_the_input_is_refused() {
    let site = Site::new(&data());
    let error = backfill(&rules(), 100, 139).run([site.path("")], site.path("new/out")).unwrap_err();
    assert!(error.to_string().contains("within an input folder") && !site.path("new").exists());
}
