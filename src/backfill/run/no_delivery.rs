//! Replaces `delivery` when the `remote-write` feature is off: a written chunk is finished.

use std::marker::PhantomData;
use std::path::Path;

use crate::backfill::manifest::{Chunk, Manifest};
use crate::backfill::settings::Backfill;
use crate::backfill::summary::Summary;
use crate::error::Result;
use crate::series::SeriesSet;

pub(super) struct Delivery<'a>(PhantomData<&'a Backfill>);

impl<'a> Delivery<'a> {
    pub(super) fn new(_: &'a Backfill, _: &Manifest) -> Self {
        Self(PhantomData)
    }

    pub(super) fn deliver(
        &mut self,
        chunk: Chunk,
        _: &Path,
        _: &SeriesSet,
        manifest: &mut Manifest,
    ) -> Result<()> {
        manifest.record_chunk(chunk)
    }
}

pub(super) fn histogram_note(_: &Backfill) -> Option<&'static str> {
    None
}

pub(super) fn is_delivered(_: &Backfill, _: &Chunk) -> bool {
    true
}

pub(super) fn report_refusals(_: &Backfill, _: &[&Chunk], summary: Summary) -> Result<Summary> {
    Ok(summary)
}
