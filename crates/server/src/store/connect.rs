//! Opening a database: its pools, and what each connection is told first.

use std::path::Path;
use std::time::Duration;

use oxisol_context::Context;
use oxisol_net::postgres::Server;
use url::Url;

use super::driver::Driver;
use super::migrations::{self, MIGRATIONS};
use super::{Db, postgres, replicas, sql, sqlite};
use crate::error::{Error, Result};

/// A commit is on the disk before it returns.
const SQLITE_SETTINGS: &str = "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;
    PRAGMA journal_size_limit = 67108864";
/// A checkpoint holds up the writes around it, so they are a quarter as frequent as by default.
const SQLITE_SERVER_SETTINGS: &str = "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 4000";
/// Each takes a blocking thread while it reads.
const SQLITE_READERS: u32 = 8;

/// Whatever the database's own defaults are.
const POSTGRES_SETTINGS: &str = "SET default_transaction_isolation = 'read committed';
    SELECT set_config(name, 'on', false) FROM pg_settings WHERE name = 'synchronous_commit' AND setting = 'off'";
/// PostgreSQL ends the session of a replica that stalls or is cut off, and so frees the rows that it holds.
const POSTGRES_SERVER_SETTINGS: &str = "SET idle_in_transaction_session_timeout = '10s'; SET statement_timeout = '50s';
    SET tcp_user_timeout = '30s'; SET tcp_keepalives_idle = 30;
    SELECT set_config(name, '120s', false) FROM pg_settings WHERE name = 'transaction_timeout'";
/// Longer than the `statement_timeout`, so that it is reached only where the database says nothing.
const POSTGRES_ANSWER_LIMIT: Duration = Duration::from_secs(60);
const POSTGRES_READERS: usize = 8;
const POSTGRES_WRITERS: usize = 12;

/// Any other is refused, since it may ask for more safety than it would get.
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

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Use {
    Serve,
    /// By a command, which may create and migrate it.
    Prepare,
    /// By a command that may run beside a server, and so must find it as this release would leave it.
    Visit,
}

impl Db {
    /// `file` exists, and its path is absolute.
    pub(crate) async fn open_sqlite(file: &Path, purpose: Use) -> Result<Self> {
        let driver = sqlite_driver(file, purpose).await?;
        migrate_or_check(&driver, purpose).await?;
        Ok(Self::new(driver))
    }

    pub(crate) async fn open_postgres(context: &Context, url: &str, purpose: Use) -> Result<Self> {
        let server = postgres_server(context, url, purpose)?;
        // A migration may take longer than a server lets a statement take, so it has connections of its own.
        let driver = postgres_driver(&server, Use::Prepare).await?;
        migrate_or_check(&driver, purpose).await?;
        if purpose != Use::Serve {
            return Ok(Self::new(driver));
        }
        driver.close().await;
        let db = Self::new(postgres_driver(&server, Use::Serve).await?);
        replicas::share_wakeups(db.outside(), server);
        Ok(db)
    }

    /// Whether a replica is connected. On SQLite, the lock of the data folder tells that.
    pub(crate) async fn has_replicas(&self) -> Result<bool> {
        if !self.is_postgres() {
            return Ok(false);
        }
        let sessions = sql!("SELECT 1 FROM pg_stat_activity WHERE datname = current_database()");
        Ok(!self.rows(sessions.and(sql!("application_name = ?", SERVER_NAME))).await?.is_empty())
    }
}

async fn migrate_or_check(driver: &Driver, purpose: Use) -> Result<()> {
    match purpose {
        Use::Serve | Use::Prepare => migrations::migrate(driver, MIGRATIONS).await,
        Use::Visit => migrations::check(driver, MIGRATIONS).await,
    }
}

pub(super) async fn sqlite_driver(file: &Path, purpose: Use) -> Result<Driver> {
    let settings = match purpose {
        Use::Serve => format!("{SQLITE_SETTINGS}; {SQLITE_SERVER_SETTINGS}"),
        Use::Prepare | Use::Visit => SQLITE_SETTINGS.into(),
    };
    // SQLite has one writer at a time. Waiting for the pool is fair, where waiting for its lock is not.
    let writer = sqlite::Pool::new(file.into(), settings.clone(), 1);
    // The first connection opens alone, since it may change the journal's mode.
    writer.rows(sql!("SELECT 1")).await?;
    Ok(Driver::Sqlite { readers: sqlite::Pool::new(file.into(), settings, SQLITE_READERS), writer })
}

pub(super) async fn postgres_driver(server: &Server, purpose: Use) -> Result<Driver> {
    let mut settings = POSTGRES_SETTINGS.to_owned();
    let mut answer_limit = Duration::MAX;
    if purpose == Use::Serve {
        settings = format!("{settings}; {POSTGRES_SERVER_SETTINGS}");
        answer_limit = POSTGRES_ANSWER_LIMIT;
    }
    let readers = postgres::Pool::new(server, &settings, POSTGRES_READERS, answer_limit)?;
    let writers = postgres::Pool::new(server, &settings, POSTGRES_WRITERS, answer_limit)?;
    writers.check().await?;
    Ok(Driver::Postgres { readers, writers })
}

/// No message quotes the URL: any part of a malformed one may be its password.
pub(super) fn postgres_server(context: &Context, text: &str, purpose: Use) -> Result<Server> {
    // An unescaped `#` or `/` in a password moves the rest of it into the fragment or the path.
    let url = Url::parse(text).ok().filter(|url| url.fragment().is_none() && !url.path().contains('@'));
    let url = url.ok_or_else(|| {
        Error::internal("The database's URL is not postgres://USER:PASSWORD@HOST:PORT/NAME, with each part escaped.")
    })?;
    if url.query_pairs().any(|(name, _)| !POSTGRES_OPTIONS.contains(&&*name)) {
        return Err(Error::internal(format!("The database URL's only options are {}.", POSTGRES_OPTIONS.join(", "))));
    }
    let server = Server::for_workspace_server(context, url.as_str());
    let mut server = server.map_err(|why| Error::internal(format!("The database's URL {why}.")))?;
    server.config.application_name(if purpose == Use::Serve { SERVER_NAME } else { "oxisol command" });
    Ok(server)
}
