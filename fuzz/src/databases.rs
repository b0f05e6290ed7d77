//! Prometheus's blocks, log and remote-read bodies. Under cargo-fuzz, their checksums always match.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use windrow::io::{Converter, Format, Reader};
use windrow::{Matcher, ScanRequest, Source};
use windrow_tsdb::{Chunk, Value};

use crate::files::{file, path};

const BLOCK: &str = "../tests/fixtures/tsdb/tombstones/data/01MARSD6N3XTG0Y8KPYYB6YE0X";

/// Reads all samples, and writes them.
fn read_all(input: &Path) {
    let _ = Converter::new()
        .lossless(true)
        .write([input], Format::JsonLines, &mut Vec::new())
        .map_err(|error| error.to_string());
}

/// An index, beside the other files of a real block.
pub fn index(data: &[u8]) {
    read_block_with("index", data);
}

/// One of a block's other files, which its first bytes tell apart.
pub fn block_file(data: &[u8]) {
    let name = match data {
        [b'{', ..] => "meta.json",
        [0x01, 0x30, ..] => "tombstones",
        _ => "chunks/000001",
    };
    read_block_with(name, data);
}

/// Reads a real block in which the file called `replaced` holds `data`.
fn read_block_with(replaced: &str, data: &[u8]) {
    const FILES: [&str; 4] = ["meta.json", "index", "tombstones", "chunks/000001"];
    static REAL_CONTENTS: LazyLock<[Vec<u8>; 4]> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(BLOCK);
        FILES.map(|name| fs::read(folder.join(name)).unwrap())
    });
    let block = path("block");
    fs::create_dir_all(block.join("chunks")).unwrap();
    for (name, real) in FILES.into_iter().zip(&*REAL_CONTENTS) {
        fs::write(block.join(name), if name == replaced { data } else { real }).unwrap();
    }
    read_all(&block);
    if let Ok(dataset) = Reader::new().open([&block]) {
        let matchers =
            [Matcher::metric("latency"), Matcher::not_equal("kind", "float"), Matcher::not_equal("kind", "")];
        let _ = dataset.span_ms();
        let _ = dataset.scan(&ScanRequest::new(&matchers, 0..=i64::MAX)).map(Iterator::count);
    }
}

/// The data of a chunk, in each of the encodings. Reading it alone, and beside another, must agree.
pub fn chunk(data: &[u8]) {
    for encoding in 1..=6 {
        let Ok(chunk) = Chunk::new(encoding, data, Path::new("chunk"), 0) else { continue };
        let mut samples = Vec::new();
        let read = chunk.read(|sample| {
            samples.push((
                sample.time,
                if let Value::Float(value) = sample.value { value.to_bits() } else { 0 },
            ));
            Ok(())
        });
        assert!(samples.is_sorted_by_key(|sample| sample.0));
        assert!(read.is_err() || samples.len() == chunk.sample_count());
        let mut times = Vec::new();
        let mut values = Vec::new();
        if Chunk::read_floats(&[chunk.clone(), chunk], &mut times, &mut values).is_ok() {
            assert!(times.into_iter().zip(values.into_iter().map(f64::to_bits)).eq(samples.repeat(2)));
        }
    }
}

/// A segment, as the log of samples that came in order and as that of late ones.
pub fn log(data: &[u8]) {
    for folder in ["wal", "wbl"] {
        fs::create_dir_all(path("data").join(folder)).unwrap();
        fs::write(path("data").join(folder).join("00000000"), data).unwrap();
    }
    read_all(&path("data"));
}

/// A streamed reply, the message of one frame, and the message of a request of remote write.
pub fn remote_read(data: &[u8]) {
    // A first frame with an empty series makes the reader take the rest for frames too.
    let first = frame(&[0x0a, 0]);
    let request = snap::raw::Encoder::new().compress_vec(data).unwrap();
    for body in [[&first, data].concat(), [first, frame(&data[..data.len().min(0x3fff)])].concat(), request] {
        read_all(&file(&body)[0]);
    }
}

/// The frame of a message whose length fits in 14 bits.
fn frame(message: &[u8]) -> Vec<u8> {
    let len = [message.len() as u8 | 0x80, (message.len() >> 7) as u8];
    [&len[..], &crc32c::crc32c(message).to_be_bytes(), message].concat()
}
