//! Blocks are read in place, and labels go to disk, without a change in any result.

use windrow::io::TsdbWriter;
use windrow::{ErrorKind, Executor};

use crate::support::*;

const RULES: [(&str, &str); 4] = [
    ("job:rate", "sum by (job) (rate(m[3m])) / 7"),
    ("job:long", "avg by (job) (sum_over_time(m[25m]))"),
    ("job:peak", "max_over_time(job:rate[15m])"),
    ("all", r#"count({job="j1"})"#),
];

/// Pods that each live for four minutes, and an earlier output of a rule.
fn churn(pods: std::ops::Range<i64>) -> Data {
    let pod =
        |pod: i64| minutely(&format!("m,job=j{},pod=é{}", pod % 3, pod * 37 % 601), pod / 10..pod / 10 + 4);
    pods.map(pod).chain([minutely("job:rate,job=j1", 0..60)]).collect()
}

fn write_blocks(site: &Site, data: &Data) {
    TsdbWriter::new().write_series(&to_set(data), site.path("blocks")).unwrap();
}

fn outputs(site: &Site, folder: &str) -> Vec<Vec<u8>> {
    files(&site.path(folder)).into_iter().filter(|file| file.0 != "_manifest").map(|file| file.1).collect()
}

#[test]
fn blocks_files_and_both_give_the_same_bytes_in_any_budget() {
    let site = Site::new(&churn(0..600));
    let job = backfill(&group(&RULES), 20, 59);
    assert_eq!(site.run(&job, "expected").1.len(), 10);
    write_blocks(&site, &churn(0..350));
    site.save("rest", &churn(250..600), windrow::io::Format::Csv);
    for bytes in [300_000, 100_000_000] {
        let job = job.clone().executor(Executor::new().memory_budget(bytes));
        job.run([site.path("input")], site.path(&format!("file{bytes}"))).unwrap();
        job.run([site.path("blocks"), site.path("rest")], site.path(&format!("both{bytes}"))).unwrap();
        assert!(outputs(&site, &format!("file{bytes}")) == outputs(&site, "expected"), "{bytes}");
        assert!(outputs(&site, &format!("both{bytes}")) == outputs(&site, "expected"), "{bytes}");
    }
    let too_small = job.executor(Executor::new().memory_budget(20_000));
    assert_eq!(site.try_run(&too_small, "small").unwrap_err().kind(), ErrorKind::Memory);
}

#[test]
fn a_run_resumes_in_a_folder_of_blocks_that_has_grown() {
    let site = Site::new(&Data::new());
    write_blocks(&site, &Data::from([minutely("m", 0..20)]));
    let job = windrow::backfill::Backfill::new(windrow::Dialect::PromQl).rules("r", group(&[("x", "m")]));
    let job = job.chunk_ms(10 * MINUTE);
    job.clone().shard(0, 2).run([site.path("blocks")], site.path("out")).unwrap();
    write_blocks(&site, &Data::from([minutely("m", 200..220)]));
    let summary = job.run([site.path("blocks")], site.path("out")).unwrap();
    assert_eq!((summary.chunks, summary.resumed_chunks), (2, 1));
    assert_eq!(read(&site.path("out")), Data::from([minutely("x", 0..20)]));
}

#[test]
fn a_resumed_run_without_an_end_tells_that_the_blocks_go_on() {
    let site = Site::new(&Data::new());
    std::fs::remove_file(site.path("input")).unwrap();
    let add_block = |minutes: std::ops::Range<i64>| {
        let set = to_set(&Data::from([minutely("m", minutes)]));
        TsdbWriter::new().write_series(&set, site.path("input")).unwrap();
    };
    let printed_by = |flags: &str| {
        let (status, printed) = finish(site.command(&group(&[("x", "m")]), flags));
        assert_eq!(status, Some(0), "{printed}");
        printed
    };
    let note = "as the folder was begun";
    add_block(0..20);
    printed_by("-o out");
    assert!(!printed_by("-o out").contains(note));

    add_block(200..220);
    let printed = printed_by("-o out");
    for words in ["ends at 2023-11-15T00:19:00Z", note, "goes on to 2023-11-15T03:39:00Z"] {
        assert!(printed.contains(words), "{printed}");
    }
    assert!(!printed_by("-o out --end 2023-11-15T00:19:00Z").contains(note));
}

#[test]
fn blocks_may_end_three_hours_ago_and_no_later() {
    let this_minute = (jiff::Timestamp::now().as_millisecond() - EPOCH) / MINUTE;
    let site = Site::new(&Data::from([minutely("m", this_minute - 240..this_minute)]));
    let rules = group(&[("x", "m")]);
    let (status, printed) = finish(site.command(&rules, "--format tsdb -o old --end now-3h"));
    assert_eq!(status, Some(0), "{printed}");
    assert!(by_minute(&read(&site.path("old")), "x").len() >= 60);

    let (status, printed) = finish(site.command(&rules, "--format tsdb -o recent --end now-170m"));
    assert!(status == Some(1) && printed.contains("too recent"), "{printed}");
}

#[test]
fn a_damaged_chunk_ends_the_run_and_finishes_nothing() {
    let site = Site::new(&Data::new());
    write_blocks(&site, &Data::from([minutely("m", 0..20)]));
    let block = std::fs::read_dir(site.path("blocks")).unwrap().next().unwrap().unwrap().path();
    let mut bytes = std::fs::read(block.join("chunks/000001")).unwrap();
    bytes[25] ^= 1;
    std::fs::write(block.join("chunks/000001"), bytes).unwrap();
    let error =
        backfill(&group(&[("x", "m")]), 0, 19).run([site.path("blocks")], site.path("out")).unwrap_err();
    assert!(error.kind() == ErrorKind::Input && error.to_string().contains("000001"), "{error}");
    assert!(outputs(&site, "out").is_empty());
}

#[test]
fn series_of_a_recorded_name_that_no_rule_owns_are_plain_input() {
    let data = ["m", "r,slo=old", "ALERTS,alertname=Other"].map(|series| minutely(series, 0..30));
    let site = Site::new(&Data::from(data.clone()));
    write_blocks(&site, &Data::from(data));
    let rules = r#"groups: [{name: g, rules: [
        {record: r, expr: m, labels: {slo: new}},
        {record: counts, expr: 'count_over_time(r[10m])'},
        {alert: Inhibited, expr: 'm unless on () ALERTS{alertname="Other"}'}]}]"#;
    for input in ["input", "blocks"] {
        let out = site.path(&format!("{input}.out"));
        let summary = backfill(rules, 15, 29).alerts(true).run([site.path(input)], &out).unwrap();
        assert_eq!(summary.rules[2].points, 0);
        for series in ["counts,slo=old", "counts,slo=new"] {
            assert!(
                by_minute(&read(&out), series).into_iter().eq((15..30).map(|minute| (minute, Some(10.0))))
            );
        }
    }
}
