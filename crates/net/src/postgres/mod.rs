//! Connections to PostgreSQL, set up as libpq would.

mod parameters;
mod tls;

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use oxisol_context::Context;
use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use self::parameters::{Parameters, parse, password_in};
use crate::arguments::resolve_with_home;
use crate::with_causes;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// A connection idles while it holds a lock, and routers forget idle connections.
const KEEPALIVE: Duration = Duration::from_secs(60);

/// The environment variable that stands in for each parameter.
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

/// Where systems put the socket of a PostgreSQL server on the same machine.
const SOCKET_FOLDERS: [&str; 3] = ["/var/run/postgresql", "/private/tmp", "/tmp"];

/// Whose rules apply where the two users of a connection string have documented different ones.
#[derive(Clone, Copy, PartialEq)]
enum Rules {
    /// Those of Terraform's `pg` backend.
    Backend,
    WorkspaceServer,
}

pub struct Server {
    /// `HOST:PORT/DATABASE`.
    pub name: String,
    pub config: Config,
    pub tls: MakeRustlsConnect,
}

impl Server {
    /// Reaches nothing yet. An error continues a sentence that starts with "the connection string".
    pub fn new(context: &Context, connection_string: &str) -> Result<Self, String> {
        Self::with_rules(context, connection_string, Rules::Backend)
    }

    /// As [`Self::new`], for the workspace server's own database, where these differ:
    /// - `sslmode` defaults to `verify-full`, or to `prefer` on this machine. Only the `verify-` modes check a certificate.
    /// - `sslrootcert` is trusted beside the system's roots, and no file is taken from `~/.postgresql`.
    /// - `hostaddr` works, and with no host at all, a local socket comes before `localhost`.
    pub fn for_workspace_server(context: &Context, connection_string: &str) -> Result<Self, String> {
        Self::with_rules(context, connection_string, Rules::WorkspaceServer)
    }

    fn with_rules(context: &Context, connection_string: &str, rules: Rules) -> Result<Self, String> {
        let mut parameters = parse(connection_string).ok_or("must be a postgres:// URL, or pairs of KEY=VALUE")?;
        parameters.retain(|_, value| !value.is_empty());
        for (name, variable) in VARIABLES {
            if let Some(value) = context.non_empty_variable(variable) {
                parameters.entry((*name).into()).or_insert(value.into());
            }
        }

        let mut config = Config::new();
        if rules == Rules::WorkspaceServer {
            apply_workspace_server_rules(context, &mut parameters, &mut config)?;
        }

        // Each parameter is taken out as it is used, so that those for the server remain.
        let mut take = |name: &str| parameters.remove(name);
        let host = take("host").unwrap_or("localhost".into());
        let port = take("port").unwrap_or("5432".into());
        let user = take("user").or_else(oxisol_os::user_name).unwrap_or_default();
        let database = take("dbname").unwrap_or(user.clone());
        let password_file = resolve_with_home(context, &take("passfile").unwrap_or("~/.pgpass".into()));
        let stored = || password_in(&std::fs::read_to_string(password_file).ok()?, [&host, &port, &database, &user]);

        config.host(&host).port(port.parse().map_err(|_| "has a port that is not a number")?);
        config.user(&user).dbname(&database).password(take("password").or_else(stored).unwrap_or_default());
        let application = take("application_name").or(take("fallback_application_name"));
        config.application_name(application.unwrap_or("oxisol".into()));
        let seconds = take("connect_timeout").and_then(|seconds| seconds.parse().ok()).filter(|seconds| *seconds > 0);
        config.connect_timeout(seconds.map_or(CONNECT_TIMEOUT, Duration::from_secs));
        config.keepalives_idle(KEEPALIVE);

        // Terraform's driver, unlike libpq, wants TLS unless told otherwise.
        let mode = take("sslmode").unwrap_or(if host.starts_with('/') { "disable" } else { "require" }.into());
        config.ssl_mode(match mode.as_str() {
            "disable" => SslMode::Disable,
            "allow" | "prefer" => SslMode::Prefer,
            "require" | "verify-ca" | "verify-full" => SslMode::Require,
            _ => return Err("has an unknown sslmode".into()),
        });
        let tls = tls::configure(context, &mode, &mut parameters, rules)?;
        let options = server_options(parameters)?;
        if !options.is_empty() {
            config.options(options);
        }
        Ok(Self { name: format!("{host}:{port}/{database}"), config, tls: MakeRustlsConnect::new(tls) })
    }

