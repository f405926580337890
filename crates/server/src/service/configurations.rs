//! Configurations, which are uploads or commits. The server never unpacks one: that is left to the worker that runs it.

use bytes::Bytes;
use jiff::Timestamp;
use oxisol_tfe::wire::NewConfigurationVersion;

use super::runs::{self, WorkspaceTransaction};
use super::vcs::snapshots;
use crate::App;
use crate::access::Call;
use crate::error::{Error, Result, ensure};
use crate::store::{Configuration, Failure, Page, Paged, Role, Run, RunEvent, RunStatus, new_id, sql};

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

pub(crate) async fn list(call: &Call, workspace_id: &str, page: Page) -> Result<Paged<Configuration>> {
    call.workspace(workspace_id, Role::Read).await?;
    call.db().page(sql!("WHERE workspace_id = ?", workspace_id), "created_at DESC, id", page).await
}

pub(crate) async fn get(call: &Call, id: &str, needed: Role) -> Result<Configuration> {
    let configuration: Configuration = call.db().get(id).await?;
    call.workspace(&configuration.workspace_id, needed).await?;
    Ok(configuration)
}

pub(crate) async fn create(call: &Call, workspace_id: &str, request: NewConfigurationVersion) -> Result<Configuration> {
    let is_speculative = request.speculative == Some(true);
    let is_provisional = request.provisional == Some(true);
    // A run that names no configuration may take any other.
    let needed = if is_speculative || is_provisional { Role::Plan } else { Role::Write };
    let (workspace, _) = call.workspace(workspace_id, needed).await?;
    let configuration = Configuration {
        id: new_id("cv"),
        workspace_id: workspace.id.clone(),
        is_uploaded: false,
        is_archived: false,
        is_speculative,
        is_provisional,
        queues_run: request.auto_queue_runs != Some(false),
        applied_at: None,
        created_by: call.actor.name.clone(),
        author_id: call.actor.maker().0,
        created_at: Timestamp::now(),
        snapshot_id: None,
        ingress: None,
    };
    if configuration.queues_run {
        runs::check_executable(&call.app, &workspace)?;
    }
    call.db().insert(&configuration).await?;
    Ok(configuration)
}

/// For the holder of its upload link.
pub(crate) async fn upload(app: &App, base: &str, id: &str, archive: Bytes) -> Result<()> {
    ensure(archive.starts_with(GZIP_MAGIC), "A configuration is a gzipped tar archive.")?;
    let workspace_id = app.db.get::<Configuration>(id).await?.workspace_id;
    let blob = app.blobs.stage(&workspace_id, id.into(), archive.clone()).await?;
    let transaction = WorkspaceTransaction::begin(app, &workspace_id).await?;
    let mut configuration: Configuration = transaction.db.get(id).await?;
    if configuration.is_uploaded {
        drop(transaction);
        // A client repeats an upload whose answer was lost.
        if app.blobs.get(&app.db, id).await? == archive {
            return Ok(());
        }
        return Err(Error::conflict("The configuration is uploaded already."));
    }
    configuration.is_uploaded = true;
    blob.aging().keep(&transaction.db).await?;
    transaction.db.update(&configuration).await?;
    if configuration.queues_run {
        runs::create_for_upload(&transaction, base, &configuration).await?;
    }
    transaction.commit().await.map(drop)
}

/// Archives hold variable files, so reading one takes as much as running one.
pub(crate) async fn download(call: &Call, id: &str) -> Result<Bytes> {
    let configuration = get(call, id, Role::Plan).await?;
    if !configuration.is_uploaded || configuration.is_archived {
        return Err(Error::not_found());
    }
    archive_of(&call.app, &configuration).await
}

pub(crate) async fn archive_of(app: &App, configuration: &Configuration) -> Result<Bytes> {
    match &configuration.snapshot_id {
        Some(id) => snapshots::archive(app, id).await,
        None => app.blobs.get(&app.db, &configuration.id).await,
    }
}

/// Ends the runs that still wait for an upload whose link has expired, since they hold up their workspaces.
pub(crate) async fn give_up_on_uploads(app: &App, created_before: Timestamp) -> Result<()> {
    let waiting = || {
        sql!("WHERE status = ? AND created_at < ?", RunStatus::Pending, created_before)
            .and(sql!("(SELECT is_uploaded FROM configurations WHERE id = configuration_id) = 0"))
    };
    for run in app.db.all::<Run>(waiting()).await? {
        let mut transaction = WorkspaceTransaction::begin(app, &run.workspace_id).await?;
        if let Some(mut run) = transaction.db.find(waiting().and(sql!("id = ?", run.id))).await? {
            transaction.record(&mut run, RunEvent::Failed(Failure::NeverUploaded)).await?;
        }
        transaction.commit().await?;
    }
    Ok(())
}
