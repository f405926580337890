//! What the operator chooses.

use std::fs::{DirBuilder, File};
use std::net::SocketAddr;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::store::{DataKey, Db, Keys, MasterKey, sql};

#[derive(Clone)]
pub struct Settings {
    pub listen: SocketAddr,
    /// The address under which users reach the server, with no last slash.
    pub url: Option<String>,
    pub tls: Option<Tls>,
    pub storage: Storage,
    pub admin_token: Option<String>,
    /// In bytes: for a configuration, a state or a plan.
    pub upload_limit: usize,
    /// For each phase.
    pub run_time_limit: Duration,
    pub lease: Duration,
}

/// Files in PEM.
#[derive(Clone)]
pub struct Tls {
    pub certificates: PathBuf,
    pub key: PathBuf,
}

/// Where the data is, and its key.
#[derive(Clone)]
pub struct Storage {
    pub folder: PathBuf,
    /// A PostgreSQL URL. Without one, the database is a file in the folder.
    pub database: Option<String>,
    pub key: KeySource,
}

#[derive(Clone)]
pub enum KeySource {
    /// Made with a new database.
    File(PathBuf),
    Given(MasterKey),
}

impl Storage {
    pub(crate) fn sqlite_file(&self) -> PathBuf {
        self.folder.join("oxisol.db")
    }

    /// Creates what is missing, for its owner only, and migrates the database.
    pub(crate) async fn open(&self) -> Result<(Db, Keys)> {
        let failed = |error| Error::internal(format!("Cannot use the folder {}: {error}.", self.folder.display()));
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder).map_err(failed)?;
        let db = match &self.database {
            Some(url) => Db::open_postgres(url).await?,
            None => {
                // SQLite gives its other files this one's mode.
                File::options().create(true).append(true).mode(0o600).open(self.sqlite_file()).map_err(failed)?;
                Db::open_sqlite(&self.sqlite_file()).await?
            }
        };
        let master = match &self.key {
            KeySource::File(path) => MasterKey::from_file(path, db.count::<DataKey>(sql!("")).await? == 0)?,
            KeySource::Given(key) => key.clone(),
        };
        let keys = Keys::load(&db, &master).await?;
        Ok((db, keys))
    }
}
