//! Reading series from files, blocks and servers.
//!
//! ```text
//! Reader ─▶ detect ─▶ exposition, json, csv, arrow ─▶ FileReading ─▶ FragmentSink
//!        ─▶ blocks, server ───────────────────────▶
//! ```
//!
//! The reader lists the files. `detect` unpacks each one, and picks a format by its content. The format
//! cuts the samples into fragments, and gives them, its notes and its refusals to the file's `FileReading`,
//! which passes the fragments to a [`FragmentSink`](sink::FragmentSink). Loading is the sink that collects
//! them.
//!
//! The table formats share the roles of columns (`layout`) and the spellings of numbers and times (`cells`).

mod arrow;
pub(crate) mod blocks;
mod bytes;
mod cells;
pub(super) mod collect;
mod column_names;
mod csv;
mod detect;
mod exposition;
mod fragment;
mod groups;
mod inputs;
mod json;
mod layout;
mod loaded;
mod mapping;
pub(super) mod no_match;
pub(super) mod options;
mod partition;
mod paths;
mod progress;
mod reading;
mod review;
#[cfg(feature = "remote-read")]
mod server;
pub(crate) mod sink;
mod text;

use std::ops::RangeInclusive;
use std::path::Path;

use arrow_array::RecordBatch;
pub use cells::{DateOrder, DecimalMark, EpochUnit};
use collect::CollectingSink;
pub(super) use column_names::label_header;
use inputs::InputList;
pub(crate) use loaded::joined_spans;
pub use loaded::{FileReport, Loaded};
use options::Options;
use paths::InputFile;
pub(crate) use paths::url_of;
use progress::{Observer, ReadProgress};
use reading::FileReading;
#[cfg(feature = "backfill")]
pub(crate) use {loaded::ReadReport, partition::Partition};

use crate::error::{Error, Result};
use crate::labels::Matcher;
use crate::plan::{Plan, ScanReach};

/// Reads series from files, whose formats it finds from their content.
///
/// A path may also be a Prometheus data directory, a block or a folder of blocks. With the feature
/// `remote-read`, it may be a URL that ends in `/api/v1/read` or `/api/v1/export`, if the
/// [times](Self::needed_times_ms) are given.
///
/// Large files are mapped into memory, and must not change while their series are in use; see
/// [`copy_files`](Self::copy_files).
///
/// ```no_run
/// let loaded = windrow::io::Reader::new().time_zone("Europe/Berlin")?.read(["export.csv"])?;
/// println!("{} series", loaded.series.len());
/// # Ok::<(), windrow::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Reader {
    pub(crate) options: Options,
    observer: Option<Observer>,
}

impl Reader {
    /// A reader with the default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads the NaNs of a `promtool tsdb dump` or `dump-openmetrics` as values. By default they are
    /// staleness markers, which a dump prints the same way.
    pub fn keep_nan(mut self, keep_nan: bool) -> Self {
        self.options.keep_nan = keep_nan;
        self
    }

    /// Copies files, large ones to a temporary file, in place of mapping them.
    ///
    /// If a mapped file is changed, results may be wrong, and if it is shortened, the system kills
    /// the process. Replacing it by a rename does no harm.
    pub fn copy_files(mut self, copies_files: bool) -> Self {
        self.options.copies_files = copies_files;
        self
    }

    /// Refuses a Parquet or compressed Arrow file whose needed samples decode to more than `bytes`,
    /// before decoding them. For [`open`](Self::open), this is the limit on one series and on one batch of
    /// Arrow. By default [`DEFAULT_MEMORY_BUDGET`](crate::limits::DEFAULT_MEMORY_BUDGET).
    pub fn memory_budget(mut self, bytes: usize) -> Self {
        self.options.memory_budget = Some(bytes);
        self
    }

    /// How many bytes of samples [`open`](Self::open) keeps in memory. Beyond that, all go to a temporary
    /// file. By default [`DEFAULT_SPILL_BYTES`](crate::limits::DEFAULT_SPILL_BYTES).
    pub fn spill_above(mut self, bytes: usize) -> Self {
        self.options.spill_bytes = Some(bytes);
        self
    }

    /// Adds a label that tells the replicas of a server apart. It is left out of blocks and of what servers
    /// give, so that those merge.
    pub fn replica_label(mut self, name: impl Into<String>) -> Self {
        self.options.replica_labels.push(name.into());
        self
    }

