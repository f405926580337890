//! The `-json` stream of each phase, which is kept beside its log. Pages and Oxisol's own client take meaning from this.

use oxisol_tfe::wire::Messages;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use super::WorkspaceTransaction;
use crate::App;
use crate::access::Call;
use crate::error::{Error, Result};
use crate::service::secrets;
use crate::store::{Job, MessageChunk, Role, Run, RunPhase, sql};

/// A read takes the chunks that start within so many messages.
const MOST_READ: i64 = 2000;

/// Adds those of a job's `lines` that are new. The first of them is the job's message number `first`.
pub(crate) async fn add_from_job(
    transaction: &WorkspaceTransaction<'_>,
    job: &Job,
    first: i64,
    lines: &[u8],
) -> Result<()> {
    let length = length(transaction, &job.run_id, job.phase).await?;
    // A plan that is tried again goes on in the same stream.
    let own = sql!("WHERE run_id = ? AND phase = ? AND job_id = ? ORDER BY stop", job.run_id, job.phase, job.id);
    let job_start = transaction.db.find::<MessageChunk>(own).await?.map_or(length, |chunk| chunk.start);
    let known = usize::try_from(length - job_start - first);
    let known = known.map_err(|_| Error::conflict("The offset is past the last message."))?;
    let new = Vec::from_iter(lines.split_inclusive(|byte| *byte == b'\n').skip(known));
    write(transaction, &job.run_id, job.phase, &job.id, &new).await
}

/// What the server says as it ends a phase.
pub(super) async fn add_last_words(transaction: &WorkspaceTransaction<'_>, run: &Run, text: &str) -> Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    let line = format!("{}\n", json!({ "@level": "warn", "@message": text, "type": "log" }));
    write(transaction, &run.id, run.phase(), "", &[line.as_bytes()]).await
}

async fn length(transaction: &WorkspaceTransaction<'_>, run_id: &str, phase: RunPhase) -> Result<i64> {
    let last = sql!("WHERE run_id = ? AND phase = ? ORDER BY stop DESC", run_id, phase);
    Ok(transaction.db.find::<MessageChunk>(last).await?.map_or(0, |chunk| chunk.stop))
}

async fn write(
    transaction: &WorkspaceTransaction<'_>,
    run_id: &str,
    phase: RunPhase,
    job_id: &str,
    lines: &[&[u8]],
) -> Result<()> {
    if lines.is_empty() {
        return Ok(());
    }
    let start = length(transaction, run_id, phase).await?;
    let stop = start + lines.len() as i64;
    let id = format!("{run_id}/{phase}/messages/{start}");
    let sealed = transaction.app.keys.seal(&id, &lines.concat())?;
    let chunk = MessageChunk { id, run_id: run_id.into(), phase, job_id: job_id.into(), start, stop, sealed };
    transaction.db.insert(&chunk).await
}

/// Some of the lines from number `offset` on, with the workspace's earlier secrets in them, and the next offset.
pub(super) async fn read_stored(app: &App, run_id: &str, phase: RunPhase, offset: i64) -> Result<(Vec<u8>, i64)> {
    let wanted = sql!("WHERE run_id = ? AND phase = ? AND stop > ?", run_id, phase, offset)
        .and(sql!("start < ? ORDER BY stop", offset + MOST_READ));
    let mut lines = Vec::new();
    let mut next = offset;
    for chunk in app.db.all::<MessageChunk>(wanted).await? {
        let text = app.keys.open(&chunk.id, &chunk.sealed)?;
        for line in text.split_inclusive(|byte| *byte == b'\n').skip((offset - chunk.start).max(0) as usize) {
            lines.extend_from_slice(line);
        }
        next = chunk.stop;
    }
    Ok((lines, next))
}

/// For a client. The stream has no more for now once `next` is `offset`.
pub(crate) async fn read(call: &Call, run_id: &str, phase: RunPhase, offset: i64) -> Result<Messages> {
    let (_, workspace, _) = super::get(call, run_id, Role::Read).await?;
    let (lines, next) = read_stored(&call.app, run_id, phase, offset).await?;
    if lines.is_empty() {
        return Ok(Messages { messages: Vec::new(), next });
    }
    let finder = secrets::finder(&call.app, &workspace).await?;
    let hide = move || {
        let parsed = lines.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
        let mut messages = Vec::from_iter(parsed.filter(Value::is_object));
        for message in &mut messages {
            finder.hide_in_document(message);
        }
        Messages { messages, next }
    };
    Ok(spawn_blocking(hide).await?)
}
