//! As much of S3 as reading a folder needs, on loopback.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tiny_http::{Header, Request, Response, Server};

/// Serves the files of one folder as `s3://bucket/m/`.
pub struct ObjectStore {
    server: Arc<Server>,
    /// The ranges of bytes that have been asked for.
    pub reads: Arc<Mutex<Vec<String>>>,
}

impl ObjectStore {
    pub const LOCATION: &str = "s3://bucket/m";

    pub fn start(folder: &Path) -> Self {
        let store =
            Self { server: Arc::new(Server::http((Ipv4Addr::LOCALHOST, 0)).unwrap()), reads: Arc::default() };
        let server = store.server.clone();
        let reads = store.reads.clone();
        let folder = PathBuf::from(folder);
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                let response = answer(&folder, &request, &reads);
                // A killed executor does not wait for its answer.
                let _ = request.respond(response.with_chunked_threshold(usize::MAX));
            }
        });
        store
    }

    /// What a client must `SET` to reach it. Ballista passes that on to the scheduler and the executors.
    pub fn settings(&self) -> [String; 5] {
        [
            format!("s3.endpoint = 'http://{}'", self.server.server_addr()),
            "s3.allow_http = true".to_owned(),
            "s3.region = 'here'".to_owned(),
            "s3.access_key_id = 'reader'".to_owned(),
            "s3.secret_access_key = 'secret'".to_owned(),
        ]
    }
}

impl Drop for ObjectStore {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn answer(
    folder: &Path,
    request: &Request,
    reads: &Mutex<Vec<String>>,
) -> Response<std::io::Cursor<Vec<u8>>> {
    let header = |name| {
        request.headers().iter().find(|header| header.field.equiv(name)).map(|header| header.value.as_str())
    };
    if !header("Authorization").is_some_and(|signature| signature.contains("Credential=reader/")) {
        return Response::from_data([]).with_status_code(403);
    }
    if request.url().contains("list-type=2") {
        let objects = folder.read_dir().unwrap().map(|entry| {
            let entry = entry.unwrap();
            let name = entry.file_name().into_string().unwrap();
            let size = entry.metadata().unwrap().len();
            format!("<Contents><Key>m/{name}</Key><Size>{size}</Size><LastModified>2025-01-01T00:00:00Z</LastModified></Contents>")
        });
        return Response::from_data(format!(
            "<ListBucketResult>{}</ListBucketResult>",
            objects.collect::<String>()
        ));
    }
    let Some(bytes) =
        request.url().strip_prefix("/bucket/m/").and_then(|name| std::fs::read(folder.join(name)).ok())
    else {
        return Response::from_data([]).with_status_code(404);
    };
    let Some(range) = header("Range").and_then(|range| range.strip_prefix("bytes=")) else {
        return Response::from_data(bytes);
    };
    reads.lock().unwrap().push(range.to_owned());
    let (first, last) = range.split_once('-').unwrap();
    let first = first.parse().unwrap();
    let last = last.parse::<usize>().unwrap().min(bytes.len() - 1);
    let range = Header::from_bytes("Content-Range", format!("bytes {first}-{last}/{}", bytes.len())).unwrap();
    Response::from_data(&bytes[first..=last]).with_status_code(206).with_header(range)
}
