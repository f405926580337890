//! Every part that has been requested, with its result or with the parts that it waits for.

use std::cell::RefCell;

use foldhash::HashMap;
use oxisol_syntax::Span;

use super::part::{Part, PartResult};

/// Parts are numbered in the order in which they were added.
pub(super) type PartId = usize;

/// A part that failed stays here with no result. So it is not attempted again, its error is reported once, and nothing
/// that needs it is ever done.
#[derive(Default)]
pub(super) struct PartTable {
    ids: RefCell<HashMap<Part, PartId>>,
    entries: RefCell<Vec<Entry>>,
}

struct Entry {
    part: Part,
    result: Option<PartResult>,
    /// What its last attempt lacked. This is kept only to explain a cycle.
    waits: Vec<Wait>,
    /// How many of those are still not done.
    remaining_waits: usize,
    /// The parts that wait for this one, once for each of their waits.
    waiters: Vec<PartId>,
}

#[derive(Clone, Copy)]
pub(super) struct Wait {
    pub needed: PartId,
    /// The reference that requested it, if one did.
    pub reference: Option<Span>,
}

impl PartTable {
    /// `None` unless the part is done.
    pub(super) fn result(&self, part: &Part) -> Option<(PartId, PartResult)> {
        let id = self.id_of(part)?;
        Some((id, self.entries.borrow()[id].result.clone()?))
    }

    pub(super) fn id_of(&self, part: &Part) -> Option<PartId> {
        self.ids.borrow().get(part).copied()
    }

    /// The part must be new.
    pub(super) fn add(&self, part: Part) -> PartId {
        let mut entries = self.entries.borrow_mut();
        let id = entries.len();
        self.ids.borrow_mut().insert(part.clone(), id);
        entries.push(Entry { part, result: None, waits: Vec::new(), remaining_waits: 0, waiters: Vec::new() });
        id
    }

    pub(super) fn part(&self, id: PartId) -> Part {
        self.entries.borrow()[id].part.clone()
    }

    pub(super) fn is_done(&self, id: PartId) -> bool {
        self.entries.borrow()[id].result.is_some()
    }

    pub(super) fn waits(&self, id: PartId) -> Vec<Wait> {
        self.entries.borrow()[id].waits.clone()
    }

    pub(super) fn set_waits(&self, id: PartId, waits: Vec<Wait>) {
        let mut entries = self.entries.borrow_mut();
        for wait in &waits {
            entries[wait.needed].waiters.push(id);
        }
        entries[id].remaining_waits = waits.len();
        entries[id].waits = waits;
    }

    /// Returns the parts that have nothing more to wait for.
    pub(super) fn finish(&self, id: PartId, result: PartResult) -> Vec<PartId> {
        let mut entries = self.entries.borrow_mut();
        entries[id].result = Some(result);
        entries[id].waits = Vec::new();
        let mut released = Vec::new();
        for waiter in std::mem::take(&mut entries[id].waiters) {
            entries[waiter].remaining_waits -= 1;
            if entries[waiter].remaining_waits == 0 {
                released.push(waiter);
            }
        }
        released
    }
}
