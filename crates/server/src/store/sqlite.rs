//! Connections to SQLite.
//!
//! Any call to SQLite can wait for the disk or for another process's lock: a read, a commit, a rollback, and closing a
//! connection too. So every one of them runs on a blocking thread, and never on a thread that serves requests.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, OpenFlags, ToSql, params_from_iter};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::spawn_blocking;

use super::Sql;
use super::column::{Cell, Row};
use crate::error::{Error, Result};

const LOCK_WAIT: Duration = Duration::from_secs(30);
const CACHED_STATEMENTS: usize = 128;

pub(super) struct Pool {
    file: PathBuf,
    /// The statements that each new connection runs first.
    settings: String,
    idle: Mutex<Vec<Connection>>,
    /// One for each connection that may be in use.
    permits: Arc<Semaphore>,
    size: u32,
}

/// A connection that is out of its pool. If a panic drops it, it is closed, which undoes its transaction, and the pool
/// opens another.
struct Lease {
    connection: Connection,
    pool: Arc<Pool>,
    _permit: OwnedSemaphorePermit,
}

/// Dropping it undoes it.
pub(super) struct Transaction {
    /// None while a statement runs, and for good if the caller stopped waiting for one.
    lease: Option<Lease>,
}

impl Pool {
    /// Connections are opened as they are needed.
    pub(super) fn new(file: PathBuf, settings: String, size: u32) -> Arc<Self> {
        let permits = Arc::new(Semaphore::new(size as usize));
        Arc::new(Self { file, settings, idle: Mutex::default(), permits, size })
    }

    /// Waits until no connection is in use.
    pub(super) async fn close(&self) {
        let _all = self.permits.acquire_many(self.size).await;
        self.permits.close();
        let idle = std::mem::take(&mut *self.idle.lock());
        let _ = spawn_blocking(move || drop(idle)).await;
    }

    pub(super) async fn rows(self: &Arc<Self>, query: Sql) -> Result<Vec<Row>> {
        self.with_lease(move |lease| lease.finish_with(|connection| rows(connection, &query))).await
    }

    pub(super) async fn execute(self: &Arc<Self>, statement: Sql) -> Result<u64> {
        self.with_lease(move |lease| lease.finish_with(|connection| execute(connection, &statement))).await
    }

    pub(super) async fn begin(self: &Arc<Self>, start: &'static str) -> Result<Transaction> {
        self.with_lease(move |lease| {
            lease.connection.execute_batch(start)?;
            Ok(Transaction { lease: Some(lease) })
        })
        .await
    }

    /// Waits for a connection here, and then hands it to `work` on a blocking thread.
    async fn with_lease<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(Lease) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = self.permits.clone().acquire_owned().await.map_err(Error::database)?;
        let pool = self.clone();
        let task = spawn_blocking(move || {
            let idle = pool.idle.lock().pop();
            let connection = match idle {
                Some(connection) => connection,
                None => pool.connect()?,
            };
            work(Lease { connection, pool, _permit: permit })
        });
        task.await?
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
}

impl Lease {
    /// Gives the connection back on the thread that used it, so that its next user need not wait until this one's task
    /// is polled again.
    fn finish_with<T>(self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        let result = work(&self.connection);
        self.give_back();
        Ok(result?)
    }

    /// Undoes any open transaction. A connection that cannot is closed.
    fn give_back(self) {
        if self.connection.is_autocommit() || self.connection.execute_batch("ROLLBACK").is_ok() {
            self.pool.idle.lock().push(self.connection);
        }
    }
}

impl Transaction {
    pub(super) async fn rows(&mut self, query: Sql) -> Result<Vec<Row>> {
        self.run(move |connection| rows(connection, &query)).await
    }

    pub(super) async fn execute(&mut self, statement: Sql) -> Result<u64> {
        self.run(move |connection| execute(connection, &statement)).await
    }

    pub(super) async fn execute_script(&mut self, script: String) -> Result<()> {
        self.run(move |connection| connection.execute_batch(&script)).await
    }

    pub(super) async fn commit(mut self) -> Result<()> {
        let lease = self.take_lease()?;
        spawn_blocking(move || lease.finish_with(|connection| connection.execute_batch("COMMIT"))).await?
    }

    async fn run<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let lease = self.take_lease()?;
        let task = spawn_blocking(move || {
            let result = work(&lease.connection);
            // The lease comes back as a transaction, so that it is undone if nobody waits for it any more.
            (Self { lease: Some(lease) }, result)
        });
        let (transaction, result) = task.await?;
        *self = transaction;
        Ok(result?)
    }

    fn take_lease(&mut self) -> Result<Lease> {
        // After some errors SQLite undoes the whole transaction, and would commit each later statement by itself.
        let lease = self.lease.take_if(|lease| !lease.connection.is_autocommit());
        lease.ok_or_else(Error::transaction_undone)
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        let Some(lease) = self.lease.take() else { return };
        match Handle::try_current() {
            Ok(runtime) => drop(runtime.spawn_blocking(move || lease.give_back())),
            Err(_) => lease.give_back(),
        }
    }
}

fn rows(connection: &Connection, query: &Sql) -> rusqlite::Result<Vec<Row>> {
    let mut prepared = connection.prepare_cached(&query.text)?;
    let width = prepared.column_count();
    let read = |row: &rusqlite::Row<'_>| (0..width).map(|index| cell(row, index)).collect();
    prepared.query_map(params_from_iter(&query.cells), read)?.collect()
}

