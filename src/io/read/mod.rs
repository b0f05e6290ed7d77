//! Reading series from files.
//!
//! A file becomes bytes, and its content picks the format. The table formats share the roles of
//! columns (`layout`) and the spellings of numbers and times (`cells`).

mod arrow;
mod bytes;
mod cells;
mod csv;
mod exposition;
mod file;
mod json;
mod label_set;
mod layout;
mod loaded;
mod mapping;
mod no_match;
mod partition;
mod paths;
mod review;
mod sink;
mod text;

use std::collections::BTreeSet;
use std::fmt;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use jiff::tz::TimeZone;
use rayon::prelude::*;

pub use cells::{DateOrder, DecimalMark, EpochUnit};
pub(crate) use file::Outlet;
use file::{Progress, Reading};
pub(super) use layout::label_header;
pub use loaded::{FileReport, Loaded};
#[cfg(feature = "backfill")]
pub(crate) use paths::MANIFEST_NAME;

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
    keep_nan: bool,
    copies_files: bool,
    memory_budget: Option<usize>,
    time_column: Option<String>,
    value_column: Option<String>,
    name_column: Option<String>,
    label_columns: Vec<String>,
    ignored_columns: Vec<String>,
    epoch_unit: Option<EpochUnit>,
    zone: Option<TimeZone>,
    date_order: Option<DateOrder>,
    decimal_mark: Option<DecimalMark>,
    /// A series is needed if it passes all matchers of one selector.
    selectors: Option<Vec<Vec<Matcher>>>,
    times_ms: Option<RangeInclusive<i64>>,
    observer: Option<Observer>,
}

#[derive(Clone)]
struct Observer(Arc<dyn Fn(f64) + Send + Sync>);

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Observer")
    }
}

impl Reader {
    /// A reader with the default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads the NaNs of a `promtool tsdb dump` or `dump-openmetrics` as values. By default they are
    /// staleness markers, which a dump prints the same way.
    pub fn keep_nan(self, keep_nan: bool) -> Self {
        Self { keep_nan, ..self }
    }

    /// Copies files, large ones to a temporary file, in place of mapping them.
    ///
    /// If a mapped file is changed, results may be wrong, and if it is shortened, the system kills
    /// the process. Replacing it by a rename does no harm.
    pub fn copy_files(self, copies_files: bool) -> Self {
        Self { copies_files, ..self }
    }

    /// Refuses a Parquet or compressed Arrow file whose needed samples decode to more than `bytes`,
    /// before decoding them. By default [`DEFAULT_MEMORY_BUDGET`](crate::limits::DEFAULT_MEMORY_BUDGET).
    pub fn memory_budget(self, bytes: usize) -> Self {
        Self { memory_budget: Some(bytes), ..self }
    }

    /// Names the column of a table that holds the times.
    pub fn time_column(self, name: impl Into<String>) -> Self {
        Self { time_column: Some(name.into()), ..self }
    }

    /// Names the column that holds the values. Other numeric columns are then labels.
    pub fn value_column(self, name: impl Into<String>) -> Self {
        Self { value_column: Some(name.into()), ..self }
    }

    /// Names the column that holds the metrics' names.
    pub fn name_column(self, name: impl Into<String>) -> Self {
        Self { name_column: Some(name.into()), ..self }
    }

    /// Adds a column, or a partition of a table's folders, that is a label, whatever its name and type suggest.
    pub fn label_column(mut self, name: impl Into<String>) -> Self {
        self.label_columns.push(name.into());
        self
    }

    /// Adds a column or a partition that is not read.
    pub fn ignore_column(mut self, name: impl Into<String>) -> Self {
        self.ignored_columns.push(name.into());
        self
    }

    /// What times written as numbers count. By default the format or their magnitude tells.
    pub fn epoch_unit(self, unit: EpochUnit) -> Self {
        Self { epoch_unit: Some(unit), ..self }
    }

