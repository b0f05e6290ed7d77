//! The files to read, and how to read them.

use std::fs::File;
use std::path::{Path, PathBuf};

use clap::Args;
use encoding_rs_io::DecodeReaderBytesBuilder;
use windrow::io::{DateOrder, DecimalMark, EpochUnit, Loaded, Reader};
use windrow::{Answer, Error, Executor, Grid, Matrix, Plan, Result, SeriesSet};

use crate::arguments::{bytes, one_of};
use crate::console::tell;
use crate::hints::with_flags;
use crate::progress::progress;
use crate::range::Range;

/// The most that files may decode to if they are to be read again, only to explain an empty result.
const SECOND_READING_BYTES: usize = 4 << 20;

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
    /// A column or a partition of folders that is a label; may be repeated
    #[arg(long, value_name = "NAME")]
    label_column: Vec<String>,
    /// A column or a partition to leave out; may be repeated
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
    /// Read the NaNs of promtool's dumps as values, not as staleness markers
    #[arg(long)]
    keep_nan: bool,
    /// Copy files in place of mapping them, if they may change while they are read
    #[arg(long)]
    no_map: bool,
    /// The most that a Parquet or compressed Arrow file may decode to
    #[arg(long, value_name = "SIZE", default_value = "8GiB", value_parser = bytes)]
    input_memory: usize,
}

fn zone(text: &str) -> Result<String> {
    Reader::new().time_zone(text).map(|_| text.to_owned())
}

impl Input {
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// A reader with the settings of the flags.
    pub fn reader(&self) -> Result<Reader> {
        let mut reader = Reader::new()
            .keep_nan(self.keep_nan)
            .copy_files(self.no_map)
            .memory_budget(self.input_memory)
            .on_progress(progress("reading"));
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
        let loaded = reader.read(&self.files)?;
        for note in &loaded.messages {
            tell("note", with_flags(note));
        }
        Ok(loaded)
    }

    /// Every series in the files.
    pub fn load(&self) -> Result<SeriesSet> {
        Ok(self.read(self.reader()?)?.series)
    }

    /// Runs `plan` on what it needs of the files, and notes why a result is empty.
    pub fn answer(&self, executor: &Executor, plan: &Plan, range: &Range) -> Result<Answer> {
        let times = range.needed_times_ms(plan);
        let loaded =
            self.read(times.into_iter().fold(self.reader()?.needed_by(plan), Reader::needed_times_ms))?;
        let grid = range.grid_over(loaded.span_ms.clone())?;
        let answer = range.run(executor, plan, &loaded.series, grid)?;
        let has_selected = answer.statistics().series() > 0;
        let is_on_grid = answer.results().iter().all(|result| result.as_range().is_none());
        let blind_spots =
            if has_selected && is_on_grid { range.blind_spots(grid, &loaded.series) } else { Vec::new() };
        for note in &blind_spots {
            tell("note", note);
        }
        if answer.results().iter().any(is_empty) {
            let mut reasons = self.why_empty(&loaded, plan, grid);
            if reasons.is_empty() && answer.results().iter().all(is_empty) {
                reasons.push(match answer.statistics().series() {
                    0 => "no series has samples at the times that the query reads".to_owned(),
                    series if !blind_spots.is_empty() => {
                        format!("{series} series were selected, but gave no value at these {} points", grid.points())
                    }
                    series => format!("{series} series were selected, but a filter, a match, their type or too short a window left no point"),
                });
            }
            for reason in &reasons {
                tell("note", reason);
            }
        }
        Ok(answer)
    }

    /// The nearest names lie in what the reader skipped, so small files are read again, whole.
    fn why_empty(&self, loaded: &Loaded, plan: &Plan, grid: Grid) -> Vec<String> {
        let reasons = loaded.why_empty(plan, grid);
        // A pipe cannot be read again, and only Parquet tells what it decodes to before that is done.
        let is_repeatable = self.files.iter().all(|path| path.is_file() || path.is_dir())
            && loaded.files.iter().all(|file| file.format == "Parquet");
        if reasons.is_empty() || !loaded.is_partial || !is_repeatable {
            return reasons;
        }
        let bytes_each = SECOND_READING_BYTES / loaded.files.len();
        let whole = self.reader().and_then(|reader| reader.memory_budget(bytes_each).read(&self.files));
        whole.map_or(reasons, |whole| whole.why_empty(plan, grid))
    }
}

fn is_empty(result: &Matrix) -> bool {
    result.is_empty() && result.as_range().is_none_or(SeriesSet::is_empty) && result.as_text().is_none()
}

/// A rule file, a workload or a plan, in UTF-8 or with a byte-order mark in UTF-16.
pub fn read_text(path: &Path) -> Result<String> {
    let decoded = |file| DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    let text = File::open(path).and_then(|file| std::io::read_to_string(decoded(file)));
    text.map_err(|cause| Error::Io { place: path.display().to_string(), cause })
}
