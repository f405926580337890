//! Connections to SQLite. Most statements take less time than handing them to another thread would, so they run where
//! they are asked for. Whatever is large, or turns out to be long, runs on a blocking thread.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::limits::Limit;
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, ToSql, params_from_iter};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::spawn_blocking;

use super::Sql;
use super::column::{Cell, Row};
use crate::error::{Error, Result};

/// How long a statement may hold up other requests, and the most bytes in one of its values. With a
/// shorter time, everyday lists would queue for the few other threads while all else overtook them.
const BRIEF: Duration = Duration::from_millis(8);
const SMALL: usize = 64 << 10;
/// A disk that flushes within this time is waited for in place.
const BRIEF_FLUSH: Duration = Duration::from_millis(2);
const STEPS_BETWEEN_LOOKS: i32 = 1000;
const LOCK_WAIT: Duration = Duration::from_secs(30);
const CACHED_STATEMENTS: usize = 128;

pub(super) struct Pool {
    file: PathBuf,
    settings: String,
    idle: Mutex<Vec<Connection>>,
    permits: Arc<Semaphore>,
    size: u32,
    was_flush_brief: AtomicBool,
}

/// A connection that goes back to its pool, with any open transaction undone.
struct Lease {
    connection: Option<Connection>,
    pool: Arc<Pool>,
    _permit: OwnedSemaphorePermit,
}

pub(super) struct Transaction {
    /// Gone if the caller stopped waiting for a statement.
    lease: Option<Lease>,
    may_be_large: bool,
}

impl Pool {
    /// Connections are opened as they are needed.
    pub(super) fn new(file: PathBuf, settings: String, size: u32) -> Arc<Self> {
        let (idle, was_flush_brief) = Default::default();
        Arc::new(Self { file, settings, idle, permits: Semaphore::new(size as usize).into(), size, was_flush_brief })
    }

    async fn lease(self: &Arc<Self>) -> Result<Lease> {
        let permit = self.permits.clone().acquire_owned().await.map_err(Error::database)?;
        let idle = self.idle.lock().pop();
        let connection = match idle {
            Some(connection) => connection,
            None => {
                let pool = self.clone();
                spawn_blocking(move || pool.connect()).await??
            }
        };
        Ok(Lease { connection: Some(connection), pool: self.clone(), _permit: permit })
    }

    fn connect(&self) -> rusqlite::Result<Connection> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&self.file, flags)?;
        connection.busy_timeout(LOCK_WAIT)?;
        // Otherwise a statement with a `LIMIT` or a `LIKE` is planned again for each call.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        connection.execute_batch(&self.settings)?;
        Ok(connection)
    }

    pub(super) async fn close(&self) {
        let _all = self.permits.acquire_many(self.size).await;
        self.permits.close();
        self.idle.lock().clear();
    }

    /// `None` for a query that is too long to run here.
    pub(super) async fn try_rows(self: &Arc<Self>, query: &Sql) -> Result<Option<Vec<Row>>> {
        Ok(try_rows(self.lease().await?.connection()?, query)?)
    }

    pub(super) async fn rows(self: &Arc<Self>, query: Sql) -> Result<Vec<Row>> {
        self.lease().await?.elsewhere(move |connection| rows(connection, &query)).await?.1
    }

    pub(super) async fn execute(self: &Arc<Self>, statement: Sql) -> Result<u64> {
        self.lease().await?.elsewhere(move |connection| execute(connection, &statement)).await?.1
    }

    pub(super) async fn begin(self: &Arc<Self>, start: &'static str) -> Result<Transaction> {
        let mut lease = self.lease().await?;
        let connection = lease.connection()?;
        connection.busy_timeout(Duration::ZERO)?;
        let at_once = connection.execute_batch(start);
        connection.busy_timeout(LOCK_WAIT)?;
        if at_once.is_ok() {
            return Ok(Transaction { lease: Some(lease), may_be_large: false });
        }
        let (lease, begun) = lease.elsewhere(move |connection| connection.execute_batch(start)).await?;
        begun.map(|()| Transaction { lease: Some(lease), may_be_large: false })
    }
}

impl Lease {
    fn connection(&mut self) -> Result<&mut Connection> {
        self.connection.as_mut().ok_or_else(|| Error::database("the connection is closed"))
    }

    async fn elsewhere<T: Send + 'static>(
        mut self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<(Self, Result<T>)> {
        let run = move || {
            let result = self.connection().and_then(|connection| Ok(work(connection)?));
            (self, result)
        };
        Ok(spawn_blocking(run).await?)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let is_clean = |it: &Connection| it.is_autocommit() || it.execute_batch("ROLLBACK").is_ok();
        if let Some(connection) = self.connection.take().filter(is_clean) {
            self.pool.idle.lock().push(connection);
        }
    }
}

impl Transaction {
    /// After some errors SQLite undoes the whole transaction, and would commit each later statement by itself.
    fn connection(&mut self) -> Result<&mut Connection> {
        let connection = self.lease.as_mut().and_then(|lease| lease.connection.as_mut());
        connection.filter(|it| !it.is_autocommit()).ok_or_else(undone)
    }

