//! The fields of a sample, each of which is stored as its change from the sample before.

use super::bits::{BitReader, BitWriter};
use crate::error::{Damage, ensure};

/// A new window of an [`XorFloat`] is announced by five bits for its leading zeros, and six for its width.
pub(super) const WINDOW_HEADER_BITS: u32 = 11;
const MOST_LEADING_ZEROS: u32 = 31;

/// An integer that is stored as its *delta of delta*: how much its difference from the previous integer has
/// changed. That is 0 while it grows evenly.
#[derive(Clone, Copy, Default)]
pub(super) struct DoubleDelta {
    pub(super) value: i64,
    pub(super) delta: i64,
}

impl DoubleDelta {
    pub(super) fn starting_at(value: i64) -> Self {
        Self { value, delta: 0 }
    }

    /// Moves on to the next value, and returns it.
    #[inline(always)]
    pub(super) fn advance(&mut self, delta_of_delta: i64) -> i64 {
        self.delta = self.delta.wrapping_add(delta_of_delta);
        self.value = self.value.wrapping_add(self.delta);
        self.value
    }

    /// Moves on to `value`, and returns the delta of delta that leads there.
    #[inline]
    pub(super) fn advance_to(&mut self, value: i64) -> i64 {
        let delta_of_delta = value.wrapping_sub(self.value).wrapping_sub(self.delta);
        self.advance(delta_of_delta);
        delta_of_delta
    }
}

/// A float that is stored as the bits in which it differs from the one before.
///
/// The differing bits lie in a *window*, which later values use again for as long as they fit in it.
///
/// ```text
/// before   0100000001011001 0000 0000…
/// now      0100000001011001 0110 0000…
/// XOR      ^ leading zeros  ^^^^ the window
/// ```
#[derive(Clone, Copy)]
pub(super) struct XorFloat {
    pub(super) bits: u64,
    pub(super) leading_zeros: u32,
    /// The number of bits in the window, or 0 until a window has been set.
    pub(super) width: u32,
    /// The mask of the window's bits.
    pub(super) mask: u64,
}

impl XorFloat {
    pub(super) fn starting_at(bits: u64) -> Self {
        Self { bits, leading_zeros: 0, width: 0, mask: 0 }
    }

    /// Reads `0` for no change, `10` and a change in the window, or `11` and a change in a new one.
    #[inline(always)]
    pub(super) fn read(&mut self, stream: &mut BitReader<'_>) -> Result<u64, Damage> {
        match stream.ones(2) {
            0 => {}
            1 => self.read_in_window(stream)?,
            _ => self.read_in_new_window(stream)?,
        }
        Ok(self.bits)
    }

