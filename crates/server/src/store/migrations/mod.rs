//! Brings a database's tables to this release's version.
//!
//! To add a migration, write `N.sql` in this folder, add it to [`MIGRATIONS`], and change the records to match. The
//! same text runs on SQLite and PostgreSQL, with the types `TEXT`, `BIGINT` and `BYTEA`. A table's first column is its
//! key, and a table refers only to tables that were created before it, since a backup copies them in that order.

#[cfg(test)]
mod tests;

use aws_lc_rs::digest::{SHA384, digest};

use super::column::Row;
use super::driver::{Driver, Transaction};
use super::{Sql, sql};
use crate::error::{Error, Result};

pub(super) struct Migration {
    description: &'static str,
    pub(super) script: &'static str,
}

/// The first has the version 1. A database keeps each one's checksum, so a released migration never changes.
pub(super) const MIGRATIONS: &[Migration] = &[
    Migration { description: "the first tables", script: include_str!("1.sql") },
    Migration { description: "receipts of forms", script: include_str!("2.sql") },
    Migration { description: "changes in the audit log, and makers of tokens", script: include_str!("3.sql") },
    Migration { description: "run events, awaited states and agents", script: include_str!("4.sql") },
    Migration { description: "remembered secrets and the messages of runs", script: include_str!("5.sql") },
    Migration { description: "settings of HCP Terraform's provider, and secret teams", script: include_str!("6.sql") },
    Migration { description: "the outbox, triggers, notifications and drift", script: include_str!("7.sql") },
    Migration { description: "policies and modules", script: include_str!("8.sql") },
    Migration { description: "version control", script: include_str!("9.sql") },
];

/// The table's name and columns, the checksums and the advisory lock are those of sqlx, which the first release used.
/// So its databases and backups open as they are, and its replicas can start beside newer ones.
const CREATE_HISTORY: &str = "CREATE TABLE IF NOT EXISTS _sqlx_migrations (
    version BIGINT PRIMARY KEY,
    description TEXT NOT NULL,
    installed_on TIMESTAMPTZ NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL,
    checksum BYTEA NOT NULL,
    execution_time BIGINT NOT NULL
)";
const READ_HISTORY: &str = "SELECT checksum FROM _sqlx_migrations ORDER BY version";
const LOCK_FACTOR: i64 = 0x3d32_ad9e;

impl Migration {
    fn script_for(&self, driver: &Driver) -> String {
        match driver {
            Driver::Sqlite { .. } => self.script.into(),
            // Texts then sort as in SQLite.
            Driver::Postgres { .. } => self.script.replace("TEXT", "TEXT COLLATE \"C\""),
        }
    }

    fn checksum(&self, driver: &Driver) -> Vec<u8> {
        digest(&SHA384, self.script_for(driver).as_bytes()).as_ref().into()
    }
}

/// Runs those of `migrations` that the database lacks, all or none.
pub(super) async fn migrate(driver: &Driver, migrations: &[Migration]) -> Result<()> {
    let mut transaction = driver.begin().await?;
    if matches!(driver, Driver::Postgres { .. }) {
        wait_for_other_replicas(&mut transaction).await?;
    }
    transaction.execute_script(CREATE_HISTORY).await?;
    let applied = count_applied(driver, migrations, transaction.rows(Sql::new(READ_HISTORY)).await?)?;

    for (migration, version) in migrations.iter().zip(1_i64..).skip(applied) {
        let result = transaction.execute_script(&migration.script_for(driver)).await;
        result.map_err(|error| unsuitable(&format!("migration {version} failed. {error}")))?;
        let columns = sql!("INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)");
        let values = sql!("VALUES (?, ?, TRUE, ?, 0)", version, migration.description, migration.checksum(driver));
        transaction.execute(columns.then(values)).await?;
    }
    transaction.commit().await
}

/// Changes nothing, and fails unless the database has exactly these migrations.
pub(super) async fn check(driver: &Driver, migrations: &[Migration]) -> Result<()> {
    let history = driver.rows(Sql::new(READ_HISTORY)).await;
    let history = history.map_err(|error| Error::internal(format!("The database holds no server's data. {error}")))?;
    if history.len() != migrations.len() {
        return Err(Error::internal("Another release of Oxisol serves this database. Use that one."));
    }
    count_applied(driver, migrations, history).map(drop)
}

/// Takes a lock that lasts until the transaction ends. On SQLite, beginning the transaction has done that.
async fn wait_for_other_replicas(transaction: &mut Transaction) -> Result<()> {
    let mut name = String::new();
    for mut row in transaction.rows(sql!("SELECT current_database()")).await? {
        name = row.take()?;
    }
    let lock = LOCK_FACTOR * i64::from(crc32fast::hash(name.as_bytes()));
    transaction.execute_script(&format!("SELECT pg_advisory_xact_lock({lock})")).await
}

/// Fails unless `history` is the start of `migrations`.
fn count_applied(driver: &Driver, migrations: &[Migration], history: Vec<Row>) -> Result<usize> {
    let count = history.len();
    if count > migrations.len() {
        return Err(unsuitable("a newer release has migrated it."));
    }
    for (index, (mut row, migration)) in history.into_iter().zip(migrations).enumerate() {
        if row.take::<Vec<u8>>()? != migration.checksum(driver) {
            return Err(unsuitable(&format!("its migration {} is not this release's.", index + 1)));
        }
    }
    Ok(count)
}

fn unsuitable(why: &str) -> Error {
    Error::internal(format!("The database does not suit this release: {why}"))
}
