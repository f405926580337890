//! One way to read and write records, on SQLite and on PostgreSQL.

use std::sync::Arc;

use tokio::sync::Mutex;

use super::column::{Cell, Row};
use super::driver::{Driver, Transaction};
use super::wakeups::Wakeups;
use super::{Record, Sql, sql};
use crate::error::{Error, Result, ensure};

/// The database, or a transaction in it.
pub(crate) struct Db {
    shared: Arc<Shared>,
    transaction: Option<Mutex<Pending>>,
}

struct Shared {
    driver: Driver,
    wakeups: Wakeups,
}

struct Pending {
    transaction: Transaction,
    /// The slots of the topics that were announced in it.
    to_wake: Vec<usize>,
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
    pub(super) fn new(driver: Driver) -> Self {
        Self { shared: Arc::new(Shared { driver, wakeups: Wakeups::default() }), transaction: None }
    }

    /// The same database, outside any transaction.
    pub(super) fn outside(&self) -> Self {
        Self { shared: self.shared.clone(), transaction: None }
    }

    pub(super) fn is_postgres(&self) -> bool {
        matches!(self.shared.driver, Driver::Postgres { .. })
    }

    pub(crate) async fn close(&self) {
        self.shared.wakeups.close();
        self.shared.driver.close().await;
    }

    pub(crate) fn wakeups(&self) -> &Wakeups {
        &self.shared.wakeups
    }

    /// Dropping the transaction undoes it. Until then, write only through it: on SQLite any other write waits for it.
    pub(crate) async fn begin(&self) -> Result<Self> {
        Ok(self.within(self.shared.driver.begin().await?))
    }

    /// Reads everything as it is at its first read, and holds up no writer.
    pub(crate) async fn snapshot(&self) -> Result<Self> {
        Ok(self.within(self.shared.driver.begin_snapshot().await?))
    }

    fn within(&self, transaction: Transaction) -> Self {
        let pending = Pending { transaction, to_wake: Vec::new() };
        Self { shared: self.shared.clone(), transaction: Some(Mutex::new(pending)) }
    }

    pub(crate) async fn commit(self) -> Result<()> {
        let Some(pending) = self.transaction else { return Ok(()) };
        let Pending { transaction, to_wake } = pending.into_inner();
        transaction.commit().await?;
        for slot in to_wake {
            self.shared.wakeups.wake(slot);
        }
        Ok(())
    }

    /// Wakes those who wait for a change of `topic`, once this transaction is committed.
    pub(crate) async fn announce(&self, topic: &str) {
        if let Some(pending) = &self.transaction {
            pending.lock().await.to_wake.push(Wakeups::slot_of(topic));
        }
    }

    pub(crate) async fn rows(&self, query: Sql) -> Result<Vec<Row>> {
        refuse_nul(&query)?;
        match &self.transaction {
            Some(pending) => pending.lock().await.transaction.rows(query).await,
            None => self.shared.driver.rows(query).await,
        }
    }

    /// Gives the number of rows that changed.
    pub(crate) async fn execute(&self, statement: Sql) -> Result<u64> {
        refuse_nul(&statement)?;
        match &self.transaction {
            Some(pending) => pending.lock().await.transaction.execute(statement).await,
            None => self.shared.driver.execute(statement).await,
        }
    }

    /// `tail` is what follows `FROM table`.
    pub(crate) async fn all<R: Record>(&self, tail: Sql) -> Result<Vec<R>> {
        self.rows(Sql::select::<R>(tail)).await?.into_iter().map(R::read).collect()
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
        self.lock_if_any(id).await?.ok_or_else(Error::not_found)
    }

    pub(crate) async fn lock_if_any<R: Record>(&self, id: &str) -> Result<Option<R>> {
        let lock = if self.is_postgres() { "FOR NO KEY UPDATE" } else { "" };
        Ok(self.all(sql!("WHERE id = ?", id).then(Sql::new(lock))).await?.pop())
    }

    /// A text column whose index SQLite would wrongly take for the narrowest. PostgreSQL has statistics, and hiding the
    /// column from those makes it expect one row where there are thousands.
    pub(crate) fn unindexed(&self, column: &'static str) -> Sql {
        Sql::new(column).then(Sql::new(if self.is_postgres() { "" } else { "|| ''" }))
    }

    pub(crate) async fn count<R: Record>(&self, filter: Sql) -> Result<i64> {
        let mut rows = self.rows(sql!("SELECT COUNT(*) FROM").then(Sql::new(R::TABLE)).then(filter)).await?;
        rows.first_mut().map_or(Ok(0), Row::take)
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
        let size = i64::from(page.size);
        let skipped = size * i64::from(page.number.saturating_sub(1));
        let order = || sql!("ORDER BY").then(Sql::new(order));
        // The ids first, which an index can give without the rows that are passed over.
        let ids = sql!("WHERE id IN (SELECT id FROM").then(Sql::new(R::TABLE)).then(filter).then(order());
        let items: Vec<R> = self.all(ids.then(sql!("LIMIT ? OFFSET ?)", size, skipped)).then(order())).await?;
        // The last page tells the total.
        let count = items.len() as i64;
        let is_last_page = count < size && (count > 0 || skipped == 0);
        let total = if is_last_page { skipped + count } else { self.count::<R>(counted).await? };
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

/// PostgreSQL cannot store one.
fn refuse_nul(statement: &Sql) -> Result<()> {
    let holds_nul = |cell: &Cell| matches!(cell, Cell::Text(Some(text)) if text.contains('\0'));
    ensure(!statement.cells.iter().any(holds_nul), "A text holds a NUL character.")
}
