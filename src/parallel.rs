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

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use super::*;

    /// Calls `run` on two threads, with work that gives back its item. Item 0 waits for item 99.
    fn with_the_first_item_late<R: Send>(
        run: impl FnOnce(&(dyn Fn(usize) -> usize + Sync)) -> R + Send,
    ) -> R {
        let (sender, receiver) = mpsc::channel();
        let receiver = Mutex::new(receiver);
        let work = |item: usize| {
            match item {
                0 => lock(&receiver).recv_timeout(Duration::from_secs(30)).unwrap(),
                99 => sender.send(()).unwrap(),
                _ => {}
            }
            item
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
        pool.install(|| run(&work))
    }

    #[test]
    fn results_come_in_the_order_of_the_items() {
        let results = with_the_first_item_late(|work| map(0..100, work));
        assert_eq!(results, (0..100).collect::<Vec<_>>());
        assert!(map(0..0, |item| item).is_empty());
    }

    #[cfg(feature = "io")]
    #[test]
    fn the_error_is_that_of_the_first_item_that_fails() {
        let outcome = with_the_first_item_late(|work| try_map(0..100, |item| Err::<(), _>(work(item))));
        assert_eq!(outcome, Err(0));
        assert_eq!(try_map(0..9, |item| if item % 4 == 3 { Err(item) } else { Ok(item) }), Err(3));
        assert_eq!(try_map(0..3, Ok::<_, ()>), Ok(vec![0, 1, 2]));
    }
}
