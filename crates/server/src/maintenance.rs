//! The operator's commands on a whole installation. Those that copy give the number of records.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use tempfile::NamedTempFile;

use crate::Storage;
use crate::error::{Error, Result};
use crate::serve::block_on;
use crate::store::{self, Blobs, Db, Fact, Keys, MasterKey, Use};

/// Puts the data under the key in `new_key_file`, which is made if it is missing. Refuses while a server runs.
pub fn rotate_key(storage: &Storage, new_key_file: &Path) -> Result<()> {
    block_on(async {
        let (db, keys) = storage.visit().await?;
        let _lock = storage.database.is_none().then(|| storage.lock_folder()).transpose()?;
        if db.has_replicas().await? {
            return Err(Error::internal("A server is running on the database. Stop every replica first."));
        }
        keys.rotate(&db, &MasterKey::from_file(new_key_file, true)?).await?;
        db.close().await;
        Ok(())
    })
}

/// Writes all data as of one moment into a new SQLite file, still sealed. Servers may go on running.
pub fn back_up(storage: &Storage, file: &Path) -> Result<u64> {
    let failed = |error: io::Error| Error::internal(format!("Cannot write {}: {error}.", file.display()));
    if file.symlink_metadata().is_ok() {
        return Err(failed(io::ErrorKind::AlreadyExists.into()));
    }
    let path = std::path::absolute(file).map_err(failed)?;
    let folder = path.parent().unwrap_or(&path);
    let partial = NamedTempFile::with_prefix_in(".partial-backup-", folder).map_err(failed)?;
    let records = block_on(async {
        let (source, keys) = storage.visit().await?;
        let target = Db::open_sqlite(partial.path(), Use::Prepare).await?;
        let records = copy((&source, storage.bucket.as_deref()), (&target, None), keys, true).await;
        source.close().await;
        records
    })?;
    let kept = partial.persist_noclobber(&path).map_err(io::Error::from);
    kept.and_then(|file| file.sync_all()).and_then(|()| File::open(folder)?.sync_all()).map_err(failed)?;
    Ok(records)
}

/// Fills `storage`, which must be empty, from a backup.
pub fn restore(file: &Path, storage: &Storage) -> Result<u64> {
    let failed = |error: io::Error| Error::internal(format!("Cannot read {}: {error}.", file.display()));
    let mut log = file.as_os_str().to_owned();
    log.push("-wal");
    if fs::metadata(log).is_ok_and(|log| log.len() > 0) {
        return Err(Error::internal(format!("{} is a server's own database, and no backup.", file.display())));
    }
    let (mut backup, master) = (File::open(file).map_err(failed)?, storage.key.read(false)?);
    let _lock = storage.lock_folder()?;
    // An earlier release's backup is migrated, which must not change the file itself.
    let mut scratch =
        NamedTempFile::with_prefix_in(".restoring-", &storage.folder).map_err(|it| storage.failure(it))?;
    io::copy(&mut backup, &mut scratch).map_err(failed)?;
    block_on(async {
        let source = Db::open_sqlite(scratch.path(), Use::Prepare).await?;
        let keys = Keys::read(&source, &master).await?;
        let target = storage.open_database(Use::Prepare).await?;
        let records = copy((&source, None), (&target, storage.bucket.as_deref()), keys, true).await;
        source.close().await;
        records
    })
}

/// Moves the SQLite database in the folder of `storage` to its PostgreSQL database and its bucket.
pub fn move_to_postgres(storage: &Storage) -> Result<u64> {
    storage.require_sqlite_file()?;
    let _lock = storage.lock_folder()?;
    block_on(async {
        let (source, keys) = Storage { database: None, ..storage.clone() }.visit().await?;
        let target = storage.open_database(Use::Prepare).await?;
        let bucket = storage.bucket.as_deref();

        let records = copy((&source, bucket), (&target, bucket), keys, false).await?;
        Fact::Moved.establish(&source, format!("{:.0}", Timestamp::now())).await?;
        source.close().await;
        Ok(records)
    })
}

/// All or nothing. Closes the target.
async fn copy(
    (source, source_bucket): (&Db, Option<&str>),
    (target, target_bucket): (&Db, Option<&str>),
    keys: Keys,
    does_source_go_on: bool,
) -> Result<u64> {
    let keys = Arc::new(keys);
    let fill = async {
        // A command must not make a database adopt a bucket.
        let source_bucket = Fact::Bucket.read(source).await?.and(source_bucket);
        let blobs = Blobs::open(source, keys.clone(), source_bucket).await?;
        let (snapshot, transaction) = (source.snapshot().await?, target.begin().await?);
        let records = store::copy((&snapshot, &blobs), (&transaction, target_bucket), &keys).await?;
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
