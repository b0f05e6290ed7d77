//! Writing results.

mod arrow;
mod csv;
mod json;
mod json_lines;
mod legend;
mod lines;
mod openmetrics;
mod plot;
mod rows;
mod table;

use std::io::Write;
use std::path::Path;

use crate::atomic::OUTPUT;
pub use crate::atomic::write_file;
pub use plot::plot;
use rows::Row;

use crate::error::{Error, Message, Result, Setting};
use crate::labels::format_selector;
use crate::series::{Matrix, SeriesSet};
use crate::time::format_time;

/// Negative and positive infinity as VictoriaMetrics exports them in JSON lines.
pub(crate) const QUOTED_INFINITY: [&str; 2] = [r#""-Infinity""#, r#""Infinity""#];

windrow_kernels::named_enum! {
    /// A way to write results.
    pub enum Format {
        Table = "table", Json = "json", JsonLines = "jsonl", Csv = "csv", Arrow = "arrow", Parquet = "parquet",
        OpenMetrics = "openmetrics",
    }
}

impl Format {
    /// The usual extension of a file's name, without the dot.
    pub const fn extension(self) -> &'static str {
        match self {
            Self::Table => "txt",
            Self::OpenMetrics => "om",
            other => other.name(),
        }
    }

    /// A warning if importing a file of this format, whose samples end at `end_ms`, can make a database lose data.
    ///
    /// OpenMetrics becomes blocks of Prometheus. At its next start, Prometheus drops whatever its log has
    /// from before the end of the newest block, and that log holds up to three hours.
    pub fn import_warning(self, end_ms: i64) -> Option<String> {
        self.import_message(end_ms).map(|warning| warning.to_string())
    }

    /// The [`import_warning`](Self::import_warning) as a [`Message`], which tells the setting that it names.
    pub fn import_message(self, end_ms: i64) -> Option<Message> {
        const HEAD_MS: i64 = 3 * 3_600_000;
        let safe_ms = (jiff::Timestamp::now().as_millisecond() - HEAD_MS) / 60_000 * 60_000;
        (self == Self::OpenMetrics && end_ms > safe_ms).then(|| {
            let [end, safe] = [end_ms, safe_ms].map(format_time);
            let danger = format!(
                "do not import this into Prometheus: it ends at {end}, less than three hours ago or in the future. \
                 Its blocks would overlap the head block, and at the next restart Prometheus would drop the \
                 samples of ALL series that only its head has, up to that time. "
            );
            Message::suggesting(danger, Setting::End, safe).and(" or earlier is safe")
        })
    }

    /// Whether it can hold native histograms. The table shows some figures of each.
    pub const fn holds_histograms(self) -> bool {
        !matches!(self, Self::Csv | Self::OpenMetrics)
    }

    /// The format that the extension of `path` stands for.
    pub fn of_path(path: impl AsRef<Path>) -> Option<Self> {
        match &*path.as_ref().extension()?.to_str()?.to_lowercase() {
            "ndjson" => Some(Self::JsonLines),
            "feather" | "ipc" => Some(Self::Arrow),
            other => {
                Self::ALL.iter().copied().find(|format| [format.extension(), format.name()].contains(&other))
            }
        }
    }
}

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
    infinity: [&'static str; 2],
}

impl Writer {
    /// A writer of `format`.
    pub fn new(format: Format) -> Self {
        Self::with_infinity(format, QUOTED_INFINITY)
    }

    /// A writer of `format` whose JSON lines spell negative and positive infinity as given.
    pub(crate) fn with_infinity(format: Format, infinity: [&'static str; 2]) -> Self {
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
    /// Nothing is written if there are native histograms, and the format cannot [hold](Format::holds_histograms) them.
    pub fn write(&self, results: &[(&str, &Matrix)], out: &mut (dyn Write + Send)) -> Result<()> {
        let name = self.name.as_deref();
        match self.format {
            Format::Table => table::write(results, out).map_err(failed),
            Format::Json => results.iter().try_for_each(|&(query, matrix)| match matrix.as_text() {
                Some(text) => json::write_string(matrix.grid().start(), text, out).map_err(failed),
                None => self.write_rows(&rows::of_results(&[(query, matrix)], name, "")?, out),
            }),
            _ => self.write_rows(&rows::of_results(results, name, &rows::query_label(results))?, out),
        }
    }

    /// Writes samples, whose times must be whole milliseconds, in any format but the table.
    ///
    /// Arrow, Parquet and JSON lines keep staleness markers and start times. The other formats leave them out.
    pub fn write_series(&self, series: &SeriesSet, out: &mut (dyn Write + Send)) -> Result<()> {
        self.write_rows(&rows::of_set(series, self.name.as_deref(), None)?, out)
    }

    fn write_rows(&self, rows: &[Row<'_>], out: &mut (dyn Write + Send)) -> Result<()> {
        if let Some(row) = rows.iter().find(|row| !self.format.holds_histograms() && row.has_histograms()) {
            let series = format_selector(row.labels.iter().map(|&(name, value)| (name, "=", value)));
            let reason = format!(
                "{series} has native histograms, which {} cannot hold; write json, jsonl, arrow or parquet, or \
                 ask for a number, such as histogram_quantile(0.99, …)",
                self.format.name()
            );
            return Err(Error::input(OUTPUT, reason));
        }
        let written = match self.format {
            Format::Table => return Err(Error::Unsupported("a table of raw samples".to_owned())),
            Format::Json => json::write_reply(rows, out),
            Format::JsonLines => json_lines::write(rows, self.infinity, out),
            Format::Csv => csv::write(rows, out),
            Format::Arrow => arrow::write_ipc(rows, out),
            Format::Parquet => arrow::write_parquet(rows, out),
            Format::OpenMetrics => openmetrics::write(&openmetrics::families(rows)?, out),
        };
        written.map_err(failed)
    }
}

fn failed(cause: std::io::Error) -> Error {
    Error::io(OUTPUT, cause)
}
