//! Brings the local state of an apply to the server.

use std::fs;
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::files;
use super::lease::Lease;
use super::steps::Steps;
use crate::client::Client;
use crate::task::Folder;
use crate::{Result, failure};

/// Each snapshot is a state version, so they grow rarer as an apply goes on.
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(20);
const AGE_FOR_PAUSE: u32 = 5;

pub(super) struct StateUpload<'a> {
    client: &'a Client,
    folder: &'a Folder,
    /// What the server is known to have.
    stored: Bytes,
}

impl<'a> StateUpload<'a> {
    pub(super) fn new(client: &'a Client, folder: &'a Folder) -> Self {
        Self { client, folder, stored: Bytes::new() }
    }

    pub(super) async fn begin_with(&mut self, state: Bytes) -> Result<()> {
        self.stored = state.clone();
        let path = self.folder.state();
        let partial = self.folder.input().join("state");
        // Whatever is at that path after a crash is uploaded, so it must be whole.
        let write =
            move || fs::write(&partial, state).and_then(|()| fs::rename(partial, &path)).map_err(failure(&path));
        files::blocking(write).await
    }

    /// Uploads snapshots until `apply` ends. One that cannot be stored stops the apply from starting more.
    pub(super) async fn follow<T>(&mut self, apply: impl Future<Output = T>, lease: &Lease) -> T {
        let started = Instant::now();
        let path = self.folder.state();
        let (ended, mut has_ended) = tokio::sync::watch::channel(false);
        let applying = async {
            let result = apply.await;
            ended.send_replace(true);
            result
        };
        // An upload is never abandoned: it could reach the server after a later one.
        let uploading = async move {
            let mut seen = None;
            loop {
                let pause = (started.elapsed() / AGE_FOR_PAUSE).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
                if tokio::time::timeout(pause, has_ended.changed()).await.is_ok() {
                    return;
                }
                let version =
                    path.symlink_metadata().ok().map(|file| (oxisol_os::identity(&file), file.modified().ok()));
                if version == seen {
                    continue;
                }
                seen = version;
                if let Err(why) = self.upload().await {
                    return lease.interrupt(&format!("The apply was stopped, since its state cannot be stored. {why}"));
                }
            }
        };
        tokio::join!(applying, uploading).0
    }

    /// Stores the state of an apply that is over, with its journal replayed. `output` gets what the replay prints.
    pub(super) async fn finish(
        &mut self,
        steps: &Steps<'_>,
        has_succeeded: bool,
        output: impl FnMut(&[u8]),
    ) -> Result<()> {
        if !has_succeeded && has_journal(self.folder) {
            steps.recover(output).await?;
        }
        self.upload().await?;
        if !has_succeeded && has_journal(self.folder) {
            return Err("Its last results are only in its journal.".into());
        }
        Ok(())
    }

    async fn upload(&mut self) -> Result<()> {
        let state = files::read(&self.folder.state()).await?.unwrap_or_default();
        if !state.is_empty() && state != self.stored {
            self.client.store_state(state.clone()).await?;
            self.stored = state;
        }
        Ok(())
    }
}

/// Whether an apply left results that its state file may lack.
fn has_journal(folder: &Folder) -> bool {
    let mut entries = fs::read_dir(folder.state_folder()).into_iter().flatten().flatten();
    entries.any(|entry| entry.path().extension().is_some_and(|extension| extension == "journal"))
}