    /// The connection is served by a task of the current runtime, until the client is dropped.
    pub async fn connect(&self) -> Result<Client, tokio_postgres::Error> {
        let (client, connection) = self.config.connect(self.tls.clone()).await?;
        tokio::spawn(connection);
        Ok(client)
    }
}

fn apply_workspace_server_rules(
    context: &Context,
    parameters: &mut Parameters,
    config: &mut Config,
) -> Result<(), String> {
    // The server's URL cannot name a service, so this came from a variable that is meant for other programs.
    parameters.remove("service");

    let address = parameters.remove("hostaddr").or(context.non_empty_variable("PGHOSTADDR").map(Into::into));
    if let Some(address) = address.clone() {
        config.hostaddr(address.parse().map_err(|_| "has a hostaddr that is not an IP address")?);
        // The host is then only the name that the certificate must have.
        parameters.entry("host".into()).or_insert(address);
    }
    if !parameters.contains_key("host") {
        let socket = format!(".s.PGSQL.{}", parameters.get("port").map_or("5432", String::as_str));
        if let Some(folder) = SOCKET_FOLDERS.iter().find(|folder| Path::new(folder).join(&socket).exists()) {
            parameters.insert("host".into(), (*folder).into());
        }
    }

    let is_local = address.as_ref().or(parameters.get("host")).is_none_or(|host| is_this_machine(host));
    let default_mode = if is_local { "prefer" } else { "verify-full" };
    parameters.entry("sslmode".into()).or_insert(default_mode.into()).make_ascii_lowercase();
    Ok(())
}

/// `host` is a name, an address or the folder of a socket.
fn is_this_machine(host: &str) -> bool {
    let is_loopback = host.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback());
    is_loopback || host.starts_with('/') || host.eq_ignore_ascii_case("localhost")
}

/// What may be shown of an error. The details that a server adds may quote a row.
pub fn describe_error(error: &tokio_postgres::Error) -> String {
    match error.as_db_error() {
        Some(refusal) => refusal.message().into(),
        None => with_causes(error),
    }
}

/// As for Terraform, the remaining parameters are settings of the server, which refuses those that it does not know.
fn server_options(mut parameters: Parameters) -> Result<String, String> {
    let mut options = parameters.remove("options").unwrap_or_default();
    for (name, value) in parameters {
        let is_for_client = name.starts_with("ssl")
            || matches!(name.as_str(), "service" | "hostaddr" | "channel_binding" | "target_session_attrs");
        if is_for_client {
            return Err(format!("sets {name}, which is not supported"));
        }
        let setting = format!("{name}={value}").replace('\\', "\\\\").replace(' ', "\\ ");
        options += &format!(" -c {setting}");
    }
    Ok(options)
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    #[test]
    fn the_backend_and_the_workspace_server_each_keep_their_rules() {
        let context = Context::new("/");
        let plain = "postgres://u@localhost/d";
        assert_eq!(Server::new(&context, plain).unwrap().config.get_ssl_mode(), SslMode::Require);
        assert_eq!(Server::for_workspace_server(&context, plain).unwrap().config.get_ssl_mode(), SslMode::Prefer);

        let with_address = format!("{plain}?hostaddr=127.0.0.1");
        assert!(Server::new(&context, &with_address).is_err());
        let server = Server::for_workspace_server(&context, &with_address).unwrap();
        assert_eq!(server.config.get_hostaddrs(), [IpAddr::from(Ipv4Addr::LOCALHOST)]);

        // Only a mode that checks the certificate reads the file.
        let with_root = |mode| format!("{plain}?sslmode={mode}&sslrootcert=/missing");
        assert!(Server::new(&context, &with_root("require")).is_err());
        assert!(Server::for_workspace_server(&context, &with_root("require")).is_ok());
        assert!(Server::for_workspace_server(&context, &with_root("verify-ca")).is_err());
    }

    #[test]
    fn the_workspace_server_verifies_a_database_on_another_host_unless_told_otherwise() {
        // Only a mode that checks the certificate fails on the missing file.
        let verifies = |rest: &str| {
            let url = format!("postgres://u@{rest}sslrootcert=/missing");
            Server::for_workspace_server(&Context::new("/"), &url).is_err()
        };
        for remote in ["db.example.com/d?", "192.0.2.1/d?", "localhost/d?hostaddr=192.0.2.1&"] {
            assert!(verifies(remote), "{remote}");
            assert!(!verifies(&format!("{remote}sslmode=require&")), "{remote}");
        }
        for local in ["localhost/d?", "127.0.0.1/d?", "[::1]/d?", "db.example.com/d?hostaddr=127.0.0.1&"] {
            assert!(!verifies(local), "{local}");
        }
    }
}
