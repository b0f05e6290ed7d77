//! Remote write, against a server that replies from a script.

use std::io::Read;
use std::process::Stdio;
use std::time::Duration;

use windrow::backfill::RemoteWrite;
use windrow::kernels::STALE_MARKER;

use crate::receiver::serve;
use crate::support::*;

fn site() -> Site {
    Site::new(&Data::from([minutely("m", 0..100)]))
}

/// One chunk, which takes two requests. The second has the marker.
fn job(url: &str) -> windrow::backfill::Backfill {
    let remote = RemoteWrite::new(url).unwrap().retries(2, Duration::from_millis(1));
    backfill(&group(&[("x", "m < 40")]), 0, 59).chunk_ms(HOUR).remote_write(remote)
}

#[test]
fn busy_servers_are_asked_again_and_markers_are_sent() {
    let (url, server) = serve(&[(503, ""), (429, ""), (204, ""), (200, "")]);
    let site = site();
    site.try_run(&job(&url), "out").unwrap();
    let requests = server.join().unwrap();
    assert!(requests[0] == requests[1] && requests[1] == requests[2]);
    let has_marker = |body: &[u8]| body.windows(8).any(|bytes| bytes == STALE_MARKER.to_le_bytes());
    assert!(!has_marker(&requests[2].body) && has_marker(&requests[3].body));
    let head = &requests[0].head;
    assert!(
        head.starts_with("POST /write?token=sesame ")
            && head.contains("authorization: Basic bWU6aHVudGVyQDI=")
    );
    assert!(files(&site.path("out")).keys().eq(["2023-11-15T000000Z.arrow", "_manifest"]));
}

#[test]
fn after_an_outage_the_next_run_sends_the_rest() {
    let (url, server) = serve(&[(204, ""), (0, ""), (503, ""), (503, ""), (400, "out of order sample")]);
    let site = site();
    assert!(site.try_run(&job(&url), "out").unwrap_err().to_string().contains("replied 503"));
    let summary = site.try_run(&job(&url), "out").unwrap();
    assert_eq!((summary.resumed_chunks, summary.doubtful_requests), (0, 1));
    let requests = server.join().unwrap();
    assert!(requests[4] == requests[1] && requests[1] != requests[0]);
    assert_eq!(site.try_run(&job(&url), "out").unwrap().resumed_chunks, 1);
}

#[test]
fn proxies_are_chosen_as_curl_chooses_them() {
    let ignored = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY"].map(|name| (name, "", false));
    let used =
        [("http_proxy", "", true), ("ALL_PROXY", "example.org", true), ("all_proxy", "127.0.0.0/8", false)];
    for (name, exempt, is_used) in ignored.into_iter().chain(used) {
        let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, server) = serve(if is_used { &[] } else { &[(204, "")] });
        let site = Site::new(&Data::from([minutely("m", 0..10)]));
        let mut command = site.command(&group(&[("x", "m")]), &format!("-o out --remote-write {url}"));
        command
            .env_clear()
            .env(name, format!("http://{}", proxy.local_addr().unwrap()))
            .env("NO_PROXY", exempt);
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        if is_used {
            let mut method = [0; 7];
            proxy.accept().unwrap().0.read_exact(&mut method).unwrap();
            child.kill().unwrap();
            assert_eq!(&method, b"CONNECT");
        }
        assert_eq!(child.wait().unwrap().success(), !is_used, "{name}");
        assert_eq!(server.join().unwrap().len(), usize::from(!is_used));
    }
}

#[test]
fn credentials_are_never_printed_or_stored() {
    let (url, server) = serve(&[(401, "bad hunter@2, sesame, bWU6aHVudGVyQDI= and t0ken")]);
    let site = site();
    let mut printed = format!("{:?}", RemoteWrite::new(&url));
    for url in [url, "me:hunter@2".to_owned(), "http://me:hunter/2@127.0.0.1/".to_owned()] {
        let mut command = site.command(&group(&[("x", "m")]), &format!("-o out --remote-write {url}"));
        command.env("WINDROW_REMOTE_HEADER", "X-Key: t0ken").args(["--remote-header", "X-Scope-OrgID: a"]);
        let (status, text) = finish(command);
        assert_eq!(status, Some(1));
        printed += &text;
    }
    let headers = server.join().unwrap().remove(0).head;
    assert!(
        headers.contains("x-key: t0ken") && headers.contains("x-scope-orgid: a") && printed.contains("401")
    );
    printed += &std::fs::read_to_string(site.path("out/_manifest")).unwrap();
    assert!(
        !["hunter", "sesame", "bWU6", "t0ken"].iter().any(|secret| printed.contains(secret)),
        "{printed}"
    );
}

#[test]
fn written_chunks_are_sent_once_to_each_tenant() {
    let (url, server) = serve(&[(204, ""); 6]);
    let site = site();
    let plain = backfill(&group(&[("x", "m < 40")]), 0, 59).chunk_ms(HOUR);
    site.run(&plain, "out");
    for (tenant, token, resumed) in [("a", "old", 0), ("a", "new", 1), ("b", "new", 0), ("a", "new", 1)] {
        let remote = RemoteWrite::new(&url).unwrap().header("X-Scope-OrgID", tenant).unwrap();
        let job = plain.clone().remote_write(remote.header("X-Key", token).unwrap());
        assert_eq!(site.try_run(&job, "out").unwrap().resumed_chunks, resumed);
    }
    let other_user = RemoteWrite::new(&url.replace("//me:", "//you:")).unwrap().header("X-Scope-OrgID", "a");
    assert_eq!(site.try_run(&plain.remote_write(other_user.unwrap()), "out").unwrap().resumed_chunks, 0);
    assert!(server.join().unwrap()[2].head.contains("x-scope-orgid: b"));
}

#[test]
fn what_another_job_had_sent_does_not_count() {
    let (url, server) = serve(&[(204, ""), (400, "no"), (204, ""), (204, "")]);
    let site = site();
    site.try_run(&job(&url), "out").unwrap_err();
    // A kill leaves the progress in a hidden file, and `rm out/*` does not remove that.
    let manifest = std::fs::read_to_string(site.path("out/_manifest")).unwrap();
    let chunk: serde_json::Value = serde_json::from_str(manifest.lines().last().unwrap()).unwrap();
    let progress = chunk["unsent"][0]["progress"].to_string();
    std::fs::write(site.path("out/.2023-11-15T000000Z.arrow.sent"), progress).unwrap();
    for name in ["_manifest", "2023-11-15T000000Z.arrow"] {
        std::fs::remove_file(site.path("out").join(name)).unwrap();
    }
    let other = backfill(&group(&[("y", "m < 40")]), 0, 59).chunk_ms(HOUR);
    site.try_run(&other.remote_write(RemoteWrite::new(&url).unwrap()), "out").unwrap();
    let requests = server.join().unwrap();
    assert_eq!(
        [requests[2].body.len(), requests[3].body.len()],
        [requests[0].body.len(), requests[1].body.len()]
    );
}

#[test]
fn a_short_secret_is_struck_without_garbling_the_reply() {
    let (url, _server) = serve(&[(401, "sample at 1700 is not for key 0")]);
    let remote = RemoteWrite::new(&url).unwrap().header("X-Key", "0").unwrap();
    let error = site().try_run(&job(&url).remote_write(remote), "out").unwrap_err();
    assert!(error.to_string().ends_with("sample at 1700 is not for key …"), "{error}");
}
