//! Labels, stored as one dictionary-encoded column per name, and row by row where there are too many names.

mod builder;
mod dictionary;
mod escapes;
mod format;
mod grouping;
mod index;
#[cfg(feature = "io")]
pub(crate) mod label_set;
mod matcher;
mod names;
mod number;
mod pattern;
mod rare;
mod re2;
mod row;
mod table;

pub(crate) use builder::TableBuilder;
pub(crate) use escapes::read_go_escape;
pub(crate) use format::format_selector;
pub use grouping::Grouping;
pub(crate) use grouping::{Groups, Members};
pub(crate) use index::LabelIndex;
pub use matcher::{MatchOperator, Matcher};
pub use names::METRIC_NAME;
pub(crate) use names::{TYPE_AND_UNIT, goes_with_name};
pub(crate) use number::{compare_numerically, has_stray_underscore, parse_number};
pub(crate) use pattern::{Pattern, PatternBudget};
pub use row::Labels;
pub(crate) use table::{Column, LabelTable};
