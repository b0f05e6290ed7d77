//! What the index holds about one series, and the constants of the file.

use std::ops::RangeInclusive;

use crate::bytes::{FieldReader, FieldWriter};
use crate::error::Damage;

/// The first bytes of an index, of which the last is its version.
pub(super) const MAGIC: [u8; 5] = [0xba, 0xaa, 0xd7, 0x00, 2];

/// The file ends with its *TOC*, or table of contents: six offsets and their checksum.
pub(super) const TOC_BYTES: usize = 6 * 8 + 4;

/// An entry starts at a multiple of this, so that 32 bits can tell its offset in a large file.
pub(super) const ENTRY_ALIGNMENT: usize = 16;

/// A series in one block. Ids ascend in the order of the series' labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SeriesId(pub(crate) u32);

impl SeriesId {
    pub(crate) fn offset(self) -> usize {
        (self.0 as usize).saturating_mul(ENTRY_ALIGNMENT)
    }
}

/// When a chunk has samples, and where it is.
#[derive(Clone, Debug)]
pub(crate) struct ChunkLocation {
    pub(crate) first: i64,
    pub(crate) last: i64,
    /// Its [`segment`](Self::segment) in the upper 32 bits, and its [`offset`](Self::offset) in the lower.
    reference: u64,
}

impl ChunkLocation {
    pub(crate) fn new(times: RangeInclusive<i64>, segment: usize, offset: usize) -> Self {
        Self { first: *times.start(), last: *times.end(), reference: (segment as u64) << 32 | offset as u64 }
    }

    pub(crate) fn times(&self) -> RangeInclusive<i64> {
        self.first..=self.last
    }

    /// The number of its segment file, from 0.
    #[inline]
    pub(crate) fn segment(&self) -> usize {
        (self.reference >> 32) as usize
    }

    /// Where it starts in its segment.
    #[inline]
    pub(crate) fn offset(&self) -> usize {
        self.reference as u32 as usize
    }

    /// Reads a location. Each but a series' first is stored as its distance from the `previous` one.
    #[inline(always)]
    pub(super) fn read(fields: &mut FieldReader<'_>, previous: Option<&Self>) -> Result<Self, Damage> {
        const OVERFLOW: Damage = "the times of a chunk overflow";
        let first = match previous {
            None => fields.signed_varint()?,
            Some(previous) => previous.last.checked_add_unsigned(fields.varint()?).ok_or(OVERFLOW)?,
        };
        let last = first.checked_add_unsigned(fields.varint()?).ok_or(OVERFLOW)?;
        let reference = match previous {
            None => fields.varint()?,
            Some(previous) => previous.reference.wrapping_add_signed(fields.signed_varint()?),
        };
        Ok(Self { first, last, reference })
    }

    pub(super) fn write(&self, out: &mut Vec<u8>, previous: Option<&Self>) {
        match previous {
            None => out.put_signed_varint(self.first),
            Some(previous) => out.put_varint(self.first.abs_diff(previous.last)),
        }
        out.put_varint(self.last.abs_diff(self.first));
        match previous {
            None => out.put_varint(self.reference),
            Some(previous) => out.put_signed_varint(self.reference.wrapping_sub(previous.reference) as i64),
        }
    }
}
