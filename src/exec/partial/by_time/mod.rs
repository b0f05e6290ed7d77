//! Partials for *shards* that divide the series by time, such as a file for every two hours.
//!
//! A point whose window meets only one shard is *interior*. That shard computes it and aggregates it,
//! as if it held whole series. The other points are at an *edge*:
//!
//! ```text
//! shards    [──────── 0 ────────][──────── 1 ────────]
//! points      i   i   i   i   i    e   e   i   i   i        i: interior, e: edge
//! windows                 (──────────]                      of the first edge point
//!                             (──────────]                  of the second
//! sent                    ━━━━━━━━━━━━━━━━
//! ```
//!
//! Each shard sends what those windows hold of each series, as [pieces](crate::series::Piece): the samples,
//! or the states of their panes if those are smaller. The host brings the pieces of a series together, and
//! there the edge points are computed. So the work has three phases:
//!
//! 1. `run_shard` on each shard gives a partial of the interior points, and pieces.
//! 2. `run_edges` on each share of the pieces gives a partial of the edge points.
//! 3. `finish_shards` on all those partials, merged, gives the answer.

mod edges;
mod panes;
mod receive;
mod run;
mod send;
mod shards;

pub use run::Division;
pub use shards::TimeShards;
