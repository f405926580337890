//! Keeps offering the result of an apply that the server does not have yet.
//!
//! The job's record and folder stay where they are meanwhile. That takes no room on a disk that may be full, and the
//! worker's next start finds them as it finds any apply that was cut off.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::state::StateUpload;
use super::steps::Steps;
use super::{Lease, Record, Worker, files};
use crate::client::{Client, Error};
use crate::protocol::Report;
use crate::task::Summary;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Where a job stands after a report.
pub(super) enum Handover {
    /// The worker has nothing that the server lacks.
    Complete,
    Pending,
    /// The server lacks the state, and does not wait for it.
    Unwanted,
}

impl Handover {
    pub(super) async fn report(client: &Client, record: &Record, report: &Report) -> Self {
        let answer = client.finish(report).await;
        let run = &record.run_id;
        match &answer {
            Ok(()) => tracing::info!(run, phase = ?record.phase, outcome = ?report.outcome, "job ended"),
            Err(error) => tracing::warn!(run, outcome = ?report.outcome, %error, "a job's end could not be reported"),
        }
        match answer {
            Err(Error::Unauthorized) if report.keeps_state => Self::Unwanted,
            Err(Error::Unreachable(_)) => Self::Pending,
            _ if report.keeps_state => Self::Pending,
            _ => Self::Complete,
        }
    }
}

pub(crate) struct Delivery {
    pub(super) worker: Arc<Worker>,
    pub(super) client: Client,
    pub(super) record: Record,
    pub(super) report: Report,
}

impl Delivery {
    /// Clears the job away, unless its result is still to be delivered.
    pub(super) async fn settle(self, handover: Handover) -> Option<Self> {
        let run = &self.record.run_id;
        match handover {
            Handover::Complete => {}
            Handover::Pending => return Some(self),
            Handover::Unwanted => match self.record.keep_state() {
                Ok(place) => {
                    tracing::error!(run, place = %place.display(), "a state is no longer awaited, and is kept")
                }
                // The folder holds the only copy, so it stays for the worker's next start.
                Err(error) => {
                    tracing::error!(run, %error, "a state that the server does not wait for cannot be put aside");
                    return None;
                }
            },
        }
        self.record.remove().await;
        None
    }

    /// Returns when the server has the result, or no longer waits for it.
    pub(crate) async fn keep_trying(mut self) {
        // The job may still have its lease, if the report never arrived.
        let lease =
            Lease::keep(&self.client, &self.record.job, self.record.phase, Duration::MAX, CancellationToken::new());
        let mut pause = FIRST_PAUSE;
        loop {
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
            if self.report.keeps_state {
                self.report.keeps_state = !self.store_state(&lease).await;
            }
            let handover = Handover::report(&self.client, &self.record, &self.report).await;
            let Some(pending) = self.settle(handover).await else { return };
            self = pending;
        }
    }

    async fn store_state(&self, lease: &Lease) -> bool {
        let steps = Steps { worker: &self.worker, record: &self.record, lease, packages: Vec::new() };
        let mut upload = StateUpload::new(&self.client, &self.record.folder);
        let summary = files::read_json::<Summary>(&self.record.folder.summary()).await.unwrap_or_default();
        let stored = upload.finish(&steps, summary.succeeded, |_| {}).await;
        if let Err(why) = &stored {
            tracing::error!(run = self.record.run_id, why, "a state still cannot be stored");
        }
        stored.is_ok()
    }
}