fn cell(row: &rusqlite::Row<'_>, index: usize) -> rusqlite::Result<Cell> {
    match row.get_ref(index)? {
        ValueRef::Text(_) => row.get(index).map(Cell::Text),
        ValueRef::Blob(_) => row.get(index).map(Cell::Bytes),
        _ => row.get(index).map(Cell::Integer),
    }
}

fn execute(connection: &Connection, statement: &Sql) -> rusqlite::Result<u64> {
    let changed = connection.prepare_cached(&statement.text)?.execute(params_from_iter(&statement.cells))?;
    Ok(changed as u64)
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

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ffi::{SQLITE_CONSTRAINT_FOREIGNKEY, SQLITE_CONSTRAINT_PRIMARYKEY, SQLITE_CONSTRAINT_UNIQUE};
        match error.sqlite_error().map(|cause| cause.extended_code) {
            Some(SQLITE_CONSTRAINT_UNIQUE | SQLITE_CONSTRAINT_PRIMARYKEY) => Self::taken(),
            Some(SQLITE_CONSTRAINT_FOREIGNKEY) => Self::in_use(),
            _ => Self::database(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::sync::mpsc;

    use futures::poll;
    use tempfile::NamedTempFile;

    use super::*;
    use crate::store::sql;

    /// A pool with one connection, so that each test also shows that the connection comes back.
    async fn table() -> (NamedTempFile, Arc<Pool>) {
        let file = NamedTempFile::new().unwrap();
        let pool = Pool::new(file.path().into(), String::new(), 1);
        pool.execute(sql!("CREATE TABLE t (a BIGINT)")).await.unwrap();
        (file, pool)
    }

    async fn with_one_row(pool: &Arc<Pool>) -> Transaction {
        let mut transaction = pool.begin("BEGIN IMMEDIATE").await.unwrap();
        transaction.execute(sql!("INSERT INTO t VALUES (1)")).await.unwrap();
        transaction
    }

    async fn count(pool: &Arc<Pool>) -> usize {
        pool.rows(sql!("SELECT a FROM t")).await.unwrap().len()
    }

    /// Only the runtime's one thread can release the lock, so a call that waited for it on that thread would fail.
    async fn behind_lock<T>(file: &NamedTempFile, lock: &str, call: impl Future<Output = Result<T>>) -> T {
        let other = Connection::open(file.path()).unwrap();
        other.execute_batch(lock).unwrap();
        let mut call = pin!(call);
        assert!(poll!(&mut call).is_pending());
        other.execute_batch("ROLLBACK").unwrap();
        call.await.unwrap()
    }

    #[tokio::test]
    async fn no_call_waits_on_the_runtime_s_thread() {
        // In the journal mode of these tests, a reader holds up a commit, and an exclusive lock holds up everything.
        const READING: &str = "BEGIN; SELECT COUNT(*) FROM t";
        const EXCLUSIVE: &str = "BEGIN EXCLUSIVE";
        let (file, pool) = table().await;
        behind_lock(&file, READING, with_one_row(&pool).await.commit()).await;
        behind_lock(&file, EXCLUSIVE, pool.execute(sql!("INSERT INTO t VALUES (2)"))).await;
        behind_lock(&file, EXCLUSIVE, pool.rows(sql!("SELECT a FROM t"))).await;
        behind_lock(&file, EXCLUSIVE, pool.begin("BEGIN IMMEDIATE")).await;

        let mut transaction = pool.begin("BEGIN").await.unwrap();
        behind_lock(&file, EXCLUSIVE, transaction.execute(sql!("INSERT INTO t VALUES (3)"))).await;
        drop(transaction);
        let mut transaction = pool.begin("BEGIN").await.unwrap();
        assert_eq!(behind_lock(&file, EXCLUSIVE, transaction.rows(sql!("SELECT a FROM t"))).await.len(), 2);
    }

    #[tokio::test]
    async fn a_transaction_that_is_dropped_is_undone_on_another_thread() {
        let (_file, pool) = table().await;
        let mut transaction = with_one_row(&pool).await;
        let (sender, threads) = mpsc::channel();
        let note_thread = move || sender.send(std::thread::current().id()).unwrap();
        transaction.lease.as_mut().unwrap().connection.rollback_hook(Some(note_thread)).unwrap();
        drop(transaction);
        assert_eq!(count(&pool).await, 0);
        assert_ne!(threads.try_recv().unwrap(), std::thread::current().id());
    }

    #[tokio::test]
    async fn a_transaction_whose_statement_was_given_up_cannot_be_committed() {
        let (_file, pool) = table().await;
        let mut transaction = with_one_row(&pool).await;
        let (sender, released) = mpsc::channel::<()>();
        let statement = transaction.run(move |_| Ok(released.recv()));
        assert!(poll!(Box::pin(statement)).is_pending());
        drop(sender);
        assert!(transaction.commit().await.is_err());
        assert_eq!(count(&pool).await, 0);
    }

    #[tokio::test]
    async fn a_panic_in_a_statement_undoes_its_transaction_and_costs_no_connection() {
        let (_file, pool) = table().await;
        let mut transaction = with_one_row(&pool).await;
        assert!(transaction.run::<()>(|_| panic!("a bug")).await.is_err());
        assert!(transaction.commit().await.is_err());
        with_one_row(&pool).await.commit().await.unwrap();
        assert_eq!(count(&pool).await, 1);
    }
}
