//! The formats that results and samples are written in.

use std::path::Path;

use super::head::{HeadDanger, danger_to_head};
use crate::error::{Message, Setting};

windrow_kernels::named_enum! {
    /// A way to write results.
    pub enum Format {
        Table = "table", Json = "json", JsonLines = "jsonl", Csv = "csv", Arrow = "arrow",
        Parquet = "parquet", OpenMetrics = "openmetrics",
    }
}

impl Format {
    /// The usual extension of a file's name, without the dot.
    pub const fn extension(self) -> &'static str {
        match self {
            Self::Table => "txt",
            Self::OpenMetrics => "om",
            other => other.name(),
        }
    }

    /// A warning if importing a file of this format, whose samples end at `end_ms`, can make a database lose
    /// data.
    ///
    /// OpenMetrics becomes blocks of Prometheus. At its next start, Prometheus drops whatever its log has
    /// from before the end of the newest block, and that log holds up to three hours.
    pub fn import_warning(self, end_ms: i64) -> Option<String> {
        self.import_message(end_ms).map(|warning| warning.to_string())
    }

    /// The [`import_warning`](Self::import_warning) as a [`Message`], which tells the setting that it names.
    pub fn import_message(self, end_ms: i64) -> Option<Message> {
        if self != Self::OpenMetrics {
            return None;
        }
        let HeadDanger { danger, safe_end } = danger_to_head(end_ms)?;
        let warning = format!("do not import this into Prometheus: {danger}. ");
        Some(Message::suggesting(warning, Setting::End, safe_end).and(" or earlier is safe"))
    }

    /// Whether it can hold native histograms. The table shows some figures of each.
    pub const fn holds_histograms(self) -> bool {
        !matches!(self, Self::Csv | Self::OpenMetrics)
    }

    /// The format that the extension of `path` stands for.
    pub fn of_path(path: impl AsRef<Path>) -> Option<Self> {
        match &*path.as_ref().extension()?.to_str()?.to_lowercase() {
            "ndjson" => Some(Self::JsonLines),
            "feather" | "ipc" => Some(Self::Arrow),
            other => {
                Self::ALL.iter().copied().find(|format| [format.extension(), format.name()].contains(&other))
            }
        }
    }
}
