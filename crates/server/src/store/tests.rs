//! What must hold for both drivers.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use axum::http::StatusCode;
use futures::FutureExt;
use tempfile::TempDir;

use super::{Db, Member, Secret, Sql, Use, sql};
use crate::tests::harness::{context, new_database};
use crate::{KeySource, Storage};

/// More than any pool has connections.
const MANY: usize = 30;

async fn new_storage() -> (TempDir, Storage) {
    let folder = TempDir::new().unwrap();
    let key = KeySource::File(folder.path().join("key"));
    let storage = Storage { folder: folder.path().join("data"), database: new_database().await, bucket: None, key };
    (folder, storage)
}

async fn open(storage: &Storage) -> Db {
    storage.open_database(&context(), Use::Serve).await.unwrap()
}

fn secret(id: &str) -> Secret {
    Secret { id: id.into(), sealed: vec![1] }
}

#[tokio::test]
async fn a_transaction_that_is_left_at_any_point_stores_nothing_and_frees_its_connection() {
    let (_folder, storage) = new_storage().await;
    let db = open(&storage).await;
    for _ in 0..MANY {
        drop(db.begin().now_or_never());
        let transaction = db.begin().await.unwrap();
        transaction.insert(&secret("dropped")).await.unwrap();
        drop(transaction.insert(&secret("given up")).now_or_never());
    }
    // This would commit what an earlier user of its connection had left open.
    db.begin().await.unwrap().commit().await.unwrap();
    assert_eq!(db.count::<Secret>(sql!("")).await.unwrap(), 0);
}

#[tokio::test]
async fn a_commit_that_succeeds_has_stored_the_transaction() {
    let (_folder, storage) = new_storage().await;
    let db = open(&storage).await;
    let transaction = db.begin().await.unwrap();
    transaction.insert(&secret("a")).await.unwrap();
    assert_eq!(transaction.insert(&secret("a")).await.unwrap_err().status, StatusCode::UNPROCESSABLE_ENTITY);
    // SQLite undoes only the statement that failed, and PostgreSQL the whole transaction.
    let is_committed = transaction.commit().await.is_ok();
    assert_eq!(db.count::<Secret>(sql!("")).await.unwrap(), i64::from(is_committed));

    let orphan = Member { id: "m".into(), team_id: "none".into(), user_id: "none".into() };
    assert_eq!(db.insert(&orphan).await.unwrap_err().status, StatusCode::CONFLICT);
}

#[tokio::test]
async fn more_statements_than_are_cached_all_run() {
    let (_folder, storage) = new_storage().await;
    let db = open(&storage).await;
    db.insert(&secret("a")).await.unwrap();
    for length in 1..300 {
        let filter = sql!("WHERE").then(Sql::among("id", vec!["a"; length]));
        assert_eq!(db.count::<Secret>(filter).await.unwrap(), 1);
    }
}

/// With SQLite there is one replica, which wakes itself.
#[tokio::test]
async fn a_commit_wakes_those_who_wait_on_any_replica() {
    let (_folder, storage) = new_storage().await;
    let writer = open(&storage).await;
    let waiter = if storage.database.is_some() { open(&storage).await } else { writer.outside() };
    // A waiter that only looked again by itself, every two seconds, would run out of patience long before.
    let looks = AtomicU32::new(0);
    let look = || async { Ok(if looks.fetch_add(1, Ordering::Relaxed) < 50 { None } else { Some(()) }) };
    let keep_announcing = async {
        loop {
            let transaction = writer.begin().await.unwrap();
            transaction.announce("topic").await;
            transaction.commit().await.unwrap();
        }
    };
    tokio::select! {
        found = waiter.wakeups().wait_for("topic", Duration::from_secs(60), look) => assert!(found.unwrap().is_some()),
        () = keep_announcing => {}
    }
}
