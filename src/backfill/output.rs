//! Writing a chunk's file.

use std::path::{Path, PathBuf};

use windrow_kernels::TimeUnit;
use windrow_kernels::histogram::Value;
use windrow_kernels::mixed::MixedSample;

use super::manifest::Written;
use super::store::{Origin, Store};
use crate::atomic;
use crate::error::{Error, Result};
use crate::io::write::{Format, QUOTED_INFINITY, Writer};
use crate::period::Period;
use crate::series::SeriesSet;
use crate::time::format_time;

/// What a sample takes while its chunk is written: two copies, and the writer's columns.
const BYTES_PER_SAMPLE: usize = 48;

/// Infinity as numbers in JSON lines. VictoriaMetrics 1.79 drops a line that holds a string.
const NUMERIC_INFINITY: [&str; 2] = ["-1e999", "1e999"];

pub(super) struct Output<'a> {
    pub(super) folder: &'a Path,
    pub(super) format: Format,
    pub(super) is_lossless: bool,
    pub(super) chunk_ms: i64,
}

impl Output<'_> {
    /// Named for the time at which the whole chunk starts, so that names sort as times do.
    pub(super) fn path(&self, chunk: Period) -> PathBuf {
        let start = Period::slot(chunk.first.div_euclid(self.chunk_ms), self.chunk_ms).first;
        self.folder.join(format!("{}.{}", format_time(start).replace(':', ""), self.format.extension()))
    }

    /// The rules' samples in `chunk`, and how many values lost to an earlier rule's.
    fn read(&self, store: &Store, chunk: Period, budget: usize) -> Result<(SeriesSet, usize)> {
        let is_output = |origin| matches!(origin, Origin::Unit(_, true)).then_some(Period::ALL);
        let selected = store.select(&[], chunk, is_output)?;
        let needed = selected.sample_count().saturating_mul(BYTES_PER_SAMPLE);
        if needed > budget {
            return Err(Error::Memory { needed, budget });
        }
        selected.load(selected.all())
    }

    /// Also gives the samples, with all that the file leaves out.
    pub(super) fn write(&self, store: &Store, chunk: Period, budget: usize) -> Result<(Written, SeriesSet)> {
        let (series, conflicts) = self.read(store, chunk, budget)?;
        let mut written = Written { conflicts, ..Written::default() };
        let (path, kept) = (self.path(chunk), self.writable(&series, &mut written)?);
        let infinity = if self.is_lossless { QUOTED_INFINITY } else { NUMERIC_INFINITY };
        let writer = Writer::with_infinity(self.format, infinity);
        atomic::write_resumable(&path, |out| writer.write_series(&kept, out))?;
        written.bytes = path.metadata().map_err(|cause| Error::io(path.display(), cause))?.len();
        Ok((written, series))
    }

    /// Leaves out, and counts, what the format or the database that imports it cannot take.
    fn writable(&self, series: &SeriesSet, written: &mut Written) -> Result<SeriesSet> {
        let (keeps_markers, keeps_nan, keeps_histograms) = match self.format {
            Format::Arrow | Format::Parquet => return Ok(series.clone()),
            Format::JsonLines => (self.is_lossless, self.is_lossless, self.is_lossless),
            other => (false, true, other.holds_histograms()),
        };
        let mut builder = SeriesSet::builder(TimeUnit::Milliseconds);
        for row in 0..series.len() {
            let id = builder.sorted_series(series.label_table().row(row).iter());
            for sample in series.mixed_runs(row).flat_map(|run| run.iter()) {
                match sample.value {
                    _ if sample.is_marker() && !keeps_markers => written.markers_left_out += 1,
                    Value::Float(value) if value.is_nan() && !keeps_nan => written.nans_left_out += 1,
                    Value::Histogram(_) if !keeps_histograms => written.histograms_left_out += 1,
                    value => builder.push_sample(
                        id,
                        MixedSample::new(sample.time / series.unit().per_millisecond(), value),
                    )?,
                }
            }
        }
        builder.build()
    }
}
