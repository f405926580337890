//! Simulated time: it jumps to the next alarm whenever every task waits.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::Duration;

use futures::channel::oneshot;
use futures::task::ArcWake;
use oxisol_pacing::Clock;

#[derive(Default)]
pub(crate) struct Time {
    now: Cell<Duration>,
    alarms: RefCell<BTreeMap<Duration, Vec<oneshot::Sender<()>>>>,
}

struct Woken(AtomicBool);

impl ArcWake for Woken {
    fn wake_by_ref(woken: &Arc<Self>) {
        woken.0.store(true, Ordering::Relaxed);
    }
}

impl Time {
    pub(crate) fn run<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        let woken = Arc::new(Woken(AtomicBool::new(false)));
        let waker = futures::task::waker(woken.clone());
        loop {
            if let Poll::Ready(result) = work.as_mut().poll(&mut Context::from_waker(&waker)) {
                return result;
            }
            if woken.0.swap(false, Ordering::Relaxed) {
                continue;
            }
            let (due, alarms) = self.alarms.borrow_mut().pop_first().expect("every task waits for another");
            self.now.set(due);
            for alarm in alarms {
                alarm.send(()).ok();
            }
        }
    }
}

impl Clock for &Time {
    fn now(&self) -> Duration {
        self.now.get()
    }

    async fn sleep(&self, duration: Duration) {
        let (alarm, rung) = oneshot::channel();
        self.alarms.borrow_mut().entry(self.now.get() + duration).or_default().push(alarm);
        rung.await.ok();
    }
}
