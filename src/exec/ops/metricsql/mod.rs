//! What only MetricsQL has, or does in its own way. A file holds one family of functions.
//!
//! An expression gives a *list* of series, in which a series may be *empty*: it has no value in the whole
//! query. In the per-point mode each point is such a query, so there the list differs from point to point.

mod along_grid;
mod buckets;
mod call;
mod choosing;
mod generators;
mod groups;
mod labels;
mod lists;
mod order;
mod pair_labels;
mod pairs;
mod pairs_per_point;
mod set_per_point;
mod statistics;
mod vmrange;

pub(super) use call::call;
pub(super) use groups::first_groups;
pub(in crate::exec) use groups::list_groups;
pub(in crate::exec) use labels::rewrite_labels;
pub(super) use order::{sort, sort_by_name};
pub(super) use pairs::combine;
pub(super) use set_per_point::set_per_point;
pub(super) use statistics::aggregate;
