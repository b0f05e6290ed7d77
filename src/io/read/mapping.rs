//! Mapping a file into memory.

#![allow(unsafe_code)]

use std::fs::File;
use std::ptr::NonNull;
use std::sync::Arc;

use arrow_buffer::Buffer;
use memmap2::Mmap;

/// The whole file, read as its pages are touched.
pub(super) fn map(file: &File) -> std::io::Result<Buffer> {
    // SAFETY: sound as long as nobody changes the file while it is mapped, which no program can
    // ensure; the manual tells users so.
    let mapping = Arc::new(unsafe { Mmap::map(file) }?);
    let (start, len) = (NonNull::from(&mapping[..]).cast(), mapping.len());
    // SAFETY: the pointer and length are the mapping's, which the buffer keeps alive.
    Ok(unsafe { Buffer::from_custom_allocation(start, len, mapping) })
}
