//! From the pages of a segment to its records.
//!
//! A record is cut into fragments, none of which crosses the end of a page. Each has a header with its
//! flags, its length and its checksum.
//!
//! ```text
//! │ whole record │ first part      ‖ middle part                     ‖ last part │ padding ‖
//! ```

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crc32c::crc32c_append;

use crate::bytes::{FieldReader, WRONG_CHECKSUM, is_intact};
use crate::error::{Damage, Error, Result, ensure};

/// The most bytes that a record of the log may have, before and after it is decompressed.
pub const MAX_RECORD_BYTES: usize = 128 << 20;

const PAGE_BYTES: usize = 32 << 10;

/// A fragment opens with one byte of flags, two of length, and four of checksum.
const FRAGMENT_HEADER_BYTES: usize = 7;

const TOO_LONG: Damage = "the record is longer than the limit of 128 MiB";

// The low bits of a fragment's flags say which part of a record it is.
const KIND_MASK: u8 = 0x07;
const PADDING: u8 = 0;
const WHOLE: u8 = 1;
const FIRST: u8 = 2;
const MIDDLE: u8 = 3;
const LAST: u8 = 4;

// These flags say how the record is compressed.
const SNAPPY: u8 = 0x08;
const ZSTANDARD: u8 = 0x10;

/// A segment, as far as it had been written when it was opened.
///
/// It is read and not mapped, since a server that starts may cut a damaged segment short.
#[derive(Debug)]
pub(super) struct Segment {
    path: PathBuf,
    file: File,
    pub(super) len: u64,
}

/// Where a segment has zeros that may stand for lost samples.
pub(super) struct SuspectZeros {
    /// Pages of nothing but zeros, which a server never writes. Those of a *torn* end, where a write broke
    /// off, do not count.
    pub(super) blank_pages: usize,
    /// The last record ends in zeros and has a wrong checksum. It may be torn, but it may also be whole and
    /// damaged.
    pub(super) in_last_record: bool,
}

/// Some damage, and its offset in the segment.
#[derive(Clone, Copy)]
struct DamageAt {
    offset: usize,
    damage: Damage,
}

/// A fragment that is not padding.
struct Fragment<'a> {
    flags: u8,
    data: &'a [u8],
}

/// Why the next fragment cannot be read.
enum BadFragment {
    /// Nothing but zeros follows within the page, as after a write that did not finish.
    Torn(Damage),
    Damaged(Damage),
}

impl Segment {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(Error::io(path))?;
        let len = file.metadata().map_err(Error::io(path))?.len();
        Ok(Self { path: path.to_owned(), file, len })
    }

    /// Calls `visit` with each record. If the segment `may_be_torn`, an unfinished record at its end is
    /// ignored.
    pub(super) fn each_record(
        self,
        may_be_torn: bool,
        mut visit: impl FnMut(&[u8]) -> Result<(), Damage>,
    ) -> Result<SuspectZeros> {
        let error = |DamageAt { offset, damage }| Error::damaged(&self.path, offset, damage);
        let mut blank_pages = 0;
        let mut is_last_page_blank = false;
        let mut input = (&self.file).take(self.len);
        let mut page = Vec::new();
        let mut record = RecordAssembler::default();
        // Where a write broke off. Only zeros may follow it.
        let mut tear = None;
        for page_offset in (0..self.len as usize).step_by(PAGE_BYTES) {
            page.clear();
            input.by_ref().take(PAGE_BYTES as u64).read_to_end(&mut page).map_err(Error::io(&self.path))?;
            is_last_page_blank = is_blank(&page);
            if is_last_page_blank {
                blank_pages += 1;
            } else if let Some(tear) = tear {
                return Err(error(tear));
            } else {
                tear = read_page(&page, page_offset, &mut record, &mut visit).map_err(error)?;
            }
        }
        if tear.is_none() && record.is_open {
            tear = Some(DamageAt { offset: record.offset, damage: "the record has no end" });
        }
        match tear {
            Some(tear) if !may_be_torn => Err(error(tear)),
            _ => Ok(SuspectZeros {
                blank_pages: if may_be_torn && is_last_page_blank { 0 } else { blank_pages },
                in_last_record: tear.is_some_and(|tear| tear.damage == WRONG_CHECKSUM),
            }),
        }
    }
}

/// Adds the fragments of a `page` to `record`, and calls `visit` with each record that ends. If a write broke
/// off in the page, returns where.
fn read_page(
    page: &[u8],
    page_offset: usize,
    record: &mut RecordAssembler,
    visit: &mut impl FnMut(&[u8]) -> Result<(), Damage>,
) -> Result<Option<DamageAt>, DamageAt> {
    let mut fields = FieldReader { rest: page };
    while !is_blank(fields.rest) {
        let offset_in_page = fields.offset_in(page);
        let offset = page_offset + offset_in_page;
        let fragment = match read_fragment(&mut fields, PAGE_BYTES - offset_in_page) {
            Ok(fragment) => fragment,
            Err(BadFragment::Torn(damage)) => return Ok(Some(DamageAt { offset, damage })),
            Err(BadFragment::Damaged(damage)) => return Err(DamageAt { offset, damage }),
        };
        let record_offset = if record.is_open { record.offset } else { offset };
        if let Some(content) = record.add(offset, &fragment).map_err(|damage| DamageAt { offset, damage })? {
            visit(content).map_err(|damage| DamageAt { offset: record_offset, damage })?;
        }
    }
    Ok(None)
}

