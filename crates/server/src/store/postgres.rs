//! Connections to PostgreSQL.

use std::fmt::Write;
use std::time::Duration;

use axum::http::StatusCode;
use deadpool_postgres::{Hook, HookError, Manager, Metrics, Object, PoolError, QueueMode};
use oxisol_net::postgres::{Server, describe_error};
use tokio::runtime::Handle;
use tokio::time::timeout;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Statement};

use super::Sql;
use super::column::{Cell, Row};
use crate::error::{Error, Result};

/// For getting a connection, whether that means waiting for one or opening one.
const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// For a statement that has nothing to wait for.
const PING_LIMIT: Duration = Duration::from_secs(5);
/// A connection that was last handed out this long ago is tried before it is used. No database restarts sooner.
const REST: Duration = Duration::from_millis(20);
/// Connections are renewed, so that in time they follow a host name that has moved.
const LONGEST_LIFE: Duration = Duration::from_mins(30);
/// `IN` lists make ever new statements, and each prepared one costs the database memory.
const CACHED_STATEMENTS: usize = 128;

#[derive(Clone)]
pub(super) struct Pool {
    connections: deadpool_postgres::Pool,
    /// How long a statement may take. A database whose host has vanished says nothing, not even that.
    answer_limit: Duration,
}

/// A connection that is out of its pool. It goes back only when it has no statement running and no transaction open.
struct Lease {
    /// None only while it is dropped.
    client: Option<Object>,
    answer_limit: Duration,
    /// Whether a statement was sent and has not succeeded.
    is_unsettled: bool,
    is_in_transaction: bool,
}

/// Dropping it undoes it.
pub(super) struct Transaction(Lease);

impl Pool {
    /// Connections are opened as they are needed, and each runs `settings` first.
    pub(super) fn new(server: &Server, settings: &str, size: usize, answer_limit: Duration) -> Result<Self> {
        let settings = settings.to_owned();
        let apply_settings = Hook::async_fn(move |client: &mut deadpool_postgres::ClientWrapper, _| {
            let settings = settings.clone();
            Box::pin(async move { client.batch_execute(&settings).await.map_err(HookError::Backend) })
        });
        let check = Hook::async_fn(|client: &mut deadpool_postgres::ClientWrapper, metrics| {
            Box::pin(async move {
                if is_usable(client, metrics).await { Ok(()) } else { Err(HookError::message("it is old or lost")) }
            })
        });
        let builder = deadpool_postgres::Pool::builder(Manager::new(server.config.clone(), server.tls.clone()))
            .max_size(size)
            // The connection that was used last is the least likely to need a check.
            .queue_mode(QueueMode::Lifo)
            .post_create(apply_settings)
            .pre_recycle(check);
        Ok(Self { connections: builder.build().map_err(Error::internal)?, answer_limit })
    }

    pub(super) fn close(&self) {
        self.connections.close();
    }

    /// Opens a connection, and words a failure for an operator who is starting the server.
    pub(super) async fn check(&self) -> Result<()> {
        self.lease().await.map(drop).map_err(|why| Error::internal(format!("Cannot open the database: {why}.")))
    }

    pub(super) async fn rows(&self, query: Sql) -> Result<Vec<Row>> {
        self.lease().await.map_err(Error::database)?.rows(query).await
    }

    pub(super) async fn execute(&self, statement: Sql) -> Result<u64> {
        self.lease().await.map_err(Error::database)?.execute(statement).await
    }

    pub(super) async fn begin(&self, start: &str) -> Result<Transaction> {
        let mut lease = self.lease().await.map_err(Error::database)?;
        // Before it is sent, since the caller may stop waiting for the answer.
        lease.is_in_transaction = true;
        lease.execute_script(start).await?;
        Ok(Transaction(lease))
    }

    async fn lease(&self) -> Result<Lease, String> {
        let client = match timeout(CONNECT_LIMIT, self.connections.get()).await {
            Ok(Ok(client)) => client,
            Ok(Err(PoolError::Backend(error) | PoolError::PostCreateHook(HookError::Backend(error)))) => {
                return Err(describe_error(&error));
            }
            Ok(Err(error)) => return Err(error.to_string()),
            Err(_) => return Err("it does not answer".into()),
        };
        Ok(Lease {
            client: Some(client),
            answer_limit: self.answer_limit,
            is_unsettled: false,
            is_in_transaction: false,
        })
    }
}

async fn is_usable(client: &Client, metrics: &Metrics) -> bool {
    metrics.age() < LONGEST_LIFE && (metrics.last_used() < REST || answers(client, "").await)
}

/// Whether `statement` succeeds in time, after all that was sent before it.
pub(super) async fn answers(client: &Client, statement: &str) -> bool {
    matches!(timeout(PING_LIMIT, client.batch_execute(statement)).await, Ok(Ok(())))
}

