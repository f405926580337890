//! The `pg` backend: a row for each workspace, locked by an advisory lock on the row's id.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use oxisol_model::BlockSchema;
use oxisol_net::postgres::{Server, describe_error};
use oxisol_net::{Arguments, block_on, optional_arguments as optional, with_causes};
use oxisol_syntax::Diagnostic;
use oxisol_value::Type;
use tokio_postgres::types::ToSql;

use crate::backend_type::BackendType;
use crate::store::Workspaces;
use crate::{LockError, LockInfo, Result, StateStore};

/// The advisory lock that Terraform holds while it adds a row, which has no id to lock yet.
const CREATION_LOCK: i64 = -1;

const TIMEOUT: Duration = Duration::from_secs(300);

pub(super) const TYPE: BackendType = BackendType {
    name: "pg",
    schema,
    only_terraform: "",
    only_opentofu: "index_name table_name",
    configure: |context, values| configure(&Arguments::new(context, "pg backend", values.clone())),
};

struct Table {
    server: Server,
    /// Quoted, with its schema.
    name: String,
    /// The statements that make the table, where it is not there.
    setup: Vec<String>,
}

/// An advisory lock lasts as long as its connection, so a store never opens a second one.
struct Row {
    table: Arc<Table>,
    workspace: String,
    connection: Option<Connection>,
    holds_creation_lock: bool,
}

#[derive(Clone)]
struct Connection(Arc<tokio_postgres::Client>);

fn schema() -> BlockSchema {
    let flags = optional(Type::Bool, "skip_schema_creation skip_table_creation skip_index_creation");
    BlockSchema::new([optional(Type::String, "conn_str schema_name table_name index_name"), flags].concat())
}

fn configure(arguments: &Arguments) -> Result<Box<dyn Workspaces>> {
    let variable = |name: &str| format!("PG_{}", name.to_uppercase());
    let identifier = |name, default: &str| {
        format!("\"{}\"", arguments.text(name, &[&variable(name)]).unwrap_or(default.into()).replace('"', "\"\""))
    };
    let schema = identifier("schema_name", "terraform_remote_state");
    let name = format!("{schema}.{}", identifier("table_name", "states"));
    let index = identifier("index_name", "states_by_name");
    let columns =
        "id bigint NOT NULL DEFAULT nextval('public.global_states_id_seq') PRIMARY KEY, name text UNIQUE, data text";
    let mut setup = Vec::new();
    for (skip, statement) in [
        ("skip_schema_creation", format!("CREATE SCHEMA IF NOT EXISTS {schema}")),
        ("skip_table_creation", "CREATE SEQUENCE IF NOT EXISTS public.global_states_id_seq AS bigint".into()),
        ("skip_table_creation", format!("CREATE TABLE IF NOT EXISTS {name} ({columns})")),
        ("skip_index_creation", format!("CREATE UNIQUE INDEX IF NOT EXISTS {index} ON {name} (name)")),
    ] {
        if !arguments.flag(skip, &[&variable(skip)])? {
            setup.push(statement);
        }
    }
    let connection_string = arguments.text("conn_str", &["PG_CONN_STR"]).unwrap_or_default();
    let server =
        Server::new(&arguments.context, &connection_string).map_err(|why| arguments.invalid("conn_str", &why))?;
    Ok(Box::new(Arc::new(Table { server, name, setup })))
}

/// Waits for the server. `failed` makes the error from a few words that say why.
fn wait_for<T>(
    work: impl Future<Output = Result<T, tokio_postgres::Error>>,
    failed: impl FnOnce(String) -> Diagnostic,
) -> Result<T> {
    block_on(async {
        match tokio::time::timeout(TIMEOUT, work).await {
            Ok(result) => result.map_err(|error| failed(describe_error(&error))),
            Err(_) => Err(failed(format!("there was no answer in {} seconds", TIMEOUT.as_secs()))),
        }
    })
}

impl Connection {
    fn query(&self, statement: &str, parameters: &[&str]) -> Result<Vec<tokio_postgres::Row>> {
        let parameters: Vec<_> = parameters.iter().map(|text| text as &(dyn ToSql + Sync)).collect();
        let failed = |why| Diagnostic::error("A query to PostgreSQL failed", format!("{why}."));
        wait_for(self.0.query(statement, &parameters), failed)
    }

    /// The first column of each row.
    fn texts(&self, statement: &str, parameters: &[&str]) -> Result<Vec<String>> {
        let mistyped =
            |error| Diagnostic::error("Unexpected answer from PostgreSQL", format!("{}.", with_causes(&error)));
        self.query(statement, parameters)?.iter().map(|row| row.try_get(0).map_err(mistyped)).collect()
    }

    fn flag(&self, statement: &str, parameters: &[&str]) -> Result<bool> {
        Ok(self.texts(&format!("SELECT ({statement})::text"), parameters)? == ["true"])
    }
}

