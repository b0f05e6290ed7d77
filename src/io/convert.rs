//! Copying raw samples from any input to any output, a batch of series at a time.

use std::io::Write;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Mutex;

use super::dataset::Dataset;
use super::order::Order;
use super::read::{Reader, joined_spans};
use super::scan::{Extras, Scan, ScanFilter};
use super::write::blocks::{TsdbWriter, unique_draft_name};
use super::write::left_out::{KeptKinds, LeftOut};
use super::write::{Format, Writer};
use crate::error::{Message, Result, Setting};
use crate::labels::Matcher;
use crate::series::{Duplicates, SeriesSet};
use crate::sync::lock;

/// Copies samples, sorted by their series' labels and then by time. The input need not fit in memory.
///
/// ```
/// use windrow::Matcher;
/// use windrow::io::{Converter, Format};
///
/// let converter = Converter::new().select(vec![Matcher::equal("mode", "idle")]);
/// let mut parquet = Vec::new();
/// let converted = converter.write(["examples/node.dump.txt"], Format::Parquet, &mut parquet)?;
/// assert_eq!(converted.series, 2);
/// # Ok::<(), windrow::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Converter {
    reader: Reader,
    selectors: Vec<Vec<Matcher>>,
    times_ms: Option<RangeInclusive<i64>>,
    duplicates: Option<Duplicates>,
    is_lossless: bool,
    name: Option<String>,
}

/// What a [`Converter`] wrote.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Converted {
    /// How many series it wrote.
    pub series: usize,
    /// How many samples it wrote.
    pub samples: usize,
    /// The times of the first and the last sample.
    pub span_ms: Option<RangeInclusive<i64>>,
    /// The names of the blocks, if it wrote blocks.
    pub blocks: Vec<String>,
    /// What the user should know about how the input was read.
    pub notes: Vec<Message>,
    /// What the output lacks, or what harm it can do.
    pub warnings: Vec<Message>,
}

/// What the batches so far add up to.
#[derive(Default)]
struct ConversionTally {
    converted: Converted,
    left_out: LeftOut,
}

impl Converter {
    /// A converter that copies everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// How to read the input.
    pub fn reader(self, reader: Reader) -> Self {
        Self { reader, ..self }
    }

    /// Copies the series that pass all `matchers`, and those that other calls select.
    pub fn select(mut self, matchers: Vec<Matcher>) -> Self {
        self.selectors.push(matchers);
        self
    }

    /// Copies only the samples at these times.
    pub fn times_ms(self, times: RangeInclusive<i64>) -> Self {
        Self { times_ms: Some(times), ..self }
    }

    /// Leaves one sample per series and time. By default files keep all, and blocks refuse two values.
    pub fn duplicates(self, duplicates: Duplicates) -> Self {
        Self { duplicates: Some(duplicates), ..self }
    }

    /// Has JSON lines keep markers, NaN, histograms and start times, which VictoriaMetrics cannot import; and
    /// blocks keep start times, which only Prometheus 3 reads.
    pub fn lossless(self, is_lossless: bool) -> Self {
        Self { is_lossless, ..self }
    }

    /// The metric name for series that have none, in any output but blocks.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Copies the samples at `paths` to `out`, in any format but the table.
    ///
    /// # Errors
    ///
    /// As for [`Reader::open`] and [`Writer::write_series`]. Some of the output may have been written by
    /// then, so write a file through [`write_file`](super::write_file).
    pub fn write<P: AsRef<Path>>(
        &self,
        paths: impl IntoIterator<Item = P>,
        format: Format,
        out: &mut (dyn Write + Send),
    ) -> Result<Converted> {
        let kept = KeptKinds::by_format(format, self.is_lossless);
        let order = if format == Format::OpenMetrics { Order::Names } else { Order::Labels };
        let dataset = self.open(paths, order)?;
        let scan = dataset.scan_of(self.wanted())?;
        let labels = scan.series.labels().take(&scan.rows, |_| true);
        let extras =
            scan.rows.iter().fold(Extras::default(), |extras, &row| extras.or(scan.series.extras_of(row)));

        let tally = Mutex::default();
        let batches = self.prepared(scan, self.duplicates, kept, &tally, Ok);
        let mut writer = Writer::for_import(format, self.is_lossless);
        if let Some(name) = &self.name {
            writer = writer.name(name);
        }
        writer.write_batches(&labels, extras, batches, out)?;

        let remedy = match format {
            Format::JsonLines => {
                Message::naming("VictoriaMetrics cannot import; ", Setting::Lossless).and(" keeps them")
            }
            _ => format!("{format} cannot hold; parquet and arrow keep them").into(),
        };
        let mut converted = std::mem::take(&mut *lock(&tally)).conclude(&dataset, &remedy);
        if let Some(span) = &converted.span_ms {
            converted.warnings.extend(format.import_message(*span.end()));
        }
        Ok(converted)
    }

