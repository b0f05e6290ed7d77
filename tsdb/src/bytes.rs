//! The byte-aligned fields that all files use. Fixed-size numbers are big-endian.

use crc32c::crc32c;

use crate::error::{Damage, ensure};

pub(crate) const CUT_SHORT: Damage = "it is cut short";
pub(crate) const WRONG_CHECKSUM: Damage = "its checksum does not match";

const MAX_VARINT_BYTES: u32 = 10;

/// Takes fields from the front of some bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FieldReader<'a> {
    pub(crate) rest: &'a [u8],
}

impl<'a> FieldReader<'a> {
    /// The fields from `offset` on. There are none if that is past the end.
    #[inline]
    pub(crate) fn at(bytes: &'a [u8], offset: usize) -> Self {
        Self { rest: bytes.get(offset..).unwrap_or_default() }
    }

    /// The offset of the next field in `whole`, of which these fields are a part.
    pub(crate) fn offset_in(&self, whole: &[u8]) -> usize {
        self.rest.as_ptr().addr() - whole.as_ptr().addr()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    #[inline]
    pub(crate) fn bytes(&mut self, len: usize) -> Result<&'a [u8], Damage> {
        self.rest.split_off(..len).ok_or(CUT_SHORT)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Damage> {
        let (first, rest) = self.rest.split_first_chunk().ok_or(CUT_SHORT)?;
        self.rest = rest;
        Ok(*first)
    }

    #[inline]
    pub(crate) fn u8(&mut self) -> Result<u8, Damage> {
        self.array().map(u8::from_be_bytes)
    }

    pub(crate) fn u16(&mut self) -> Result<u16, Damage> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub(crate) fn u32(&mut self) -> Result<u32, Damage> {
        self.array().map(u32::from_be_bytes)
    }

    #[inline]
    pub(crate) fn u64(&mut self) -> Result<u64, Damage> {
        self.array().map(u64::from_be_bytes)
    }

    #[inline]
    pub(crate) fn f64(&mut self) -> Result<f64, Damage> {
        self.u64().map(f64::from_bits)
    }

    #[inline]
    pub(crate) fn varint(&mut self) -> Result<u64, Damage> {
        read_varint(|| self.u8())
    }

    #[inline]
    pub(crate) fn signed_varint(&mut self) -> Result<i64, Damage> {
        self.varint().map(from_zigzag)
    }

    /// The length of a list whose items follow. Each takes a byte at least, so damage cannot claim much
    /// memory.
    #[inline(always)]
    pub(crate) fn count(&mut self) -> Result<usize, Damage> {
        let count = self.varint()?;
        ensure(count <= self.rest.len() as u64, CUT_SHORT)?;
        Ok(count as usize)
    }

    /// Takes a length, and then that many bytes.
    #[inline]
    pub(crate) fn counted_bytes(&mut self) -> Result<&'a [u8], Damage> {
        let len = self.count()?;
        self.bytes(len)
    }

    #[inline]
    pub(crate) fn text(&mut self) -> Result<&'a str, Damage> {
        self.counted_bytes().and_then(text_of)
    }

    /// The fields in the next `len` bytes, if the checksum after them matches.
    #[inline]
    pub(crate) fn checked(&mut self, len: usize) -> Result<Self, Damage> {
        let rest = self.bytes(len)?;
        let checksum = self.u32()?;
        ensure(is_intact(rest, checksum), WRONG_CHECKSUM)?;
        Ok(Self { rest })
    }

    /// The content of a *frame*: a length in four bytes, that many bytes, and their checksum.
    pub(crate) fn frame(&mut self) -> Result<Self, Damage> {
        let len = self.u32()?;
        self.checked(len as usize)
    }
}

/// Whether `bytes` have this `checksum`. Always true under fuzzing, since a fuzzer cannot guess a checksum
/// and would never reach what lies behind one.
#[inline]
pub(crate) fn is_intact(bytes: &[u8], checksum: u32) -> bool {
    cfg!(fuzzing) || crc32c(bytes) == checksum
}

#[inline]
pub(crate) fn text_of(bytes: &[u8]) -> Result<&str, Damage> {
    str::from_utf8(bytes).map_err(|_| "a label is not UTF-8")
}

/// Reads a *varint*: a number that has seven bits in each byte, the lowest first.
#[inline(always)]
pub(crate) fn read_varint(mut next_byte: impl FnMut() -> Result<u8, Damage>) -> Result<u64, Damage> {
    let mut number = 0;
    for nth in 0..MAX_VARINT_BYTES {
        let byte = next_byte()?;
        number |= u64::from(byte & 0x7f) << (7 * nth);
        if byte < 0x80 {
            return Ok(number);
        }
    }
    Err("a number has more than 64 bits")
}

pub(crate) fn write_varint(mut number: u64, mut write_byte: impl FnMut(u8)) {
    while number >= 0x80 {
        write_byte(number as u8 | 0x80);
        number >>= 7;
    }
    write_byte(number as u8);
}

/// Signed numbers are stored in the order 0, −1, 1, −2, 2, …
#[inline]
pub(crate) fn from_zigzag(number: u64) -> i64 {
    (number >> 1) as i64 ^ -((number & 1) as i64)
}

pub(crate) fn to_zigzag(number: i64) -> u64 {
    ((number << 1) ^ (number >> 63)) as u64
}

/// Writes the fields that [`FieldReader`] reads.
pub(crate) trait FieldWriter {
    fn put_varint(&mut self, number: u64);
    fn put_signed_varint(&mut self, number: i64);
    fn put_text(&mut self, text: &str);
    fn put_u32(&mut self, number: u32);
    /// Adds `content` and its checksum.
    fn put_checked(&mut self, content: &[u8]);
}

impl FieldWriter for Vec<u8> {
    fn put_varint(&mut self, number: u64) {
        write_varint(number, |byte| self.push(byte));
    }

    fn put_signed_varint(&mut self, number: i64) {
        self.put_varint(to_zigzag(number));
    }

    fn put_text(&mut self, text: &str) {
        self.put_varint(text.len() as u64);
        self.extend_from_slice(text.as_bytes());
    }

    fn put_u32(&mut self, number: u32) {
        self.extend_from_slice(&number.to_be_bytes());
    }

    fn put_checked(&mut self, content: &[u8]) {
        self.extend_from_slice(content);
        self.put_u32(crc32c(content));
    }
}
