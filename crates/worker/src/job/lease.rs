//! Keeps a job's lease, and decides when its processes must stop.

use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::client::{Client, Error};
use crate::protocol::{Job, Order, RunPhase};

const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(250);
/// How long a run that is past its time limit may take to stop by itself.
const LONGEST_GRACE: Duration = Duration::from_secs(60);

/// Dropping it ends the heartbeats.
pub(crate) struct Lease {
    control: Control,
    _tasks: JoinSet<()>,
}

#[derive(Clone, Default)]
pub(super) struct Stopped {
    /// For the log.
    pub(super) why: Option<String>,
    pub(super) is_canceled: bool,
}

#[derive(Clone)]
struct Control {
    order: watch::Sender<Order>,
    stopped: watch::Sender<Stopped>,
}

impl Control {
    /// The first reason stands, and an order only ever gets stricter.
    fn stop(&self, order: Order, why: &str, is_canceled: bool) {
        self.stopped.send_modify(|stopped| {
            if stopped.why.is_none() {
                *stopped = Stopped { why: Some(why.into()), is_canceled };
            }
        });
        self.order.send_modify(|old| *old = order.max(*old));
    }
}

impl Lease {
    pub(crate) fn keep(
        client: &Client,
        job: &Job,
        phase: RunPhase,
        limit: Duration,
        cancel: CancellationToken,
    ) -> Self {
        let control = Control { order: watch::Sender::new(Order::Continue), stopped: watch::Sender::default() };
        let mut tasks = JoinSet::new();
        tasks.spawn(send_heartbeats(client.clone(), Duration::from_secs(job.lease_seconds), phase, control.clone()));
        let own = control.clone();
        tasks.spawn(async move {
            let why = match cancel.run_until_cancelled(sleep(limit)).await {
                Some(()) => format!("The run passed its time limit of {} seconds.", limit.as_secs()),
                None => "The run's worker was told to stop.".into(),
            };
            own.stop(Order::Cancel, &why, false);
            sleep(limit.min(LONGEST_GRACE)).await;
            own.stop(Order::Kill, &why, false);
        });
        Self { control, _tasks: tasks }
    }

    pub(super) fn orders(&self) -> watch::Receiver<Order> {
        self.control.order.subscribe()
    }

    pub(super) fn interrupt(&self, why: &str) {
        self.control.stop(Order::Cancel, why, false);
    }

    pub(super) fn stopped(&self) -> Stopped {
        self.control.stopped.borrow().clone()
    }
}

async fn send_heartbeats(client: Client, period: Duration, phase: RunPhase, control: Control) {
    let mut heard = Order::Continue;
    let mut last_answer = Instant::now();
    loop {
        // A connection that went dead must leave time for another.
        match client.heartbeat(heard, period * 3 / 5).await {
            Ok(order) => {
                heard = order;
                last_answer = Instant::now();
                if order != Order::Continue {
                    control.stop(order, "The run was canceled.", true);
                }
            }
            Err(Error::Unauthorized) => return control.stop(Order::Kill, "The job's lease was lost.", false),
            Err(error) => {
                // By now the server may have let another run have the workspace.
                if phase == RunPhase::Apply && last_answer.elapsed() > period {
                    control.stop(Order::Cancel, &format!("The apply was stopped. {error}"), false);
                }
                sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
    }
}
