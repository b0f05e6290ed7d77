//! Which files make up the log.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::file::{names_in, segment_number};

/// The segments of a log, each list in the order in which it was written.
#[derive(Debug, PartialEq)]
pub(crate) struct LogFiles {
    pub(super) folder: PathBuf,
    /// The segments of the newest checkpoint, which holds what is still needed of the segments before it.
    pub(super) checkpoint: Vec<PathBuf>,
    pub(super) in_order: Vec<PathBuf>,
    pub(super) out_of_order: Vec<PathBuf>,
}

impl LogFiles {
    /// Whether `directory` has a folder `wal` with a segment or a checkpoint in it.
    pub(crate) fn is_in(directory: &Path) -> bool {
        let is_of_log = |name: &String| segment_number(name).is_some() || name.starts_with("checkpoint.");
        names_in(&directory.join("wal")).is_ok_and(|names| names.iter().any(is_of_log))
    }

    pub(crate) fn list(directory: &Path) -> Result<Option<Self>> {
        let folder = directory.join("wal");
        if !folder.is_dir() {
            return Ok(None);
        }
        // A checkpoint is named for the last segment that it replaces.
        let checkpoints = names_in(&folder)?.into_iter().filter_map(|name| {
            let number = segment_number(name.strip_prefix("checkpoint.")?)?;
            Some((number, folder.join(&name)))
        });
        let (checkpoint, first_segment) = match checkpoints.max() {
            Some((number, checkpoint)) => (segments(&checkpoint, None)?, Some(number.saturating_add(1))),
            None => (Vec::new(), None),
        };
        let in_order = segments(&folder, first_segment)?;
        let late = directory.join("wbl");
        let out_of_order = if late.is_dir() { segments(&late, None)? } else { Vec::new() };
        Ok(Some(Self { folder, checkpoint, in_order, out_of_order }))
    }
}

/// The segments in `folder`, from the number `first` on. No number may be missing.
fn segments(folder: &Path, first: Option<u64>) -> Result<Vec<PathBuf>> {
    let numbered = names_in(folder)?.into_iter().filter_map(|name| Some((segment_number(&name)?, name)));
    let mut numbered: Vec<_> =
        numbered.filter(|&(number, _)| first.is_none_or(|first| number >= first)).collect();
    numbered.sort_unstable();
    let mut expected = first;
    let mut paths = Vec::new();
    for (number, name) in numbered {
        let path = folder.join(name);
        if expected.is_some_and(|expected| number != expected) {
            return Err(Error::damaged(&path, 0, "the segment before this one is missing"));
        }
        expected = number.checked_add(1);
        paths.push(path);
    }
    Ok(paths)
}
