use futures::future::try_join_all;
use tempfile::NamedTempFile;

use super::*;
use crate::store::connect::{Use, postgres_driver, postgres_server, sqlite_driver};
use crate::tests::harness::{context, new_database};

/// Of the first migration, as the first release stored them.
const SQLITE_CHECKSUM: &str =
    "a6b9b0b317c6b4d8258c94818423c2cebdedd497e48feb5f2960a4d43910a32e538add10812e64cd685b979aa6427fe2";
const POSTGRES_CHECKSUM: &str =
    "2a29fbb1f16477ebd87e34dffbb3b014fdefae10cce5d9503b88454d23df4d97d50cecac4c55f083b353b07009e45b62";

const FIRST: Migration = Migration { description: "first", script: "CREATE TABLE a (id TEXT NOT NULL PRIMARY KEY)" };
const SECOND: Migration = Migration { description: "second", script: "ALTER TABLE a ADD COLUMN b BIGINT" };
const BROKEN: Migration = Migration { description: "broken", script: "ALTER TABLE none ADD COLUMN c BIGINT" };

async fn empty_database() -> (NamedTempFile, Driver) {
    let file = NamedTempFile::new().unwrap();
    let driver = match new_database().await {
        Some(url) => {
            let server = postgres_server(&context(), &url, Use::Prepare).unwrap();
            postgres_driver(&server, Use::Prepare).await.unwrap()
        }
        None => sqlite_driver(file.path(), Use::Prepare).await.unwrap(),
    };
    (file, driver)
}

#[track_caller]
fn assert_refused(result: Result<()>, words: &str) {
    let error = result.unwrap_err().to_string();
    assert!(error.contains(words), "{error}");
}

/// The table and its row are as the first release left them.
#[tokio::test]
async fn a_database_of_the_first_release_opens() {
    let (_file, driver) = empty_database().await;
    let (time_type, bytes_type, checksum) = match driver {
        Driver::Sqlite { .. } => ("TIMESTAMP", "BLOB", SQLITE_CHECKSUM),
        Driver::Postgres { .. } => ("TIMESTAMPTZ", "BYTEA", POSTGRES_CHECKSUM),
    };
    let history = format!(
        "CREATE TABLE _sqlx_migrations (version BIGINT PRIMARY KEY, description TEXT NOT NULL,
            installed_on {time_type} NOT NULL DEFAULT CURRENT_TIMESTAMP, success BOOLEAN NOT NULL,
            checksum {bytes_type} NOT NULL, execution_time BIGINT NOT NULL)"
    );
    let row = "INSERT INTO _sqlx_migrations VALUES (1, 'the first tables', CURRENT_TIMESTAMP, TRUE, ?, 41000000)";
    let mut transaction = driver.begin().await.unwrap();
    transaction.execute_script(&history).await.unwrap();
    transaction.execute_script(&MIGRATIONS[0].script_for(&driver)).await.unwrap();
    transaction.execute(sql!(row, hex::decode(checksum).unwrap())).await.unwrap();
    transaction.commit().await.unwrap();

    migrate(&driver, MIGRATIONS).await.unwrap();
    check(&driver, MIGRATIONS).await.unwrap();
}

#[tokio::test]
async fn only_the_missing_migrations_run_and_all_or_none_of_them() {
    let (_file, driver) = empty_database().await;
    assert_refused(check(&driver, &[FIRST]).await, "no server's data");
    migrate(&driver, &[FIRST]).await.unwrap();
    driver.execute(sql!("INSERT INTO a VALUES ('kept')")).await.unwrap();

    assert_refused(migrate(&driver, &[FIRST, SECOND, BROKEN]).await, "migration 3 failed");
    assert!(driver.rows(sql!("SELECT b FROM a")).await.is_err());
    assert_refused(check(&driver, &[FIRST, SECOND]).await, "Another release");

    migrate(&driver, &[FIRST, SECOND]).await.unwrap();
    assert_eq!(driver.rows(sql!("SELECT b FROM a")).await.unwrap().len(), 1);
    assert_refused(migrate(&driver, &[FIRST]).await, "a newer release");
    assert_refused(migrate(&driver, &[FIRST, BROKEN]).await, "its migration 2 is not this release's");
}

#[tokio::test]
async fn replicas_that_start_together_migrate_once() {
    let (_file, driver) = empty_database().await;
    try_join_all((0..4).map(|_| migrate(&driver, MIGRATIONS))).await.unwrap();
    check(&driver, MIGRATIONS).await.unwrap();
}

#[tokio::test]
async fn the_first_releases_tokens_get_their_makers_and_its_names_survive() {
    let (_file, driver) = empty_database().await;
    migrate(&driver, &MIGRATIONS[..1]).await.unwrap();
    for statement in [
        "INSERT INTO organizations VALUES ('org-1', 'acme', '', 'prj-1', 0)",
        "INSERT INTO teams VALUES ('team-1', 'org-1', 'owners', '{}'), ('team-2', 'org-1', 'Owners', '{}')",
        "INSERT INTO users VALUES ('user-1', 'ann', 'a@a', NULL, NULL, 0, 0, 0), ('user-3', 'bob', 'a@a', NULL, NULL, 0, 0, 0)",
        "INSERT INTO tokens (id, hash, kind, team_id, description, created_at, expires_at) VALUES
            ('at-1', '1', 'api', 'team-1', '', 0, 0), ('at-2', '2', 'api', 'team-1', '', 0, 0)",
        "INSERT INTO audit_events VALUES ('audit-1', 'org-1', 'user-1', 'ann', 'token.create', 'at-1', '', 0),
            ('audit-2', 'org-1', 'user-2', 'bob', 'token.create', 'at-2', '', 0)",
    ] {
        driver.execute(sql!(statement)).await.unwrap();
    }
    migrate(&driver, MIGRATIONS).await.unwrap();
    for (query, expected) in [
        ("SELECT maker_name FROM tokens ORDER BY id", ["ann", "bob (deleted)"]),
        ("SELECT name FROM teams ORDER BY id", ["owners", "Owners"]),
    ] {
        let rows = driver.rows(sql!(query)).await.unwrap();
        assert_eq!(Vec::from_iter(rows.into_iter().map(|mut row| row.take::<String>().unwrap())), expected);
    }
}
