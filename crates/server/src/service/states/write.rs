//! Adding a version: by a client in two steps, by a run, or as a rollback.

use bytes::Bytes;
use jiff::Timestamp;
use md5::{Digest, Md5};
use tokio::task::spawn_blocking;

use super::contents::Contents;
use crate::App;
use crate::access::Call;
use crate::error::{Error, Result, ensure};
use crate::service::locks::held_by_another;
use crate::service::runs::WorkspaceTransaction;
use crate::store::{Blob, Role, StateStatus, StateVersion, new_id, sql};

/// What a client says of the state that it will send.
pub(crate) struct Announcement {
    pub(crate) serial: i64,
    pub(crate) md5: String,
    pub(crate) lineage: Option<String>,
    pub(crate) is_forced: bool,
}

/// A state that is read, sealed and ready to become the current one.
pub(crate) struct Upload {
    pub(crate) version: StateVersion,
    blobs: [Blob; 2],
}

impl StateVersion {
    /// One that knows nothing of its contents yet.
    pub(crate) fn new(workspace_id: &str, holder: &str, created_by: &str) -> Self {
        Self {
            id: new_id("sv"),
            workspace_id: workspace_id.into(),
            ordinal: 0,
            status: StateStatus::Pending,
            serial: 0,
            lineage: String::new(),
            md5: String::new(),
            is_forced: false,
            size: 0,
            resource_count: 0,
            terraform_version: String::new(),
            run_id: None,
            is_partial: false,
            restored_id: None,
            restored_serial: None,
            holder: holder.into(),
            created_by: created_by.into(),
            created_at: Timestamp::now(),
        }
    }

    /// Checks that it may follow the current version, and gives it the next place.
    async fn insert(&mut self, transaction: &WorkspaceTransaction<'_>) -> Result<()> {
        match &transaction.workspace.lock_holder {
            None => return Err(Error::conflict("Lock the workspace before writing its state.")),
            Some(holder) if *holder != self.holder => return Err(held_by_another(&transaction.workspace)),
            Some(_) => {}
        }
        if let Some(current) = transaction.db.find::<Self>(sql!("WHERE id = ?", transaction.workspace.state_id)).await?
            && !self.may_follow(&current)
        {
            let detail = format!("The serial {} is not greater than the current one, {}.", self.serial, current.serial);
            return Err(Error::conflict(detail));
        }
        super::discard_pending(transaction).await?;
        let last = transaction
            .db
            .find::<Self>(sql!("WHERE workspace_id = ? ORDER BY ordinal DESC", self.workspace_id))
            .await?;
        self.ordinal = last.map_or(1, |last| last.ordinal + 1);
        transaction.db.insert(self).await
    }

    fn may_follow(&self, current: &Self) -> bool {
        // Clients check the lineage themselves, and do not say when their user overrode that.
        let is_other_lineage = !self.lineage.is_empty() && self.lineage != current.lineage;
        is_other_lineage || self.is_forced || self.serial > current.serial || self.md5 == current.md5
    }
}

impl Upload {
    pub(crate) async fn prepare(app: &App, mut version: StateVersion, state: Bytes) -> Result<Self> {
        let text = state.clone();
        let read = spawn_blocking(move || {
            let contents = Contents::read(&text)?;
            version.serial = contents.serial()?;
            version.resource_count = contents.resource_count();
            version.md5 = hex::encode(Md5::digest(&text));
            version.size = text.len() as i64;
            version.lineage = contents.lineage;
            version.terraform_version = contents.terraform_version;
            let outputs = serde_json::to_vec(&contents.outputs.unwrap_or_default()).map_err(Error::internal)?;
            Ok::<_, Error>((version, outputs))
        });
        let (version, outputs) = read.await??;
        let StateVersion { id, workspace_id, .. } = &version;
        let (state, outputs) = tokio::try_join!(
            app.blobs.stage(workspace_id, id.clone(), state),
            app.blobs.stage(workspace_id, super::outputs_id(id), outputs.into())
        )?;
        Ok(Self { version, blobs: [state, outputs] })
    }

    /// Makes it the workspace's state, in the place of its announcement if it had one.
    pub(crate) async fn finalize(mut self, transaction: &mut WorkspaceTransaction<'_>) -> Result<StateVersion> {
        self.version.status = StateStatus::Finalized;
        transaction.db.delete::<StateVersion>(&self.version.id).await?;
        self.version.insert(transaction).await?;
        for blob in &self.blobs {
            blob.keep(&transaction.db).await?;
        }
        // A run's secrets were remembered as it was created.
        if self.version.run_id.is_none() {
            crate::service::secrets::remember_current(transaction.app, &transaction.db, &transaction.workspace).await?;
        }
        let workspace = &mut transaction.workspace;
        workspace.state_id = Some(self.version.id.clone());
        workspace.resource_count = self.version.resource_count;
        workspace.updated_at = Timestamp::now();
        transaction.discard_stale_plans(self.version.run_id.as_ref().unwrap_or(&self.version.created_by)).await?;
        Ok(self.version)
    }

