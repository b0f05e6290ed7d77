//! The sliding merge: the state of every window from the states of its panes.

use std::ops::Range;

/// Emits the merge of each of `windows`, ranges of `panes` whose starts and ends never decrease.
///
/// The panes before a split point are replaced by their merges up to it, and those after it are
/// merged as they arrive. A window is then one merge of the two parts, and the split moves on when
/// a window starts beyond it. So a pane is merged twice whatever the window, and nothing that
/// leaves a window is ever subtracted.
#[inline(always)]
pub(crate) fn slide<S: Clone, E>(
    panes: &mut [S],
    windows: impl Iterator<Item = Range<usize>>,
    empty: &S,
    merge: impl Fn(S, &S) -> Result<S, E>,
    mut emit: impl FnMut(usize, S),
) -> Result<(), E> {
    let (mut split, mut merged_until, mut newer) = (0, 0, empty.clone());
    for (index, window) in windows.enumerate() {
        if window.start >= split {
            let mut suffix = empty.clone();
            for pane in panes[window.clone()].iter_mut().rev() {
                suffix = merge(pane.clone(), &suffix)?;
                *pane = suffix.clone();
            }
            (split, merged_until, newer) = (window.end, window.end, empty.clone());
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
