//! Reusing memory without clearing it.

use crate::simd::Lanes;

/// The first `len` elements of `buffer`, grown if need be. They hold whatever they held before.
#[inline(always)]
pub(crate) fn room<T: Copy + Default>(buffer: &mut Vec<T>, len: usize) -> &mut [T] {
    if buffer.len() < len {
        grow(buffer, len);
    }
    &mut buffer[..len]
}

#[cold]
fn grow<T: Copy + Default>(buffer: &mut Vec<T>, len: usize) {
    buffer.resize(len, T::default());
}

/// Aligned memory for the vectors of any back end.
#[derive(Clone, Debug, Default)]
pub(crate) struct VectorBuffer(Vec<wide::f64x4>);

impl VectorBuffer {
    /// Room for `len` states of `N` vectors.
    #[inline(always)]
    pub(crate) fn room<V: Lanes, const N: usize>(&mut self, len: usize) -> &mut [[V; N]] {
        bytemuck::cast_slice_mut(room(&mut self.0, len * N)).as_chunks_mut().0
    }
}
