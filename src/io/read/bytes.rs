//! Getting a file's content as one buffer, unpacked.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufWriter, Read};
use std::path::Path;

use arrow_buffer::Buffer;
use tempfile::{SpooledData, SpooledTempFile};

use super::mapping::{FileContent, Pager, map};
use crate::limits::{MAX_UNPACK_RATIO, MAX_UNPACKED_BYTES};

/// Smaller files are read, since a process may hold only some 65,000 mappings.
const LEAST_MAPPED_BYTES: u64 = 1 << 16;

/// More than this goes to a temporary file, whose pages the system can evict.
const MOST_SPOOLED_IN_MEMORY: usize = 16 << 20;

const SPOOL_BUFFER_BYTES: usize = 1 << 16;

/// The magic number of a compression has at most this many bytes.
const MAGIC_BYTES: u64 = 4;

/// Up to here, a file may unpack to any multiple of its size.
const ALWAYS_UNPACKED_BYTES: u64 = 256 << 20;

/// What undoing a compression or an encoding gave.
pub(super) struct Unpacked {
    /// Such as `gzip` or `UTF-16`.
    pub(super) format: &'static str,
    pub(super) content: io::Result<FileContent>,
}

pub(super) enum Opened {
    Stored(FileContent),
    /// A pipe is unpacked as it comes, since it may have no end.
    Unpacked(Unpacked),
}

/// The content of a file, or of standard input. A file that `may_change` is copied.
pub(super) fn open(path: Option<&Path>, may_change: bool) -> io::Result<Opened> {
    let Some(path) = path else {
        return open_pipe(io::stdin().lock());
    };
    let file = File::open(path)?;
    match file.metadata()? {
        metadata if !metadata.is_file() => open_pipe(file),
        metadata if may_change || metadata.len() < LEAST_MAPPED_BYTES => spool(file).map(Opened::Stored),
        _ => map(&file).map(Opened::Stored),
    }
}

fn open_pipe(mut pipe: impl Read) -> io::Result<Opened> {
    let mut start = Vec::new();
    pipe.by_ref().take(MAGIC_BYTES).read_to_end(&mut start)?;
    let mut whole = start.as_slice().chain(pipe);
    match unpack(&start, &mut whole) {
        Some(unpacked) => Ok(Opened::Unpacked(unpacked)),
        None => spool(whole).map(Opened::Stored),
    }
}

/// Unpacks `input`, if the bytes at its `start` say that it is compressed.
pub(super) fn unpack(start: &[u8], input: impl Read) -> Option<Unpacked> {
    let packed = Cell::new(0);
    let input = CountingReader::new(input, |total| {
        packed.set(total);
        Ok(())
    });
    let spool_within_ratio = |unpacked: &mut dyn Read| {
        spool(CountingReader::new(unpacked, |total| {
            if total <= ALWAYS_UNPACKED_BYTES + MAX_UNPACK_RATIO * packed.get() {
                return Ok(());
            }
            let reason = format!(
                "it grows more than {MAX_UNPACK_RATIO} times, the limit; unpack it first if that is meant"
            );
            Err(io::Error::new(io::ErrorKind::FileTooLarge, reason))
        }))
    };
    match start {
        [0x1f, 0x8b, ..] => {
            let content = spool_within_ratio(&mut flate2::read::MultiGzDecoder::new(input));
            Some(Unpacked { format: "gzip", content })
        }
        // The second is a skippable frame, with which parallel compressors start.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            let content = zstd::Decoder::new(input).and_then(|mut decoder| spool_within_ratio(&mut decoder));
            Some(Unpacked { format: "zstd", content })
        }
        _ => None,
    }
}

/// Shows `check` how many bytes `inner` has given so far, after every read.
struct CountingReader<R, F> {
    inner: R,
    total: u64,
    check: F,
}

impl<R: Read, F: Fn(u64) -> io::Result<()>> CountingReader<R, F> {
    fn new(inner: R, check: F) -> Self {
        Self { inner, total: 0, check }
    }
}

impl<R: Read, F: Fn(u64) -> io::Result<()>> Read for CountingReader<R, F> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = self.inner.read(out)?;
        self.total += len as u64;
        (self.check)(self.total)?;
        Ok(len)
    }
}

/// What `bytes` are, if that is a well-known format that holds no series as it is.
pub(super) fn foreign_format(bytes: &[u8]) -> Option<&'static str> {
    // Where a magic number stands, the number, and what to tell the user.
    const KNOWN: [(usize, &[u8], &str); 7] = [
        (0, b"PK\x03\x04", "a zip archive or a workbook; unpack it, or save it as CSV"),
        (0, b"\xd0\xcf\x11\xe0", "a workbook; save it as CSV"),
        (0, b"\xfd7zXZ", "compressed with xz; unpack it first"),
        (4, b"1AY&SY", "compressed with bzip2; unpack it first"),
        (0, b"\x1f\x8b", "compressed twice; unpack it first"),
        (
            0,
            b"\xba\xaa\xd7\x00",
            "the index of a Prometheus block; give the folder that holds it and its meta.json",
        ),
        (257, b"ustar\0", "a tar archive; unpack it first"),
    ];
    let is_at = |offset: usize, magic: &[u8]| bytes.get(offset..).is_some_and(|rest| rest.starts_with(magic));
    KNOWN.iter().find(|(offset, magic, _)| is_at(*offset, magic)).map(|&(_, _, what)| what)
}

/// Copies all that `input` gives: to memory, or to a mapped temporary file if it is large.
pub(super) fn spool(input: impl Read) -> io::Result<FileContent> {
    let mut spooled =
        BufWriter::with_capacity(SPOOL_BUFFER_BYTES, SpooledTempFile::new(MOST_SPOOLED_IN_MEMORY));
    if io::copy(&mut input.take(MAX_UNPACKED_BYTES + 1), &mut spooled)? > MAX_UNPACKED_BYTES {
        let reason = format!("it has more than {} GiB, the limit for a stream", MAX_UNPACKED_BYTES >> 30);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, reason));
    }
    match spooled.into_inner()?.into_inner() {
        SpooledData::InMemory(cursor) => {
            Ok(FileContent { bytes: Buffer::from_vec(cursor.into_inner()), pager: Pager::default() })
        }
        SpooledData::OnDisk(file) => map(&file),
    }
}
