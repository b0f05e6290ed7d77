//! Remote write goes on after a refusal, tries it again in the next run, and never takes it for success.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use windrow::backfill::{Backfill, RemoteWrite};

use crate::receiver::{Reply, serve, serve_with};
use crate::support::*;

const STORED: Reply = (204, "");
const OUT_OF_ORDER: Reply = (400, "out of order sample");

fn site() -> Site {
    Site::new(&Data::from([minutely("m", 0..300)]))
}

/// This many requests, two to a chunk, each repeated once if that may help.
fn job(url: &str, requests: i64) -> Backfill {
    let remote = RemoteWrite::new(url).unwrap().retries(1, Duration::from_millis(1));
    backfill(&group(&[("x", "vector(time())")]), 0, 30 * requests - 1).chunk_ms(HOUR).remote_write(remote)
}

/// Runs one job `count` times, which must use up `script`. Gives the outcome of each run, and the number of
/// each request.
fn runs(requests: i64, count: usize, script: &[Reply]) -> (Vec<String>, Vec<usize>) {
    let (url, server) = serve(script);
    let site = site();
    let outcomes = (0..count).map(|_| match site.try_run(&job(&url, requests), "out") {
        Ok(summary) => format!("{} doubtful", summary.doubtful_requests),
        Err(error) => error.to_string(),
    });
    let outcomes = outcomes.collect();
    let mut bodies: Vec<Vec<u8>> = Vec::new();
    let numbers = server.join().unwrap().into_iter().map(|request| {
        bodies.iter().position(|body| *body == request.body).unwrap_or_else(|| {
            bodies.push(request.body);
            bodies.len() - 1
        })
    });
    (outcomes, numbers.collect())
}

#[test]
fn a_repeat_of_what_may_have_been_stored_counts_as_stored() {
    let repeats = [OUT_OF_ORDER, (409, "conflict"), (400, "err-mimir-sample-duplicate-timestamp")];
    for first in [(0, ""), (500, ""), (503, "")] {
        for repeat in repeats {
            assert_eq!(runs(2, 1, &[first, repeat, STORED]), (vec!["1 doubtful".to_owned()], vec![0, 0, 1]));
        }
    }
}

#[test]
fn a_refusal_costs_one_request_which_the_next_run_sends() {
    for refusal in [(400, "too many labels"), (409, "conflict"), (413, "too large"), OUT_OF_ORDER] {
        let (outcomes, sent) = runs(4, 3, &[STORED, refusal, STORED, STORED, STORED]);
        assert!(outcomes[0].contains("1 of the requests were refused") && outcomes[0].contains(refusal.1));
        assert_eq!(
            (&outcomes[1..], &sent[..]),
            (&["0 doubtful"; 2].map(String::from)[..], &[0, 1, 2, 3, 1][..])
        );
    }
}

#[test]
fn a_request_that_always_fails_does_not_hold_up_the_rest() {
    let (outcomes, sent) = runs(3, 1, &[(500, "oops"), (500, "oops"), STORED, STORED]);
    assert!(outcomes[0].contains("oops") && sent == [0, 0, 1, 2]);
}

#[test]
fn out_of_order_is_a_refusal_unless_only_our_own_try_explains_it() {
    const BAD_SERIES: Reply = (400, "a series has too many labels");
    // Nothing was stored before.
    assert!(runs(1, 2, &[OUT_OF_ORDER, OUT_OF_ORDER]).0[1].contains("out_of_order_time_window"));
    // A later request was, in the same chunk or in the next.
    assert!(runs(2, 2, &[BAD_SERIES, STORED, OUT_OF_ORDER]).0[1].contains("refused"));
    assert!(runs(3, 2, &[STORED, BAD_SERIES, STORED, OUT_OF_ORDER]).0[1].contains("refused"));
    // Only the other series of the same requests were.
    assert_eq!(runs(2, 2, &[BAD_SERIES, BAD_SERIES, OUT_OF_ORDER, OUT_OF_ORDER]).0[1], "2 doubtful");
}

