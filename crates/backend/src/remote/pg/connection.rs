//! Connections to PostgreSQL, from libpq's connection strings, variables and password file.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use oxisol_syntax::Diagnostic;
use percent_encoding::percent_decode_str;
use tokio_postgres::config::SslMode;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Config, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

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

pub(super) type Parameters = BTreeMap<String, String>;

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

fn parse(text: &str) -> Option<Parameters> {
    let Some(rest) = text.strip_prefix("postgres://").or(text.strip_prefix("postgresql://")) else {
        return parse_pairs(text);
    };
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
    let (login, address) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (host, port) = address.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).unwrap_or((address, ""));
    let host = host.trim_matches(['[', ']']);
    let parts = [("user", user), ("password", password), ("host", host), ("port", port), ("dbname", database)];
    let decoded =
        parts.map(|(name, value)| (name.to_owned(), percent_decode_str(value).decode_utf8_lossy().into_owned()));
    let query = reqwest::Url::parse(&format!("postgres:?{query}")).ok()?;
    Some(decoded.into_iter().chain(query.query_pairs().into_owned()).collect())
}

fn parse_pairs(mut text: &str) -> Option<Parameters> {
    let mut parameters = Parameters::new();
    while !text.trim().is_empty() {
        let (name, rest) = text.split_once('=')?;
        let (value, rest) = match rest.trim_start().strip_prefix('\'') {
            Some(quoted) => unescape_until(quoted, |c| c == '\''),
            None => unescape_until(rest.trim_start(), char::is_whitespace),
        };
        let name =
            Some(name.trim()).filter(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c)))?;
        parameters.insert(name.into(), value);
        text = rest;
    }
    Some(parameters)
}

/// The text up to an end that no backslash escapes, and what follows that end.
fn unescape_until(text: &str, is_end: impl Fn(char) -> bool) -> (String, &str) {
    let (mut value, mut rest) = (String::new(), text.chars());
    while let Some(next) = rest.next().filter(|next| !is_end(*next)) {
        value.extend(if next == '\\' { rest.next() } else { Some(next) });
    }
    (value, rest.as_str())
}

/// From the first line of a password file whose host, port, database and user fit.
fn password_in(file: &str, wanted: [&str; 4]) -> Option<String> {
    file.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let rest = wanted.iter().try_fold(line, |rest, wanted| {
            let (field, rest) = unescape_until(rest, |c| c == ':');
            (field == "*" || field == *wanted).then_some(rest)
        });
        Some(unescape_until(rest?, |_| false).0)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_of_connection_string_are_read() {
        let expected = "dbname=d host=::1 password=p @' port=1 sslmode=disable user=u";
        for text in [
            "postgres://u:p%20%40'@[::1]:1/d?sslmode=disable",
            r"user=u password = 'p @\'' host=::1  port=1 dbname=d sslmode=disable",
        ] {
            let pairs: Vec<_> = parse(text).unwrap().iter().map(|(name, value)| format!("{name}={value}")).collect();
            assert_eq!(pairs.join(" "), expected);
        }
        assert_eq!(parse("mysql://u:secret@host/d?a=b"), None);
    }

    #[test]
    fn the_first_fitting_line_of_the_password_file_counts() {
        let file = "# h:1:d:u:comment\nother:*:*:*:no\nh:*:d:u:a\\:b\n*:*:*:*:late";
        assert_eq!(password_in(file, ["h", "1", "d", "u"]).unwrap(), "a:b");
    }
}