    fn check(&self, serial: i64, md5: &str) -> Result<()> {
        ensure(self.version.md5.eq_ignore_ascii_case(md5), "The state does not have the announced MD5 hash.")?;
        ensure(self.version.serial == serial, "The state does not have the announced serial.")
    }
}

/// Without `state`, the version is pending until its upload.
pub(crate) async fn announce(
    call: &Call,
    workspace_id: &str,
    told: Announcement,
    state: Option<Bytes>,
) -> Result<StateVersion> {
    let (_, within) = call.workspace(workspace_id, Role::Write).await?;
    let Announcement { serial, md5, lineage, is_forced } = told;
    let blank = StateVersion::new(workspace_id, &call.actor.id, &call.actor.name);
    let mut version =
        StateVersion { serial, md5: md5.clone(), lineage: lineage.unwrap_or_default(), is_forced, ..blank };
    let upload = match state {
        Some(state) => Some(Upload::prepare(&call.app, version.clone(), state).await?),
        None => None,
    };
    let mut transaction = WorkspaceTransaction::begin(&call.app, workspace_id).await?;
    if let Some(upload) = upload {
        upload.check(serial, &md5)?;
        version = upload.finalize(&mut transaction).await?;
    } else {
        version.insert(&transaction).await?;
    }
    transaction.commit_as(call, &within, "state.create", &version.id).await?;
    Ok(version)
}

/// For the holder of its upload link.
pub(crate) async fn upload(app: &App, id: &str, state: Bytes) -> Result<()> {
    let announced: StateVersion = app.db.get(id).await?;
    let upload = Upload::prepare(app, announced.clone(), state).await?;
    upload.check(announced.serial, &announced.md5)?;
    let mut transaction = WorkspaceTransaction::begin(app, &announced.workspace_id).await?;
    match transaction.db.get::<StateVersion>(id).await?.status {
        StateStatus::Pending => upload.finalize(&mut transaction).await?,
        // A client repeats an upload whose answer was lost.
        StateStatus::Finalized => return Ok(()),
        StateStatus::Discarded => return Err(Error::conflict("The lock was released, or a newer version came first.")),
    };
    transaction.commit().await.map(drop)
}

/// Only the first upload counts.
pub(crate) async fn upload_json(app: &App, id: &str, json: Bytes) -> Result<()> {
    let version: StateVersion = app.db.get(id).await?;
    let blob = app.blobs.stage(&version.workspace_id, super::json_id(id), json).await?;
    let transaction = app.db.begin().await?;
    blob.keep_if_new(&transaction).await?;
    transaction.commit().await
}

/// Adds a copy of an earlier version, with the next serial. The workspace is unlocked, or locked by the caller.
pub(crate) async fn roll_back(call: &Call, workspace_id: &str, id: &str) -> Result<StateVersion> {
    let (workspace, within) = call.workspace(workspace_id, Role::Write).await?;
    let earlier: StateVersion = call.db().one(sql!("WHERE id = ? AND workspace_id = ?", id, workspace_id)).await?;
    let state = super::bytes(&call.app, &earlier).await?;
    let current: StateVersion = call.db().one(sql!("WHERE id = ?", workspace.state_id)).await?;
    let copy = spawn_blocking(move || {
        let serial = Contents::read(&state)?.place_of_serial(&state)?;
        let next = current.serial.saturating_add(1).to_string();
        Ok::<_, Error>([&state[..serial.start], next.as_bytes(), &state[serial.end..]].concat())
    });
    let blank = StateVersion::new(workspace_id, &call.actor.id, &call.actor.name);
    let version = StateVersion { restored_id: Some(earlier.id), restored_serial: Some(earlier.serial), ..blank };
    let upload = Upload::prepare(&call.app, version, copy.await??.into()).await?;

    let mut transaction = WorkspaceTransaction::begin(&call.app, workspace_id).await?;
    let was_unlocked = transaction.workspace.lock_holder.is_none();
    if was_unlocked {
        transaction.lock(&call.actor.id, &call.actor.name, "");
    }
    let version = upload.finalize(&mut transaction).await?;
    if was_unlocked {
        transaction.unlock();
    }
    transaction.commit_as(call, &within, "state.roll_back", &version.id).await?;
    Ok(version)
}
