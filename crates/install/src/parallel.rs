//! Downloads side by side.

use std::thread;

use parking_lot::Mutex;

const THREADS: usize = 8;

/// The results are in the order of the items.
pub(crate) fn map<T: Send, R: Send>(items: impl IntoIterator<Item = T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    let items: Vec<_> = items.into_iter().enumerate().collect();
    let helpers = items.len().min(THREADS).saturating_sub(1);
    let (queue, results) = (Mutex::new(items.into_iter()), Mutex::new(Vec::new()));
    let drain = || {
        for (position, item) in std::iter::from_fn(|| queue.lock().next()) {
            let result = work(item);
            results.lock().push((position, result));
        }
    };
    thread::scope(|scope| {
        // If a thread cannot start, the others do its share.
        (0..helpers).for_each(|_| drop(thread::Builder::new().spawn_scoped(scope, drain)));
        drain();
    });
    let mut results = results.into_inner();
    results.sort_by_key(|(position, _)| *position);
    results.into_iter().map(|(_, result)| result).collect()
}
