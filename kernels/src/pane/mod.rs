//! Whole-window rollups by pane merges, and the way to add one of your own.
//!
//! A series is cut into *panes* at the starts and ends of its windows. Each pane is summed up in a
//! small state, and one sliding merge turns the panes' states into the windows'. So each sample is
//! read once, whatever the window.
//!
//! Implement [`PaneState`] for a rollup of your own, and evaluate it with [`roll_up`]. To keep
//! panes yourself, wrap their states in [`Pane`] and merge them with [`merge_sliding`].
//! [`Summary`] is the state of PromQL's functions.

pub(crate) mod common;
pub(crate) mod counting;
mod cuts;
pub(crate) mod metricsql;
pub(crate) mod promql;
mod roll;
mod runs;
mod slide;
mod state;
pub(crate) mod states;
mod summary;
mod tally;
pub(crate) mod walk;

pub(crate) use roll::{PaneBuffers, roll};
pub(crate) use runs::Columns;
pub use state::{Pane, PaneState, Span, merge_sliding, roll_up, window_panes};
pub use summary::{Summary, SummaryKind};

/// `run.merged(state, |quad, state| …)`, with the closure inlined as vector code needs.
macro_rules! merged {
    ($run:expr, $state:expr, $(with $derived:expr,)? |$quad:ident, $merged:pat_param| $finish:expr) => {
        merged!(@call $run, $state, $($derived)?; #[inline(always)] move |$quad, $merged| $finish)
    };
    (@call $run:expr, $state:expr, ; $finish:expr) => { $run.merged($state, $finish) };
    (@call $run:expr, $state:expr, $derived:expr; $finish:expr) => { $run.merged_with($state, $derived, $finish) };
}
pub(crate) use merged;
