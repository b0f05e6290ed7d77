//! The tasks between a rollup and its aggregation, run on one series at a time.
//!
//! ```text
//! sum by (node) (rate(m[5m]) * 60 * on (pod) group_left (node) pod_info)
//!
//! each batch    labels ─▶ drop name ─▶ add the node of the pod's partner ─▶ groups
//! each series   rate   ─▶ * 60      ─▶ * the partner's row               ─▶ sum
//! ```
//!
//! Each fused task becomes an `operator`. It first maps the labels of a whole batch, and then the points of
//! each series. A `pipeline` holds the operators of one fold path.
//!
//! PromQL merges series that end up with equal labels, or refuses them if they meet at a point. A
//! pipeline sees no two series at once, so it fails as soon as labels repeat. The run then starts again
//! without fusion, and whole matrices decide.

mod join;
mod operator;
mod pipeline;
mod pointwise;
mod subquery;

pub(super) use pipeline::{Pipeline, ResultMap};
