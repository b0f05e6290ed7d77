//! Reading series from files.
//!
//! ```text
//! Reader ─▶ detect ─▶ exposition, json, csv, arrow ─▶ Reading ─▶ Sink
//! ```
//!
//! The reader lists the files. `detect` unpacks each one, and picks a format by its content. The format
//! cuts the samples into pieces, and gives those, its notes and its refusals to the file's `Reading`,
//! which passes the pieces to a [`Sink`]. Loading is the sink that collects them.
//!
//! The table formats share the roles of columns (`layout`) and the spellings of numbers and times (`cells`).

mod arrow;
mod bytes;
mod cells;
mod collect;
mod csv;
mod detect;
mod exposition;
mod json;
mod layout;
mod loaded;
mod mapping;
mod no_match;
mod options;
mod parallel;
mod partition;
mod paths;
mod piece;
mod progress;
mod reading;
mod review;
pub(crate) mod sink;
mod text;

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;

pub use cells::{DateOrder, DecimalMark, EpochUnit};
use collect::Collector;
pub(super) use layout::label_header;
pub(crate) use loaded::Report;
pub use loaded::{FileReport, Loaded};
use options::Options;
use parallel::in_order;
pub(crate) use partition::Partition;
use progress::{Observer, Progress};
use reading::Reading;
use sink::Sink;

use crate::error::{Error, Result};
use crate::labels::Matcher;
use crate::plan::{Op, Plan};

/// Reads series from files, whose formats it finds from their content.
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
    /// before decoding them. By default [`DEFAULT_MEMORY_BUDGET`](crate::limits::DEFAULT_MEMORY_BUDGET).
    pub fn memory_budget(mut self, bytes: usize) -> Self {
        self.options.memory_budget = Some(bytes);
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

    /// Adds a column, or a partition of a table's folders, that is a label, whatever its name and type suggest.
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
        let scans = plan.nodes.iter().filter_map(|node| match &node.op {
            Op::Scan { matchers } => Some(matchers.to_vec()),
            _ => None,
        });
        self.needed_by_selectors(scans)
    }

    pub(crate) fn needed_by_selectors(mut self, selectors: impl Iterator<Item = Vec<Matcher>>) -> Self {
        self.options.selectors.get_or_insert_default().extend(selectors);
        self
    }

    /// Lets the reader skip samples outside these times.
    pub fn needed_times_ms(mut self, times: RangeInclusive<i64>) -> Self {
        self.options.times_ms = Some(times);
        self
    }

    /// Tells `observer`, from any thread, the share of the input that has been read, from 0 to 1.
    pub fn on_progress(self, observer: impl Fn(f64) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Observer(Arc::new(observer))), ..self }
    }

    /// Reads and merges `paths`: files, folders, or `-` for standard input.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if a path cannot be read. [`Error::Input`] if a file is damaged, has no known format
    /// or can be read in two ways; [`Error::message`] then tells which settings would help.
    pub fn read<P: AsRef<Path>>(&self, paths: impl IntoIterator<Item = P>) -> Result<Loaded> {
        let collector = Collector::default();
        let report = self.read_to(paths, &collector)?;
        Ok(Loaded::new(collector.finish()?, report))
    }

    /// Reads `paths`, several files at a time, and writes their samples to `sink`.
    pub(crate) fn read_to<P: AsRef<Path>>(
        &self,
        paths: impl IntoIterator<Item = P>,
        sink: &dyn Sink,
    ) -> Result<Report> {
        let mut files = Vec::new();
        let mut report = Report::default();
        for path in paths {
            let found = paths::files_at(path.as_ref(), &mut report.notes)?;
            if found.is_empty() {
                report.notes.push(format!("{} has no files", paths::name_of(path.as_ref())).into());
            }
            files.extend(found);
        }
        let partitions = files.iter().flat_map(|file| &file.partition);
        report.notes.extend(Partition::doubts(partitions, &self.options));

        let progress = Progress::new(files.iter().map(|file| file.size).sum(), self.observer.clone());
        let read = |(number, file)| {
            let mut reading = Reading::new(&self.options, file, number, sink, &progress);
            detect::read(&mut reading)?;
            Ok::<_, Error>(reading.finish())
        };
        for of_file in in_order(files.par_iter().enumerate().map(read))? {
            report.append(of_file);
        }
        json::write_histograms(&std::mem::take(&mut report.held_back), sink)?;
        Ok(report)
    }
}
