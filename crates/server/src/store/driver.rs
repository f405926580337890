//! Hands statements to SQLite or to PostgreSQL.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::column::Row;
use super::{Sql, postgres, sqlite};
use crate::error::Result;

const CLOSE_LIMIT: Duration = Duration::from_secs(10);

/// Readers are apart from writers, so that reads go on while transactions wait for each other.
pub(super) enum Driver {
    Sqlite { readers: Arc<sqlite::Pool>, writer: Arc<sqlite::Pool> },
    Postgres { readers: postgres::Pool, writers: postgres::Pool },
}

pub(super) enum Transaction {
    Sqlite(sqlite::Transaction),
    Postgres(Box<postgres::Transaction>),
}

impl Driver {
    pub(super) async fn close(&self) {
        match self {
            Self::Sqlite { readers, writer } => {
                let both = async {
                    readers.close().await;
                    writer.close().await;
                };
                let _ = timeout(CLOSE_LIMIT, both).await;
            }
            Self::Postgres { readers, writers } => {
                readers.close();
                writers.close();
            }
        }
    }

    pub(super) async fn begin(&self) -> Result<Transaction> {
        Ok(match self {
            Self::Sqlite { writer, .. } => Transaction::Sqlite(writer.begin("BEGIN IMMEDIATE").await?),
            Self::Postgres { writers, .. } => Transaction::Postgres(writers.begin("BEGIN").await?.into()),
        })
    }

    pub(super) async fn begin_snapshot(&self) -> Result<Transaction> {
        Ok(match self {
            Self::Sqlite { readers, .. } => Transaction::Sqlite(readers.begin("BEGIN").await?),
            Self::Postgres { readers, .. } => {
                Transaction::Postgres(readers.begin("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?.into())
            }
        })
    }

    pub(super) async fn rows(&self, query: Sql) -> Result<Vec<Row>> {
        match self {
            Self::Sqlite { readers, .. } => readers.rows(query).await,
            Self::Postgres { readers, .. } => readers.rows(query).await,
        }
    }

    pub(super) async fn execute(&self, statement: Sql) -> Result<u64> {
        match self {
            Self::Sqlite { writer, .. } => writer.execute(statement).await,
            Self::Postgres { writers, .. } => writers.execute(statement).await,
        }
    }
}

impl Transaction {
    pub(super) async fn rows(&mut self, query: Sql) -> Result<Vec<Row>> {
        match self {
            Self::Sqlite(open) => open.rows(query).await,
            Self::Postgres(open) => open.rows(query).await,
        }
    }

    pub(super) async fn execute(&mut self, statement: Sql) -> Result<u64> {
        match self {
            Self::Sqlite(open) => open.execute(statement).await,
            Self::Postgres(open) => open.execute(statement).await,
        }
    }

    /// Any number of statements, with no arguments.
    pub(super) async fn execute_script(&mut self, script: &str) -> Result<()> {
        match self {
            Self::Sqlite(open) => open.execute_script(script.into()).await,
            Self::Postgres(open) => open.execute_script(script).await,
        }
    }

    pub(super) async fn commit(self) -> Result<()> {
        match self {
            Self::Sqlite(open) => open.commit().await,
            Self::Postgres(open) => open.commit().await,
        }
    }
}
