//! The formats for raw samples, and the flags for writing blocks.

use clap::Args;
use windrow::io::{Format, TsdbWriter};

use crate::arguments::{misused, positive_duration};

/// A file's format, or blocks in a folder.
#[derive(Clone, Copy, PartialEq)]
pub enum SampleFormat {
    File(Format),
    Blocks,
}

impl SampleFormat {
    pub const ALL: [Self; 7] = [
        Self::File(Format::Parquet),
        Self::File(Format::Arrow),
        Self::File(Format::OpenMetrics),
        Self::File(Format::JsonLines),
        Self::File(Format::Csv),
        Self::File(Format::Json),
        Self::Blocks,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::File(format) => format.name(),
            Self::Blocks => "tsdb",
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Blocks, with --format tsdb")]
pub struct Blocks {
    /// The time that one block covers: 2h, 6h, 18h and so on [default: 2h]
    #[arg(long, value_name = "D", value_parser = positive_duration)]
    block_duration: Option<i64>,
    /// An external label, which Thanos needs; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = label)]
    external_label: Vec<(String, String)>,
    /// Write into a server's data directory
    #[arg(long)]
    allow_live: bool,
    /// Write blocks that reach into the last three hours, which can make Prometheus lose its newest samples
    #[arg(long)]
    allow_recent: bool,
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected a name, = and a value")?;
    // Thanos's own flag wants the value in quotes.
    let unquoted = value.strip_prefix('"').and_then(|value| value.strip_suffix('"'));
    Ok((name.to_owned(), unquoted.unwrap_or(value).to_owned()))
}

impl Blocks {
    pub fn writer(&self) -> TsdbWriter {
        let mut writer = TsdbWriter::new().allow_live(self.allow_live).allow_recent(self.allow_recent);
        if let Some(duration) = self.block_duration {
            writer = writer.block_duration_ms(duration);
        }
        for (name, value) in &self.external_label {
            writer = writer.external_label(name, value);
        }
        writer
    }

    /// Ends the command if one of the flags is given although no blocks are written.
    pub fn expect_unused(&self) {
        if self.block_duration.is_some()
            || !self.external_label.is_empty()
            || self.allow_live
            || self.allow_recent
        {
            misused("the flags for blocks need --format tsdb");
        }
    }
}
