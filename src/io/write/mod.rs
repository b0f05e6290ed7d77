//! Writing results.

mod arrow;
pub(crate) mod blocks;
mod csv;
mod encoder;
mod format;
mod head;
mod json;
mod json_lines;
pub(crate) mod left_out;
mod legend;
mod lines;
mod openmetrics;
mod plot;
mod rows;
mod table;
#[cfg(feature = "backfill")]
pub(crate) mod timeline;

use std::io::Write;

use arrow_array::RecordBatch;
pub use blocks::TsdbWriter;
use encoder::{Encoder, Outline};
pub use format::Format;
use json_lines::Infinity;
pub use plot::plot;
use rows::OutputRow;

use crate::atomic::OUTPUT;
pub use crate::atomic::write_file;
use crate::error::{Error, Result};
use crate::io::scan::Extras;
use crate::labels::{LabelTable, format_selector};
use crate::series::{Matrix, SeriesSet};

/// Writes results or samples in one format.
///
/// ```
/// use windrow::io::{Format, Writer};
/// use windrow::{SeriesSet, TimeUnit};
///
/// let mut builder = SeriesSet::builder(TimeUnit::Milliseconds);
/// let series = builder.series([("job", "api")])?;
/// builder.push(series, 1_500, 0.25)?;
/// let mut text = Vec::new();
/// Writer::new(Format::OpenMetrics).name("load").write_series(&builder.build()?, &mut text)?;
/// assert_eq!(text, b"# TYPE load unknown\nload{job=\"api\"} 0.25 1.5\n# EOF\n");
/// # Ok::<(), windrow::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Writer {
    format: Format,
    name: Option<String>,
    infinity: Infinity,
}

impl Writer {
    /// A writer of `format`.
    pub fn new(format: Format) -> Self {
        Self { format, name: None, infinity: Infinity::QUOTED }
    }

    /// A writer of samples that a database will import, unless they are to be `lossless`.
    pub(crate) fn for_import(format: Format, is_lossless: bool) -> Self {
        let infinity = if is_lossless { Infinity::QUOTED } else { Infinity::NUMERIC };
        Self { format, name: None, infinity }
    }

