//! Whole-window rollups by pane merges, and the way to add one of your own.
//!
//! A series is cut into *panes* at the starts and ends of its windows. Each pane is summed up in a
//! small state, and one sliding merge turns the panes' states into the windows'. So each sample is
//! read once, whatever the window.
//!
//! Implement [`PaneState`] and [`PaneRollup`] for a rollup of your own, and evaluate it with
//! [`roll_up`]. To keep panes yourself, wrap their states in [`Pane`] and merge them with
//! [`merge_sliding`]. [`Summary`](crate::summary::Summary) is the state of PromQL's functions.

mod build;
mod cuts;
mod extremes;
mod roll;
mod runs;
mod slide;
mod state;
pub(crate) mod states;

pub(crate) use extremes::{extremes, suits_extremes};
pub(crate) use roll::{PaneBuffers, window_states};
pub(crate) use runs::{Columns, Runs, Sample};
pub(crate) use slide::slide;
pub use state::{Pane, PaneRollup, PaneState, Span, merge_sliding, roll_up, window_panes};
