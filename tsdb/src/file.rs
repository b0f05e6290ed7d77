//! The bytes of one file of a block.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::Read;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use memmap2::Mmap;

use crate::error::{Damage, Error, Result};

/// The size from which a file is mapped. Smaller ones are read, since a process may hold only some 65,000
/// mappings.
const LEAST_MAPPED_BYTES: u64 = 1 << 16;

/// A file's content, which stays readable after the file is deleted.
#[derive(Debug)]
pub(crate) struct FileBytes {
    pub(crate) path: PathBuf,
    content: Content,
}

#[derive(Debug)]
enum Content {
    Mapped(Mmap),
    Owned(Vec<u8>),
}

impl FileBytes {
    pub(crate) fn open(path: PathBuf) -> Result<Self> {
        let read = || {
            let mut file = File::open(&path)?;
            let len = file.metadata()?.len();
            if len >= LEAST_MAPPED_BYTES {
                // SAFETY: a mapped file must not change. Servers never write to the files of a finished
                // block; they only delete them, or replace them by a rename.
                return Ok(Content::Mapped(unsafe { Mmap::map(&file) }?));
            }
            let mut bytes = vec![0; len as usize];
            file.read_exact(&mut bytes).map(|()| Content::Owned(bytes))
        };
        let content = read().map_err(Error::io(&path))?;
        Ok(Self { path, content })
    }

    /// Bytes that were made in memory from what lies at `path`.
    pub(crate) fn owned(path: &Path, bytes: Vec<u8>) -> Self {
        Self { path: path.to_owned(), content: Content::Owned(bytes) }
    }

    /// A function that turns damage into an error that names this file and `offset`.
    pub(crate) fn damaged_at(&self, offset: usize) -> impl Fn(Damage) -> Error {
        move |damage| Error::damaged(&self.path, offset, damage)
    }
}

impl Deref for FileBytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.content {
            Content::Mapped(mapping) => mapping,
            Content::Owned(bytes) => bytes,
        }
    }
}

/// The names in a folder, sorted. Those that are not UTF-8 are none of a server's, and are left out.
pub(crate) fn names_in(folder: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in folder.read_dir().map_err(Error::io(folder))? {
        names.extend(entry.map_err(Error::io(folder))?.file_name().into_string().ok());
    }
    names.sort_unstable();
    Ok(names)
}

/// The number that a segment's name consists of.
pub(crate) fn segment_number(name: &str) -> Option<u64> {
    name.parse().ok().filter(|_| name.bytes().all(|byte| byte.is_ascii_digit()))
}