    /// The metric name for series that have none, which OpenMetrics needs. The table ignores it.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()).filter(|name| !name.is_empty()), ..self }
    }

    /// Writes the `results` of some queries, each with its text.
    ///
    /// The table and JSON keep several results apart. The other formats add a label `query`.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if `out` cannot be written. In these cases nothing is written:
    ///
    /// - [`Error::Input`] if there are native histograms and the format cannot
    ///   [hold](Format::holds_histograms) them, or if a series for OpenMetrics has no name.
    /// - [`Error::Unsupported`] for a string in any format but the table and JSON.
    ///
    /// Outside the table, the samples of a range selector may also be refused, as by
    /// [`write_series`](Self::write_series).
    pub fn write(&self, results: &[(&str, &Matrix)], out: &mut (dyn Write + Send)) -> Result<()> {
        let name = self.name.as_deref();
        match self.format {
            Format::Table => table::write(results, out).map_err(failed),
            Format::Json => {
                for &(query, matrix) in results {
                    match matrix.as_text() {
                        Some(text) => json::write_string(matrix.grid().start(), text, out).map_err(failed)?,
                        None => self.write_rows(&rows::of_results(&[(query, matrix)], name, "")?, out)?,
                    }
                }
                Ok(())
            }
            _ => self.write_rows(&rows::of_results(results, name, &rows::query_label(results))?, out),
        }
    }

    /// Writes samples, whose times must be whole milliseconds, in any format but the table.
    ///
    /// Arrow, Parquet and JSON lines keep staleness markers and start times. The other formats leave them
    /// out.
    ///
    /// # Errors
    ///
    /// - [`Error::Unsupported`] for the table format, or for times finer than milliseconds.
    /// - [`Error::Input`] if there are native histograms and the format cannot
    ///   [hold](Format::holds_histograms) them, or if a series for OpenMetrics has no name.
    /// - [`Error::Io`] if `out` cannot be written.
    pub fn write_series(&self, series: &SeriesSet, out: &mut (dyn Write + Send)) -> Result<()> {
        self.write_rows(&rows::of_set(series, self.name.as_deref(), None)?, out)
    }

    /// Writes `batches` of samples. `labels` has all their series, and `extras` says what any of them may
    /// have beside floats.
    pub(crate) fn write_batches(
        &self,
        labels: &LabelTable,
        extras: Extras,
        batches: impl Iterator<Item = Result<SeriesSet>>,
        out: &mut (dyn Write + Send),
    ) -> Result<()> {
        let name = self.name.as_deref();
        let all_labels = (0..labels.len()).flat_map(|row| rows::named(labels.row(row), name));
        let mut encoder = self.begin(|| Outline::new(all_labels, extras), out)?;
        for batch in batches {
            let batch = batch?;
            let rows = rows::of_set(&batch, name, None)?;
            self.expect_writable(&rows)?;
            encoder.write(&rows).map_err(failed)?;
        }
        encoder.finish().map_err(failed)
    }

    fn write_rows(&self, rows: &[OutputRow<'_>], out: &mut (dyn Write + Send)) -> Result<()> {
        self.expect_writable(rows)?;
        let mut encoder = self.begin(|| Outline::of_rows(rows), out)?;
        encoder.write(rows).and_then(|()| encoder.finish()).map_err(failed)
    }

    fn expect_writable(&self, rows: &[OutputRow<'_>]) -> Result<()> {
        if !self.format.holds_histograms()
            && let Some(row) = rows.iter().find(|row| row.has_histograms())
        {
            let series = format_selector(row.labels.iter().map(|&(name, value)| (name, "=", value)));
            let reason = format!(
                "{series} has native histograms, which {} cannot hold; write json, jsonl, arrow or \
                 parquet, or ask for a number, such as histogram_quantile(0.99, …)",
                self.format.name()
            );
            return Err(Error::input(OUTPUT, reason));
        }
        if self.format == Format::OpenMetrics { openmetrics::expect_names(rows) } else { Ok(()) }
    }

    /// Writes what comes before the first series. Only the formats with columns ask for the `outline`.
    fn begin<'a>(
        &self,
        outline: impl FnOnce() -> Outline<'a>,
        out: &'a mut (dyn Write + Send),
    ) -> Result<Box<dyn Encoder + 'a>> {
        Ok(match self.format {
            Format::Table => return Err(Error::Unsupported("a table of raw samples".to_owned())),
            Format::Json => Box::new(json::JsonReply::begin(out).map_err(failed)?),
            Format::JsonLines => Box::new(json_lines::JsonLines { infinity: self.infinity, out }),
            Format::Csv => Box::new(csv::Csv::begin(&outline(), out).map_err(failed)?),
            Format::Arrow => Box::new(arrow::ArrowFile::begin_ipc(&outline(), out).map_err(failed)?),
            Format::Parquet => Box::new(arrow::ArrowFile::begin_parquet(&outline(), out).map_err(failed)?),
            Format::OpenMetrics => Box::new(openmetrics::OpenMetrics::begin(out)),
        })
    }
}

/// The batches that [`Format::Arrow`] would write of `result`. There is at least one.
pub(crate) fn record_batches(result: &Matrix) -> Result<Vec<RecordBatch>> {
    let rows = rows::of_results(&[("", result)], None, "")?;
    let mut batches = Vec::new();
    let mut encoder =
        arrow::ArrowFile::begin_in_memory(&Outline::of_rows(&rows), &mut batches).map_err(failed)?;
    encoder.write(&rows).and_then(|()| Box::new(encoder).finish()).map_err(failed)?;
    // The first batch is empty, and is needed only if there is no other.
    if batches.len() > 1 {
        batches.remove(0);
    }
    Ok(batches)
}

fn failed(cause: std::io::Error) -> Error {
    Error::io(OUTPUT, cause)
}
