//! What the decoder needs of a vector.

use std::ops::{Add, BitAnd, BitOr, BitXor, Sub};

use bytemuck::Pod;

/// `N` words of 64 bits. Only a function that is compiled for their instruction set may name such a type.
pub(super) trait WordVector<const N: usize>:
    Pod
    + Add<Output = Self>
    + Sub<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
{
    /// A choice of lanes.
    type Mask: Copy;

    fn splat(word: i64) -> Self;

    /// Shifts each lane by its own number of `bits`. A shift by 64 or more gives zero.
    fn shift_left(self, bits: Self) -> Self;

    fn shift_right(self, bits: Self) -> Self;

    /// The lanes in which it is below `other`, as signed numbers.
    fn less(self, other: Self) -> Self::Mask;

    fn any(mask: Self::Mask) -> bool;

    /// `self` in the lanes of `mask`, and zero in the others.
    fn masked(self, mask: Self::Mask) -> Self;

    /// `self` in the lanes of `mask`, and `other` in the others.
    fn blend(self, mask: Self::Mask, other: Self) -> Self;

    /// The two big-endian words at each lane's offset in its stream, unless one would lie beyond the end.
    fn load(streams: &[&[u8]; N], offsets: Self) -> Option<[Self; 2]>;

    /// Makes lane `j` of vector `i` lane `i` of vector `j`.
    fn transpose(square: [Self; N]) -> [Self; N];
}

/// Implements the operators of a wrapped vector by the intrinsics that are named.
macro_rules! operators {
    ($type:ident: $($operator:ident $method:ident $intrinsic:ident,)*) => {$(
        impl std::ops::$operator for $type {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                // SAFETY: as for the type's other methods.
                Self(unsafe { $intrinsic(self.0, other.0) })
            }
        }
    )*};
}
pub(super) use operators;

/// The indices that reverse the bytes of both words in 16 bytes.
pub(super) const BIG_ENDIAN: [u8; 16] = [7, 6, 5, 4, 3, 2, 1, 0, 15, 14, 13, 12, 11, 10, 9, 8];

#[inline(always)]
pub(super) fn sixteen_bytes(stream: &[u8], offset: usize) -> Option<[u8; 16]> {
    stream.get(offset..offset + 16)?.first_chunk().copied()
}
