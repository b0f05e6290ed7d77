//! Writing the folder of a new release. CONTRIBUTING.md says when.

use std::fs;

use windrow::Plan;
use windrow::io::Format;
use windrow::stream::Runtime;

use crate::answers::{SAVED_MINUTE, START_MS, backfill, feed, input};
use crate::{BACKFILLS, PLANS, STATES, answers_path, check, entries, releases_folder};

/// The folder must hold `input.jsonl`, `rules.yaml` and `plans/`. A plan with views also gets a runtime.
#[test]
#[ignore = "it writes the folder that the variable RELEASE names"]
fn record_a_release() {
    let release = releases_folder().join(std::env::var("RELEASE").unwrap());
    for folder in ["states", "backfills", "answers"] {
        // This fails for a release that has been recorded, whose files must never change.
        fs::create_dir(release.join(folder)).unwrap();
    }
    for path in entries(&release.join("plans")) {
        let plan = Plan::from_json(&fs::read_to_string(&path).unwrap()).unwrap();
        fs::write(&path, plan.to_json()).unwrap();
        if !plan.materialized_views().is_empty() {
            let mut runtime = Runtime::builder(plan, START_MS - 3_600_000).build().unwrap();
            feed(&mut runtime, &input(&release), 0..SAVED_MINUTE);
            runtime
                .save(release.join("states").join(path.file_name().unwrap()).with_extension("bin"))
                .unwrap();
        }
    }
    for format in [Format::Parquet, Format::JsonLines, Format::OpenMetrics] {
        let folder = release.join("backfills").join(format.name());
        backfill(&release, format).shard(0, 2).run([release.join("input.jsonl")], folder).unwrap();
    }
    for (kind, answers_of) in [PLANS, STATES, BACKFILLS] {
        for stored in entries(&release.join(kind)) {
            let answers = answers_of(&release, &stored);
            fs::write(answers_path(&release, kind, &stored), format!("{answers}\n")).unwrap();
        }
        check(&release, (kind, answers_of));
    }
}
