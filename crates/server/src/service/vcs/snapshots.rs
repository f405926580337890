//! The files of commits. Comparing two of them gives what changed, exactly, and however many files that is.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;
use tokio::task::spawn_blocking;

use super::hosts::Session;
use crate::App;
use crate::error::{Error, Result};
use crate::service::archives::{self, Repacked};
use crate::service::runs::results::parse;
use crate::store::{Db, Snapshot, SnapshotContent, sql};

/// Long enough for the next commit or the next pull request to be compared with it.
const KEPT_UNUSED: Duration = Duration::from_hours(3 * 24);

/// Gives the id of the commit's snapshot, which it downloads unless it has it.
pub(super) async fn take(Session { app, repository, remote, .. }: &Session<'_>, sha: &str) -> Result<String> {
    let id = format!("{}/{sha}", repository.id);
    if app.db.execute(sql!("UPDATE snapshots SET used_at = ? WHERE id = ?", Timestamp::now(), id)).await? > 0 {
        return Ok(id);
    }
    let Repacked { archive, listing } =
        archives::repack(remote.archive(sha, app.settings.upload_limit).await?, "").await?;
    let listing = serde_json::to_vec(&listing).map_err(Error::internal)?;
    let keys = app.keys.clone();
    let place = id.clone();
    let seal = move || -> Result<_> {
        let sealed_listing = keys.seal(&format!("{place}/listing"), &listing)?;
        Ok(SnapshotContent { sealed_listing, sealed_archive: keys.seal(&place, &archive)?, id: place })
    };
    let content = spawn_blocking(seal).await??;
    let snapshot = Snapshot { id, organization_id: repository.organization_id.clone(), used_at: Timestamp::now() };
    let transaction = app.db.begin().await?;
    if transaction.insert_if_new(&snapshot).await? {
        transaction.insert(&content).await?;
    }
    transaction.commit().await?;
    Ok(snapshot.id)
}

/// In the form of an upload.
pub(crate) async fn archive(app: &App, id: &str) -> Result<Bytes> {
    read(app, sql!("SELECT sealed_archive FROM snapshot_contents WHERE id = ?", id), id.into()).await
}

/// The paths that one has and the other lacks, or has with other contents.
pub(super) async fn differences(app: &App, one: &str, other: &str) -> Result<Vec<String>> {
    let listing = async |id: &str| {
        let query = sql!("SELECT sealed_listing FROM snapshot_contents WHERE id = ?", id);
        parse::<BTreeMap<String, String>>(&read(app, query, format!("{id}/listing")).await?)
    };
    let mut old = listing(one).await?;
    let mut paths = Vec::new();
    for (path, hash) in listing(other).await? {
        if old.remove(&path) != Some(hash) {
            paths.push(path);
        }
    }
    paths.extend(old.into_keys());
    Ok(paths)
}

async fn read(app: &App, query: crate::store::Sql, place: String) -> Result<Bytes> {
    let sealed: Vec<u8> = app.db.rows(query).await?.pop().ok_or_else(Error::not_found)?.take()?;
    let keys = app.keys.clone();
    Ok(spawn_blocking(move || keys.open(&place, &sealed)).await??.into())
}

pub(crate) async fn delete_unused(db: &Db, now: Timestamp) -> Result<()> {
    let used = sql!("SELECT 1 FROM configurations WHERE snapshot_id = snapshots.id AND is_archived = 0");
    let unused = sql!("WHERE used_at < ? AND NOT EXISTS (", now - KEPT_UNUSED).then(used).then(sql!(")"));
    db.delete_all::<Snapshot>(unused).await.map(drop)
}
