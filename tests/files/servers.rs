//! Running servers as input, played by a mock on 127.0.0.1.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use windrow::io::{Converter, Format, Reader};
use windrow::limits::MAX_REPLY_BYTES;
use windrow::{Dialect, Error, Grid, Mode, Plan};

use crate::support::*;

/// The samples of the fixtures lie in the hour from here.
const FIXTURE_MS: i64 = 1_700_006_400_000;

struct Mock {
    address: String,
    /// The head and the body of each request, as text.
    requests: Arc<Mutex<Vec<String>>>,
}

/// Answers each request with what `reply` makes of its number and its text, for as long as the tests run.
fn serve(reply: impl Fn(usize, &str) -> Vec<u8> + Send + 'static) -> Mock {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mock = Mock { address: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
    let requests = Arc::clone(&mock.requests);
    std::thread::spawn(move || {
        for (nth, stream) in listener.incoming().enumerate() {
            let mut stream = BufReader::new(stream.unwrap());
            let head: Vec<_> =
                stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            let len = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
            let mut body = vec![0; len.parse().unwrap()];
            stream.read_exact(&mut body).unwrap();
            let body = percent_encoding::percent_decode(&body).decode_utf8_lossy();
            let request = format!("{}\n&{body}&", head.join("\n"));
            requests.lock().unwrap().push(request.clone());
            let _ = stream.get_mut().write_all(&reply(nth, &request));
        }
    });
    mock
}

fn reply(status: u16, headers: &str, body: &[u8]) -> Vec<u8> {
    let head = format!(
        "HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}content-length: {}\r\n\r\n",
        body.len()
    );
    [head.as_bytes(), body].concat()
}

/// A reply in chunks whose last one never comes.
fn unfinished(body: &[u8]) -> Vec<u8> {
    [
        format!("HTTP/1.1 200 X\r\ntransfer-encoding: chunked\r\n\r\n{:x}\r\n", body.len()).as_bytes(),
        body,
        b"\r\n",
    ]
    .concat()
}

/// The first and the last second that an export asks for.
fn seconds_of(request: &str) -> (i64, i64) {
    let field = |name| request.split_once(name).unwrap().1.split('&').next().unwrap().parse().unwrap();
    (field("&start="), field("&end="))
}

/// What VictoriaMetrics exports of a series `m` that has a sample every minute.
fn export(request: &str) -> String {
    let (start, end) = seconds_of(request);
    let times: Vec<i64> =
        (start..=end).filter(|second| second % 60 == 0).map(|second| second * 1_000).collect();
    format!(
        "{}\n",
        serde_json::json!({"metric": {"__name__": "m"}, "values": vec![1; times.len()], "timestamps": times})
    )
}

/// How many samples come of the `minutes` after noon.
fn count_samples(url: &str, minutes: i64) -> windrow::Result<usize> {
    let converter = Converter::new().times_ms(NOON_MS + 1..=NOON_MS + minutes * 60_000);
    converter.write([url], Format::JsonLines, &mut Vec::new()).map(|converted| converted.samples)
}

#[test]
fn saved_bodies_give_their_samples() {
    assert_eq!(lines_at(tsdb_fixture("remote/read.bin")), lines_at(tsdb_fixture("remote/read.jsonl.gz")));
    let expected = Reader::new().read([tsdb_fixture("remote/write.jsonl.gz")]).unwrap().series;
    assert_eq!(lines_at(tsdb_fixture("remote/write-v2.bin")), sample_lines(&expected));

    // Version 1 has no start times, and nor have our blocks by default.
    let folder = tempfile::tempdir().unwrap();
    Converter::new()
        .write_blocks([tsdb_fixture("remote/write.jsonl.gz")], &Default::default(), &folder)
        .unwrap();
    assert_eq!(lines_at(tsdb_fixture("remote/write-v1.bin")), lines_at(&folder));
}

/// A Protobuf field that has a length.
fn field(tag: u8, content: &[u8]) -> Vec<u8> {
    let mut bytes = vec![(tag << 3) | 2];
    prost::encode_length_delimiter(content.len(), &mut bytes).unwrap();
    bytes.extend(content);
    bytes
}

