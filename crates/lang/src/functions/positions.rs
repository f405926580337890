//! Makes searching one long list again and again cost one look-up each time.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;
use oxisol_value::Value;

const SHORTEST_LIST: usize = 32;
const MOST_LISTS: usize = 8;

/// The lists that were searched lately. One gets its table when it is searched for the second time.
#[derive(Debug, Default)]
pub(super) struct Positions(Mutex<VecDeque<(Value, Option<Table>)>>);

type Table = HashMap<Value, usize>;

impl Positions {
    /// Where `wanted` first is in `list`, if anywhere. `None` where the caller has to walk the list.
    pub(super) fn find(&self, list: &Value, wanted: &Value) -> Option<Option<usize>> {
        let is_plain = wanted.as_str().is_some() || wanted.as_number().is_some();
        if list.len() < SHORTEST_LIST || !is_plain || !list.is_wholly_known() {
            return None;
        }
        let mut lists = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Some((_, table)) = lists.iter_mut().find(|(known, _)| known.is_copy_of(list)) else {
            lists.truncate(MOST_LISTS - 1);
            lists.push_front((list.clone(), None));
            return None;
        };
        let plain = || list.children().iter().enumerate().rev().filter(|(_, element)| element.depth() == 0);
        let table =
            table.get_or_insert_with(|| plain().map(|(position, element)| (element.clone(), position)).collect());
        Some(table.get(wanted).copied())
    }
}
