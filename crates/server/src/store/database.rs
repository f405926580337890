//! One way to read and write records, on SQLite and on PostgreSQL.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use sqlx::any::AnyRow;
use sqlx::{Any, AnyPool, Row, Transaction};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::news::News;
use super::{Record, Sql, Use, sql};
use crate::error::{Error, Result};

/// A database whose host has vanished says nothing, not even that.
const ANSWER_LIMIT: Duration = Duration::from_secs(60);
const CLOSE_LIMIT: Duration = Duration::from_secs(10);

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
    answer_limit: Duration,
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
    pub(super) fn new(readers: AnyPool, writers: AnyPool, is_postgres: bool, purpose: Use) -> Self {
        let answer_limit = if is_postgres && purpose == Use::Serve { ANSWER_LIMIT } else { Duration::MAX };
        let shared = Shared { readers, writers, is_postgres, answer_limit, news: Arc::default() };
        Self { shared: Arc::new(shared), transaction: None }
    }

    /// The same database, outside any transaction.
    pub(super) fn outside(&self) -> Self {
        Self { shared: self.shared.clone(), transaction: None }
    }

    pub(super) fn is_postgres(&self) -> bool {
        self.shared.is_postgres
    }

    pub(crate) async fn close(&self) {
        self.shared.news.close();
        for pool in [&self.shared.readers, &self.shared.writers] {
            let _ = timeout(CLOSE_LIMIT, pool.close()).await;
        }
    }

    pub(crate) fn news(&self) -> &Arc<News> {
        &self.shared.news
    }

    /// Dropping the transaction undoes it. Until then, write only through it: on SQLite any other write waits for it.
    pub(crate) async fn begin(&self) -> Result<Self> {
        self.begin_in(&self.shared.writers, if self.is_postgres() { "BEGIN" } else { "BEGIN IMMEDIATE" }).await
    }

    /// Reads everything as it is at its first read, and holds up no writer.
    pub(crate) async fn snapshot(&self) -> Result<Self> {
        let start = if self.is_postgres() { "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" } else { "BEGIN" };
        self.begin_in(&self.shared.readers, start).await
    }

    async fn begin_in(&self, pool: &AnyPool, start: &'static str) -> Result<Self> {
        let pending = Pending { transaction: self.shared.in_time(pool.begin_with(start)).await?, bells: Vec::new() };
        Ok(Self { shared: self.shared.clone(), transaction: Some(Mutex::new(pending)) })
    }

    pub(crate) async fn commit(self) -> Result<()> {
        let Some(Pending { transaction, bells }) = self.transaction.map(Mutex::into_inner) else { return Ok(()) };
        self.shared.in_time(transaction.commit()).await?;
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
            Some(pending) => self.shared.in_time(query.fetch_all(&mut *pending.lock().await.transaction)).await?,
            None => self.shared.in_time(query.fetch_all(&self.shared.readers)).await?,
        })
    }

    /// Gives the number of rows that changed.
    pub(crate) async fn execute(&self, statement: Sql) -> Result<u64> {
        let query = statement.into_query()?;
        let done = match &self.transaction {
            Some(pending) => self.shared.in_time(query.execute(&mut *pending.lock().await.transaction)).await?,
            None => self.shared.in_time(query.execute(&self.shared.writers)).await?,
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
        self.page_counting(filter.clone(), filter, order, page).await
    }

    /// `counted` has the same rows as `filter`, and may reach them by another index.
    pub(crate) async fn page_counting<R: Record>(
        &self,
        filter: Sql,
        counted: Sql,
        order: &'static str,
        page: Page,
    ) -> Result<Paged<R>> {
        let (size, skipped) = (i64::from(page.size), i64::from(page.size) * i64::from(page.number.saturating_sub(1)));
        let order = || sql!("ORDER BY").then(Sql::new(order));
        // The ids first, which an index can give without the rows that are passed over.
        let ids = sql!("WHERE id IN (SELECT id FROM").then(Sql::new(R::TABLE)).then(filter).then(order());
        let items: Vec<R> = self.all(ids.then(sql!("LIMIT ? OFFSET ?)", size, skipped)).then(order())).await?;
        // The last page tells the total.
        let total = match items.len() as i64 {
            count if count < size && (count > 0 || skipped == 0) => skipped + count,
            _ => self.count::<R>(counted).await?,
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

impl Shared {
    async fn in_time<T>(&self, answer: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
        let silent = |_| Error::new(StatusCode::SERVICE_UNAVAILABLE, "The database does not answer.");
        Ok(timeout(self.answer_limit, answer).await.map_err(silent)??)
    }
}
