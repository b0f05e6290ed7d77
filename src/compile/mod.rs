//! From query text, workloads and ASAPPlanner's files to plans.

mod text;

pub use text::SyntaxError;
#[cfg(feature = "io")]
pub(crate) use text::parse_labels;
