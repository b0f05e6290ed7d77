//! The files to read, and how to read them.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use windrow::io::{DateOrder, DecimalMark, EpochUnit, Loaded, Reader};
use windrow::{Answer, Executor, Matrix, Plan, Result, SeriesSet};

use crate::arguments::one_of;
use crate::range::Range;
use crate::tell;

/// A load that is done sooner shows no progress.
const PATIENCE: Duration = Duration::from_millis(500);
const PROGRESS_STEPS: u64 = 1_000;

#[derive(Args)]
#[command(next_help_heading = "Input")]
pub struct Input {
    /// Files, folders, or - for standard input; formats are found from the content
    #[arg(value_name = "FILE", required = true, help_heading = "Arguments")]
    files: Vec<PathBuf>,
    /// The column of times
    #[arg(long, value_name = "NAME")]
    time_column: Option<String>,
    /// The column of values; other numeric columns are then labels
    #[arg(long, value_name = "NAME")]
    value_column: Option<String>,
    /// The column of metric names
    #[arg(long, value_name = "NAME")]
    name_column: Option<String>,
    /// A column that is a label; may be repeated
    #[arg(long, value_name = "NAME")]
    label_column: Vec<String>,
    /// A column to leave out; may be repeated
    #[arg(long, value_name = "NAME")]
    ignore_column: Vec<String>,
    /// What times that are numbers count [default: from the format, or their magnitude]
    #[arg(long, value_name = "UNIT", value_parser = one_of(EpochUnit::ALL, EpochUnit::name))]
    time_unit: Option<EpochUnit>,
    /// The zone of times in files that name none, such as Europe/Berlin or +02:00 [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = zone, allow_hyphen_values = true)]
    time_zone: Option<String>,
    /// How to read a date such as 01/02/2024
    #[arg(long, value_name = "ORDER", value_parser = one_of(DateOrder::ALL, DateOrder::name))]
    date_order: Option<DateOrder>,
    /// The decimal mark, for numbers such as 1,234
    #[arg(long, value_name = "MARK", value_parser = one_of(DecimalMark::ALL, DecimalMark::name))]
    decimal: Option<DecimalMark>,
    /// Read the NaNs of a promtool dump as values, not as staleness markers
    #[arg(long)]
    keep_nan: bool,
}

fn zone(text: &str) -> Result<String> {
    Reader::new().time_zone(text).map(|_| text.to_owned())
}

impl Input {
    /// A reader with the settings of the flags.
    pub fn reader(&self) -> Result<Reader> {
        let mut reader = Reader::new().keep_nan(self.keep_nan);
        reader = self.time_column.iter().fold(reader, Reader::time_column);
        reader = self.value_column.iter().fold(reader, Reader::value_column);
        reader = self.name_column.iter().fold(reader, Reader::name_column);
        reader = self.label_column.iter().fold(reader, Reader::label_column);
        reader = self.ignore_column.iter().fold(reader, Reader::ignore_column);
        reader = self.time_unit.into_iter().fold(reader, Reader::epoch_unit);
        reader = self.date_order.into_iter().fold(reader, Reader::date_order);
        reader = self.decimal.into_iter().fold(reader, Reader::decimal_mark);
        self.time_zone.as_deref().into_iter().try_fold(reader, Reader::time_zone)
    }

    /// Reads the files, and shows the notes.
    pub fn read(&self, reader: Reader) -> Result<Loaded> {
        let loaded = with_progress(reader).read(&self.files)?;
        loaded.notes.iter().for_each(|note| tell("note", note));
        Ok(loaded)
    }

    /// Every series in the files.
    pub fn load(&self) -> Result<SeriesSet> {
        Ok(self.read(self.reader()?)?.series)
    }

    /// Runs one query of `plan`, or all, on what it needs of the files, and notes why a result is empty.
    pub fn answer(
        &self,
        executor: &Executor,
        plan: &Plan,
        query: Option<usize>,
        range: &Range,
    ) -> Result<Answer> {
        let only = query.map(|query| plan.only(query)).transpose()?;
        let plan = only.as_ref().unwrap_or(plan);
        let times = range.needed_times_ms(executor, plan);
        let loaded =
            self.read(times.into_iter().fold(self.reader()?.needed_by(plan), Reader::needed_times_ms))?;
        let grid = range.grid_over(loaded.span_ms.clone())?;
        let answer = range.run_on(executor, plan, &loaded.series, grid)?;
        if answer.results().iter().any(Matrix::is_empty) {
            let mut reasons = loaded.why_empty(plan, grid);
            if loaded.is_partial && !reasons.is_empty() {
                // The true reason may lie in what was skipped. A pipe cannot be read again.
                let is_repeatable = self.files.iter().all(|path| path.is_file() || path.is_dir());
                let whole = is_repeatable.then(|| with_progress(self.reader().ok()?).read(&self.files).ok());
                reasons = whole.flatten().map(|whole| whole.why_empty(plan, grid)).unwrap_or_default();
            }
            if reasons.is_empty() && answer.results().iter().all(Matrix::is_empty) {
                reasons.push(match answer.statistics().series() {
                    0 => "no series has samples at the times that the query reads".to_owned(),
                    series => format!("{series} series were selected, but a filter, a match or too short a window left no point"),
                });
            }
            reasons.iter().for_each(|reason| tell("note", reason));
        }
        Ok(answer)
    }
}

/// The bar draws only on a terminal, and is cleared when the reader is dropped.
fn with_progress(reader: Reader) -> Reader {
    let style = ProgressStyle::with_template("reading {wide_bar} {percent:>3}% {elapsed}");
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(PROGRESS_STEPS).with_style(style).with_finish(ProgressFinish::AndClear);
    let started = Instant::now();
    reader.on_progress(move |share| {
        if started.elapsed() > PATIENCE {
            bar.set_position((share * PROGRESS_STEPS as f64) as u64);
        }
    })
}
