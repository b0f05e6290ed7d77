//! The six encodings, and the header that each opens with.

use super::histogram::GAUGE_HEADER;
use crate::bytes::FieldReader;
use crate::error::Damage;

/// The code that precedes a chunk's data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    Xor = 1,
    IntegerHistograms = 2,
    FloatHistograms = 3,
    Xor2 = 4,
    IntegerHistogramsWithStarts = 5,
    FloatHistogramsWithStarts = 6,
}

/// What the first bytes of a chunk say.
#[derive(Clone, Copy, Debug)]
pub(super) struct ChunkHeader {
    pub(super) encoding: Encoding,
    pub(super) samples: usize,
    pub(super) is_gauge: bool,
    /// The byte that describes the start times, for `StartTimes::new`. It is 0 if there are none.
    pub(super) starts: u8,
    /// How many bytes precede the bit stream.
    pub(super) len: usize,
}

impl ChunkHeader {
    #[inline]
    pub(super) fn read(code: u8, data: &[u8]) -> Result<Self, Damage> {
        let encoding = match code {
            1 => Encoding::Xor,
            2 => Encoding::IntegerHistograms,
            3 => Encoding::FloatHistograms,
            4 => Encoding::Xor2,
            5 => Encoding::IntegerHistogramsWithStarts,
            6 => Encoding::FloatHistogramsWithStarts,
            _ => return Err("the chunk has an unknown encoding"),
        };
        let mut fields = FieldReader { rest: data };
        let count = fields.u16()?;
        let mut samples = count;
        let mut reset_header = 0;
        let mut starts = 0;
        match encoding {
            Encoding::Xor => {}
            Encoding::Xor2 => starts = fields.u8()?,
            Encoding::IntegerHistograms | Encoding::FloatHistograms => reset_header = fields.u8()?,
            Encoding::IntegerHistogramsWithStarts | Encoding::FloatHistogramsWithStarts => {
                // Here the top two bits of the count are the reset header.
                samples = count & 0x3fff;
                reset_header = data[0];
                starts = fields.u8()?;
            }
        }
        let is_gauge = reset_header & GAUGE_HEADER == GAUGE_HEADER;
        Ok(Self { encoding, samples: samples.into(), is_gauge, starts, len: fields.offset_in(data) })
    }
}
