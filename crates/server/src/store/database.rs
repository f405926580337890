//! One way to read and write records, on SQLite and on PostgreSQL.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sqlx::any::{AnyPoolOptions, AnyRow};
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::{Any, AnyPool, Row, SqlSafeStr, Transaction};
use tokio::sync::Mutex;
use url::Url;

use super::news::News;
use super::{Record, Sql, sql};
use crate::error::{Error, Result};

/// Append only: a released migration never changes.
const MIGRATIONS: &[(&str, &str)] = &[("the first tables", include_str!("migrations/1.sql"))];

/// A commit is on the disk before it returns.
const SQLITE_SETTINGS: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA busy_timeout = 30000;
    PRAGMA secure_delete = FAST; PRAGMA journal_size_limit = 67108864";

/// The database, or a transaction in it.
pub(crate) struct Db {
    shared: Arc<Shared>,
    transaction: Option<Mutex<Pending>>,
}

struct Shared {
    /// Apart from the writers, so that reads go on while transactions wait for each other.
    readers: AnyPool,
    writers: AnyPool,
    is_postgres: bool,
    news: Arc<News>,
}

struct Pending {
    transaction: Transaction<'static, Any>,
    bells: Vec<usize>,
}

#[derive(Clone, Copy)]
pub(crate) struct Page {
    /// From 1.
    pub(crate) number: u32,
    pub(crate) size: u32,
}

pub(crate) struct Paged<T> {
    pub(crate) items: Vec<T>,
    pub(crate) page: Page,
    pub(crate) total: i64,
}

impl Db {
    pub(crate) async fn open_sqlite(file: &Path) -> Result<Self> {
        let url = std::path::absolute(file).ok().and_then(|file| Url::from_file_path(file).ok());
        let url = url.ok_or_else(|| Error::internal(format!("{} cannot name a database.", file.display())))?;
        let options = AnyPoolOptions::new().test_before_acquire(false).after_connect(|connection, _| {
            Box::pin(async move { sqlx::Executor::execute(connection, SQLITE_SETTINGS).await.map(drop) })
        });
        // SQLite has one writer at a time. Waiting for the pool is fair, where waiting for its lock is not.
        Self::open(&format!("sqlite://{}?mode=rwc", url.path()), options, [4, 1], false).await
    }

    pub(crate) async fn open_postgres(url: &str) -> Result<Self> {
        let options = AnyPoolOptions::new().acquire_timeout(Duration::from_secs(10));
        let db = Self::open(url, options, [8, 12], true).await?;
        db.shared.news.follow_other_replicas(url).await?;
        Ok(db)
    }

