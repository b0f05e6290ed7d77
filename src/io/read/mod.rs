//! Finding a file's format, and reading it.

mod arrow_ipc;
mod dump;
mod json_lines;
mod mapping;

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use windrow_kernels::TimeUnit;

use crate::error::{Error, Result};
use crate::series::{SeriesSet, SeriesSetBuilder};

/// Reads series from files, whose formats it finds from their content.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Reader {
    keep_nan: bool,
}

/// What a [`Reader`] read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// The series of all files.
    pub series: SeriesSet,
    /// What the user should know about how they were read.
    pub notes: Vec<String>,
}

impl Reader {
    /// A reader with the default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads the NaNs of a `promtool tsdb dump` as values. By default they are staleness markers,
    /// which the dump prints the same way.
    pub fn keep_nan(self, keep_nan: bool) -> Self {
        Self { keep_nan }
    }

    /// Reads and merges `paths`.
    pub fn read<P: AsRef<Path>>(&self, paths: impl IntoIterator<Item = P>) -> Result<Loaded> {
        let mut notes = Vec::new();
        let sets = paths
            .into_iter()
            .map(|path| self.read_file(path.as_ref(), &mut notes))
            .collect::<Result<Vec<_>>>()?;
        Ok(Loaded { series: SeriesSet::merge(&sets)?, notes })
    }

    fn read_file(&self, path: &Path, notes: &mut Vec<String>) -> Result<SeriesSet> {
        let name = path.display().to_string();
        let mut input = BufReader::new(File::open(path).map_err(|cause| Error::io(&name, cause))?);
        let start = input.fill_buf().map_err(|cause| Error::io(&name, cause))?;
        if start.starts_with(arrow_ipc::MAGIC) {
            return arrow_ipc::read(&name, input.get_ref());
        }
        match start.trim_ascii_start() {
            [] => {
                notes.push(format!("{name} is empty"));
                SeriesSet::builder(TimeUnit::Milliseconds).build()
            }
            [b'{', rest @ ..] if rest.trim_ascii_start().starts_with(b"\"") => {
                read_lines(&name, input, json_lines::read_line)
            }
            [b'{', ..] => {
                let mut dump = dump::Dump::new(self.keep_nan);
                let series = read_lines(&name, input, |line, builder| dump.read_line(line, builder))?;
                notes.extend(dump.note(&name));
                Ok(series)
            }
            _ => Err(Error::input(
                name,
                "this is not Arrow IPC, VictoriaMetrics JSON lines or a promtool dump",
            )),
        }
    }
}

/// Reads a format that has one record a line. A refusal gets the line's number.
fn read_lines(
    name: &str,
    mut input: BufReader<impl Read>,
    mut read_line: impl FnMut(&str, &mut SeriesSetBuilder) -> Result<(), String>,
) -> Result<SeriesSet> {
    let (mut builder, mut line) = (SeriesSet::builder(TimeUnit::Milliseconds), String::new());
    for number in 1.. {
        line.clear();
        let place = || format!("{name}, line {number}");
        match input.read_line(&mut line).map_err(|cause| Error::io(place(), cause))? {
            0 => break,
            _ if line.trim().is_empty() => {}
            _ => read_line(line.trim(), &mut builder).map_err(|reason| Error::input(place(), reason))?,
        }
    }
    builder.build()
}
