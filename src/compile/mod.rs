//! From query text, workloads and ASAPPlanner's files to plans.

mod planner;
mod text;
pub mod workload;

pub use text::SyntaxError;
#[cfg(feature = "io")]
pub(crate) use text::parse_labels;
