//! How far the sending of a chunk has got. While the chunk is being sent, its progress is kept in a hidden
//! file beside the chunk's own.

use std::path::{Path, PathBuf};

use crate::atomic;
use crate::backfill::manifest::Progress;
use crate::error::{Error, Result};
use crate::series::SeriesSet;

/// The progress of a killed run, or else the one that the manifest has `recorded`, or else none.
pub(super) fn resume(
    chunk: &Path,
    destination: &str,
    series: &SeriesSet,
    recorded: Option<Progress>,
) -> Progress {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(destination.as_bytes());
    for request in super::message::requests(series) {
        hasher.update(&request);
    }
    let checksum = hasher.finalize();
    let saved = std::fs::read(path(chunk)).ok().and_then(|text| serde_json::from_slice(&text).ok());
    let earlier = saved.into_iter().chain(recorded).find(|progress: &Progress| progress.checksum == checksum);
    earlier.unwrap_or(Progress { checksum, ..Progress::default() })
}

pub(super) fn save(chunk: &Path, progress: &Progress) -> Result<()> {
    atomic::write_resumable(&path(chunk), |out| {
        serde_json::to_writer(out, progress).map_err(|cause| Error::io(atomic::OUTPUT, cause.into()))
    })
}

/// Removes the file, once the manifest has what it says.
pub(super) fn forget(chunk: &Path) {
    // A file that stays only has its last request repeated.
    let _ = std::fs::remove_file(path(chunk));
}

fn path(chunk: &Path) -> PathBuf {
    atomic::hidden_beside(chunk, "sent")
}
