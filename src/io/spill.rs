//! Words in temporary files, which have no name and so vanish with the process.

use std::sync::{Arc, Mutex};

use positioned_io::{RandomAccessFile, ReadAt, WriteAt};

use crate::error::{Error, Result};
use crate::sync::lock;

const WORD_BYTES: u64 = size_of::<u64>() as u64;

/// A file is freed with the last of its extents, so a full one is followed by another. They grow
/// with what was written before, which keeps their number small.
const LEAST_FILE_WORDS: u64 = 8 << 20;

#[derive(Default)]
pub(crate) struct Spill(Mutex<Tail>);

#[derive(Default)]
struct Tail {
    end: Option<Extent>,
    written: u64,
}

/// A place in a file.
#[derive(Clone)]
pub(crate) struct Extent {
    file: Arc<RandomAccessFile>,
    word: u64,
}

fn failed(cause: std::io::Error) -> Error {
    Error::io(format_args!("a temporary file in {}", std::env::temp_dir().display()), cause)
}

impl Spill {
    pub(crate) fn append(&self, words: &[u64]) -> Result<Extent> {
        let extent = {
            let mut tail = lock(&self.0);
            let most = LEAST_FILE_WORDS.max(tail.written / 8);
            let extent = tail.end.take().filter(|end| end.word < most).map_or_else(Extent::create, Ok)?;
            tail.written += words.len() as u64;
            tail.end = Some(Extent { word: extent.word + words.len() as u64, ..extent.clone() });
            extent
        };
        extent.write(words)?;
        Ok(extent)
    }
}

impl Extent {
    fn create() -> Result<Self> {
        let file = tempfile::tempfile().and_then(RandomAccessFile::try_new).map_err(failed)?;
        Ok(Self { file: Arc::new(file), word: 0 })
    }

    /// Fills this place, which must have room for `words`.
    pub(crate) fn write(&self, words: &[u64]) -> Result<()> {
        (&*self.file).write_all_at(self.word * WORD_BYTES, bytemuck::cast_slice(words)).map_err(failed)
    }

    /// The `words` after this place, in `buffer`.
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