#[test]
fn a_run_stops_when_everything_is_refused_and_the_next_gets_further() {
    let (outcomes, sent) = runs(14, 2, &[(400, "out of bounds"); 24]);
    assert!(outcomes[0].contains("every request") && outcomes[0].contains("out_of_order_time_window"));
    assert!(sent.into_iter().eq((0..10).chain(0..14)));

    assert_eq!(runs(14, 1, &[(400, "per-user series limit exceeded"); 14]).1.len(), 14);
    for (script, reason) in [(&[(401, "who?")][..], "401"), (&[(404, "")], "404"), (&[(503, ""); 2], "503")] {
        let (outcomes, sent) = runs(4, 1, script);
        assert!(outcomes[0].contains(reason) && sent.iter().all(|&number| number == 0));
    }
}

#[test]
fn the_command_prints_its_summary_and_fails() {
    let (url, _server) = serve(&[(400, "no")]);
    let site = Site::new(&Data::from([minutely("m", 0..10)]));
    let (status, text) = finish(site.command(&group(&[("x", "m")]), &format!("-o out --remote-write {url}")));
    assert!(status == Some(1) && text.contains("chunks: 1 written") && text.contains("error: "), "{text}");
    assert!(std::fs::read_to_string(site.path("out/_manifest")).unwrap().contains("\"unsent\""));
}

#[test]
fn retries_are_announced_and_wait_as_long_as_the_server_asks() {
    // Each date is an hour after the server's own, in one of HTTP's three spellings.
    for wait in [
        "3600",
        "Sun, 06 Nov 1994 09:49:37 GMT",
        "Sunday, 06-Nov-94 09:49:37 GMT",
        "Sun Nov  6 09:49:37 1994",
    ] {
        let (url, _server) = serve_with(
            &format!("date: Sun, 06 Nov 1994 08:49:37 GMT\r\nretry-after: {wait}\r\n"),
            &[(429, "later")],
        );
        let notes = Arc::new(Mutex::new(String::new()));
        let cancellation = windrow::Cancellation::new();
        let executor = windrow::Executor::new().cancellation(cancellation.clone());
        let heard = Arc::clone(&notes);
        let job = job(&url, 1).executor(executor).on_note(move |note| {
            if note.contains("retry") {
                *heard.lock().unwrap() = note.to_owned();
                cancellation.cancel();
            }
        });
        assert!(matches!(site().try_run(&job, "out"), Err(windrow::Error::Cancelled)));
        let note = notes.lock().unwrap();
        assert!(note.contains("429: later; retry 1 of 1 in 3600.0s"), "{note}");
    }
}

#[test]
fn a_half_sent_chunk_of_the_first_release_is_resumed() {
    let (url, server) = serve(&[STORED, (401, ""), OUT_OF_ORDER]);
    let site = site();
    site.try_run(&job(&url, 2), "out").unwrap_err();
    // That release kept the progress only in the hidden file, and with these fields.
    let manifest = std::fs::read_to_string(site.path("out/_manifest")).unwrap();
    let (header, chunk) = manifest.split_once('\n').unwrap();
    let checksum =
        &serde_json::from_str::<serde_json::Value>(chunk).unwrap()["unsent"][0]["progress"]["checksum"];
    let note = format!(
        r#"{{"checksum":{checksum},"sent_requests":1,"doubtful_requests":0,"is_next_in_doubt":true}}"#
    );
    std::fs::write(site.path("out/.2023-11-15T000000Z.arrow.sent"), note).unwrap();
    std::fs::write(site.path("out/_manifest"), format!("{header}\n")).unwrap();

    assert_eq!(site.try_run(&job(&url, 2), "out").unwrap().doubtful_requests, 1);
    let requests = server.join().unwrap();
    assert!(requests[2] == requests[1]);
}
