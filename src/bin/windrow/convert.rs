//! `windrow convert`

use std::path::PathBuf;

use clap::Args;
use windrow::io::{Converted, Converter, Format};
use windrow::time::format_time;
use windrow::{Matcher, Result};

use crate::arguments::{Threads, Times, Winner, misused, one_of};
use crate::blocks::{Blocks, SampleFormat};
use crate::console::tell;
use crate::hints::with_flags;
use crate::input::Input;
use crate::output::{chosen_format, file_path, write_to};

#[derive(Args)]
pub struct Convert {
    /// Only the series of this selector, such as 'up{job="api"}'; may be repeated for a union
    #[arg(long = "match", value_name = "SELECTOR")]
    selectors: Vec<String>,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    times: Times,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    blocks: Blocks,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
struct Output {
    /// The file to write, or the folder for blocks [default: standard output]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// How to write the samples [default: from the extension of PATH, or jsonl on standard output]
    #[arg(long, value_parser = one_of(&SampleFormat::ALL, SampleFormat::name))]
    format: Option<SampleFormat>,
    /// Have JSON lines keep markers, NaN, native histograms and start times, and blocks keep start times
    #[arg(long)]
    lossless: bool,
    /// Which of two values at one time to keep [default: both in a file; blocks refuse them]
    #[arg(long, value_name = "WHICH")]
    duplicates: Option<Winner>,
    /// The metric name for series that have none, in a file
    #[arg(long)]
    name: Option<String>,
}

impl Convert {
    pub fn run(&self) -> Result<()> {
        let Output { output, format, lossless, duplicates, name } = &self.output;
        let mut converter = Converter::new().reader(self.input.reader()?).lossless(*lossless);
        if let Some(times) = self.times.range_ms(self.input.has_server())? {
            converter = converter.times_ms(times);
        }
        if let Some(winner) = duplicates {
            converter = converter.duplicates(winner.policy());
        }
        if let Some(name) = name {
            converter = converter.name(name);
        }
        for selector in &self.selectors {
            converter = converter.select(Matcher::parse_selector(selector)?);
        }

        let files = self.input.files();
        let path = file_path(output);
        let converted = match (*format, path) {
            (Some(SampleFormat::Blocks), None) => misused("blocks need a folder; give one with --output"),
            (Some(SampleFormat::Blocks), _) if name.is_some() => misused("--name is only for files"),
            (Some(SampleFormat::Blocks), Some(folder)) => {
                self.threads.run(|| converter.write_blocks(files, &self.blocks.writer(), folder))?
            }
            (given, _) => {
                self.blocks.expect_unused();
                let given = if let Some(SampleFormat::File(format)) = given { Some(format) } else { None };
                let format = match chosen_format(given, path) {
                    Format::Table if path.is_none() => Format::JsonLines,
                    Format::Table => misused(
                        "the extension of --output names no format for samples; choose one with --format",
                    ),
                    format => format,
                };
                self.threads.run(|| write_to(path, |out| converter.write(files, format, out)))?
            }
        };
        report(&converted);
        Ok(())
    }
}

fn report(converted: &Converted) {
    for note in &converted.notes {
        tell("note", with_flags(note));
    }
    let Converted { series, samples, .. } = converted;
    match &converted.span_ms {
        None => tell("note", "no sample was selected, so the output is empty"),
        Some(span) => {
            let [first, last] = [*span.start(), *span.end()].map(format_time);
            let blocks = if converted.blocks.is_empty() {
                String::new()
            } else {
                format!(", in {} blocks", converted.blocks.len())
            };
            tell(
                "note",
                format_args!("wrote {samples} samples of {series} series, from {first} to {last}{blocks}"),
            );
        }
    }
    for warning in &converted.warnings {
        tell("warning", with_flags(warning));
    }
}
