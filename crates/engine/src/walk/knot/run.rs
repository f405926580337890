//! Makes attempts at cells until they are done, or wait for each other.

use std::collections::VecDeque;
use std::rc::Rc;

use foldhash::HashSet;
use futures::stream::{FuturesUnordered, StreamExt};
use oxisol_model::{InstanceAddress, Mode};
use oxisol_syntax::Span;
use oxisol_value::Value;

use super::attempt::Attempt;
use super::{Cell, Cells, Entry, Found, Needs};
use crate::resource::Instance;
use crate::schedule::{Failed, Outcome};
use crate::walk::{Expansion, Walk};

/// A value that is handed down a chain may come to rest on every instance so far. Past this many, it stands only for
/// those that none of the others needs.
const MOST_KEPT_WHOLE: usize = 8;

/// Where a phase gets the values of a knot's instances.
pub(crate) trait Source {
    /// Whether an instance must wait for what its expressions refer to. If not, no cell has needs.
    const EVALUATES: bool;

    async fn value(&self, instance: &Instance<'_>, needs: Needs) -> Outcome<Value>;
}

/// For values that are at hand, such as stored ones.
impl<F: Fn(&Instance<'_>) -> Outcome<Value>> Source for F {
    const EVALUATES: bool = false;

    async fn value(&self, instance: &Instance<'_>, _: Needs) -> Outcome<Value> {
        self(instance)
    }
}

impl Walk<'_> {
    /// Repeats `ask` until every cell that it asks for is done.
    pub(super) async fn settle_cells<T>(&self, source: &impl Source, ask: impl Fn() -> T) -> Outcome<(T, Needs)> {
        loop {
            self.cells.trace.take();
            let (result, trace) = (ask(), self.cells.trace.take());
            if trace.missing.is_empty() {
                return Ok((result, self.cells.needs(&self.cells.behind(&trace.used))));
            }
            self.work_out(trace.missing, source).await?;
        }
    }

    async fn work_out<S: Source>(&self, wanted: Vec<(Cell, Option<Span>)>, source: &S) -> Outcome {
        let mut work = Work { cells: &self.cells, begun: Vec::new(), ready: VecDeque::new() };
        let wanted: Vec<_> = wanted.into_iter().map(|(cell, _)| work.begin(cell)).collect();
        let (mut runnable, mut running) = (VecDeque::new(), FuturesUnordered::new());
        loop {
            while let Some(at) = work.ready.pop_front() {
                let cell = self.cells.entries.borrow()[at].cell.clone();
                self.cells.trace.take();
                let (attempt, trace) = (self.attempt(&cell, S::EVALUATES), self.cells.trace.take());
                match attempt.filter(|_| trace.missing.is_empty()) {
                    None => work.wait(at, trace.missing),
                    Some(Attempt::Done(Err(Failed))) => {}
                    Some(Attempt::Done(Ok(found))) => {
                        work.finish(at, found, None, self.cells.behind(if S::EVALUATES { &trace.used } else { &[] }))
                    }
                    Some(Attempt::Ready(instance)) => {
                        runnable.push_back((at, instance, self.cells.behind(&trace.used)))
                    }
                }
            }
            while running.len() < self.engine.host.parallelism.max(1)
                && let Some((at, instance, behind)) = runnable.pop_front()
            {
                running.push(async move {
                    let value = source.value(&instance, self.cells.needs(&behind)).await;
                    (at, instance.address, behind, value)
                });
            }
            match running.next().await {
                Some((at, address, behind, Ok(value))) => work.finish(at, value.into(), Some(address), behind),
                Some((.., Err(Failed))) => {}
                None => break,
            }
        }
        if wanted.iter().all(|at| self.cells.entries.borrow()[*at].found.is_some()) {
            return Ok(());
        }
        // With no cycle, a cell has failed and said why.
        self.cycle_among(&work.begun).map_or(Err(Failed), |error| self.fail(error))
    }
}

struct Work<'w> {
    cells: &'w Cells,
    begun: Vec<usize>,
    ready: VecDeque<usize>,
}

impl Work<'_> {
    fn begin(&mut self, cell: Cell) -> usize {
        *self.cells.positions.borrow_mut().entry(cell).or_insert_with_key(|cell| {
            let mut entries = self.cells.entries.borrow_mut();
            let position = entries.len();
            entries.push(Entry {
                cell: cell.clone(),
                found: None,
                address: None,
                instances: Rc::default(),
                needed: Rc::default(),
                is_deferred: false,
                waits_for: Vec::new(),
                remaining: 0,
                waiters: Vec::new(),
            });
            self.begun.push(position);
            self.ready.push_back(position);
            position
        })
    }

    fn wait(&mut self, at: usize, missing: Vec<(Cell, Option<Span>)>) {
        let waits_for: Vec<_> = missing.into_iter().map(|(cell, span)| (self.begin(cell), span)).collect();
        let mut entries = self.cells.entries.borrow_mut();
        waits_for.iter().for_each(|(needed, _)| entries[*needed].waiters.push(at));
        (entries[at].remaining, entries[at].waits_for) = (waits_for.len(), waits_for);
    }

    fn finish(&mut self, at: usize, found: Found, address: Option<InstanceAddress>, behind: (Rc<[usize]>, bool)) {
        let mut entries = self.cells.entries.borrow_mut();
        let (mut instances, is_deferred) = behind;
        if let Some(address) = &address {
            entries[at].needed = if address.mode() == Mode::Managed { instances.clone() } else { Rc::default() };
            // The state keeps no order for data sources, so what needs one also needs the resources behind it.
            let is_managed = |at: &usize| entries[*at].address.as_ref().is_some_and(|it| it.mode() == Mode::Managed);
            let passed_on = if address.mode() == Mode::Data { &instances[..] } else { &[] };
            instances = passed_on.iter().copied().filter(is_managed).chain([at]).collect();
        } else if instances.len() > MOST_KEPT_WHOLE {
            let implied: HashSet<usize> = instances.iter().flat_map(|at| entries[*at].needed.iter().copied()).collect();
            instances = instances.iter().copied().filter(|at| !implied.contains(at)).collect();
        }
        let entry = &mut entries[at];
        entry.is_deferred = is_deferred || matches!(found.expansion, Some(Expansion::Unknown));
        (entry.found, entry.address, entry.instances) = (Some(found), address, instances);
        entry.waits_for = Vec::new();
        for waiter in std::mem::take(&mut entry.waiters) {
            entries[waiter].remaining -= 1;
            self.ready.extend((entries[waiter].remaining == 0).then_some(waiter));
        }
    }
}

impl From<Value> for Found {
    fn from(value: Value) -> Self {
        Self { value, ..Self::default() }
    }
}
