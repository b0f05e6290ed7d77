//! Opening what a release stored, and telling what comes of it as JSON.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use windrow::stream::Runtime;
use windrow::{Error, Partial};

use crate::entries;
use crate::input::{
    MINUTE, SAVED_MINUTE, START_MS, backfill, executor, feed, grid, input, is_instant, partial, plan_at, read,
};
use crate::json::{results, series};

pub fn of_plan(release: &Path, stored: &Path) -> Value {
    let plan = plan_at(stored);
    let answer = if is_instant(stored) {
        executor().run_instant(&plan, &input(release), grid().start())
    } else {
        executor().run(&plan, &input(release), grid())
    };
    let views = plan.materialized_views();
    let views = views.iter().map(|view| json!([view.node(), view.refresh(), view.retention_ms()]));
    json!({"queries": plan.query_texts(), "views": Vec::from_iter(views), "results": results(&answer.unwrap())})
}

pub fn of_state(release: &Path, stored: &Path) -> Value {
    let plan = Runtime::saved_plan(&fs::read(stored).unwrap()).unwrap();
    let input = input(release);
    let mut runtime = Runtime::restore(stored, plan.clone(), executor()).unwrap();
    let mut outcomes = Vec::new();
    for minute in SAVED_MINUTE..SAVED_MINUTE + 3 {
        feed(&mut runtime, &input, minute..minute + 1);
        for query in 0..plan.query_texts().len() {
            outcomes.push(match runtime.evaluate_at(query, START_MS + minute * MINUTE) {
                // A query that looks ahead must wait for later samples.
                Err(Error::Unavailable(unavailable)) => json!(format!("{:?}", unavailable.reason)),
                // A window of `step()` has no length in an instant query.
                Err(Error::Kernel(_)) => json!("refused"),
                answer => results(&answer.unwrap()),
            });
        }
    }
    json!({"queries": plan.query_texts(), "results": outcomes})
}

/// The stored partial is that of the first node. The second node runs today's code.
pub fn of_partial(release: &Path, stored: &Path) -> Value {
    let plan = plan_at(&release.join("plans").join(stored.file_name().unwrap()).with_extension("json"));
    let first = Partial::from_bytes(&fs::read(stored).unwrap()).unwrap();
    let merged = first.merge(partial(&plan, &input(release), 1).unwrap()).unwrap();
    json!({"queries": plan.query_texts(), "results": results(&executor().finish(&plan, merged).unwrap())})
}

pub fn of_backfill(release: &Path, stored: &Path) -> Value {
    let folder = tempfile::tempdir().unwrap();
    copy_folder(stored, folder.path());
    let name = stored.file_name().unwrap().to_str().unwrap();
    let summary = backfill(release, name).run([release.join("input.jsonl")], folder.path()).unwrap();
    let rules = summary.rules.iter().map(|rule| {
        let mut figures = vec![json!(rule.most_series), json!(rule.points), json!(rule.failed_evaluations)];
        figures.extend(rule.alerts.iter().map(|alert| json!([alert.labels, alert.firing_ms])));
        figures
    });
    json!({
        "chunks": summary.chunks,
        "finished_before": summary.resumed_chunks,
        "left_out": [summary.markers_left_out, summary.nans_left_out, summary.conflicts],
        "rules": Vec::from_iter(rules),
        "samples": series(&read(folder.path())),
    })
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for path in entries(from) {
        let copy = to.join(path.file_name().unwrap());
        if path.is_dir() {
            copy_folder(&path, &copy);
        } else {
            fs::copy(path, copy).unwrap();
        }
    }
}
