//! Downloads side by side.

use std::thread;

use parking_lot::Mutex;

const THREADS: usize = 8;

/// The results are in the order of the items.
pub(crate) fn map<T: Send, R: Send>(items: impl IntoIterator<Item = T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    let items: Vec<_> = items.into_iter().enumerate().collect();
    let extra_threads = items.len().min(THREADS).saturating_sub(1);
    let queue = Mutex::new(items.into_iter());
    let results = Mutex::new(Vec::new());
    let drain = || {
        loop {
            // The queue is locked only for this statement, and not while the work is done.
            let next = queue.lock().next();
            let Some((position, item)) = next else { return };
            let result = work(item);
            results.lock().push((position, result));
        }
    };
    thread::scope(|scope| {
        for _ in 0..extra_threads {
            // If a thread cannot start, the others do its share.
            let _ = thread::Builder::new().spawn_scoped(scope, drain);
        }
        drain();
    });
    let mut results = results.into_inner();
    results.sort_by_key(|(position, _)| *position);
    results.into_iter().map(|(_, result)| result).collect()
}
