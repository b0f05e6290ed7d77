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
    content: Backing,
}

#[derive(Debug)]
enum Backing {
    Mapped(Mmap),
    Owned(Vec<u8>),
}

impl Backing {
    fn open(path: &Path) -> std::io::Result<Self> {
        let mut file = File::open(path)?;
        let len = file.metadata()?.len();
        if len >= LEAST_MAPPED_BYTES {
            // SAFETY: a mapped file must not change. Servers never write to the files of a finished
            // block; they only delete them, or replace them by a rename.
            return Ok(Self::Mapped(unsafe { Mmap::map(&file) }?));
        }
        let mut bytes = vec![0; len as usize];
        file.read_exact(&mut bytes)?;
        Ok(Self::Owned(bytes))
    }
}

impl FileBytes {
    pub(crate) fn open(path: PathBuf) -> Result<Self> {
        let content = Backing::open(&path).map_err(Error::io(&path))?;
        Ok(Self { path, content })
    }

    /// Bytes that were made in memory from what lies at `path`.
    pub(crate) fn owned(path: &Path, bytes: Vec<u8>) -> Self {
        Self { path: path.to_owned(), content: Backing::Owned(bytes) }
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
            Backing::Mapped(mapping) => mapping,
            Backing::Owned(bytes) => bytes,
        }
    }
}

/// The names in a folder, sorted. A name that is not UTF-8 is not a server's, and is left out.
pub(crate) fn names_in(folder: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in folder.read_dir().map_err(Error::io(folder))? {
        let entry = entry.map_err(Error::io(folder))?;
        if let Ok(name) = entry.file_name().into_string() {
            names.push(name);
        }
    }
    names.sort_unstable();
    Ok(names)
}

/// The number that a segment's name consists of.
pub(crate) fn segment_number(name: &str) -> Option<u64> {
    let has_only_digits = name.bytes().all(|byte| byte.is_ascii_digit());
    if has_only_digits { name.parse().ok() } else { None }
}
