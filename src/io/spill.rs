//! Temporary files of 64-bit words. They have no name, and so vanish with the process.

use std::sync::{Arc, Mutex};

use positioned_io::{RandomAccessFile, ReadAt, WriteAt};

use crate::error::{Error, Result};
use crate::sync::lock;

const WORD_BYTES: u64 = size_of::<u64>() as u64;

/// A file is freed only when no address in it is left, so the words are spread over several files. A file is
/// full at this many words, or at a share of all that were written, which keeps the number of files small.
const LEAST_FILE_WORDS: u64 = 8 << 20;
const FILE_SHARE_DIVISOR: u64 = 8;

/// Appends words to temporary files, from any thread.
#[derive(Default)]
pub(crate) struct Spill {
    tail: Mutex<Tail>,
}

#[derive(Default)]
struct Tail {
    /// Where the newest file ends.
    end: Option<SpillAddress>,
    /// In all files together.
    written_words: u64,
}

/// Where some appended words start. It keeps their file alive.
#[derive(Clone)]
pub(crate) struct SpillAddress {
    file: Arc<RandomAccessFile>,
    word: u64,
}

fn failed(cause: std::io::Error) -> Error {
    Error::io(format_args!("a temporary file in {}", std::env::temp_dir().display()), cause)
}

impl Spill {
    pub(crate) fn append(&self, words: &[u64]) -> Result<SpillAddress> {
        let address = self.reserve(words.len() as u64)?;
        address.write(words)?;
        Ok(address)
    }

    /// Only this takes the lock, so that threads write side by side.
    fn reserve(&self, words: u64) -> Result<SpillAddress> {
        let mut tail = lock(&self.tail);
        let file_words = LEAST_FILE_WORDS.max(tail.written_words / FILE_SHARE_DIVISOR);
        let address = match tail.end.take() {
            Some(end) if end.word < file_words => end,
            _ => SpillAddress::in_new_file()?,
        };
        tail.written_words += words;
        tail.end = Some(SpillAddress { word: address.word + words, ..address.clone() });
        Ok(address)
    }
}

impl SpillAddress {
    fn in_new_file() -> Result<Self> {
        let file = tempfile::tempfile().and_then(RandomAccessFile::try_new).map_err(failed)?;
        Ok(Self { file: Arc::new(file), word: 0 })
    }

    /// Overwrites the words at this address. At least as many must have been appended there.
    pub(crate) fn write(&self, words: &[u64]) -> Result<()> {
        (&*self.file).write_all_at(self.word * WORD_BYTES, bytemuck::cast_slice(words)).map_err(failed)
    }

    /// Reads a range of `words`, counted from this address, into `buffer`.
    pub(crate) fn read<'a>(
        &self,
        words: std::ops::Range<usize>,
        buffer: &'a mut Vec<u64>,
    ) -> Result<&'a [u64]> {
        buffer.resize(buffer.len().max(words.len()), 0);
        let position = (self.word + words.start as u64) * WORD_BYTES;
        let buffer = &mut buffer[..words.len()];
        self.file.read_exact_at(position, bytemuck::cast_slice_mut(buffer)).map_err(failed)?;
        Ok(buffer)
    }
}