    async fn elsewhere<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.connection()?;
        let (lease, result) = self.lease.take().ok_or_else(undone)?.elsewhere(work).await?;
        self.lease = Some(lease);
        result
    }

    pub(super) async fn rows(&mut self, query: Sql) -> Result<Vec<Row>> {
        match try_rows(self.connection()?, &query)? {
            Some(rows) => Ok(rows),
            None => self.elsewhere(move |connection| rows(connection, &query)).await,
        }
    }

    pub(super) async fn execute(&mut self, statement: Sql) -> Result<u64> {
        // A write cannot be tried first: interrupting it would undo the transaction.
        if statement.writes_one_record && statement.cells.iter().all(|cell| cell.size() <= SMALL) {
            return Ok(execute(self.connection()?, &statement)?);
        }
        self.may_be_large = true;
        self.elsewhere(move |connection| execute(connection, &statement)).await
    }

    pub(super) async fn commit(mut self) -> Result<()> {
        self.connection()?;
        let mut lease = self.lease.take().ok_or_else(undone)?;
        let is_brief = !self.may_be_large && lease.pool.was_flush_brief.load(Ordering::Relaxed);
        // It owns the lease, so that the next writer need not wait until this task is polled again.
        let mut commit = move || {
            let started = Instant::now();
            lease.connection()?.execute_batch("COMMIT")?;
            lease.pool.was_flush_brief.store(started.elapsed() < BRIEF_FLUSH, Ordering::Relaxed);
            Ok(())
        };
        if is_brief { commit() } else { spawn_blocking(commit).await? }
    }
}

fn undone() -> Error {
    Error::database("the transaction was undone")
}

fn try_rows(connection: &mut Connection, query: &Sql) -> rusqlite::Result<Option<Vec<Row>>> {
    // Preparing is done once, so it is not held against the statement.
    let is_repeatable = connection.prepare_cached(&query.text)?.readonly();
    if !is_repeatable {
        return Ok(None);
    }
    let end = Instant::now() + BRIEF;
    connection.progress_handler(STEPS_BETWEEN_LOOKS, Some(move || Instant::now() > end))?;
    let usual = connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, SMALL as i32)?;
    let result = rows(connection, query);
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, usual)?;
    connection.progress_handler(0, None::<fn() -> bool>)?;
    match result.as_ref().err().and_then(rusqlite::Error::sqlite_error_code) {
        Some(ErrorCode::OperationInterrupted | ErrorCode::TooBig) => Ok(None),
        _ => result.map(Some),
    }
}

fn rows(connection: &Connection, query: &Sql) -> rusqlite::Result<Vec<Row>> {
    let mut prepared = connection.prepare_cached(&query.text)?;
    let width = prepared.column_count();
    let read = |row: &rusqlite::Row<'_>| {
        let cell = |index| match row.get_ref(index)? {
            ValueRef::Text(_) => row.get(index).map(Cell::Text),
            ValueRef::Blob(_) => row.get(index).map(Cell::Bytes),
            _ => row.get(index).map(Cell::Integer),
        };
        (0..width).map(cell).collect()
    };
    prepared.query_map(params_from_iter(&query.cells), read)?.collect()
}

fn execute(connection: &Connection, statement: &Sql) -> rusqlite::Result<u64> {
    connection.prepare_cached(&statement.text)?.execute(params_from_iter(&statement.cells)).map(|count| count as u64)
}

impl ToSql for Cell {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        match self {
            Self::Text(text) => text.to_sql(),
            Self::Integer(number) => number.to_sql(),
            Self::Bytes(bytes) => bytes.to_sql(),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;
    use crate::store::sql;

    const LONG: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000000)
        SELECT COUNT(*) + (SELECT COUNT(*) FROM t) FROM n";

    async fn table() -> (tempfile::NamedTempFile, Arc<Pool>) {
        let file = tempfile::NamedTempFile::new().unwrap();
        let pool = Pool::new(file.path().into(), String::new(), 1);
        pool.execute(sql!("CREATE TABLE t (a BYTEA)")).await.unwrap();
        (file, pool)
    }

    #[tokio::test]
    async fn a_long_query_or_a_large_value_leaves_its_transaction_whole() {
        let ((_file, pool), large) = (table().await, vec![7_u8; 2 * SMALL]);
        let mut transaction = pool.begin("BEGIN IMMEDIATE").await.unwrap();
        transaction.execute(sql!("INSERT INTO t VALUES (?)", large)).await.unwrap();
        assert_eq!(transaction.rows(sql!(LONG)).await.unwrap()[0].take::<i64>().unwrap(), 1_000_001);
        assert_eq!(transaction.rows(sql!("SELECT a FROM t")).await.unwrap()[0].take::<Vec<u8>>().unwrap(), large);
        transaction.commit().await.unwrap();
        assert!(pool.try_rows(&sql!("SELECT a FROM t")).await.unwrap().is_none());
        assert_eq!(pool.rows(sql!("SELECT a FROM t")).await.unwrap().len(), 1);
    }

    #[tokio::test]
    async fn a_transaction_that_is_dropped_or_given_up_stores_nothing() {
        let (_file, pool) = table().await;
        for gives_up in [false, true] {
            let mut transaction = pool.begin("BEGIN IMMEDIATE").await.unwrap();
            transaction.execute(sql!("INSERT INTO t VALUES (NULL)")).await.unwrap();
            if gives_up && transaction.rows(sql!(LONG)).now_or_never().is_none() {
                assert!(transaction.commit().await.is_err());
            } else {
                drop(transaction);
            }
            assert!(pool.rows(sql!("SELECT a FROM t")).await.unwrap().is_empty());
        }
    }
}