fn is_blank(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}

/// Takes a fragment from a page that has `room` for this many more bytes.
fn read_fragment<'a>(fields: &mut FieldReader<'a>, room: usize) -> Result<Fragment<'a>, BadFragment> {
    let flags = fields.u8().map_err(BadFragment::Torn)?;
    ensure(flags & KIND_MASK != PADDING, "the padding of a page is not blank")
        .map_err(BadFragment::Damaged)?;
    let len = usize::from(fields.u16().map_err(BadFragment::Torn)?);
    let checksum = fields.u32().map_err(BadFragment::Torn)?;
    ensure(FRAGMENT_HEADER_BYTES + len <= room, "the fragment crosses the end of its page")
        .map_err(BadFragment::Damaged)?;
    let is_continued = matches!(flags & KIND_MASK, FIRST | MIDDLE);
    ensure(
        !is_continued || FRAGMENT_HEADER_BYTES + len == room,
        "the record goes on, though its page is not full",
    )
    .map_err(BadFragment::Damaged)?;
    let rest_of_page = fields.rest;
    let damage = match fields.bytes(len) {
        Ok(data) if is_intact(data, checksum) => return Ok(Fragment { flags, data }),
        Ok(data) if data.last().is_some_and(|&last| last != 0) || !is_blank(fields.rest) => {
            return Err(BadFragment::Damaged(WRONG_CHECKSUM));
        }
        Ok(_) => WRONG_CHECKSUM,
        Err(cut_short) => cut_short,
    };
    // No checksum covers the length. If a length that is too great passed for a tear, the records after it
    // would be lost. So look for a shorter fragment that has this checksum.
    let mut checksum_so_far = 0;
    for &byte in rest_of_page {
        checksum_so_far = crc32c_append(checksum_so_far, &[byte]);
        if checksum_so_far == checksum {
            return Err(BadFragment::Damaged("the fragment's length is wrong"));
        }
    }
    Err(BadFragment::Torn(damage))
}

/// The record whose fragments are being joined.
#[derive(Default)]
struct RecordAssembler {
    /// Where its first fragment is in the segment.
    offset: usize,
    /// Whether its last fragment is still to come.
    is_open: bool,
    joined: Vec<u8>,
    decompressed: Vec<u8>,
}

impl RecordAssembler {
    /// Adds the fragment at `offset`, and returns the record's content if that ends it.
    fn add(&mut self, offset: usize, fragment: &Fragment<'_>) -> Result<Option<&[u8]>, Damage> {
        let kind = fragment.flags & KIND_MASK;
        match (kind, self.is_open) {
            (WHOLE | FIRST, false) => {
                self.offset = offset;
                self.joined.clear();
            }
            (MIDDLE | LAST, true) => {}
            _ => return Err("the fragment does not fit the one before it"),
        }
        self.joined.extend_from_slice(fragment.data);
        ensure(self.joined.len() <= MAX_RECORD_BYTES, TOO_LONG)?;
        self.is_open = matches!(kind, FIRST | MIDDLE);
        if self.is_open {
            return Ok(None);
        }
        if fragment.flags & (SNAPPY | ZSTANDARD) == 0 || self.joined.is_empty() {
            return Ok(Some(&self.joined));
        }
        self.decompress(fragment.flags)?;
        Ok(Some(&self.decompressed))
    }

    fn decompress(&mut self, flags: u8) -> Result<(), Damage> {
        const UNREADABLE: Damage = "the record cannot be decompressed";
        self.decompressed.clear();
        if flags & SNAPPY != 0 {
            let len = snap::raw::decompress_len(&self.joined).map_err(|_| UNREADABLE)?;
            ensure(len <= MAX_RECORD_BYTES, TOO_LONG)?;
            self.decompressed.resize(len, 0);
            snap::raw::Decoder::new()
                .decompress(&self.joined, &mut self.decompressed)
                .map_err(|_| UNREADABLE)?;
        } else {
            let decoder = zstd::Decoder::with_buffer(&self.joined[..]).map_err(|_| UNREADABLE)?;
            decoder
                .take(MAX_RECORD_BYTES as u64 + 1)
                .read_to_end(&mut self.decompressed)
                .map_err(|_| UNREADABLE)?;
        }
        ensure(self.decompressed.len() <= MAX_RECORD_BYTES, TOO_LONG)
    }
}