    #[inline(always)]
    pub(super) fn read_in_window(&mut self, stream: &mut BitReader<'_>) -> Result<(), Damage> {
        ensure(self.width > 0, "a value uses a window of bits before one is set")?;
        self.bits ^= (stream.peek() >> self.leading_zeros) & self.mask;
        stream.skip(self.width);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn read_in_new_window(&mut self, stream: &mut BitReader<'_>) -> Result<(), Damage> {
        self.set_window_from(stream.take(WINDOW_HEADER_BITS) as u32)?;
        self.read_in_window(stream)
    }

    /// Sets the window that a `header` gives: five bits for its leading zeros, and six for its width.
    #[inline(always)]
    pub(super) fn set_window_from(&mut self, header: u32) -> Result<(), Damage> {
        let leading_zeros = header >> 6;
        // Six bits cannot spell 64, so 0 stands for it.
        let width = (header + 63) % 64 + 1;
        ensure(leading_zeros + width <= 64, "a value has more than 64 bits")?;
        self.set_window(leading_zeros, width);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn set_window(&mut self, leading_zeros: u32, width: u32) {
        self.leading_zeros = leading_zeros;
        self.width = width;
        self.mask = u64::MAX.unbounded_shl(64 - width) >> leading_zeros;
    }

    /// Writes what [`read`](Self::read) reads.
    #[inline]
    pub(super) fn write(&mut self, bits: u64, stream: &mut BitWriter) {
        stream.put(u64::from(bits != self.bits), 1);
        if bits != self.bits {
            self.write_change(bits, stream);
        }
    }

    /// Writes `0` and a change in the window, or `1` and a change in a new one.
    #[inline]
    pub(super) fn write_change(&mut self, bits: u64, stream: &mut BitWriter) {
        if self.fits_window(bits) {
            stream.put(0, 1);
            self.write_in_window(bits, stream);
        } else {
            stream.put(1, 1);
            self.write_in_new_window(bits, stream);
        }
    }

    #[inline]
    pub(super) fn fits_window(&self, bits: u64) -> bool {
        (bits ^ self.bits) & !self.mask == 0
    }

    #[inline]
    pub(super) fn write_in_window(&mut self, bits: u64, stream: &mut BitWriter) {
        stream.put((bits ^ self.bits) >> (64 - self.leading_zeros - self.width), self.width);
        self.bits = bits;
    }

    pub(super) fn write_in_new_window(&mut self, bits: u64, stream: &mut BitWriter) {
        let change = bits ^ self.bits;
        let leading_zeros = change.leading_zeros().min(MOST_LEADING_ZEROS);
        self.set_window(leading_zeros, 64 - leading_zeros - change.trailing_zeros());
        stream.put(u64::from(leading_zeros << 6 | (self.width % 64)), WINDOW_HEADER_BITS);
        self.write_in_window(bits, stream);
    }
}

/// The start times of a chunk, which follow each sample's other fields.
///
/// A byte in the chunk's header says whether the first sample has one, and from which sample on they
/// change. Those samples store how far their start lies before the previous sample, as a change.
pub(super) struct StartTimes {
    header: u8,
    start: i64,
    /// How far the last start that was stored lay before its previous sample.
    distance: i64,
    previous_time: i64,
}

impl StartTimes {
    const FIRST_HAS_START: u8 = 0x80;

    /// `header` is 0 for a chunk without start times.
    pub(super) fn new(header: u8) -> Self {
        Self { header, start: 0, distance: 0, previous_time: 0 }
    }

    /// The header for the `starts` of at most 127 samples.
    pub(super) fn header_of(mut starts: impl Iterator<Item = i64>) -> u8 {
        let first = starts.next().unwrap_or(0);
        let first_change = starts.position(|start| start != first).map_or(0, |nth| nth as u8 + 1);
        if first == 0 { first_change } else { first_change | Self::FIRST_HAS_START }
    }

    fn changes_at(&self, nth: usize) -> bool {
        let first_change = usize::from(self.header & !Self::FIRST_HAS_START);
        first_change != 0 && nth >= first_change
    }

    /// The start time of the `nth` sample, which lies at `time`.
    #[inline]
    pub(super) fn read(&mut self, nth: usize, time: i64, stream: &mut BitReader<'_>) -> Result<i64, Damage> {
        if nth == 0 && self.header & Self::FIRST_HAS_START != 0 {
            self.start = time.wrapping_sub(stream.signed_varint()?);
        } else if self.changes_at(nth) {
            self.distance = self.distance.wrapping_add(stream.variable_signed());
            self.start = self.previous_time.wrapping_sub(self.distance);
        }
        self.previous_time = time;
        Ok(self.start)
    }

    pub(super) fn write(&mut self, nth: usize, time: i64, start: i64, stream: &mut BitWriter) {
        if nth == 0 && self.header & Self::FIRST_HAS_START != 0 {
            stream.put_signed_varint(time.wrapping_sub(start));
        } else if self.changes_at(nth) {
            let distance = self.previous_time.wrapping_sub(start);
            stream.put_variable_signed(distance.wrapping_sub(self.distance));
            self.distance = distance;
        }
        self.previous_time = time;
    }
}
