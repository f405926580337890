//! Connections to PostgreSQL, set up as libpq would.

use std::sync::Arc;
use std::time::Duration;

use oxisol_syntax::Diagnostic;
use tokio_postgres::config::SslMode;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Config, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::parameters::{parse, password_in};
use super::tls;
use crate::Result;
use crate::remote::arguments::Arguments;
use crate::remote::{explain, run};

const QUERY_TIMEOUT: Duration = Duration::from_secs(300);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

const VARIABLES: &[(&str, &str)] = &[
    ("host", "PGHOST"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("sslmode", "PGSSLMODE"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("service", "PGSERVICE"),
];

pub(super) struct Server {
    /// `HOST:PORT/DATABASE`.
    pub(super) name: String,
    config: Config,
    tls: MakeRustlsConnect,
}

#[derive(Clone)]
pub(super) struct Connection(Arc<Client>);

impl Server {
    pub(super) fn new(arguments: &Arguments) -> Result<Self> {
        let invalid = |why: &str| arguments.invalid("conn_str", why);
        let text = arguments.text("conn_str", &["PG_CONN_STR"]).unwrap_or_default();
        let mut parameters = parse(&text).ok_or_else(|| invalid("must be a postgres:// URL, or pairs of KEY=VALUE"))?;
        parameters.retain(|_, value| !value.is_empty());
        for (name, variable) in VARIABLES {
            if let Some(value) = arguments.environment.first(&[variable]) {
                parameters.entry((*name).into()).or_insert(value);
            }
        }
        let mut take = |name: &str| parameters.remove(name);
        let (host, port) = (take("host").unwrap_or("localhost".into()), take("port").unwrap_or("5432".into()));
        let user = take("user").or_else(crate::lock::user_name).unwrap_or_default();
        let database = take("dbname").unwrap_or(user.clone());
        let file = arguments.environment.expand_home(&take("passfile").unwrap_or("~/.pgpass".into()));
        let stored = || password_in(&std::fs::read_to_string(file).ok()?, [&host, &port, &database, &user]);

        let mut config = Config::new();
        config.host(&host).port(port.parse().map_err(|_| invalid("has a port that is not a number"))?);
        config.user(&user).dbname(&database).password(take("password").or_else(stored).unwrap_or_default());
        config.application_name(
            take("application_name").or(take("fallback_application_name")).unwrap_or("oxisol".into()),
        );
        let seconds = take("connect_timeout").and_then(|seconds| seconds.parse().ok()).filter(|seconds| *seconds > 0);
        config.connect_timeout(seconds.map_or(CONNECT_TIMEOUT, Duration::from_secs));
        // The connection idles while it holds the lock, and routers forget idle connections.
        config.keepalives_idle(Duration::from_secs(60));
        // Terraform's driver, unlike libpq, wants TLS unless told otherwise.
        let mode = take("sslmode").unwrap_or(if host.starts_with('/') { "disable" } else { "require" }.into());
        config.ssl_mode(match mode.as_str() {
            "disable" => SslMode::Disable,
            "allow" | "prefer" => SslMode::Prefer,
            "require" | "verify-ca" | "verify-full" => SslMode::Require,
            _ => return Err(invalid("has an unknown sslmode")),
        });
        let mut options = take("options").unwrap_or_default();
        let tls = tls::configure(&mode, &mut parameters, &arguments.environment).map_err(|why| invalid(&why))?;
        for (name, value) in parameters {
            if matches!(name.as_str(), "service" | "hostaddr" | "channel_binding" | "target_session_attrs")
                || name.starts_with("ssl")
            {
                return Err(invalid(&format!("sets {name}, which is not supported")));
            }
            // As for Terraform, the rest are settings of the server, which refuses those that it does not know.
            options += &format!(" -c {}", format!("{name}={value}").replace('\\', "\\\\").replace(' ', "\\ "));
        }
        if !options.is_empty() {
            config.options(options);
        }
        Ok(Self { name: format!("{host}:{port}/{database}"), config, tls: MakeRustlsConnect::new(tls) })
    }

    pub(super) fn connect(&self) -> Result<Connection> {
        let (config, tls) = (self.config.clone(), self.tls.clone());
        let client = answer(async move {
            let (client, connection) = config.connect(tls).await?;
            tokio::spawn(connection);
            Ok(client)
        });
        let unreachable = |why| Diagnostic::error("Cannot reach PostgreSQL", format!("{}: {why}.", self.name));
        Ok(Connection(Arc::new(client.map_err(unreachable)?)))
    }
}

impl Connection {
    pub(super) fn query(&self, statement: &str, parameters: &[&str]) -> Result<Vec<Row>> {
        let (client, statement) = (self.0.clone(), statement.to_owned());
        let parameters: Vec<String> = parameters.iter().map(|text| (*text).to_owned()).collect();
        let rows = answer(async move {
            let parameters: Vec<_> = parameters.iter().map(|text| text as &(dyn ToSql + Sync)).collect();
            client.query(&statement, &parameters).await
        });
        rows.map_err(|why| Diagnostic::error("A query to PostgreSQL failed", format!("{why}.")))
    }

    /// The first column of each row.
    pub(super) fn texts(&self, statement: &str, parameters: &[&str]) -> Result<Vec<String>> {
        let mistyped = |error| Diagnostic::error("Unexpected answer from PostgreSQL", format!("{}.", explain(&error)));
        self.query(statement, parameters)?.iter().map(|row| row.try_get(0).map_err(mistyped)).collect()
    }

    pub(super) fn flag(&self, statement: &str, parameters: &[&str]) -> Result<bool> {
        Ok(self.texts(&format!("SELECT ({statement})::text"), parameters)? == ["true"])
    }
}

fn answer<T: Send + 'static>(
    work: impl Future<Output = Result<T, tokio_postgres::Error>> + Send + 'static,
) -> Result<T, String> {
    match run(async { tokio::time::timeout(QUERY_TIMEOUT, work).await }) {
        // A server's details may quote the row.
        Ok(Ok(result)) => result.map_err(|it| it.as_db_error().map_or_else(|| explain(&it), |it| it.message().into())),
        Ok(Err(_)) => Err(format!("there was no answer in {} seconds", QUERY_TIMEOUT.as_secs())),
        Err(error) => Err(error.to_string()),
    }
}