    async fn open(url: &str, options: AnyPoolOptions, [readers, writers]: [u32; 2], is_postgres: bool) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let writers = options.clone().max_connections(writers).connect(url).await?;
        let migrations = MIGRATIONS.iter().zip(1..).map(|(&(name, text), version)| {
            Migration::new(version, name.into(), MigrationType::Simple, text.into_sql_str(), false)
        });
        let migrated = Migrator::with_migrations(migrations.collect()).run(&writers).await;
        migrated.map_err(|error| Error::internal(format!("The database does not suit this release: {error}.")))?;
        let readers = options.max_connections(readers).connect_lazy(url)?;
        let shared = Shared { readers, writers, is_postgres, news: Arc::default() };
        Ok(Self { shared: Arc::new(shared), transaction: None })
    }

    pub(crate) async fn close(&self) {
        self.shared.readers.close().await;
        self.shared.writers.close().await;
    }

    pub(crate) fn news(&self) -> &News {
        &self.shared.news
    }

    /// Dropping the transaction undoes it. Until then, write only through it: on SQLite any other write waits for it.
    pub(crate) async fn begin(&self) -> Result<Self> {
        let start = if self.shared.is_postgres { "BEGIN" } else { "BEGIN IMMEDIATE" };
        let pending = Pending { transaction: self.shared.writers.begin_with(start).await?, bells: Vec::new() };
        Ok(Self { shared: self.shared.clone(), transaction: Some(Mutex::new(pending)) })
    }

    pub(crate) async fn commit(self) -> Result<()> {
        let Some(Pending { mut transaction, bells }) = self.transaction.map(Mutex::into_inner) else { return Ok(()) };
        if self.shared.is_postgres {
            News::tell_other_replicas(&mut transaction, &bells).await?;
        }
        transaction.commit().await?;
        bells.into_iter().for_each(|bell| self.shared.news.ring(bell));
        Ok(())
    }

    /// Wakes those who wait for news of `topic`, once this transaction is committed.
    pub(crate) async fn announce(&self, topic: &str) {
        if let Some(pending) = &self.transaction {
            pending.lock().await.bells.push(News::bell(topic));
        }
    }

    pub(crate) async fn rows(&self, statement: Sql) -> Result<Vec<AnyRow>> {
        let query = statement.into_query()?;
        Ok(match &self.transaction {
            Some(pending) => query.fetch_all(&mut *pending.lock().await.transaction).await?,
            None => query.fetch_all(&self.shared.readers).await?,
        })
    }

    /// Gives the number of rows that changed.
    pub(crate) async fn execute(&self, statement: Sql) -> Result<u64> {
        let query = statement.into_query()?;
        let done = match &self.transaction {
            Some(pending) => query.execute(&mut *pending.lock().await.transaction).await?,
            None => query.execute(&self.shared.writers).await?,
        };
        Ok(done.rows_affected())
    }

    /// `tail` is what follows `FROM table`.
    pub(crate) async fn all<R: Record>(&self, tail: Sql) -> Result<Vec<R>> {
        Ok(self.rows(Sql::select::<R>(tail)).await?.iter().map(R::read).collect::<Result<_, _>>()?)
    }

    pub(crate) async fn find<R: Record>(&self, tail: Sql) -> Result<Option<R>> {
        Ok(self.all(tail.then(sql!("LIMIT 1"))).await?.pop())
    }

    pub(crate) async fn one<R: Record>(&self, tail: Sql) -> Result<R> {
        self.find(tail).await?.ok_or_else(Error::not_found)
    }

    pub(crate) async fn get<R: Record>(&self, id: &str) -> Result<R> {
        self.one(sql!("WHERE id = ?", id)).await
    }

    /// Reads a record that no other transaction can change until this one ends.
    pub(crate) async fn lock<R: Record>(&self, id: &str) -> Result<R> {
        let lock = if self.shared.is_postgres { "FOR NO KEY UPDATE" } else { "" };
        self.all(sql!("WHERE id = ?", id).then(Sql::new(lock))).await?.pop().ok_or_else(Error::not_found)
    }

    pub(crate) async fn count<R: Record>(&self, filter: Sql) -> Result<i64> {
        let rows = self.rows(sql!("SELECT COUNT(*) FROM").then(Sql::new(R::TABLE)).then(filter)).await?;
        Ok(rows.first().map_or(Ok(0), |row| row.try_get(0))?)
    }

    pub(crate) async fn page<R: Record>(&self, filter: Sql, order: &'static str, page: Page) -> Result<Paged<R>> {
        let (size, skipped) = (i64::from(page.size), i64::from(page.size) * i64::from(page.number.saturating_sub(1)));
        let window = sql!("ORDER BY").then(Sql::new(order)).then(sql!("LIMIT ? OFFSET ?", size, skipped));
        let items: Vec<R> = self.all(filter.clone().then(window)).await?;
        // The last page tells the total.
        let total = match items.len() as i64 {
            count if count < size && (count > 0 || skipped == 0) => skipped + count,
            _ => self.count::<R>(filter).await?,
        };
        Ok(Paged { items, page, total })
    }

    pub(crate) async fn insert<R: Record>(&self, record: &R) -> Result<()> {
        self.execute(Sql::insert(record)).await.map(drop)
    }

    /// Leaves a record with the same id or name as it is, and says whether this one was stored.
    pub(crate) async fn insert_if_new<R: Record>(&self, record: &R) -> Result<bool> {
        Ok(self.execute(Sql::insert(record).then(sql!("ON CONFLICT DO NOTHING"))).await? > 0)
    }

    /// Writes every column, so the record or its workspace must be locked.
    pub(crate) async fn update<R: Record>(&self, record: &R) -> Result<()> {
        self.execute(Sql::update(record)).await.map(drop)
    }

    pub(crate) async fn delete_all<R: Record>(&self, filter: Sql) -> Result<u64> {
        self.execute(sql!("DELETE FROM").then(Sql::new(R::TABLE)).then(filter)).await
    }

    pub(crate) async fn delete<R: Record>(&self, id: &str) -> Result<()> {
        self.delete_all::<R>(sql!("WHERE id = ?", id)).await.map(drop)
    }
}
