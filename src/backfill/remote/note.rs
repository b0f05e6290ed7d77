//! How far the sending of an unfinished chunk has got, in a hidden file beside the chunk's.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::atomic;
use crate::error::{Error, Result};
use crate::series::SeriesSet;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Note {
    /// Of the destination and all requests, so that a note from other work counts for nothing.
    pub(super) checksum: u32,
    pub(super) sent_requests: usize,
    pub(super) doubtful_requests: usize,
    /// Whether the database may have stored the next request.
    pub(super) is_next_in_doubt: bool,
}

impl Note {
    /// The note that an earlier run left about sending `series`, or a new one.
    pub(super) fn of(chunk: &Path, destination: &str, series: &SeriesSet) -> Self {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(destination.as_bytes());
        super::message::requests(series).for_each(|request| hasher.update(&request));
        let checksum = hasher.finalize();
        let earlier =
            std::fs::read(path(chunk)).ok().and_then(|text| serde_json::from_slice::<Self>(&text).ok());
        earlier.filter(|note| note.checksum == checksum).unwrap_or(Self { checksum, ..Self::default() })
    }

    pub(super) fn save(self, chunk: &Path) -> Result<()> {
        atomic::write_resumable(&path(chunk), |out| {
            serde_json::to_writer(out, &self).map_err(|cause| Error::io(atomic::OUTPUT, cause.into()))
        })
    }
}

/// Removes the note of a chunk that the manifest has as sent.
pub(in crate::backfill) fn forget(chunk: &Path) {
    // A note that stays does no harm.
    let _ = std::fs::remove_file(path(chunk));
}

fn path(chunk: &Path) -> PathBuf {
    atomic::hidden_beside(chunk, "sent")
}
