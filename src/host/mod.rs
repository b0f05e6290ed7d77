//! What windrow's own integrations share, so that DataFusion, DuckDB and Python behave alike.
//!
//! This is no stable interface. Those crates are released together with this one, and pin its version.

mod rollup_call;

pub use rollup_call::{RollupArgument, RollupCall, RollupScratch, query_grid};

pub use crate::exec::{Division, TimeShards};
pub use crate::plan::reach::{TableScan, instant_grid};
pub use crate::series::{
    Piece, SendPiece, are_increasing, cut_into_pieces, join_pieces, sort_mixed_rows, sort_rows,
};
