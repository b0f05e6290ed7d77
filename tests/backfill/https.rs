//! Remote write over TLS. On Linux, `SSL_CERT_FILE` replaces the authorities that the system trusts.
//!
//! `authority.pem` signed the server's certificate for 127.0.0.1, which is valid until 2120.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustls::{ServerConfig, ServerConnection, Stream, SupportedProtocolVersion};

use crate::receiver::answer;
use crate::support::*;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/tls").join(name)
}

#[allow(deprecated, reason = "the command has no other provider")]
fn server(version: &'static SupportedProtocolVersion) -> ServerConnection {
    let certificate = std::fs::read(fixture("server.der")).unwrap().into();
    let key = std::fs::read(fixture("server-key.der")).unwrap().try_into().unwrap();
    let config = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
        .with_protocol_versions(&[version])
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)
        .unwrap();
    ServerConnection::new(config.into()).unwrap()
}

/// A backfill of one request to `listener`, which trusts only `authority`.
fn backfill_to(site: &Site, listener: &TcpListener, authority: &str) -> Command {
    let flags = format!("-o out --remote-write https://{}/write", listener.local_addr().unwrap());
    let mut command = site.command(&group(&[("recorded", "m")]), &flags);
    command.env("SSL_CERT_FILE", fixture(authority)).env_remove("SSL_CERT_DIR").env("no_proxy", "*");
    command
}

#[test]
fn samples_reach_a_trusted_server() {
    for version in [&rustls::version::TLS12, &rustls::version::TLS13] {
        let site = Site::new(&Data::from([minutely("m", 0..10)]));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let command = backfill_to(&site, &listener, "authority.pem");
        let receiver = std::thread::spawn(move || {
            answer(Stream::new(&mut server(version), &mut listener.accept().unwrap().0), "", (204, ""))
        });
        assert_eq!(finish(command).0, Some(0));
        let request = receiver.join().unwrap();
        assert!(request.head.starts_with("POST /write "));
        assert!(String::from_utf8_lossy(&request.body).contains("recorded"));
    }
}

#[test]
fn a_server_of_an_unknown_authority_gets_nothing() {
    let site = Site::new(&Data::from([minutely("m", 0..10)]));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let command = backfill_to(&site, &listener, "stranger.pem");
    let handshake =
        std::thread::spawn(move || server(&rustls::version::TLS13).complete_io(&mut listener.accept()?.0));
    let (status, text) = finish(command);
    assert!(status == Some(1) && text.contains("UnknownIssuer") && !text.contains("retry"), "{text}");
    assert!(handshake.join().unwrap().is_err());
}
