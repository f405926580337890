//! One job, from connecting to hanging up.

use tokio::sync::mpsc;

use crate::connect::Connection;
use crate::{Error, Job, Source, Target, Update, scp, script};

pub(crate) type Updates = mpsc::Sender<Update>;

pub(crate) async fn tell(updates: &Updates, update: Update) {
    // If nobody listens, the job is about to be dropped.
    drop(updates.send(update).await);
}

pub(crate) async fn perform(target: &Target, job: Job, updates: &Updates) -> Result<(), Error> {
    if let Job::Upload { source: Source::Path(path), .. } = &job {
        // Waiting for the host can take minutes, so a missing source is reported first.
        path.metadata()?;
    }
    let connection = Connection::open(target, updates).await?;
    let result = match job {
        Job::Run { scripts, path } => script::run_all(&connection, scripts, &path, updates).await,
        Job::Upload { source, destination } => scp::upload(&connection, &source, &destination).await,
    };
    connection.close().await;
    result
}
