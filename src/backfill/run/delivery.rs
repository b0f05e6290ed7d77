//! Finishing a written chunk: sending it to the database, if there is one, and recording it.

use std::path::Path;

use crate::backfill::manifest::{Chunk, Manifest};
use crate::backfill::remote::Upload;
use crate::backfill::settings::Backfill;
use crate::backfill::summary::Summary;
use crate::error::Result;
use crate::series::SeriesSet;

pub(super) struct Delivery<'a> {
    upload: Option<Upload<'a>>,
}

impl<'a> Delivery<'a> {
    pub(super) fn new(backfill: &'a Backfill, manifest: &Manifest) -> Self {
        let Backfill { remote, executor, listener, .. } = backfill;
        Self { upload: remote.as_ref().map(|remote| Upload::new(remote, manifest, executor, &**listener)) }
    }

    pub(super) fn deliver(
        &mut self,
        chunk: Chunk,
        path: &Path,
        series: &SeriesSet,
        manifest: &mut Manifest,
    ) -> Result<()> {
        match &mut self.upload {
            Some(upload) => upload.send(chunk, path, series, manifest),
            None => manifest.record_chunk(chunk),
        }
    }
}

/// What to tell the user if some of the delivered samples were native histograms.
pub(super) fn histogram_note(backfill: &Backfill) -> Option<&'static str> {
    backfill.remote.is_some().then_some(
        "native histograms were sent; remote write 1.0 does not tell if a database skips them, so query one",
    )
}

pub(super) fn is_delivered(backfill: &Backfill, chunk: &Chunk) -> bool {
    backfill.remote.as_ref().is_none_or(|remote| chunk.is_sent_to(&remote.destination()))
}

/// Adds what the database has refused of `chunks` to `summary`, or fails because of it.
pub(super) fn report_refusals(
    backfill: &Backfill,
    chunks: &[&Chunk],
    mut summary: Summary,
) -> Result<Summary> {
    let Some(remote) = &backfill.remote else { return Ok(summary) };
    let destination = remote.destination();
    let unsent = || chunks.iter().filter_map(|chunk| chunk.progress_to(&destination));
    let refusals = || unsent().flat_map(|progress| progress.refused.values());
    let Some(first) = refusals().next() else { return Ok(summary) };
    let count = refusals().count();
    let error = remote.failed(format_args!(
        "{count} of the requests were refused, and the same command tries those again; for the first, {}",
        first.reason
    ));
    if !backfill.summarises_refusals {
        return Err(error);
    }
    summary.refused_requests = count;
    summary.refusal = Some(error.to_string());
    Ok(summary)
}
