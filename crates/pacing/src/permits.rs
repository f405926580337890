//! A semaphore whose waiters have priorities, and whose size can change. Tokio's has neither.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::task::{Poll, Waker};

/// The waiter with the highest priority goes first, and among equals the one that came first.
pub struct Permits<P>(RefCell<State<P>>);

struct State<P> {
    size: usize,
    taken: usize,
    arrivals: u64,
    waiting: BTreeMap<Ticket<P>, Waker>,
}

type Ticket<P> = (Reverse<P>, u64);

/// Dropping it gives the permit back, or the place in the queue if it was not granted yet.
pub struct Permit<'p, P: Copy + Ord> {
    permits: &'p Permits<P>,
    ticket: Ticket<P>,
}

impl<P: Copy + Ord> Permits<P> {
    pub fn new(size: usize) -> Self {
        Self(RefCell::new(State { size, taken: 0, arrivals: 0, waiting: BTreeMap::new() }))
    }

    pub async fn acquire(&self, priority: P) -> Permit<'_, P> {
        let permit = Permit { permits: self, ticket: self.0.borrow_mut().arrive(priority) };
        // A ticket that is not in the queue has been granted.
        std::future::poll_fn(|context| match self.0.borrow_mut().waiting.get_mut(&permit.ticket) {
            Some(waker) => {
                waker.clone_from(context.waker());
                Poll::Pending
            }
            None => Poll::Ready(()),
        })
        .await;
        permit
    }

    /// How many hold a permit or wait for one.
    pub(crate) fn demand(&self) -> usize {
        let state = self.0.borrow();
        state.taken + state.waiting.len()
    }

    /// A smaller size takes no permit away. It takes effect as permits are given back.
    pub(crate) fn resize(&self, size: usize) {
        let mut state = self.0.borrow_mut();
        state.size = size;
        state.grant();
    }
}

impl<P: Copy + Ord> State<P> {
    fn arrive(&mut self, priority: P) -> Ticket<P> {
        let ticket = (Reverse(priority), self.arrivals);
        self.arrivals += 1;
        // While a permit is free, nobody waits.
        if self.taken < self.size {
            self.taken += 1;
        } else {
            self.waiting.insert(ticket, Waker::noop().clone());
        }
        ticket
    }

    fn grant(&mut self) {
        while self.taken < self.size
            && let Some((_, waker)) = self.waiting.pop_first()
        {
            self.taken += 1;
            waker.wake();
        }
    }
}

impl<P: Copy + Ord> Drop for Permit<'_, P> {
    fn drop(&mut self) {
        let mut state = self.permits.0.borrow_mut();
        if state.waiting.remove(&self.ticket).is_none() {
            state.taken -= 1;
            state.grant();
        }
    }
}
