//! What each release stored still opens, and gives the answers that the release gave.
//!
//! Each folder here is named for the commit of a release, which wrote it (see `record.rs`):
//!
//! | Path | Content |
//! |---|---|
//! | `input.jsonl`, `rules.yaml` | What all else was computed from |
//! | `plans/NAME.json` | A plan file. The one named `instant` is run as an instant query |
//! | `states/NAME.bin` | A runtime that has seen the first half of the input |
//! | `partials/NAME.bin` | A partial of half of the series, for the plan of that name |
//! | `backfills/NAME/` | A backfill of which the first of two shards is done. `input::backfill` has the settings |
//! | `answers/KIND-NAME.json` | What the release itself made of each of those |
//! | `programs.tar.gz` | Its examples and tests, for `.ci/releases.py` |

mod answers;
mod input;
mod json;
mod record;

use std::path::{Path, PathBuf};

use serde_json::Value;

/// One kind of stored thing: its folder, and how to get the answers of one from the release's folder and its
/// path.
type Kind = (&'static str, fn(&Path, &Path) -> Value);

const PLANS: Kind = ("plans", answers::of_plan);
const STATES: Kind = ("states", answers::of_state);
const PARTIALS: Kind = ("partials", answers::of_partial);
const BACKFILLS: Kind = ("backfills", answers::of_backfill);

fn releases_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/releases")
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn answers_path(release: &Path, kind: &str, stored: &Path) -> PathBuf {
    release.join(format!("answers/{kind}-{}.json", stored.file_stem().unwrap().display()))
}

/// Everything must be equal but the last bits of a float, which are not promised.
fn assert_same(got: &Value, want: &Value, place: &str) {
    match (got, want) {
        (Value::Object(got), Value::Object(want)) => {
            assert!(got.keys().eq(want.keys()), "{place}: got the keys {:?}", Vec::from_iter(got.keys()));
            for (key, want) in want {
                assert_same(&got[key], want, &format!("{place} / {key}"));
            }
        }
        (Value::Array(got), Value::Array(want)) => {
            assert_eq!(got.len(), want.len(), "{place}");
            for (nth, (got, want)) in got.iter().zip(want).enumerate() {
                assert_same(got, want, &format!("{place} / {nth}"));
            }
        }
        _ if got.is_f64() && want.is_f64() => {
            let [got, want] = [got, want].map(|number| number.as_f64().unwrap());
            let is_close = approx::relative_eq!(got, want, max_relative = 1e-12, epsilon = 1e-12);
            assert!(is_close, "{place}: got {got}, want {want}");
        }
        _ => assert_eq!(got, want, "{place}"),
    }
}

fn check(release: &Path, (kind, answers_of): Kind) {
    let all_stored = entries(&release.join(kind));
    assert!(!all_stored.is_empty(), "{} has no {kind}", release.display());
    for stored in all_stored {
        let recorded = std::fs::read(answers_path(release, kind, &stored)).unwrap();
        let want = serde_json::from_slice(&recorded).unwrap();
        assert_same(&answers_of(release, &stored), &want, &stored.display().to_string());
    }
}

fn releases() -> Vec<PathBuf> {
    let mut releases = entries(&releases_folder());
    releases.retain(|path| path.is_dir());
    assert!(!releases.is_empty());
    releases
}

fn check_each_release(kind: Kind) {
    for release in releases() {
        check(&release, kind);
    }
}

#[test]
fn plan_files_give_the_same_answers() {
    check_each_release(PLANS);
}

#[test]
fn saved_runtimes_go_on_to_the_same_answers() {
    check_each_release(STATES);
}

#[test]
fn partials_merge_with_new_ones_to_the_same_answers() {
    let mut releases = releases();
    // The first release had no partials.
    releases.retain(|release| !release.ends_with("09868dd"));
    assert!(!releases.is_empty());
    for release in releases {
        check(&release, PARTIALS);
    }
}

#[test]
fn half_finished_backfills_end_with_the_same_samples() {
    check_each_release(BACKFILLS);
}
