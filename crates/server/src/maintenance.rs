//! The operator's commands on a whole installation. Those that copy give the number of records.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use oxisol_context::Context;
use tempfile::NamedTempFile;

use crate::Storage;
use crate::error::{Error, Result};
use crate::serve::block_on;
use crate::store::{self, Blobs, Db, Fact, Keys, MasterKey, Use};

/// Puts the data under the key in `new_key_file`, which is made if it is missing. Refuses while a server runs.
pub fn rotate_key(context: &Context, storage: &Storage, new_key_file: &Path) -> Result<()> {
    block_on(async {
        let (db, keys) = storage.visit(context).await?;
        let _lock = match storage.database {
            Some(_) => None,
            None => Some(storage.lock_folder(context)?),
        };
        if db.has_replicas().await? {
            return Err(Error::internal("A server is running on the database. Stop every replica first."));
        }
        keys.rotate(&db, &MasterKey::from_file(context, new_key_file, true)?).await?;
        db.close().await;
        Ok(())
    })
}

/// Writes all data as of one moment into a new SQLite file, still sealed. Servers may go on running.
pub fn back_up(context: &Context, storage: &Storage, file: &Path) -> Result<u64> {
    let failed = |error: io::Error| Error::internal(format!("Cannot write {}: {error}.", file.display()));
    let path = context.resolve(file);
    if path.symlink_metadata().is_ok() {
        return Err(failed(io::ErrorKind::AlreadyExists.into()));
    }
    let folder = path.parent().unwrap_or(&path);
    let partial = NamedTempFile::with_prefix_in(".partial-backup-", folder).map_err(failed)?;
    let records = block_on(async {
        let (source, keys) = storage.visit(context).await?;
        let target = Db::open_sqlite(partial.path(), Use::Prepare).await?;
        let records = copy(context, (&source, storage.bucket.as_deref()), (&target, None), keys, true).await;
        source.close().await;
        records
    })?;
    let kept = partial.persist_noclobber(&path).map_err(|error| failed(error.into()))?;
    oxisol_os::sync(&kept).map_err(failed)?;
    File::open(folder).and_then(|folder| oxisol_os::sync(&folder)).map_err(failed)?;
    Ok(records)
}

/// Fills `storage`, which must be empty, from a backup.
pub fn restore(context: &Context, file: &Path, storage: &Storage) -> Result<u64> {
    let failed = |error: io::Error| Error::internal(format!("Cannot read {}: {error}.", file.display()));
    let path = context.resolve(file);
    // A server's database is not whole without its write-ahead log.
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    if fs::metadata(log).is_ok_and(|log| log.len() > 0) {
        return Err(Error::internal(format!("{} is a server's own database, and no backup.", file.display())));
    }
    let mut backup = File::open(&path).map_err(failed)?;
    let master = storage.key.read(context, false)?;
    let _lock = storage.lock_folder(context)?;
    // An earlier release's backup is migrated, which must not change the file itself.
    let scratch = NamedTempFile::with_prefix_in(".restoring-", context.resolve(&storage.folder));
    let mut scratch = scratch.map_err(|error| storage.failure(error))?;
    io::copy(&mut backup, &mut scratch).map_err(failed)?;
    block_on(async {
        let source = Db::open_sqlite(scratch.path(), Use::Prepare).await?;
        let keys = Keys::read(&source, &master).await?;
        let target = storage.open_database(context, Use::Prepare).await?;
        let records = copy(context, (&source, None), (&target, storage.bucket.as_deref()), keys, true).await;
        source.close().await;
        records
    })
}

/// Moves the SQLite database in the folder of `storage` to its PostgreSQL database and its bucket.
pub fn move_to_postgres(context: &Context, storage: &Storage) -> Result<u64> {
    storage.require_sqlite_file(context)?;
    let _lock = storage.lock_folder(context)?;
    block_on(async {
        let (source, keys) = Storage { database: None, ..storage.clone() }.visit(context).await?;
        let target = storage.open_database(context, Use::Prepare).await?;
        let bucket = storage.bucket.as_deref();

        let records = copy(context, (&source, bucket), (&target, bucket), keys, false).await?;
        Fact::Moved.establish(&source, format!("{:.0}", Timestamp::now())).await?;
        source.close().await;
        Ok(records)
    })
}

/// All or nothing. Closes the target.
async fn copy(
    context: &Context,
    (source, source_bucket): (&Db, Option<&str>),
    (target, target_bucket): (&Db, Option<&str>),
    keys: Keys,
    does_source_go_on: bool,
) -> Result<u64> {
    let keys = Arc::new(keys);
    let fill = async {
        // A command must not make a database adopt a bucket.
        let source_bucket = Fact::Bucket.read(source).await?.and(source_bucket);
        let blobs = Blobs::open(context, source, keys.clone(), source_bucket).await?;
        let snapshot = source.snapshot().await?;
        let transaction = target.begin().await?;
        let records = store::copy((&snapshot, &blobs), (&transaction, target_bucket), &keys, context).await?;
        if does_source_go_on {
            Fact::Copied.forget(&transaction).await?;
            Fact::Copied.establish(&transaction, Timestamp::now().to_string()).await?;
        }
        transaction.commit().await.map(|()| records)
    };
    let records = fill.await;
    target.close().await;
    records
}
