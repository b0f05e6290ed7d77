//! Writing a chunk's file, or its blocks.

use std::path::{Path, PathBuf};

use super::manifest::Written;
use super::selection::ScanSelection;
use super::store::{LoadedBatch, SampleOrigin, Store};
use crate::atomic;
use crate::error::{Error, Result};
use crate::io::write::left_out::KeptKinds;
use crate::io::{Format, TsdbWriter, Writer};
use crate::period::Period;
use crate::series::SeriesSet;
use crate::time::format_time;

/// What a sample takes while its chunk is written: two copies, and the writer's columns.
const BYTES_PER_SAMPLE: usize = 48;

pub(super) struct ChunkWriter<'a> {
    pub(super) folder: &'a Path,
    pub(super) format: Format,
    /// If this is set, a chunk is written as blocks and not as a file.
    pub(super) blocks: Option<&'a TsdbWriter>,
    pub(super) is_lossless: bool,
    pub(super) chunk_ms: i64,
}

impl ChunkWriter<'_> {
    /// The name of a chunk's file: the time at which the whole chunk starts, so that names sort as times do.
    fn name(&self, chunk: Period) -> String {
        let start = Period::slot(chunk.first.div_euclid(self.chunk_ms), self.chunk_ms).first;
        format_time(start).replace(':', "")
    }

    /// The chunk's file. If it has blocks instead, this only names the side file of a remote write.
    pub(super) fn path(&self, chunk: Period) -> PathBuf {
        let extension = if self.blocks.is_some() { "tsdb" } else { self.format.extension() };
        self.folder.join(format!("{}.{extension}", self.name(chunk)))
    }

    /// The samples that the rules have recorded in `chunk`.
    fn read(&self, store: &Store, chunk: Period, budget: usize) -> Result<LoadedBatch> {
        let visible = |origin| match origin {
            SampleOrigin::Producer { is_written: true, .. } => Some(Period::ALL),
            _ => None,
        };
        let selection = ScanSelection::new(store.select(&[], chunk, visible, budget)?, None, budget)?;
        let needed = selection.size().saturating_mul(BYTES_PER_SAMPLE);
        if needed > budget {
            return Err(Error::Memory { needed, budget });
        }
        selection.load(selection.all())
    }

    /// Writes a chunk. It returns what the manifest records of it, and all its samples, even those that the
    /// format leaves out.
    pub(super) fn write(&self, store: &Store, chunk: Period, budget: usize) -> Result<(Written, SeriesSet)> {
        let LoadedBatch { series, conflicts } = self.read(store, chunk, budget)?;
        if let Some(writer) = self.blocks {
            let blocks = writer.write_as(&series, self.folder, &self.name(chunk))?;
            return Ok((Written { blocks, conflicts, ..Written::default() }, series));
        }
        let path = self.path(chunk);
        let (kept, left_out) = KeptKinds::by_format(self.format, self.is_lossless).filter(&series)?;
        atomic::write_resumable(&path, |out| {
            Writer::for_import(self.format, self.is_lossless).write_series(&kept, out)
        })?;
        let written = Written {
            bytes: path.metadata().map_err(|cause| Error::io(path.display(), cause))?.len(),
            blocks: Vec::new(),
            markers_left_out: left_out.markers,
            nans_left_out: left_out.nans,
            histograms_left_out: left_out.histograms,
            conflicts,
        };
        Ok((written, series))
    }

    /// Whether the folder still has what was `written` for `chunk`.
    pub(super) fn has(&self, chunk: Period, written: &Written) -> bool {
        match self.blocks {
            Some(_) => written.blocks.iter().all(|name| self.folder.join(name).is_dir()),
            None => self.path(chunk).metadata().is_ok_and(|file| file.len() == written.bytes),
        }
    }
}
