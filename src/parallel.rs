//! Work on rayon's current pool, whose results do not depend on the threads.
//!
//! Rayon's iterators are compiled anew for each closure, which for some seventy callers took a large part of
//! the build. Here they are compiled once, and each item costs an indirect call and two locks. So an item
//! should be at least some microseconds of work.

use std::sync::Mutex;

use rayon::prelude::*;

use crate::sync::lock;

/// The result of `work` on each of the `items`, in their order.
pub(crate) fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let items: Vec<Mutex<Option<T>>> = items.into_iter().map(|item| Mutex::new(Some(item))).collect();
    let results: Vec<Mutex<Option<R>>> = items.iter().map(|_| Mutex::new(None)).collect();
    for_each_position(items.len(), &|position| {
        let item = lock(&items[position]).take();
        let result = item.map(&work);
        *lock(&results[position]) = result;
    });
    results.iter().filter_map(|result| lock(result).take()).collect()
}

/// [`map`] for work that can fail. Of several errors it returns the first, whichever thread found it.
#[cfg(feature = "io")]
pub(crate) fn try_map<T: Send, R: Send, E: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    map(items, work).into_iter().collect()
}

fn for_each_position(len: usize, work: &(dyn Fn(usize) + Sync)) {
    // The items are coarse already, and rayon's own batches would leave a thread idle at the end.
    (0..len).into_par_iter().with_max_len(1).for_each(work);
}