impl Table {
    fn connect(&self) -> Result<Connection> {
        let unreachable = |why| Diagnostic::error("Cannot reach PostgreSQL", format!("{}: {why}.", self.server.name));
        let connection = Connection(Arc::new(wait_for(self.server.connect(), unreachable)?));
        let exists = || connection.flag("SELECT to_regclass($1::text) IS NOT NULL", &[&self.name]);
        if !exists()? {
            // A statement fails where someone else just made the same, or where it exists and we may not make it.
            let mut first_failure = None;
            for statement in &self.setup {
                if let Err(error) = connection.query(statement, &[]) {
                    first_failure.get_or_insert(error);
                }
            }
            if let Some(failure) = first_failure
                && !exists()?
            {
                return Err(failure);
            }
        }
        Ok(connection)
    }
}

impl Workspaces for Arc<Table> {
    fn list(&self) -> Result<Vec<String>> {
        self.connect()?.texts(&format!("SELECT name FROM {}", self.name), &[])
    }

    fn store(&self, workspace: &str) -> Result<Box<dyn StateStore>> {
        Ok(Box::new(Row {
            table: self.clone(),
            workspace: workspace.into(),
            connection: None,
            holds_creation_lock: false,
        }))
    }

    fn delete(&self, workspace: &str) -> Result<()> {
        self.connect()?.query(&format!("DELETE FROM {} WHERE name = $1", self.name), &[workspace]).map(drop)
    }
}

impl Row {
    fn connection(&mut self) -> Result<Connection> {
        if let Some(connection) = &self.connection {
            return Ok(connection.clone());
        }
        Ok(self.connection.insert(self.table.connect()?).clone())
    }

    /// `None` where there is no row.
    fn try_lock_row(&mut self) -> Result<Option<bool>> {
        let statement = format!("SELECT pg_try_advisory_lock(id)::text FROM {} WHERE name = $1", self.table.name);
        Ok(self.connection()?.texts(&statement, &[&self.workspace])?.first().map(|taken| taken == "true"))
    }

    fn release_creation_lock(&mut self) -> Result<()> {
        self.holds_creation_lock = false;
        self.connection()?.query(&format!("SELECT pg_advisory_unlock({CREATION_LOCK})"), &[]).map(drop)
    }
}

impl StateStore for Row {
    fn location(&self) -> String {
        format!("the row {:?} of {} at {}", self.workspace, self.table.name, self.table.server.name)
    }

    fn read(&mut self) -> Result<Option<Bytes>> {
        let statement = format!("SELECT data FROM {} WHERE name = $1 AND data <> ''", self.table.name);
        Ok(self.connection()?.texts(&statement, &[&self.workspace])?.pop().map(Bytes::from))
    }

    fn write(&mut self, bytes: Bytes) -> Result<()> {
        let connection = self.connection()?;
        let text = String::from_utf8_lossy(&bytes);
        let insert = format!("INSERT INTO {} (name, data) VALUES ($1, $2)", self.table.name);
        if !self.holds_creation_lock {
            let statement = format!("{insert} ON CONFLICT (name) DO UPDATE SET data = $2");
            return connection.query(&statement, &[&self.workspace, &text]).map(drop);
        }
        // One statement, so that nobody sees the row before it is locked.
        let statement = format!("{insert} RETURNING pg_advisory_lock(id)::text");
        connection.query(&statement, &[&self.workspace, &text])?;
        self.release_creation_lock()
    }

    fn lock(&mut self, _: &LockInfo) -> Result<(), LockError> {
        let mut taken = self.try_lock_row()?;
        if taken.is_none() && self.connection()?.flag(&format!("SELECT pg_try_advisory_lock({CREATION_LOCK})"), &[])? {
            self.holds_creation_lock = true;
            // Someone may have added the row just before we got that lock.
            taken = self.try_lock_row()?;
            if taken.is_none() {
                return Ok(());
            }
            self.release_creation_lock()?;
        }
        if taken == Some(true) { Ok(()) } else { Err(LockError::Held(None)) }
    }

    fn needs_state_to_lock(&self) -> bool {
        self.holds_creation_lock
    }

    fn unlock(&mut self) -> Result<()> {
        if let Some(connection) = self.connection.take() {
            // If the connection is lost, so is the lock.
            let _ = connection.query("SELECT pg_advisory_unlock_all()::text", &[]);
        }
        Ok(())
    }

    fn adopt_lock(&mut self, id: &str, _: Option<&LockInfo>) -> Result<()> {
        // This only gives the reason why the lock cannot be taken from its holder.
        self.force_unlock(id)
    }

    fn force_unlock(&mut self, _: &str) -> Result<()> {
        Err(Diagnostic::error(
            "Cannot unlock a state in PostgreSQL",
            "Its lock belongs to a connection, and ends with it.",
        )
        .hint("find the connection in pg_locks, and end it with pg_terminate_backend"))
    }
}
