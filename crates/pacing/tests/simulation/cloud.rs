//! A simulated API, with the provider in front of it.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use fastrand::Rng;
use oxisol_pacing::{Clock, Permits, Verdict};

use crate::time::Time;

#[derive(Clone, Copy)]
pub(crate) struct Behaviour {
    /// In milliseconds, for a request about an object of the type with this number.
    pub latency: fn(&mut Rng, usize) -> f64,
    pub types: usize,
    pub requests_per_read: usize,
    pub limit: Limit,
    /// The limit applies only after this many requests.
    pub limit_from: usize,
    pub on_refusal: OnRefusal,
}

#[derive(Clone, Copy)]
pub(crate) enum Limit {
    None,
    /// Requests a second, from a bucket that holds this many seconds' worth.
    Rate {
        per_second: f64,
        burst: f64,
    },
    /// Requests in each fixed window.
    Quota {
        requests: usize,
        seconds: u64,
    },
    /// More requests at once are refused.
    Connections(usize),
    /// More requests at once wait their turn.
    Workers(usize),
}

/// What the provider makes of a refused request.
#[derive(Clone, Copy)]
pub(crate) enum OnRefusal {
    /// After a random pause of up to 2, 4, 8 and so on seconds, as the AWS provider does.
    Retry,
    Fail,
    SayGone,
}

pub(crate) struct Cloud<'t> {
    time: &'t Time,
    behaviour: Behaviour,
    random: RefCell<Rng>,
    workers: Permits<()>,
    /// What has been taken from the bucket or the window, and when that was worked out.
    used: Cell<(f64, Duration)>,
    connections: Cell<usize>,
    pub requests: Cell<usize>,
    pub refused: Cell<usize>,
}

impl<'t> Cloud<'t> {
    pub(crate) fn new(time: &'t Time, behaviour: Behaviour, seed: u64) -> Self {
        let workers = if let Limit::Workers(workers) = behaviour.limit { workers } else { usize::MAX };
        Self {
            time,
            behaviour,
            random: RefCell::new(Rng::with_seed(seed)),
            workers: Permits::new(workers),
            used: Cell::default(),
            connections: Cell::default(),
            requests: Cell::default(),
            refused: Cell::default(),
        }
    }

    pub(crate) async fn read(&self, type_number: usize) -> Verdict {
        for _ in 0..self.behaviour.requests_per_read {
            let mut longest_pause = 2.0_f64;
            while !self.request(type_number).await {
                match self.behaviour.on_refusal {
                    OnRefusal::Fail => return Verdict::Failure,
                    OnRefusal::SayGone => return Verdict::Gone,
                    OnRefusal::Retry => {}
                }
                let pause = longest_pause * self.random.borrow_mut().f64();
                self.time.sleep(Duration::from_secs_f64(pause)).await;
                longest_pause *= 2.0;
            }
        }
        Verdict::Success
    }

    async fn request(&self, type_number: usize) -> bool {
        let _worker = self.workers.acquire(()).await;
        let is_admitted = self.requests.get() < self.behaviour.limit_from || self.admit();
        self.requests.set(self.requests.get() + 1);
        self.refused.set(self.refused.get() + usize::from(!is_admitted));
        self.connections.set(self.connections.get() + usize::from(is_admitted));
        let latency = (self.behaviour.latency)(&mut self.random.borrow_mut(), type_number);
        self.time.sleep(Duration::from_secs_f64(latency / 1000.0)).await;
        self.connections.set(self.connections.get() - usize::from(is_admitted));
        is_admitted
    }

    fn admit(&self) -> bool {
        let now = self.time.now();
        let (used, then) = self.used.get();
        let (used, most) = match self.behaviour.limit {
            Limit::None | Limit::Workers(_) => return true,
            Limit::Connections(most) => return self.connections.get() < most,
            Limit::Rate { per_second, burst } => {
                ((used - (now - then).as_secs_f64() * per_second).max(0.0), per_second * burst)
            }
            Limit::Quota { requests, seconds } => {
                let is_same_window = now.as_secs() / seconds == then.as_secs() / seconds;
                (if is_same_window { used } else { 0.0 }, requests as f64)
            }
        };
        let is_admitted = used + 1.0 <= most;
        self.used.set((used + f64::from(is_admitted), now));
        is_admitted
    }
}
