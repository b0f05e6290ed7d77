//! What the command and windrow's own integrations share, so that DataFusion, DuckDB and Python behave alike.
//!
//! This is no stable interface. Those crates are released together with this one, and pin its version.

mod constant;
#[cfg(feature = "io")]
mod diagnostic;
mod range;
#[cfg(feature = "io")]
mod request;
mod rollup_call;
#[cfg(feature = "backfill")]
mod rule_files;
#[cfg(feature = "io")]
mod settings;
#[cfg(feature = "backfill")]
mod summary;
#[cfg(feature = "io")]
mod tables;

pub use constant::{Constant, query_grid};
pub use range::{QueryRange, end_for_server, now_ms};
pub use rollup_call::{RollupCall, RollupScratch};
#[cfg(feature = "io")]
pub use {
    crate::series::arrow_histograms::HistogramColumnBuilder,
    diagnostic::{Diagnostic, Level},
    request::{
        QueryRequest, QueryResponse, has_server, is_empty, narrowed, reading_diagnostics, warnings_of,
        why_no_points,
    },
    settings::{COPIES_WHILE_LOADING, Settings, explain, with_input_memory, with_option_names},
    tables::{cancellable, dataset_of, needed_part, read_table, result_batches},
};
#[cfg(feature = "backfill")]
pub use {
    rule_files::{holds_only_rules, read_text, with_rule_files},
    summary::backfill_diagnostics,
};

pub use crate::exec::{Division, TimeShards};
pub use crate::plan::reach::{TableScan, instant_grid};
pub use crate::series::{
    Piece, SendPiece, are_increasing, cut_into_pieces, join_pieces, sort_mixed_rows, sort_rows,
};