    /// The zone of times that name none, such as `Europe/Berlin` or `+02:00`. The default is UTC.
    pub fn time_zone(self, zone: &str) -> Result<Self> {
        let parsed = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(zone);
        let unknown = |_| {
            Error::input(format_args!("time zone {zone:?}"), "expected one such as Europe/Berlin or +02:00")
        };
        Ok(Self { zone: Some(parsed.map_err(unknown)?), ..self })
    }

    /// How to read a date such as `01/02/2024`. By default another date in the file must prove it.
    pub fn date_order(self, order: DateOrder) -> Self {
        Self { date_order: Some(order), ..self }
    }

    /// How to read a number such as `1,234`. By default another number in the file must prove it.
    pub fn decimal_mark(self, mark: DecimalMark) -> Self {
        Self { decimal_mark: Some(mark), ..self }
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
        self.selectors.get_or_insert_default().extend(selectors);
        self
    }

    /// Lets the reader skip samples outside these times.
    pub fn needed_times_ms(self, times: RangeInclusive<i64>) -> Self {
        Self { times_ms: Some(times), ..self }
    }

    /// Tells `observer`, from any thread, the share of the input that has been read, from 0 to 1.
    pub fn on_progress(self, observer: impl Fn(f64) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Observer(Arc::new(observer))), ..self }
    }

    /// Reads and merges `paths`: files, folders, or `-` for standard input.
    pub fn read<P: AsRef<Path>>(&self, paths: impl IntoIterator<Item = P>) -> Result<Loaded> {
        self.read_to(paths, None)
    }

    /// With an `outlet`, the result has no series.
    pub(crate) fn read_to<P: AsRef<Path>>(
        &self,
        paths: impl IntoIterator<Item = P>,
        outlet: Option<Outlet<'_>>,
    ) -> Result<Loaded> {
        let (mut files, mut notes) = (Vec::new(), Vec::new());
        for path in paths {
            let found = paths::files_at(path.as_ref(), &mut notes)?;
            if found.is_empty() {
                notes.push(format!("{} has no files", paths::name_of(path.as_ref())));
            }
            files.extend(found);
        }
        let partitions = files.iter().flat_map(|file| &file.partition);
        notes.extend(partitions.filter_map(|partition| partition.doubt(self)).collect::<BTreeSet<_>>());
        let progress = Progress::new(files.iter().map(|file| file.size).sum(), self.observer.clone());
        let read = |(number, file)| Reading::new(self, file, &progress, outlet.zip(Some(number))).read();
        Loaded::merge(in_order(files.par_iter().enumerate().map(read))?, notes)
    }

    /// The settings that change what is read and are not the default, by the names of their flags.
    #[cfg(feature = "backfill")]
    pub(crate) fn settings(&self) -> impl Iterator<Item = (&'static str, String)> {
        let list = |names: &[String]| (!names.is_empty()).then(|| names.join("\n"));
        let zone =
            |zone| jiff::fmt::temporal::DateTimePrinter::new().time_zone_to_string(zone).unwrap_or_default();
        let settings = [
            ("keep-nan", self.keep_nan.then(|| true.to_string())),
            ("time-column", self.time_column.clone()),
            ("value-column", self.value_column.clone()),
            ("name-column", self.name_column.clone()),
            ("label-column", list(&self.label_columns)),
            ("ignore-column", list(&self.ignored_columns)),
            ("time-unit", self.epoch_unit.map(|unit| unit.to_string())),
            ("time-zone", self.zone.as_ref().map(zone)),
            ("date-order", self.date_order.map(|order| order.to_string())),
            ("decimal", self.decimal_mark.map(|mark| mark.to_string())),
        ];
        settings.into_iter().filter_map(|(name, value)| Some((name, value?)))
    }
}

/// Collects parallel work. Of several errors it returns the first, whichever thread found it.
fn in_order<T: Send, E: Send>(work: impl ParallelIterator<Item = Result<T, E>>) -> Result<Vec<T>, E> {
    work.collect::<Vec<_>>().into_iter().collect()
}
