//! Copies a whole installation from one database and bucket to another, for a move, a backup or a restore.
//!
//! The tables and their columns are read from the migrations' own result, so that none can be left out.

use std::sync::Arc;

use aws_lc_rs::digest::{Context, SHA256};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::task::spawn_blocking;

use super::bucket::Object;
use super::column::{Cell, Row};
use super::migrations::MIGRATIONS;
use super::{Blob, Blobs, Db, Fact, Keys, Record, Sql, sql};
use crate::error::{Error, Result};

const ROWS_AT_ONCE: i64 = 128;
const BLOBS_AT_ONCE: usize = 4;

struct Table {
    name: String,
    /// With the null of each one's type. The first is the key.
    columns: Vec<(String, Cell)>,
}

/// The number of rows, and a sum of their hashes, which no order of reading changes.
#[derive(Default, PartialEq)]
struct Fingerprint {
    rows: u64,
    sum: u128,
}

/// Fills `target`, a transaction in an empty database, from `source`, a snapshot. Reads everything back, and gives the
/// number of records.
pub(crate) async fn copy(
    (source, source_blobs): (&Db, &Blobs),
    (target, bucket_url): (&Db, Option<&str>),
    keys: &Arc<Keys>,
    context: &oxisol_context::Context,
) -> Result<u64> {
    let tables = Table::all().await?;
    for table in &tables {
        if !target.rows(Sql::of_schema(format!("SELECT 1 FROM {} LIMIT 1", table.name))).await?.is_empty() {
            return Err(Error::internal("The target is not empty. It must be one that no server has been started on."));
        }
    }
    let mut records = 0;
    // Blobs follow one by one, since they are large and may be in a bucket.
    for table in tables.iter().filter(|table| ![Blob::TABLE, Object::TABLE].contains(&table.name.as_str())) {
        let written = table.scan(source, async |rows| target.execute(table.insert(rows)).await.map(drop)).await?;
        if table.scan(target, async |_| Ok(())).await? != written {
            return Err(Error::internal(format!("The copy of the table {} differs from it.", table.name)));
        }
        records += written.rows;
    }
    for fact_of_the_place in [Fact::Bucket, Fact::Moved] {
        fact_of_the_place.forget(target).await?;
    }

    let target_blobs = &Blobs::open(context, target, keys.clone(), bucket_url).await?;
    Ok(records + copy_blobs((source, source_blobs), (target, target_blobs), keys).await?)
}

async fn copy_blobs(
    (source, source_blobs): (&Db, &Blobs),
    (target, target_blobs): (&Db, &Blobs),
    keys: &Keys,
) -> Result<u64> {
    let copy_one = async |cells: Vec<Cell>| {
        let id: String = Row::from_iter(cells).take()?;
        let blob = source_blobs.fetch(source.get(&id).await?).await?;
        let original = keys.open(&id, &blob.sealed)?;
        target_blobs.place(target, blob).await?.keep_if_new(target).await?;
        if target_blobs.get(target, &id).await? != original {
            return Err(Error::internal(format!("The copy of {id} differs from it.")));
        }
        Ok(())
    };
    let copy_page = async |rows| stream::iter(rows).map(Ok).try_for_each_concurrent(BLOBS_AT_ONCE, &copy_one).await;
    let ids = Table { name: Blob::TABLE.into(), columns: vec![("id".into(), Cell::Text(None))] };
    Ok(ids.scan(source, copy_page).await?.rows)
}

impl Table {
    /// In the order of their creation, in which each refers only to earlier ones.
    async fn all() -> Result<Vec<Self>> {
        spawn_blocking(Self::from_migrations).await?
    }

    fn from_migrations() -> Result<Vec<Self>> {
        let model = rusqlite::Connection::open_in_memory()?;
        for migration in MIGRATIONS {
            model.execute_batch(migration.script)?;
        }
        let mut columns = model.prepare(
            "SELECT t.name, c.name, c.type FROM sqlite_master t JOIN pragma_table_info(t.name) c
            WHERE t.type = 'table' ORDER BY t.rowid, c.cid",
        )?;
        let mut tables = Vec::<Self>::new();
        for row in columns.query_map([], |row| <(String, String, String)>::try_from(row))? {
            let (name, column, column_type) = row?;
            let null = match column_type.as_str() {
                "TEXT" => Cell::Text(None),
                "BIGINT" => Cell::Integer(None),
                "BYTEA" => Cell::Bytes(None),
                _ => return Err(Error::internal(format!("{name}.{column} has the unknown type {column_type}."))),
            };
            match tables.last_mut() {
                Some(table) if table.name == name => table.columns.push((column, null)),
                _ => tables.push(Self { name, columns: vec![(column, null)] }),
            }
        }
        Ok(tables)
    }

    fn insert(&self, rows: Vec<Vec<Cell>>) -> Sql {
        let row_marks = format!("({})", vec!["?"; self.columns.len()].join(", "));
        let marks = vec![row_marks; rows.len()].join(", ");
        let text = format!("INSERT INTO {} ({}) VALUES {marks}", self.name, self.column_names());
        rows.into_iter().flatten().fold(Sql::of_schema(text), Sql::bind_cell)
    }

