//! The log of each phase, in sealed chunks, stored as clients read it.

use std::time::Duration;

use oxisol_tfe::wire::{LOG_END, LOG_START};

use super::{WorkspaceTransaction, messages};
use crate::App;
use crate::error::Result;
use crate::service::secrets;
use crate::store::{Db, LogChunk, Run, RunPhase, sql};

/// Clients drop the first three lines of an apply's log.
pub(crate) fn opening(phase: RunPhase) -> &'static [u8] {
    match phase {
        RunPhase::Plan => &[LOG_START],
        RunPhase::Apply => {
            concat!("\x02Oxisol v", env!("CARGO_PKG_VERSION"), "\nApplying the confirmed plan.\n\n").as_bytes()
        }
    }
}

/// Opens the log if it is empty.
pub(crate) async fn length(transaction: &WorkspaceTransaction<'_>, run: &Run) -> Result<i64> {
    let last = sql!("WHERE run_id = ? AND phase = ? ORDER BY stop DESC", run.id, run.phase());
    match transaction.db.find::<LogChunk>(last).await? {
        Some(chunk) => Ok(chunk.stop),
        None => write(transaction, run, 0, opening(run.phase())).await,
    }
}

/// `start` is the log's length. Gives the new one.
pub(crate) async fn write(transaction: &WorkspaceTransaction<'_>, run: &Run, start: i64, bytes: &[u8]) -> Result<i64> {
    let id = format!("{}/{start}", run.phase_id(run.phase()));
    let stop = start + bytes.len() as i64;
    let sealed = transaction.app.keys.seal(&id, bytes)?;
    transaction.db.insert(&LogChunk { id, run_id: run.id.clone(), phase: run.phase(), start, stop, sealed }).await?;
    transaction.db.announce(&run.id).await;
    Ok(stop)
}

pub(crate) async fn append(transaction: &WorkspaceTransaction<'_>, run: &Run, text: &str) -> Result<()> {
    write(transaction, run, length(transaction, run).await?, text.as_bytes()).await.map(drop)
}

pub(super) async fn close(transaction: &WorkspaceTransaction<'_>, run: &Run, last_words: &str) -> Result<()> {
    messages::add_last_words(transaction, run, last_words).await?;
    let paragraph = if last_words.is_empty() { String::new() } else { format!("\n{last_words}\n") };
    append(transaction, run, &format!("{paragraph}{}", char::from(LOG_END))).await
}

/// Someone follows the apply's log, and so will see how it ends.
pub(crate) async fn note_reader(app: &App, run_id: &str) -> Result<()> {
    let run: Run = app.db.get(run_id).await?;
    if !run.awaits_log_reader {
        return Ok(());
    }
    let transaction = WorkspaceTransaction::begin(app, &run.workspace_id).await?;
    transaction.db.execute(sql!("UPDATE runs SET awaits_log_reader = 0 WHERE id = ?", run_id)).await?;
    transaction.commit().await.map(drop)
}

/// At most `limit` bytes from `offset` on. Waits up to `patience` while there are none.
///
/// The worker has masked the run's own secrets. The workspace's others become stars, one for each byte, since clients
/// read by offset.
pub(crate) async fn read(
    app: &App,
    run_id: &str,
    phase: RunPhase,
    offset: u32,
    limit: u32,
    patience: Duration,
) -> Result<Vec<u8>> {
    let wanted = read_stored(app, run_id, phase, offset, limit, patience).await?;
    if wanted.is_empty() {
        return Ok(wanted);
    }
    let workspace = app.db.one(sql!("WHERE id = (SELECT workspace_id FROM runs WHERE id = ?)", run_id)).await?;
    let finder = secrets::finder(app, &workspace).await?;
    let margin = finder.longest();
    if margin == 0 {
        return Ok(wanted);
    }
    // A secret may lie across either end of what is wanted.
    let lead = margin.min(offset as usize);
    let mut end = lead + wanted.len();
    let mut window =
        read_stored(app, run_id, phase, offset - lead as u32, (end + margin) as u32, Duration::ZERO).await?;
    for place in finder.places(&window) {
        window[place].fill(b'*');
    }
    // A line that has not ended may stop in the middle of a secret.
    let whole_lines = window.iter().rposition(|byte| [b'\n', LOG_END].contains(byte)).map_or(0, |last| last + 1);
    end = end.min(whole_lines.max(window.len().saturating_sub(margin)));
    Ok(window.get(lead..end).unwrap_or_default().into())
}

/// The last `limit` bytes, from the start of a line on.
pub(crate) async fn read_end(app: &App, run_id: &str, phase: RunPhase, limit: u32) -> Result<Vec<u8>> {
    let last = sql!("WHERE run_id = ? AND phase = ? ORDER BY stop DESC", run_id, phase);
    let length = app.db.find::<LogChunk>(last).await?.map_or(0, |chunk| chunk.stop as u32);
    let mut bytes = read(app, run_id, phase, length.saturating_sub(limit), limit, Duration::ZERO).await?;
    if length > limit {
        bytes.drain(..memchr::memchr(b'\n', &bytes).map_or(0, |end| end + 1));
    }
    Ok(bytes)
}

async fn read_stored(
    app: &App,
    run_id: &str,
    phase: RunPhase,
    offset: u32,
    limit: u32,
    patience: Duration,
) -> Result<Vec<u8>> {
    let from = i64::from(offset);
    let to = from + i64::from(limit);
    let db: &Db = &app.db;
    let look = || async {
        // The status is read first, so that no chunk can follow an empty answer for a phase that is over.
        let is_over = patience.is_zero() || db.get::<Run>(run_id).await?.status_of(phase).is_final();
        let wanted = sql!("WHERE run_id = ? AND phase = ? AND stop > ? AND start < ?", run_id, phase, from, to);
        let chunks: Vec<LogChunk> = db.all(wanted.then(sql!("ORDER BY stop"))).await?;
        Ok(if is_over || !chunks.is_empty() { Some(chunks) } else { None })
    };
    let mut bytes = Vec::new();
    for chunk in db.wakeups().wait_for(run_id, patience, look).await?.unwrap_or_default() {
        // The first chunk may begin before the offset, and the last may end after the limit.
        let skipped = (from - chunk.start).max(0) as usize;
        let wanted = limit as usize - bytes.len();
        bytes.extend(app.keys.open(&chunk.id, &chunk.sealed)?.iter().skip(skipped).take(wanted));
    }
    Ok(bytes)
}
