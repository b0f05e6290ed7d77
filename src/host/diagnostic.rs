//! What a host tells its user beside a result.

use crate::error::Message;

/// How much a diagnostic matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// The result is right, but may surprise.
    Note,
    /// The result may not be what was meant.
    Warning,
    /// A part of the work failed.
    Error,
}

impl Level {
    /// `note`, `warning` or `error`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }

    pub(super) fn diagnostic(self, message: impl Into<Message>) -> Diagnostic {
        Diagnostic { level: self, message: message.into() }
    }
}

/// A message with its level.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    /// How much it matters.
    pub level: Level,
    /// The host spells the settings in it as its users know them.
    pub message: Message,
}
