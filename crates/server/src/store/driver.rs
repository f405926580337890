//! Hands statements to SQLite or to PostgreSQL.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use sqlx::any::{AnyArguments, AnyRow, AnyTypeInfoKind};
use sqlx::query::Query;
use sqlx::{Any, AnyPool, AssertSqlSafe, Column, Row as _};
use tokio::time::timeout;

use super::column::{Cell, Row};
use super::{Sql, sqlite};
use crate::error::{Error, Result};

const CLOSE_LIMIT: Duration = Duration::from_secs(10);

/// Readers are apart from writers, so that reads go on while transactions wait for each other.
pub(super) enum Driver {
    /// Long queries take the `readers`, and so hold up no `brief` one.
    Sqlite {
        brief: Arc<sqlite::Pool>,
        readers: Arc<sqlite::Pool>,
        writer: Arc<sqlite::Pool>,
    },
    Postgres {
        readers: AnyPool,
        writers: AnyPool,
        answer_limit: Duration,
    },
}

pub(super) enum Transaction {
    Sqlite(sqlite::Transaction),
    Postgres(sqlx::Transaction<'static, Any>, Duration),
}

impl Driver {
    pub(super) async fn close(&self) {
        let all = async {
            match self {
                Self::Sqlite { brief, readers, writer } => {
                    for pool in [brief, readers, writer] {
                        pool.close().await;
                    }
                }
                Self::Postgres { readers, writers, .. } => drop(tokio::join!(readers.close(), writers.close())),
            }
        };
        let _ = timeout(CLOSE_LIMIT, all).await;
    }

    pub(super) async fn begin(&self, writes: bool) -> Result<Transaction> {
        Ok(match self {
            Self::Sqlite { writer, .. } if writes => Transaction::Sqlite(writer.begin("BEGIN IMMEDIATE").await?),
            Self::Sqlite { readers, .. } => Transaction::Sqlite(readers.begin("BEGIN").await?),
            Self::Postgres { readers, writers, answer_limit } => {
                let begin = match writes {
                    true => writers.begin_with("BEGIN"),
                    false => readers.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"),
                };
                Transaction::Postgres(in_time(*answer_limit, begin).await?, *answer_limit)
            }
        })
    }

    pub(super) async fn rows(&self, query: Sql) -> Result<Vec<Row>> {
        match self {
            Self::Sqlite { brief, readers, .. } => match brief.try_rows(&query).await? {
                Some(rows) => Ok(rows),
                None => readers.rows(query).await,
            },
            Self::Postgres { readers, answer_limit, .. } => {
                in_time(*answer_limit, numbered(query).fetch_all(readers)).await?.iter().map(cells).collect()
            }
        }
    }

    pub(super) async fn execute(&self, statement: Sql) -> Result<u64> {
        match self {
            Self::Sqlite { writer, .. } => writer.execute(statement).await,
            Self::Postgres { writers, answer_limit, .. } => {
                Ok(in_time(*answer_limit, numbered(statement).execute(writers)).await?.rows_affected())
            }
        }
    }
}

impl Transaction {
    pub(super) async fn rows(&mut self, query: Sql) -> Result<Vec<Row>> {
        match self {
            Self::Sqlite(open) => open.rows(query).await,
            Self::Postgres(open, limit) => {
                in_time(*limit, numbered(query).fetch_all(&mut **open)).await?.iter().map(cells).collect()
            }
        }
    }

    pub(super) async fn execute(&mut self, statement: Sql) -> Result<u64> {
        match self {
            Self::Sqlite(open) => open.execute(statement).await,
            Self::Postgres(open, limit) => {
                Ok(in_time(*limit, numbered(statement).execute(&mut **open)).await?.rows_affected())
            }
        }
    }

    pub(super) async fn commit(self) -> Result<()> {
        match self {
            Self::Sqlite(open) => open.commit().await,
            Self::Postgres(open, limit) => in_time(limit, open.commit()).await,
        }
    }
}

async fn in_time<T>(limit: Duration, answer: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    let silent = |_| Error::new(StatusCode::SERVICE_UNAVAILABLE, "The database does not answer.");
    Ok(timeout(limit, answer).await.map_err(silent)??)
}

/// PostgreSQL takes `$1` for `?`.
fn numbered(statement: Sql) -> Query<'static, Any, AnyArguments> {
    let mut pieces = statement.text.split('?');
    let first = pieces.next().unwrap_or_default().to_owned();
    let text = pieces.zip(1..).fold(first, |text, (piece, number)| text + &format!("${number}") + piece);
    statement.cells.into_iter().fold(sqlx::query(AssertSqlSafe(text)), |query, cell| match cell {
        Cell::Text(text) => query.bind(text),
        Cell::Integer(number) => query.bind(number),
        Cell::Bytes(bytes) => query.bind(bytes),
    })
}

fn cells(row: &AnyRow) -> Result<Row> {
    let cell = |index| match row.column(index).type_info().kind() {
        AnyTypeInfoKind::Text => row.try_get(index).map(Cell::Text),
        AnyTypeInfoKind::Blob => row.try_get(index).map(Cell::Bytes),
        _ => row.try_get(index).map(Cell::Integer),
    };
    Ok((0..row.len()).map(cell).collect::<Result<_, _>>()?)
}