    /// Copies the samples at `paths` to blocks in `folder`.
    ///
    /// # Errors
    ///
    /// As for [`Reader::open`] and [`TsdbWriter::write_series`].
    pub fn write_blocks<P: AsRef<Path>>(
        &self,
        paths: impl IntoIterator<Item = P>,
        writer: &TsdbWriter,
        folder: impl AsRef<Path>,
    ) -> Result<Converted> {
        let folder = folder.as_ref();
        writer.expect_usable(folder)?;
        let dataset = self.open(paths, Order::Labels)?;
        let tally = Mutex::default();
        let duplicates = Some(self.duplicates.unwrap_or_default());
        let kept = KeptKinds::by_blocks(self.is_lossless);
        let batches = self.prepared(dataset.scan_of(self.wanted())?, duplicates, kept, &tally, |series| {
            writer.encode(series, folder)
        });
        let blocks = writer.write_batches(batches, folder, &unique_draft_name())?;
        let remedy =
            Message::naming("only Prometheus 3 reads in blocks; ", Setting::Lossless).and(" keeps them");
        let converted = std::mem::take(&mut *lock(&tally)).conclude(&dataset, &remedy);
        Ok(Converted { blocks, ..converted })
    }

    fn wanted(&self) -> ScanFilter {
        let selectors = if self.selectors.is_empty() { vec![Vec::new()] } else { self.selectors.clone() };
        ScanFilter { selectors, times_ms: self.times_ms.clone().unwrap_or(i64::MIN..=i64::MAX) }
    }

    fn open<P: AsRef<Path>>(&self, paths: impl IntoIterator<Item = P>, order: Order) -> Result<Dataset> {
        let mut reader = self.reader.clone();
        if let Some(times_ms) = &self.times_ms {
            reader = reader.needed_times_ms(times_ms.clone());
        }
        if !self.selectors.is_empty() {
            reader = reader.needed_by_selectors(self.selectors.iter().cloned());
        }
        reader.open_in(paths, Some(order))
    }

    /// Loads each batch of `scan`, trims it to the wanted times, resolves its `duplicates`, drops what is not
    /// `kept`, counts it in `tally`, and passes it to `finish`.
    fn prepared<'a, T: Send + 'a>(
        &self,
        scan: Scan<'a>,
        duplicates: Option<Duplicates>,
        kept: KeptKinds,
        tally: &'a Mutex<ConversionTally>,
        finish: impl Fn(SeriesSet) -> Result<T> + Sync + 'a,
    ) -> impl Iterator<Item = Result<T>> {
        let wanted = self.wanted();
        scan.load_and(move |mut series| {
            if !series.lies_within(&wanted.ticks(&series)) {
                series = wanted.copy(&series, &series.label_table().all_rows())?;
            }
            if let Some(duplicates) = duplicates {
                series = series.deduplicated(duplicates)?;
            }
            let (series, left_out) = kept.filter(&series)?;
            lock(tally).add(&series, left_out);
            finish(series)
        })
    }
}

impl ConversionTally {
    fn add(&mut self, series: &SeriesSet, left_out: LeftOut) {
        self.converted.series += series.len();
        self.converted.samples += series.sample_count();
        self.converted.span_ms = joined_spans(self.converted.span_ms.take(), series.span_ms());
        self.left_out += left_out;
    }

    /// `remedy` ends a sentence about samples that were left out.
    fn conclude(self, dataset: &Dataset, remedy: &Message) -> Converted {
        let LeftOut { markers, nans, histograms, starts } = self.left_out;
        let counts = [
            (markers, "staleness markers"),
            (nans, "NaN values"),
            (histograms, "native histograms"),
            (starts, "start times"),
        ];
        let warnings = counts.into_iter().filter(|&(count, _)| count > 0);
        let warnings = warnings.map(|(count, what)| {
            Message::from(format!("left out {count} {what}, which ")).and(remedy.clone())
        });
        Converted { notes: dataset.messages().to_vec(), warnings: warnings.collect(), ..self.converted }
    }
}
