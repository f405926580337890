//! The flags that say where the server's data is.

use std::path::PathBuf;

use oxisol_context::Context;
use oxisol_net::S3Folder;
use oxisol_server::{KeySource, MasterKey, Storage};
use oxisol_syntax::Diagnostic;

const KEY_VARIABLE: &str = "OXISOL_SERVER_KEY";

#[derive(clap::Args)]
pub(super) struct StorageFlags {
    /// The folder for the database, the provider cache and runs in progress.
    #[arg(long, value_name = "DIR", default_value = "oxisol-data")]
    data: PathBuf,
    /// Keep the data in PostgreSQL. OXISOL_DATABASE does the same, and keeps a password off the command line.
    #[arg(long, value_name = "URL")]
    database: Option<String>,
    /// Keep states, plans and uploads in s3://BUCKET/PREFIX. OXISOL_STORAGE does the same.
    #[arg(long, value_name = "URL")]
    storage: Option<String>,
    /// The key that encrypts the data; `key` in the data folder by default. OXISOL_SERVER_KEY can hold it instead.
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
}

/// A secret from the environment, where a line break often follows it.
pub(super) fn setting(context: &Context, name: &str) -> Option<String> {
    context.variable(name).map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
}

impl StorageFlags {
    pub(super) fn resolve(self, context: &Context) -> Result<Storage, Diagnostic> {
        let is_key_given = self.key_file.is_some() || setting(context, KEY_VARIABLE).is_some();
        let storage = self.resolve_with_own_key(context)?;
        // A replica's own folder may not outlive it.
        if storage.database.is_some() && !is_key_given {
            let error = Diagnostic::error("Missing key", "With PostgreSQL, every replica needs the same key.");
            return Err(error.hint("set OXISOL_SERVER_KEY to the output of `openssl rand -hex 32`, or give -key-file"));
        }
        Ok(storage)
    }

    /// Where no key is given, it is the one in the data folder.
    pub(super) fn resolve_with_own_key(self, context: &Context) -> Result<Storage, Diagnostic> {
        let database = self.database.or_else(|| setting(context, "OXISOL_DATABASE"));
        if database.as_ref().is_some_and(|url| !url.starts_with("postgres://") && !url.starts_with("postgresql://")) {
            return Err(Diagnostic::error("Invalid database", "Its URL must begin with postgres://."));
        }
        let bucket = self.storage.or_else(|| setting(context, "OXISOL_STORAGE"));
        // A mistake in the URL is reported before anything is created.
        if let Some(url) = &bucket {
            S3Folder::new(context, url)?;
        }
        let invalid = |error: oxisol_server::Error| Diagnostic::error("Invalid OXISOL_SERVER_KEY", error.to_string());
        let key = match (self.key_file, setting(context, KEY_VARIABLE)) {
            (Some(file), _) => KeySource::File(file),
            (None, Some(text)) => KeySource::Given(MasterKey::parse(&text).map_err(invalid)?),
            (None, None) => KeySource::File(self.data.join("key")),
        };
        Ok(Storage { folder: self.data, database, bucket, key })
    }
}
