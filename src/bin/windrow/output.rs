//! Where results go, and in which format.

use std::fmt::Display;
use std::io::{BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use windrow::host::warnings_of;
use windrow::io::{Format, Writer, plot, write_file};
use windrow::{Answer, Error, METRIC_NAME, Matrix, Plan, Result};

use crate::arguments::{misused, one_of};
use crate::console::{print, tell};
use crate::hints::{show, with_flags};

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// How to write the result; a table has one summary row for each series, and the others have every point [default: from the extension of PATH, or table]
    #[arg(long, value_parser = one_of(Format::ALL, Format::name))]
    format: Option<Format>,
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// The metric name for series that have none
    #[arg(long)]
    name: Option<String>,
    /// Also draw the result, as SVG
    #[arg(long, value_name = "FILE.svg", value_parser = svg_path)]
    plot: Option<PathBuf>,
    /// Also show how much was read, and the time of each node
    #[arg(long)]
    stats: bool,
}

/// For the commands whose result is a text.
#[derive(Args)]
pub struct TextOutput {
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
}

impl TextOutput {
    pub fn write(&self, text: impl Display) -> Result<()> {
        let Some(path) = file_path(&self.output) else {
            return print(text);
        };
        write_file(path, |out| {
            write!(out, "{text}").map_err(|cause| Error::Io { place: path.display().to_string(), cause })
        })
    }

    /// The format that is `given`, or that the file's extension names.
    pub fn format<F: ValueEnum>(&self, given: Option<F>) -> Option<F> {
        given.or_else(|| F::from_str(self.output.as_deref()?.extension()?.to_str()?, true).ok())
    }
}

/// `None` for standard output.
pub fn file_path(output: &Option<PathBuf>) -> Option<&Path> {
    output.as_deref().filter(|&path| path != Path::new("-"))
}

/// The format that is `given` or that the extension of `path` names, or else the table. Ends the command if
/// that makes no sense.
pub fn chosen_format(given: Option<Format>, path: Option<&Path>) -> Format {
    let format = given.unwrap_or_else(|| match path.filter(|path| path.extension().is_some()) {
        Some(path) => Format::of_path(path).unwrap_or_else(|| {
            misused("the extension of --output names no format; choose one with --format")
        }),
        None => Format::Table,
    });
    if matches!(format, Format::Arrow | Format::Parquet) && path.is_none() && std::io::stdout().is_terminal()
    {
        misused("this format is not text; give a file with --output, or a pipe");
    }
    format
}

/// Lets `write` fill the file at `path`, or standard output.
pub fn write_to<T: Default>(
    path: Option<&Path>,
    write: impl FnOnce(&mut (dyn Write + Send)) -> Result<T>,
) -> Result<T> {
    let mut outcome = T::default();
    let write = |out: &mut (dyn Write + Send)| write(out).map(|written| outcome = written);
    if let Some(path) = path {
        write_file(path, write)?;
    } else {
        let mut out = BufWriter::with_capacity(1 << 16, std::io::stdout());
        write(&mut out)?;
        out.flush().map_err(|cause| Error::Io { place: "standard output".to_owned(), cause })?;
    }
    Ok(outcome)
}

pub fn svg_path(text: &str) -> Result<PathBuf, &'static str> {
    let is_svg = Path::new(text).extension().is_none_or(|extension| extension.eq_ignore_ascii_case("svg"));
    if is_svg { Ok(text.into()) } else { Err("plots are SVG, so the name must end in .svg") }
}

impl Output {
    fn path(&self) -> Option<&Path> {
        file_path(&self.output)
    }

    /// Ends the command if the flags make no sense, so call it before any long work.
    pub fn format(&self) -> Format {
        chosen_format(self.format, self.path())
    }

    /// Shows the warnings and, if asked, the statistics.
    pub fn report(&self, answer: &Answer) {
        show(&warnings_of(answer));
        if self.stats {
            let statistics = answer.statistics();
            tell(
                "stats",
                format_args!(
                    "{} series, {} samples, {} scans",
                    statistics.series(),
                    statistics.samples(),
                    statistics.scans()
                ),
            );
            for (node, time) in statistics.node_times() {
                tell("stats", format_args!("node #{node}: {time:.1?}"));
            }
        }
    }

    fn warn_about_importing(&self, results: &[Matrix]) {
        let format = self.format();
        let last_times = results.iter().flat_map(|matrix| {
            matrix.iter().filter_map(|(_, points)| matrix.grid().time(points.present().last()?.0))
        });
        if format == Format::OpenMetrics
            && let Some(warning) = last_times.max().and_then(|end| format.import_message(end))
        {
            tell("warning", with_flags(&warning));
        }
        if format == Format::JsonLines && self.name.is_none() {
            let all = results.iter().flat_map(Matrix::iter);
            let nameless = all.filter(|(labels, _)| labels.get(METRIC_NAME).is_empty()).count();
            if nameless > 0 {
                tell(
                    "note",
                    format_args!(
                        "{nameless} series have no metric name, which VictoriaMetrics needs; --name gives one"
                    ),
                );
            }
        }
    }

    /// Writes the `results` of the plan's queries.
    pub fn write(&self, plan: &Plan, mut results: Vec<Matrix>) -> Result<()> {
        for (query, matrix) in results.iter_mut().enumerate() {
            if matrix.grid().points() > 1 || !plan.is_ordered(query) {
                matrix.sort_by_labels();
            }
        }
        let titled: Vec<_> = plan.query_texts().iter().map(String::as_str).zip(&results).collect();
        // The plot comes first, since a closed pipe ends the command.
        if let Some(path) = &self.plot {
            write_file(path, |out| plot(&titled, out))?;
        }
        self.warn_about_importing(&results);
        let writer = self.name.iter().fold(Writer::new(self.format()), Writer::name);
        write_to(self.path(), |out| writer.write(&titled, out))
    }
}
