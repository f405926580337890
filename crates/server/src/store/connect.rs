//! Opening a database: its migrations, its pools, and what each connection is told first.

use std::path::Path;
use std::time::Duration;

use sqlx::any::AnyPoolOptions;
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::{AnyConnection, Connection, Executor, Row, SqlSafeStr};
use tokio::time::timeout;
use url::Url;

use super::driver::Driver;
use super::{Db, sql, sqlite};
use crate::error::{Error, Result};

/// Append only: a released migration never changes.
pub(super) const MIGRATIONS: &[(&str, &str)] = &[("the first tables", include_str!("migrations/1.sql"))];

/// A commit is on the disk before it returns.
const SQLITE_SETTINGS: &str = "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;
    PRAGMA journal_size_limit = 67108864";
/// A checkpoint holds up the requests around it, so they are a quarter as frequent as by default.
const SQLITE_SERVER_SETTINGS: &str = "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 4000";

/// Whatever the database's own defaults are.
const POSTGRES_SETTINGS: &str = "SET default_transaction_isolation = 'read committed';
    SELECT set_config(name, 'on', false) FROM pg_settings WHERE name = 'synchronous_commit' AND setting = 'off'";
/// PostgreSQL ends the session of a replica that stalls or is cut off, and so frees the rows that it holds.
const POSTGRES_SERVER_SETTINGS: &str = "SET idle_in_transaction_session_timeout = '10s'; SET statement_timeout = '50s';
    SET tcp_user_timeout = '30s'; SET tcp_keepalives_idle = 30;
    SELECT set_config(name, '120s', false) FROM pg_settings WHERE name = 'transaction_timeout'";

/// The driver would pass over any other, even one that asks for more safety.
const POSTGRES_OPTIONS: [&str; 11] = [
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "options",
];
/// How `pg_stat_activity` shows a replica.
const SERVER_NAME: &str = "oxisol server";
const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// A database whose host has vanished says nothing, not even that.
const ANSWER_LIMIT: Duration = Duration::from_secs(60);
/// A connection that has rested this long is tried before it is used. No database restarts sooner.
const REST: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Use {
    Serve,
    /// By a command, which may create and migrate it.
    Prepare,
    /// By a command that may run beside a server, and so must find it as this release would leave it.
    Visit,
}

impl Db {
    pub(crate) async fn open_sqlite(file: &Path, purpose: Use) -> Result<Self> {
        let url = std::path::absolute(file).ok().and_then(|file| Url::from_file_path(file).ok());
        let url = url.ok_or_else(|| Error::internal(format!("{} cannot name a database.", file.display())))?;
        let url = format!("sqlite://{}", url.path());
        prepare(&url, purpose, "TEXT").await?;
        let settings =
            format!("{SQLITE_SETTINGS}; {}", if purpose == Use::Serve { SQLITE_SERVER_SETTINGS } else { "" });
        let pool = |size| sqlite::Pool::new(file.into(), settings.clone(), size);
        let threads = tokio::runtime::Handle::current().metrics().num_workers() as u32;
        // SQLite has one writer at a time. Waiting for the pool is fair, where waiting for its lock is not.
        let writer = pool(1);
        // Alone, since the first connection may change the journal's mode.
        writer.rows(sql!("SELECT 1")).await?;
        Ok(Self::new(Driver::Sqlite { brief: pool(threads + 1), readers: pool(4), writer }))
    }

    pub(crate) async fn open_postgres(url: &str, purpose: Use) -> Result<Self> {
        let url = postgres_url(url, if purpose == Use::Serve { SERVER_NAME } else { "oxisol command" })?;
        let options = postgres_pool(purpose)
            .acquire_timeout(CONNECT_LIMIT)
            .before_acquire(|connection, facts| {
                Box::pin(async move { Ok(facts.idle_for < REST || is_alive(connection).await) })
            })
            // The pool's own check would wait for ever on a host that has vanished.
            .after_release(|connection, _| {
                Box::pin(async { is_alive(connection).await.then_some(true).ok_or(sqlx::Error::PoolTimedOut) })
            });
        // Texts then sort as in SQLite.
        prepare(&url, purpose, "TEXT COLLATE \"C\"").await?;
        let writers = options.clone().max_connections(12).connect(&url).await?;
        let readers = options.max_connections(8).connect_lazy(&url)?;
        let answer_limit = if purpose == Use::Serve { ANSWER_LIMIT } else { Duration::MAX };
        let db = Self::new(Driver::Postgres { readers: readers.clone(), writers, answer_limit });
        if purpose == Use::Serve {
            db.news().clone().share_with_other_replicas(url, readers);
        }
        Ok(db)
    }

