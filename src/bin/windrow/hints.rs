//! Naming the flags that help, which the library does not know.

use windrow::host::Diagnostic;
use windrow::{Error, Message, Setting};

use crate::console::tell;

/// Prints the `diagnostics` to standard error.
pub fn show(diagnostics: &[Diagnostic]) {
    for diagnostic in diagnostics {
        tell(diagnostic.level.name(), with_flags(&diagnostic.message));
    }
}

/// The text of `message`, with each setting called by its flag.
pub fn with_flags(message: &Message) -> String {
    message.with_names(flag)
}

fn flag(setting: Setting) -> Option<&'static str> {
    Some(match setting {
        Setting::TimeColumn => "--time-column",
        Setting::ValueColumn => "--value-column",
        Setting::NameColumn => "--name-column",
        Setting::LabelColumn => "--label-column",
        Setting::IgnoreColumn => "--ignore-column",
        Setting::EpochUnit => "--time-unit",
        Setting::DateOrder => "--date-order",
        Setting::DecimalMark => "--decimal",
        Setting::KeepNan => "--keep-nan",
        Setting::InputMemory => "--input-memory",
        Setting::OutputName => "--name",
        Setting::End => "--end",
        Setting::Start => "--start",
        Setting::Lossless => "--lossless",
        Setting::AllowLive => "--allow-live",
        Setting::AllowRecent => "--allow-recent",
        Setting::BlockDuration => "--block-duration",
        _ => return None,
    })
}

/// What helps with an error whose own message names no setting.
pub fn remedy(error: &Error) -> Option<&'static str> {
    match error {
        Error::ConflictingSamples { .. } => Some("--duplicates first, last or max settles it"),
        Error::Memory { .. } => Some(
            "--memory raises the budget; a query needs less with a longer --step, and a new backfill with a shorter --chunk",
        ),
        Error::Resume { .. } => Some("repeat the first command to resume, or begin again in an empty folder"),
        _ => None,
    }
}
