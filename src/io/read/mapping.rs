//! Mapping a file into memory, and keeping little of it resident.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::Read;
use std::ptr::NonNull;
use std::sync::Arc;

use arrow_buffer::Buffer;
use memmap2::Mmap;

/// How much a pass over a file reads before it lets go of the pages.
pub(super) const STRIDE_BYTES: usize = 4 << 20;

/// Lets go of the pages of a mapped file. They are read again if they are touched again.
#[derive(Clone, Default)]
pub(super) struct Pager {
    mapping: Option<Arc<Mmap>>,
}

/// The content of a file, and the pager of its mapping if it has one.
pub(super) struct FileContent {
    pub(super) bytes: Buffer,
    pub(super) pager: Pager,
}

/// The whole file, read as its pages are touched.
pub(super) fn map(file: &File) -> std::io::Result<FileContent> {
    // SAFETY: sound as long as nobody changes the file while it is mapped, which no program can
    // ensure; the manual tells users so, and how not to map.
    let mapping = Arc::new(unsafe { Mmap::map(file) }?);
    let start = NonNull::from(&mapping[..]).cast();
    let len = mapping.len();
    // SAFETY: the pointer and length are the mapping's, which the buffer keeps alive.
    let bytes = unsafe { Buffer::from_custom_allocation(start, len, mapping.clone()) };
    Ok(FileContent { bytes, pager: Pager { mapping: Some(mapping) } })
}

impl Pager {
    /// All of the mapped file. It is empty if there is none.
    pub(super) fn mapped(&self) -> &[u8] {
        self.mapping.as_deref().map_or(&[], |mapping| mapping)
    }

    /// Lets go of the pages of `part`, if it lies in the mapping.
    pub(super) fn release(&self, part: &[u8]) {
        let Some(mapping) = &self.mapping else { return };
        let offset = part.as_ptr().addr().wrapping_sub(mapping.as_ptr().addr());
        #[cfg(unix)]
        if offset < mapping.len() && part.len() <= mapping.len() - offset {
            // SAFETY: the range is inside a shared, read-only mapping of a file, so its pages come back
            // with the same content. If the advice fails, they only stay.
            let _ = unsafe {
                mapping.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, offset, part.len())
            };
        }
    }

    /// `bytes` in parts, each of which is released when the next is asked for.
    pub(super) fn strides<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        let mut strides = bytes.chunks(STRIDE_BYTES);
        let mut last = &bytes[..0];
        std::iter::from_fn(move || {
            self.release(last);
            last = strides.next()?;
            Some(last)
        })
    }

    /// The [`strides`](Self::strides) of `bytes`, as a reader.
    pub(super) fn reader<'a>(&'a self, bytes: &'a [u8]) -> impl Read {
        Strides { strides: self.strides(bytes), rest: &[] }
    }

    /// Whether `bytes` hold `needle` anywhere.
    pub(super) fn contains(&self, bytes: &[u8], needle: &str) -> bool {
        (0..bytes.len()).step_by(STRIDE_BYTES).any(|start| {
            let stride = &bytes[start..bytes.len().min(start + STRIDE_BYTES + needle.len())];
            let is_found = memchr::memmem::find(stride, needle.as_bytes()).is_some();
            self.release(stride);
            is_found
        })
    }

    /// `bytes` as text, or the offset at which they are not UTF-8.
    pub(super) fn text<'a>(&self, bytes: &'a [u8]) -> Result<&'a str, usize> {
        let mut valid = 0;
        while valid < bytes.len() {
            let stride = &bytes[valid..bytes.len().min(valid + STRIDE_BYTES)];
            valid += match str::from_utf8(stride) {
                Ok(_) => stride.len(),
                // The stride may end within a character. If not, the next one fails at once.
                Err(error) if error.valid_up_to() > 0 => error.valid_up_to(),
                Err(_) => return Err(valid),
            };
            self.release(stride);
        }
        // SAFETY: the bytes are a sequence of parts that were each found to be UTF-8.
        Ok(unsafe { str::from_utf8_unchecked(bytes) })
    }
}

struct Strides<'a, I> {
    strides: I,
    rest: &'a [u8],
}

impl<'a, I: Iterator<Item = &'a [u8]>> Read for Strides<'a, I> {
    fn read(&mut self, out: &mut [u8]) -> std::io::Result<usize> {
        if self.rest.is_empty() {
            self.rest = self.strides.next().unwrap_or_default();
        }
        self.rest.read(out)
    }
}