    /// Whether a replica is connected. On SQLite, the lock of the data folder tells that.
    pub(crate) async fn has_replicas(&self) -> Result<bool> {
        let sessions = sql!("SELECT 1 FROM pg_stat_activity WHERE datname = current_database()");
        Ok(self.is_postgres() && !self.rows(sessions.and(sql!("application_name = ?", SERVER_NAME))).await?.is_empty())
    }
}

fn postgres_pool(purpose: Use) -> AnyPoolOptions {
    AnyPoolOptions::new().test_before_acquire(false).after_connect(move |connection, _| {
        Box::pin(async move {
            connection.execute(POSTGRES_SETTINGS).await?;
            if purpose == Use::Serve {
                connection.execute(POSTGRES_SERVER_SETTINGS).await?;
            }
            Ok(())
        })
    })
}

async fn is_alive(connection: &mut AnyConnection) -> bool {
    matches!(timeout(CONNECT_LIMIT / 2, connection.ping()).await, Ok(Ok(())))
}

/// No message quotes the URL: any part of a malformed one may be its password.
fn postgres_url(text: &str, application: &str) -> Result<String> {
    let url = Url::parse(text).ok().filter(|url| url.fragment().is_none() && !url.path().contains('@'));
    let mut url = url.ok_or_else(|| {
        Error::internal("The database's URL is not postgres://USER:PASSWORD@HOST:PORT/NAME, with each part escaped.")
    })?;
    if url.query_pairs().any(|(name, _)| !POSTGRES_OPTIONS.contains(&&*name)) {
        return Err(Error::internal(format!("The database URL's only options are {}.", POSTGRES_OPTIONS.join(", "))));
    }
    url.query_pairs_mut().append_pair("application_name", application);
    Ok(url.into())
}

pub(super) async fn connect(url: &str) -> Result<AnyConnection> {
    sqlx::any::install_default_drivers();
    let failed = |why: &dyn std::fmt::Display| Error::internal(format!("Cannot open the database: {why}."));
    let connected = timeout(CONNECT_LIMIT, AnyConnection::connect(url)).await;
    connected.map_err(|_| failed(&"it does not answer"))?.map_err(|error| failed(&error))
}

/// On a connection with no time limits. Replicas that start together take turns, by the migrator's advisory lock.
async fn prepare(url: &str, purpose: Use, text_type: &str) -> Result<()> {
    let mut connection = connect(url).await?;
    if purpose == Use::Visit {
        let count = connection.fetch_one("SELECT COUNT(*) FROM _sqlx_migrations").await;
        let count = count.and_then(|row| row.try_get::<i64, _>(0));
        let count = count.map_err(|error| Error::internal(format!("The database holds no server's data: {error}.")))?;
        if count != MIGRATIONS.len() as i64 {
            return Err(Error::internal("Another release of Oxisol serves this database. Use that one."));
        }
    } else {
        let migrations = MIGRATIONS.iter().zip(1..).map(|(&(name, text), version)| {
            let text = sqlx::AssertSqlSafe(text.replace("TEXT", text_type)).into_sql_str();
            Migration::new(version, name.into(), MigrationType::Simple, text, false)
        });
        let migrated = Migrator::with_migrations(migrations.collect()).run(&mut connection).await;
        migrated.map_err(|error| Error::internal(format!("The database does not suit this release: {error}.")))?;
    }
    Ok(connection.close().await?)
}
