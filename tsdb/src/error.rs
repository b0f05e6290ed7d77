//! Why a directory could not be read or written.

use std::path::{Path, PathBuf};

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a directory could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Error {
    /// The system refused to read or write `path`.
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: std::io::Error },

    /// The item that starts `offset` bytes into the file is damaged, or in a form that is not supported.
    #[error("{}, offset {offset}: {reason}", path.display())]
    Damaged { path: PathBuf, offset: usize, reason: String },

    /// The directory changed each time that it was opened.
    #[error("{}: its blocks or log segments keep changing", path.display())]
    Unsettled { path: PathBuf },

    /// What was given to a writer cannot be stored, and why.
    #[error("{0}")]
    Unwritable(&'static str),
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl Fn(std::io::Error) -> Self {
        |cause| Self::Io { path: path.to_owned(), cause }
    }

    #[cold]
    pub(crate) fn damaged(path: &Path, offset: usize, reason: impl ToString) -> Self {
        Self::Damaged { path: path.to_owned(), offset, reason: reason.to_string() }
    }
}

/// What is wrong with some bytes. The caller knows their file and offset, and makes an [`Error`] of it.
pub(crate) type Damage = &'static str;

pub(crate) fn ensure(holds: bool, damage: Damage) -> Result<(), Damage> {
    if holds { Ok(()) } else { Err(damage) }
}
