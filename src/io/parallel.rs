//! Parallel work whose outcome does not depend on the threads.

use rayon::iter::ParallelIterator;

/// Collects parallel work. Of several errors it returns the first, whichever thread found it.
pub(crate) fn in_order<T: Send, E: Send>(
    work: impl ParallelIterator<Item = Result<T, E>>,
) -> Result<Vec<T>, E> {
    work.collect::<Vec<_>>().into_iter().collect()
}