#[test]
fn each_use_of_a_long_symbol_counts_against_the_limit() {
    let name = "x".repeat(1 << 20);
    let symbols = ["", "__name__", &name].map(|symbol| field(4, symbol.as_bytes())).concat();
    // The label of symbols 1 and 2, and a sample of 0 at time 0.
    let series = field(5, &[field(1, &[1, 2]), field(2, &[])].concat());
    let read_request = |uses: usize| {
        let request = [symbols.clone(), series.repeat(uses)].concat();
        read_with(&Reader::new(), snap::raw::Encoder::new().compress_vec(&request).unwrap())
    };
    assert_eq!(read_request(2).unwrap().series.len(), 1);
    let error = read_request(MAX_REPLY_BYTES / name.len() + 1).err();
    assert!(matches!(error, Some(Error::Limit { limit: MAX_REPLY_BYTES, .. })), "{error:?}");
}

#[test]
fn remote_read_is_cut_to_each_slice_and_a_broken_slice_is_asked_again() {
    let frames = std::fs::read(tsdb_fixture("remote/read.bin")).unwrap();
    let first_frame = 2 + 4 + (usize::from(frames[0] & 0x7f) | usize::from(frames[1]) << 7);
    let mock = serve(move |nth, _| match nth {
        0 => unfinished(&frames[..first_frame]),
        1 => reply(200, "", &frames[..frames.len() - 1]),
        2 => reply(200, "", &[&frames[..first_frame], b"an error after the first frame\n"].concat()),
        _ => reply(200, "", &frames),
    });
    let reader =
        Reader::new().needed_times_ms(FIXTURE_MS..=FIXTURE_MS + 3_600_000).header("X-Scope-OrgID", "team");
    let loaded = reader.read([format!("http://me:hunter2@{}/api/v1/read", mock.address)]).unwrap();
    assert_eq!(sample_lines(&loaded.series), lines_at(tsdb_fixture("remote/read.jsonl.gz")));
    assert_has(&loaded.notes[0], &["3 requests were repeated"]);
    assert!(!format!("{loaded:?} {reader:?}").contains("hunter2") && !format!("{reader:?}").contains("team"));
    assert_has(
        &mock.requests.lock().unwrap()[0],
        &["authorization: Basic bWU6aHVudGVyMg==", "x-scope-orgid: team"],
    );
}

#[test]
fn an_export_that_breaks_off_is_never_taken_for_a_whole_one() {
    let broken: [fn(String) -> Vec<u8>; 5] = [
        |lines| unfinished(lines.as_bytes()),
        |lines| format!("HTTP/1.1 200 X\r\nconnection: close\r\n\r\n{lines}").into_bytes(),
        |lines| reply(200, "", format!("{lines}cannot read the next block\n").as_bytes()),
        |lines| reply(200, "content-encoding: gzip\r\n", gzip(lines.as_bytes()).split_last().unwrap().1),
        |_| reply(503, "", b"busy"),
    ];
    std::thread::scope(|scope| {
        for broken in broken {
            scope.spawn(move || {
                let once = serve(move |nth, request| match nth {
                    0 => broken(export(request)),
                    _ => reply(200, "content-encoding: gzip\r\n", &gzip(export(request).as_bytes())),
                });
                assert_eq!(count_samples(&format!("http://{}/api/v1/export", once.address), 20).unwrap(), 20);
                assert_eq!(once.requests.lock().unwrap().len(), 2);

                let always = serve(move |_, request| broken(export(request)));
                let url = format!("http://{}/api/v1/export", always.address);
                let outcome = windrow(&["convert", &url, "--start=now-5m", "--end=now"], "");
                assert_eq!((outcome.status, &*outcome.out), (Some(1), ""), "{}", outcome.err);
            });
        }
    });
}

#[test]
fn slices_shrink_until_the_server_takes_them() {
    let refused = Arc::new(AtomicUsize::new(0));
    let count = Arc::clone(&refused);
    let mock = serve(move |_, request| match seconds_of(request) {
        (start, end) if end - start > 1_000 => {
            count.fetch_add(1, Ordering::Relaxed);
            reply(
                400,
                "content-encoding: gzip\r\n",
                &gzip(b"cannot select more than -search.maxSamplesPerQuery=16 samples"),
            )
        }
        _ => reply(200, "", export(request).as_bytes()),
    });
    assert_eq!(count_samples(&format!("http://{}/api/v1/export", mock.address), 600).unwrap(), 600);
    assert!(refused.load(Ordering::Relaxed) > 0);
}