impl Lease {
    async fn rows(&mut self, query: Sql) -> Result<Vec<Row>> {
        self.start()?;
        let client = self.client();
        let answer = async { client.query(&prepare(client, &query).await?, &arguments(&query)).await };
        let rows = in_time(self.answer_limit, answer).await?;
        self.is_unsettled = false;
        rows.iter().map(|row| (0..row.len()).map(|index| cell(row, index)).collect()).collect()
    }

    async fn execute(&mut self, statement: Sql) -> Result<u64> {
        self.start()?;
        let client = self.client();
        let answer = async { client.execute(&prepare(client, &statement).await?, &arguments(&statement)).await };
        let changed = in_time(self.answer_limit, answer).await?;
        self.is_unsettled = false;
        Ok(changed)
    }

    async fn execute_script(&mut self, script: &str) -> Result<()> {
        self.start()?;
        let client = self.client();
        in_time(self.answer_limit, client.batch_execute(script)).await?;
        self.is_unsettled = false;
        Ok(())
    }

    /// After a statement fails, PostgreSQL takes a `COMMIT` for a rollback and reports no error. So nothing may follow
    /// one that failed, or whose end nobody saw.
    fn start(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.is_unsettled, true) {
            return Err(Error::transaction_undone());
        }
        Ok(())
    }

    fn client(&self) -> &Object {
        self.client.as_ref().expect("only `drop` takes the client")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(client) = self.client.take() else { return };
        if !self.is_unsettled && !self.is_in_transaction {
            return;
        }
        let statement = if self.is_in_transaction { "ROLLBACK" } else { "" };
        // Taking a connection out of its pool closes it, and the database then undoes its transaction.
        let Ok(runtime) = Handle::try_current() else { return drop(Object::take(client)) };
        runtime.spawn(async move {
            if !answers(&client, statement).await {
                drop(Object::take(client));
            }
        });
    }
}

impl Transaction {
    pub(super) async fn rows(&mut self, query: Sql) -> Result<Vec<Row>> {
        self.0.rows(query).await
    }

    pub(super) async fn execute(&mut self, statement: Sql) -> Result<u64> {
        self.0.execute(statement).await
    }

    pub(super) async fn execute_script(&mut self, script: &str) -> Result<()> {
        self.0.execute_script(script).await
    }

    pub(super) async fn commit(mut self) -> Result<()> {
        self.0.execute_script("COMMIT").await?;
        self.0.is_in_transaction = false;
        Ok(())
    }
}

async fn in_time<T>(limit: Duration, answer: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
    match timeout(limit, answer).await {
        Ok(answer) => Ok(answer?),
        Err(_) => Err(Error::new(StatusCode::SERVICE_UNAVAILABLE, "The database does not answer.")),
    }
}

async fn prepare(client: &Object, statement: &Sql) -> Result<Statement, tokio_postgres::Error> {
    if client.statement_cache.size() >= CACHED_STATEMENTS {
        client.statement_cache.clear();
    }
    let types: Vec<Type> = statement.cells.iter().map(type_of).collect();
    client.prepare_typed_cached(&number_arguments(&statement.text), &types).await
}

/// PostgreSQL takes `$1` and `$2` where SQLite takes `?` and `?`.
fn number_arguments(text: &str) -> String {
    let mut numbered = String::with_capacity(text.len());
    for (number, piece) in text.split('?').enumerate() {
        if number > 0 {
            let _ = write!(numbered, "${number}");
        }
        numbered.push_str(piece);
    }
    numbered
}

fn type_of(cell: &Cell) -> Type {
    match cell {
        Cell::Text(_) => Type::TEXT,
        Cell::Integer(_) => Type::INT8,
        Cell::Bytes(_) => Type::BYTEA,
    }
}

fn arguments(statement: &Sql) -> Vec<&(dyn ToSql + Sync)> {
    fn argument(cell: &Cell) -> &(dyn ToSql + Sync) {
        match cell {
            Cell::Text(text) => text,
            Cell::Integer(number) => number,
            Cell::Bytes(bytes) => bytes,
        }
    }
    statement.cells.iter().map(argument).collect()
}

fn cell(row: &tokio_postgres::Row, index: usize) -> Result<Cell> {
    Ok(match *row.columns()[index].type_() {
        Type::INT8 => Cell::Integer(row.try_get(index)?),
        // No column has this type, but a literal such as that of `SELECT 1` does.
        Type::INT4 => Cell::Integer(row.try_get::<_, Option<i32>>(index)?.map(i64::from)),
        Type::BYTEA => Cell::Bytes(row.try_get(index)?),
        _ => Cell::Text(row.try_get(index)?),
    })
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        match error.code() {
            Some(&SqlState::UNIQUE_VIOLATION) => Self::taken(),
            Some(&SqlState::FOREIGN_KEY_VIOLATION) => Self::in_use(),
            _ => Self::database(describe_error(&error)),
        }
    }
}
