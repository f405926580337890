//! Prometheus metrics. Every label's value is a word of ours, so there are few, and none is a user's.

use std::sync::atomic::Ordering;
use std::time::Duration;

use jiff::Timestamp;
use oxisol_worker::protocol::Outcome;
use prometheus_client::encoding::text::{encode, encode_registry};
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use tokio::time::timeout;

use super::{PROBE_LIMIT, log};
use crate::error::{Error, Result};
use crate::store::{Db, Job, JobStatus, RunPhase, sql};

const REQUEST_SECONDS: [f64; 9] = [0.001, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0, 30.0];
const WAIT_SECONDS: [f64; 8] = [0.05, 0.2, 1.0, 5.0, 30.0, 120.0, 600.0, 3600.0];

type Labels<const COUNT: usize> = [(&'static str, String); COUNT];

pub(crate) struct Metrics {
    registry: Registry,
    requests: Family<Labels<3>, Counter>,
    request_seconds: Family<Labels<2>, Histogram>,
    wait_seconds: Histogram,
    jobs_ended: Family<Labels<2>, Counter>,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut it = Self {
            registry: Registry::with_prefix("oxisol"),
            requests: Family::default(),
            request_seconds: Family::new_with_constructor(|| Histogram::new(REQUEST_SECONDS)),
            wait_seconds: Histogram::new(WAIT_SECONDS),
            jobs_ended: Family::default(),
        };
        it.registry.register("http_requests", "Requests that this replica answered", it.requests.clone());
        it.registry.register("http_request_duration_seconds", "The time to answer", it.request_seconds.clone());
        it.registry.register("job_wait_seconds", "From a job's queueing to its start", it.wait_seconds.clone());
        it.registry.register("jobs_ended", "Plans and applies whose end this replica recorded", it.jobs_ended.clone());
        it
    }
}

impl Metrics {
    pub(super) fn count_request(&self, method: &str, route: &str, status: u16, elapsed: Duration) {
        let labels = [("method", method.to_owned()), ("route", route.to_owned())];
        self.request_seconds.get_or_create(&labels).observe(elapsed.as_secs_f64());
        let [method, route] = labels;
        self.requests.get_or_create(&[method, route, ("status", status.to_string())]).inc();
    }

    pub(crate) fn count_start(&self, job: &Job) {
        self.wait_seconds.observe(seconds_since(job.queued_at));
    }

    /// With no outcome, its lease was lost.
    pub(crate) fn count_end(&self, phase: RunPhase, outcome: Option<Outcome>) {
        let outcome = outcome.map_or("lost".into(), |outcome| outcome.to_string());
        self.jobs_ended.get_or_create(&[("phase", phase.to_string()), ("outcome", outcome)]).inc();
    }

    pub(super) async fn text(&self, db: &Db) -> Result<String> {
        let mut now = Registry::with_prefix("oxisol");
        let is_up = matches!(timeout(PROBE_LIMIT, add_queue(&mut now, db)).await, Ok(Ok(())));
        now.register("database_up", "Whether the database answers this replica", ConstGauge::new(i64::from(is_up)));
        let dropped = ConstCounter::new(log::DROPPED_LINES.load(Ordering::Relaxed));
        now.register("log_lines_dropped", "Lines that standard error did not take in time", dropped);
        let mut text = String::new();
        encode_registry(&mut text, &self.registry).and_then(|()| encode(&mut text, &now)).map_err(Error::internal)?;
        Ok(text)
    }
}

/// The same on every replica.
async fn add_queue(registry: &mut Registry, db: &Db) -> Result<()> {
    let rows = db.rows(sql!("SELECT status, COUNT(*), MIN(queued_at) FROM jobs GROUP BY status")).await?;
    let jobs = Family::<Labels<1>, Gauge>::default();
    let mut longest_wait = 0.0;
    let gauge = |status: JobStatus| jobs.get_or_create(&[("status", status.to_string())]).clone();
    for status in [JobStatus::Queued, JobStatus::Claimed, JobStatus::Started] {
        gauge(status).set(0);
    }
    for mut row in rows {
        let status = row.take()?;
        gauge(status).set(row.take()?);
        if status == JobStatus::Queued {
            longest_wait = seconds_since(row.take()?);
        }
    }
    registry.register("jobs", "Plans and applies that wait for a worker or have one", jobs);
    registry.register("oldest_queued_job_seconds", "How long it has waited", ConstGauge::new(longest_wait));
    Ok(())
}

fn seconds_since(time: Timestamp) -> f64 {
    Timestamp::now().duration_since(time).as_secs_f64().max(0.0)
}