#[test]
fn a_server_is_asked_only_for_what_the_plan_reads_and_gives_each_sample_once() {
    let mock = serve(|_, request| reply(200, "", export(request).as_bytes()));
    let queries = [r#"count_over_time(m[1h]) + count_over_time({__name__=~"m"}[2h])"#, "other offset 30d"];
    let plan = Plan::compile(Dialect::MetricsQl, queries).unwrap();
    let grid = Grid::new(NOON_MS, NOON_MS, 60_000).unwrap();
    let reader = Reader::new().needed_by_scans(&plan.scans(grid, Mode::Range).unwrap());
    let dataset =
        reader.open([format!("http://{}/select/0/prometheus/api/v1/export", mock.address)]).unwrap();
    assert_has(&answers(Dialect::MetricsQl, &queries, &dataset, grid).unwrap(), &[r#""180""#]);
    for request in &*mock.requests.lock().unwrap() {
        let days_ago = (NOON_MS / 1_000 - seconds_of(request).0) / 86_400;
        assert_eq!(days_ago, if request.contains("=other&") { 30 } else { 0 }, "{request}");
        assert_eq!(request.contains("=other&"), !request.contains("=~"), "{request}");
    }
}

#[test]
fn a_url_needs_a_range_and_a_known_path_and_its_credentials_are_never_shown() {
    let mock = serve(|_, _| reply(401, "", b"hunter2 and sesame are wrong"));
    let url = |path| format!("http://me:hunter2@{}{path}?token=sesame", mock.address);
    let cases = [
        (url("/api/v1/read"), "--step=1m", "--start now-6h and --end now"),
        (url("/api/v1/query"), "--time=now", "/api/v1/read for Prometheus"),
        (url("/api/v1/read").replace("http://", ""), "--time=now", "must start with http://"),
        (url("/api/v1/read").replace("http", "HTTP"), "--start=now-1m", "replied 401"),
    ];
    for (url, flag, told) in cases {
        let outcome = windrow(&["query", "m", &url, flag, "--read-header", "X-Team: a"], "");
        assert_eq!(outcome.status, Some(1));
        assert_has(&outcome.err, &[told]);
        assert!(!outcome.err.contains("hunter2") && !outcome.err.contains("sesame"), "{}", outcome.err);
    }
    let requests = mock.requests.lock().unwrap();
    assert!(requests.len() == 1 && requests[0].contains("x-team: a"));
}

#[test]
fn the_credentials_for_remote_write_go_to_no_other_host() {
    let source = serve(|_, request| reply(200, "", export(request).as_bytes()));
    let destination = serve(|_, _| reply(204, "", b""));
    let folder = tempfile::tempdir().unwrap();
    let [rules, out] = ["rules.yaml", "out"].map(|name| folder.path().join(name).display().to_string());
    std::fs::write(&rules, "groups: [{name: g, rules: [{record: r, expr: m}]}]").unwrap();
    let from = format!("http://{}/api/v1/export", source.address);
    let to = format!("--remote-write=http://{}/api/v1/write", destination.address);
    let headers = ["--remote-header=X-Key: write", "--read-header=X-Key: read"];
    let arguments = ["backfill", "--rules", &rules, "-o", &out, &from, &to, "--start=now-9m", "--end=now"];
    assert_eq!(windrow(&[&arguments[..], &headers].concat(), "").status, Some(0));
    for (mock, own, other) in
        [(source, "x-key: read", "x-key: write"), (destination, "x-key: write", "x-key: read")]
    {
        let requests = mock.requests.lock().unwrap();
        assert!(
            !requests.is_empty()
                && requests.iter().all(|request| request.contains(own) && !request.contains(other))
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn only_a_server_on_this_machine_and_behind_no_proxy_is_asked_not_to_compress() {
    let own = format!(
        "x-server-hostname: {}\r\n",
        std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap().trim()
    );
    let others =
        [own.repeat(2), format!("{own}server: nginx\r\n"), own.replace(": ", ": not-"), String::new()];
    for (headers, is_local) in others.map(|headers| (headers, false)).into_iter().chain([(own, true)]) {
        let mock = serve(move |_, request| reply(200, &headers, export(request).as_bytes()));
        let reader = Reader::new().needed_times_ms(FIXTURE_MS..=FIXTURE_MS + 86_399_000);
        let loaded = reader.read([format!("http://{}/api/v1/export", mock.address)]).unwrap();
        assert_eq!(loaded.series.sample_count(), 1_440);
        let requests = mock.requests.lock().unwrap();
        assert!(requests[0].contains("accept-encoding: gzip"));
        assert_eq!(requests[requests.len() - 1].contains("accept-encoding: identity"), is_local);
    }
}