    /// Hands all rows to `take`, a page at a time and in the order of their keys.
    async fn scan(&self, db: &Db, take: impl AsyncFn(Vec<Vec<Cell>>) -> Result<()>) -> Result<Fingerprint> {
        let (key, _) = &self.columns[0];
        let mut fingerprint = Fingerprint::default();
        let mut after_last_page = sql!("");
        loop {
            let select = Sql::of_schema(format!("SELECT {} FROM {}", self.column_names(), self.name));
            let rows = db.rows(select.then(after_last_page).then(sql!("ORDER BY 1 LIMIT ?", ROWS_AT_ONCE))).await?;
            let rows = Vec::from_iter(rows.into_iter().map(|row| self.cells(row)));
            let Some(last) = rows.last() else { break };
            after_last_page = Sql::of_schema(format!("WHERE {key} > ?")).bind_cell(last[0].clone());
            for row in &rows {
                fingerprint.add(row);
            }
            take(rows).await?;
        }
        // A first column that is not unique would lose rows between two pages.
        let mut count = db.rows(Sql::of_schema(format!("SELECT COUNT(*) FROM {}", self.name))).await?;
        if count.first_mut().map(Row::take::<i64>).transpose()? != Some(fingerprint.rows as i64) {
            return Err(Error::internal(format!("The table {} is damaged.", self.name)));
        }
        Ok(fingerprint)
    }

    fn column_names(&self) -> String {
        Vec::from_iter(self.columns.iter().map(|(name, _)| name.as_str())).join(", ")
    }

    /// Gives each null its column's type, which SQLite does not tell and PostgreSQL needs.
    fn cells(&self, row: Row) -> Vec<Cell> {
        row.0.zip(&self.columns).map(|(cell, (_, null))| if cell.is_null() { null.clone() } else { cell }).collect()
    }
}

impl Fingerprint {
    fn add(&mut self, row: &[Cell]) {
        let mut hash = Context::new(&SHA256);
        // Each cell goes with its length, so that no two rows give the same bytes.
        let mut add = |bytes: Option<&[u8]>| {
            hash.update(&bytes.map_or(usize::MAX, <[u8]>::len).to_le_bytes());
            hash.update(bytes.unwrap_or_default());
        };
        for cell in row {
            match cell {
                Cell::Text(text) => add(text.as_deref().map(str::as_bytes)),
                Cell::Integer(number) => add(number.map(i64::to_le_bytes).as_ref().map(|bytes| &bytes[..])),
                Cell::Bytes(bytes) => add(bytes.as_deref()),
            }
        }
        let hash = hash.finish().as_ref().first_chunk().map_or(0, |bytes| u128::from_le_bytes(*bytes));
        self.rows += 1;
        self.sum = self.sum.wrapping_add(hash);
    }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;
    use crate::tests::harness::{context, new_database};
    use crate::{KeySource, Storage};

    /// With the same value in every column, so that every reference holds.
    fn sample(table: &Table, sealed: &[u8]) -> Vec<Cell> {
        let cell = |(name, null): &(String, Cell)| match null {
            Cell::Text(_) if name == "object_id" => Cell::Text(None),
            Cell::Text(_) => Cell::Text(Some("x".into())),
            Cell::Integer(_) => Cell::Integer(Some(7)),
            Cell::Bytes(_) => Cell::Bytes(Some(sealed.into())),
        };
        table.columns.iter().map(cell).collect()
    }

    #[tokio::test]
    async fn every_table_of_the_migrations_is_copied() {
        let folder = TempDir::new().unwrap();
        let storage = |name, database| {
            let key = KeySource::File(folder.path().join("key"));
            Storage { folder: folder.path().join(name), database, bucket: None, key }
        };
        let (source, keys) = storage("source", None).open(&context()).await.unwrap();
        let keys = Arc::new(keys);
        let tables = Table::all().await.unwrap();
        for table in &tables {
            source.execute(table.insert(vec![sample(table, &keys.seal("x", b"bytes").unwrap())])).await.unwrap();
        }
        let target = storage("target", new_database().await);
        let target = target.open_database(&context(), crate::store::Use::Prepare).await.unwrap();
        let blobs = Blobs::open(&context(), &source, keys.clone(), None).await.unwrap();
        let transaction = target.begin().await.unwrap();
        copy((&source, &blobs), (&transaction, None), &keys, &context()).await.unwrap();
        transaction.commit().await.unwrap();

        let created = MIGRATIONS.iter().flat_map(|migration| migration.script.split("CREATE TABLE ").skip(1));
        // The rows of `objects` are about the source's own bucket.
        for name in created.filter_map(|rest| rest.split(' ').next()).filter(|name| *name != Object::TABLE) {
            let table = tables.iter().find(|table| table.name == name).expect(name);
            let read = async |db| table.scan(db, async |_| Ok(())).await.unwrap();
            let copied = read(&target).await;
            assert!(copied.rows > 0 && copied == read(&source).await, "{name}");
        }
    }
}
