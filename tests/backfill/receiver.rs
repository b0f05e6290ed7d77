//! A remote-write receiver on 127.0.0.1 that replies from a script.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::thread::JoinHandle;

/// A status and a text. Status 0 closes the connection without a reply.
pub type Reply = (u16, &'static str);

#[derive(PartialEq)]
pub struct Request {
    pub head: String,
    /// Without its compression.
    pub body: Vec<u8>,
}

/// Reads one request from `stream`, and replies to it. Each of the further `headers` has its line end.
pub fn answer(stream: impl Read + Write, headers: &str, (status, text): Reply) -> Request {
    let mut stream = BufReader::new(stream);
    let head: Vec<_> =
        stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let len = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let mut body = vec![0; len.parse().unwrap()];
    stream.read_exact(&mut body).unwrap();
    if status > 0 {
        let len = text.len();
        let reply = format!(
            "HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}content-length: {len}\r\n\r\n{text}"
        );
        stream.get_mut().write_all(reply.as_bytes()).unwrap();
    }
    Request { head: head.join("\n"), body: snap::raw::Decoder::new().decompress_vec(&body).unwrap() }
}

/// Answers one request with each reply of `script`. Gives a URL with credentials, and in the end the
/// requests.
pub fn serve(script: &[Reply]) -> (String, JoinHandle<Vec<Request>>) {
    serve_with("", script)
}

pub fn serve_with(headers: &str, script: &[Reply]) -> (String, JoinHandle<Vec<Request>>) {
    let headers = headers.to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://me:hunter%402@{}/write?token=sesame", listener.local_addr().unwrap());
    let script = script.to_vec();
    let answer_all =
        move || script.iter().map(|&reply| answer(listener.accept().unwrap().0, &headers, reply)).collect();
    (url, std::thread::spawn(answer_all))
}
