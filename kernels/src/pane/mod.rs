//! Functions of all samples in a sliding window, such as `sum_over_time`, and the way to add one of your own.
//!
//! Windows overlap, so adding up each on its own would read every sample many times. Instead, a series is cut
//! into *panes* at the starts and ends of its windows. Each pane is summed up in a small *state*, such as a
//! sum or a minimum. To *merge* two states gives the state of the samples of both, and a window is the merge
//! of its panes. For `sum_over_time` with a step of 10 and a window of 20:
//!
//! ```text
//! timestamp           12         21         33       42   50
//! value                1          2          3        4    5
//! pane             (10, 20]   (20, 30]   (30, 40]   (40, 50]
//! state                1          2          3          9
//!
//! window (10, 30]      1    +     2                             =  3
//! window (20, 40]                 2    +     3                  =  5
//! window (30, 50]                            3    +     9       = 12
//! ```
//!
//! Each sample is read once. The *sliding merge* then takes a few merges per pane and window, however long
//! the windows are.
//!
//! Implement [`PaneState`] and [`PaneRollup`] for a rollup of your own, and evaluate it with
//! [`roll_up`]. To keep panes yourself, wrap their states in [`Pane`] and merge them with
//! [`merge_sliding`]. [`Summary`](crate::summary::Summary) is a ready-made [`PaneState`] for
//! PromQL's functions, for hosts that store panes. A [`Rollup`](crate::Rollup) uses neither: it has SIMD
//! states of its own.
//!
//! In the source, `cuts` finds the panes, `build` and `runs` compute their `states`, and `slide` is the
//! sliding merge. `window_states` joins these parts in SIMD vectors for the built-in rollups, and `extremes`
//! is a shortcut for minima and maxima. The module `simd` explains the vector widths and the macros.

mod build;
mod cuts;
mod extremes;
mod runs;
mod slide;
mod state;
pub(crate) mod states;
mod window_states;

pub(crate) use extremes::{extremes, suits_extremes};
pub(crate) use runs::{Columns, LaneSample, Runs};
pub(crate) use slide::slide;
pub use state::{Pane, PaneRollup, PaneState, Span, merge_sliding, roll_up, window_panes};
pub(crate) use window_states::{PaneBuffers, window_states};
