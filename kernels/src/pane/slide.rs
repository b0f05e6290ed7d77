//! The sliding merge: the state of every window from the states of its panes.
//!
//! A running total would add the pane that enters a window and subtract the one that leaves. But a minimum
//! cannot be subtracted, and a float sum would keep the rounding errors and NaNs of panes that have left. So
//! this only merges, as a queue made of two stacks does.
//!
//! Each window is divided at a pane boundary, the *split*. Each of its panes before the split has been
//! replaced by its *suffix*: the merge of it and all later panes up to the split. The panes after the split
//! are merged into one state, `newer`, as they enter. A window is then the suffix at its start, merged with
//! `newer`.
//! When a window starts at or beyond the split, the split moves to that window's end, and the suffixes are
//! built anew. For sums over three panes:
//!
//! ```text
//! pane          0   1   2   3   4   5
//! state         1   2   3   4   5   6
//!
//! window 0..3   6   5   3 |              new suffixes          6
//! window 1..4       5   3 | 4            newer = 4         5 + 4 =  9
//! window 2..5           3 | 4   5        newer = 9         3 + 9 = 12
//! window 3..6              15  11   6 |  new suffixes         15
//! ```
//!
//! So a pane is merged at most twice, once into `newer` and once into a suffix, whatever the window.

use std::ops::Range;

/// Gives `emit` the index and the merged state of each of `windows`, which are ranges of `panes` whose starts
/// and ends never decrease.
///
/// It overwrites `panes` with suffixes. `merge` takes the earlier state first. It must be associative, and
/// leave a state unchanged when the other is `empty`.
#[inline(always)]
pub(crate) fn slide<S: Clone, E>(
    panes: &mut [S],
    windows: impl Iterator<Item = Range<usize>>,
    empty: &S,
    merge: impl Fn(S, &S) -> Result<S, E>,
    mut emit: impl FnMut(usize, S),
) -> Result<(), E> {
    let mut split = 0;
    // `newer` is the merge of the panes from `split` up to `merged_until`.
    let mut merged_until = 0;
    let mut newer = empty.clone();
    for (index, window) in windows.enumerate() {
        if window.start >= split {
            let mut suffix = empty.clone();
            for pane in panes[window.clone()].iter_mut().rev() {
                suffix = merge(pane.clone(), &suffix)?;
                *pane = suffix.clone();
            }
            split = window.end;
            merged_until = window.end;
            newer = empty.clone();
            emit(index, suffix);
            continue;
        }
        for pane in &panes[merged_until..window.end] {
            newer = merge(newer, pane)?;
        }
        merged_until = window.end;
        emit(index, merge(panes[window.start].clone(), &newer)?);
    }
    Ok(())
}
