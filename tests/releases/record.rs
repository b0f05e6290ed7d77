//! Writing the folder of a new release. CONTRIBUTING.md says when.

use std::fs;

use windrow::Error;
use windrow::stream::Runtime;

use crate::input::{SAVED_MINUTE, START_MS, backfill, executor, feed, input, is_instant, partial, plan_at};
use crate::{BACKFILLS, PARTIALS, PLANS, STATES, answers_path, check, entries, releases_folder};

/// The folder must hold `input.jsonl`, `rules.yaml` and `plans/`. A plan with views also gets a runtime, and
/// one that can run on several nodes gets a partial.
#[test]
#[ignore = "it writes the folder that the variable RELEASE names"]
fn record_a_release() {
    let release = releases_folder().join(std::env::var("RELEASE").unwrap());
    for folder in ["states", "partials", "backfills", "answers"] {
        // This fails for a release that has been recorded, whose files must never change.
        fs::create_dir(release.join(folder)).unwrap();
    }
    let input = input(&release);
    for path in entries(&release.join("plans")) {
        let plan = plan_at(&path);
        fs::write(&path, plan.to_json()).unwrap();
        if is_instant(&path) {
            continue;
        }
        let path_in = |folder| release.join(folder).join(path.file_name().unwrap()).with_extension("bin");
        match partial(&plan, &input, 0) {
            Err(Error::Unsupported { .. }) => {}
            partial => fs::write(path_in("partials"), partial.unwrap().to_bytes().unwrap()).unwrap(),
        }
        if !plan.materialized_views().is_empty() {
            let mut runtime =
                Runtime::builder(plan, START_MS - 3_600_000).executor(executor()).build().unwrap();
            feed(&mut runtime, &input, 0..SAVED_MINUTE);
            runtime.save(path_in("states")).unwrap();
        }
    }
    for name in ["parquet", "jsonl", "openmetrics", "tsdb", "metricsql"] {
        let folder = release.join("backfills").join(name);
        backfill(&release, name).shard(0, 2).run([release.join("input.jsonl")], folder).unwrap();
    }
    for (kind, answers_of) in [PLANS, STATES, PARTIALS, BACKFILLS] {
        for stored in entries(&release.join(kind)) {
            let answers = answers_of(&release, &stored);
            fs::write(answers_path(&release, kind, &stored), format!("{answers}\n")).unwrap();
        }
        check(&release, (kind, answers_of));
    }
}