    /// Adds a header, such as `Authorization` or `X-Scope-OrgID`, to the requests to every URL that is read.
    #[cfg(feature = "remote-read")]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.options.headers.push(options::HttpHeader { name: name.into(), value: value.into() });
        self
    }

    /// Names the column of a table that holds the times.
    pub fn time_column(mut self, name: impl Into<String>) -> Self {
        self.options.time_column = Some(name.into());
        self
    }

    /// Names the column that holds the values. Other numeric columns are then labels.
    pub fn value_column(mut self, name: impl Into<String>) -> Self {
        self.options.value_column = Some(name.into());
        self
    }

    /// Names the column that holds the metrics' names.
    pub fn name_column(mut self, name: impl Into<String>) -> Self {
        self.options.name_column = Some(name.into());
        self
    }

    /// Adds a column, or a partition of a table's folders, that is a label, whatever its name and type
    /// suggest.
    pub fn label_column(mut self, name: impl Into<String>) -> Self {
        self.options.label_columns.push(name.into());
        self
    }

    /// Adds a column or a partition that is not read.
    pub fn ignore_column(mut self, name: impl Into<String>) -> Self {
        self.options.ignored_columns.push(name.into());
        self
    }

    /// What times written as numbers count. By default the format or their magnitude tells.
    pub fn epoch_unit(mut self, unit: EpochUnit) -> Self {
        self.options.epoch_unit = Some(unit);
        self
    }

    /// The zone of times that name none, such as `Europe/Berlin` or `+02:00`. The default is UTC.
    ///
    /// # Errors
    ///
    /// [`Error::Input`] if `zone` is neither the name of a known zone nor an offset.
    pub fn time_zone(mut self, zone: &str) -> Result<Self> {
        let parsed = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(zone);
        let unknown = |_| {
            Error::input(format_args!("time zone {zone:?}"), "expected one such as Europe/Berlin or +02:00")
        };
        self.options.zone = Some(parsed.map_err(unknown)?);
        Ok(self)
    }

    /// How to read a date such as `01/02/2024`. By default another date in the file must prove it.
    pub fn date_order(mut self, order: DateOrder) -> Self {
        self.options.date_order = Some(order);
        self
    }

    /// How to read a number such as `1,234`. By default another number in the file must prove it.
    pub fn decimal_mark(mut self, mark: DecimalMark) -> Self {
        self.options.decimal_mark = Some(mark);
        self
    }

    /// Lets the reader skip series that neither `plan` nor a plan given earlier selects.
    pub fn needed_by(self, plan: &Plan) -> Self {
        self.needed_by_selectors(no_match::selectors(plan).map(<[Matcher]>::to_vec))
    }

    pub(crate) fn needed_by_selectors(mut self, selectors: impl Iterator<Item = Vec<Matcher>>) -> Self {
        self.options.selectors.get_or_insert_default().extend(selectors);
        self.options.scans = None;
        self
    }

    /// Lets the reader skip samples outside these times.
    pub fn needed_times_ms(mut self, times: RangeInclusive<i64>) -> Self {
        self.options.times_ms = Some(times);
        self.options.scans = None;
        self
    }

    /// Lets the reader skip all that the [`scans`](Plan::scans) of one run do not read. A server is then
    /// asked for each selector only at its own times. This replaces what was needed before.
    pub fn needed_by_scans(mut self, scans: &[ScanReach<'_>]) -> Self {
        let mut selectors: Vec<_> = scans.iter().map(|scan| scan.matchers().to_vec()).collect();
        selectors.dedup_by_key(|matchers| Matcher::format_all(matchers));
        self.options.selectors = Some(selectors);
        self.options.times_ms = loaded::hull(scans.iter().map(ScanReach::times_ms));
        self.options.scans =
            Some(scans.iter().map(|scan| (scan.matchers().to_vec(), scan.times_ms())).collect());
        self
    }

    /// Asks servers for each of these selectors at its times, and for nothing else of what is needed.
    #[cfg(feature = "backfill")]
    pub(crate) fn needed_of_servers(mut self, scans: Vec<(Vec<Matcher>, RangeInclusive<i64>)>) -> Self {
        self.options.scans = Some(scans);
        self
    }

    /// Lets the reader skip start times, which makes some blocks faster to read.
    pub fn skip_start_timestamps(mut self, skips_starts: bool) -> Self {
        self.options.skips_starts = skips_starts;
        self
    }

    /// Tells `observer`, from any thread, the share of the input that has been read, from 0 to 1.
    pub fn on_progress(self, observer: impl Fn(f64) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Observer::new(observer)), ..self }
    }

    /// Reads and merges `paths` in memory: files, folders, URLs, or `-` for standard input.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if a path cannot be read. [`Error::Input`] if a file is damaged, has no known format
    /// or can be read in two ways; [`Error::message`] then tells which settings would help.
    pub fn read<P: AsRef<Path>>(&self, paths: impl IntoIterator<Item = P>) -> Result<Loaded> {
        let collector = CollectingSink::default();
        let inputs = self.inputs(paths)?;
        let order = inputs.order();
        let report = inputs.read_to(&collector)?;
        Ok(Loaded::new(order.arrange(collector.finish()?)?, report))
    }

    /// Reads the `batches` of a table in memory as those of an Arrow file called `name`.
    pub(crate) fn read_batches(&self, name: &str, batches: &[RecordBatch]) -> Result<Loaded> {
        let collector = CollectingSink::default();
        let file = InputFile::unnamed(name);
        let progress = ReadProgress::new(file.size, self.observer.clone());
        let mut reading = FileReading::new(&self.options, &file, 0, &collector, &progress);
        arrow::memory::read(&mut reading, batches)?;
        let report = reading.finish();
        Ok(Loaded::new(collector.finish()?, report))
    }

    /// What lies at `paths`, ready to be read.
    pub(crate) fn inputs<P: AsRef<Path>>(&self, paths: impl IntoIterator<Item = P>) -> Result<InputList<'_>> {
        InputList::find(paths, &self.options, self.observer.clone())
    }
}
