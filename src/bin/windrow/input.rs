//! The files to read, and how to read them.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use clap::Args;
use windrow::host::{COPIES_WHILE_LOADING, with_input_memory};
use windrow::io::{Dataset, DateOrder, DecimalMark, EpochUnit, Reader};
use windrow::limits::DEFAULT_SPILL_BYTES;
use windrow::{Message, Result, SeriesSet};

use crate::arguments::{Engine, bytes, misused, one_of};
use crate::console::tell;
use crate::headers::{Headers, origin};
use crate::hints::with_flags;
use crate::progress::progress;

#[derive(Args)]
#[command(next_help_heading = "Input")]
pub struct Input {
    /// Files, folders, - for standard input, a Prometheus data directory or blocks, or a URL that ends in /api/v1/read or /api/v1/export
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
    /// The most memory that the input's samples may take; more go to disk, but one series must fit [default: 2GiB, and 8GiB for one series]
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    input_memory: Option<usize>,
    /// An external label to leave out of blocks and servers, so that replicas merge; may be repeated
    #[arg(long, value_name = "NAME")]
    replica_label: Vec<String>,
    #[command(flatten)]
    pub headers: Headers,
}

fn zone(text: &str) -> Result<String> {
    Reader::new().time_zone(text).map(|_| text.to_owned())
}

impl Input {
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// The scheme and the host of each URL among the files.
    fn servers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.files.iter().filter_map(|path| origin(path.to_str()?))
    }

    pub fn has_server(&self) -> bool {
        self.servers().next().is_some()
    }

    /// Whether no argument is a URL or a folder, either of which may hold a whole database.
    pub fn has_only_files(&self) -> bool {
        !self.has_server() && !self.files.iter().any(|path| path.is_dir())
    }

    /// A reader with the settings of the flags.
    pub fn reader(&self) -> Result<Reader> {
        self.reader_beside(None)
    }

    /// A reader with the settings of the flags, for a command that may write to the server at `destination`.
    pub fn reader_beside(&self, destination: Option<&str>) -> Result<Reader> {
        let mut reader =
            Reader::new().keep_nan(self.keep_nan).copy_files(self.no_map).on_progress(progress("reading"));
        if let Some(bytes) = self.input_memory {
            reader = with_input_memory(reader, bytes);
        }
        for (name, value) in self.read_headers(destination)? {
            reader = reader.header(name, value);
        }
        for name in &self.replica_label {
            reader = reader.replica_label(name);
        }
        if let Some(name) = &self.time_column {
            reader = reader.time_column(name);
        }
        if let Some(name) = &self.value_column {
            reader = reader.value_column(name);
        }
        if let Some(name) = &self.name_column {
            reader = reader.name_column(name);
        }
        for name in &self.label_column {
            reader = reader.label_column(name);
        }
        for name in &self.ignore_column {
            reader = reader.ignore_column(name);
        }
        if let Some(time_unit) = self.time_unit {
            reader = reader.epoch_unit(time_unit);
        }
        if let Some(date_order) = self.date_order {
            reader = reader.date_order(date_order);
        }
        if let Some(decimal) = self.decimal {
            reader = reader.decimal_mark(decimal);
        }
        if let Some(zone) = &self.time_zone {
            reader = reader.time_zone(zone)?;
        }
        Ok(reader)
    }

    /// Credentials for the `destination` go to no other host.
    fn read_headers(&self, destination: Option<&str>) -> Result<Vec<(String, String)>> {
        if !self.has_server() {
            if destination.is_none() && !self.headers.remote_header.is_empty() {
                misused("--remote-header needs a URL to read, or --remote-write");
            }
            return Ok(Vec::new());
        }
        let mut headers = self.headers.of_reading()?;
        if destination.is_none_or(|url| self.servers().all(|server| Some(server) == origin(url))) {
            let is_replaced = |name: &str| headers.iter().any(|(own, _)| own.eq_ignore_ascii_case(name));
            let shared: Vec<_> =
                self.headers.of_server()?.into_iter().filter(|(name, _)| !is_replaced(name)).collect();
            headers.extend(shared);
        }
        Ok(headers)
    }

    /// A reader for queries that `engine` evaluates. Unless a flag says otherwise, the input takes no more memory
    /// than the results may.
    pub fn reader_for(&self, engine: &Engine) -> Result<Reader> {
        let reader = self.reader()?.skip_start_timestamps(!engine.start_timestamps);
        let spill_bytes = DEFAULT_SPILL_BYTES.min(engine.memory / COPIES_WHILE_LOADING);
        Ok(if self.input_memory.is_some() { reader } else { reader.spill_above(spill_bytes) })
    }

    /// Opens the files, and shows the notes.
    pub fn open(&self, reader: &Reader) -> Result<Dataset> {
        reader.open(&self.files).inspect(|dataset| show(dataset.messages()))
    }

    /// Reads the files into memory, shows the notes, and returns the series and the span of the whole input.
    pub fn load(&self, reader: &Reader) -> Result<(SeriesSet, Option<RangeInclusive<i64>>)> {
        let loaded = reader.read(&self.files)?;
        show(&loaded.messages);
        Ok((loaded.series, loaded.span_ms))
    }
}

fn show(notes: &[Message]) {
    for note in notes {
        tell("note", with_flags(note));
    }
}
