//! A few things that were costly to work out from the database, and that a page which polls will soon need again.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

/// Holds the `CAPACITY` items that were asked for last, by their ids.
#[derive(Default)]
pub(crate) struct Recent<T, const CAPACITY: usize>(Mutex<VecDeque<(String, Arc<T>)>>);

impl<T: Default, const CAPACITY: usize> Recent<T, CAPACITY> {
    /// A blank one, unless it has that item.
    pub(crate) fn get(&self, id: &str) -> Arc<T> {
        let mut items = self.0.lock();
        let position = items.iter().position(|(known, _)| known == id);
        let (id, item) = position.and_then(|at| items.remove(at)).unwrap_or_else(|| (id.into(), Arc::default()));
        items.push_front((id, item.clone()));
        items.truncate(CAPACITY);
        item
    }
}
