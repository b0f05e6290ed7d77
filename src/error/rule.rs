//! Why a recording rule is refused.

use std::fmt;

/// A rule, or a whole file or group, that is refused.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RuleError {
    /// The name of the file.
    pub file: String,
    /// The group, unless the whole file is refused.
    pub group: Option<String>,
    /// The name that the rule records, unless the whole group is refused.
    pub record: Option<String>,
    /// The cause.
    pub reason: String,
}

impl fmt::Display for RuleError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        if let Some(group) = &self.group {
            write!(f, ", group {group:?}")?;
        }
        if let Some(record) = &self.record {
            write!(f, ", rule {record:?}")?;
        }
        write!(f, ": {}", self.reason)
    }
}
