//! The `file` and `remote-exec` provisioners: their arguments, as a job for the SSH client.

use std::time::Duration;

use oxisol_context::Context;
use oxisol_ssh::{Agent, Host, Job, LocalPath, Platform, Proxy, ProxyProtocol, Source, Target, Update};
use oxisol_value::Value;

use super::arguments::ProvisionerType;
use super::text;
use super::transcript::{Failure, Transcript};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5 * 60);
/// The connection's arguments that messages may repeat.
const SHOWN: [&str; 9] =
    ["host", "port", "user", "bastion_host", "bastion_port", "bastion_user", "proxy_host", "proxy_port", "script_path"];

pub(super) async fn run(
    context: &Context,
    provisioner_type: ProvisionerType,
    arguments: &Value,
    connection: &Value,
    transcript: &mut Transcript<'_>,
) -> Result<(), Failure> {
    let is_secret = SHOWN.iter().filter_map(|name| connection.get(name)).any(|value| !value.marks().is_empty());
    let discreetly =
        |words: String| if is_secret { "(details are hidden: the connection is sensitive)".into() } else { words };
    let connection = &connection.unmarked_deep();
    let target = target(context, connection, transcript)?;
    let job = match provisioner_type {
        ProvisionerType::File => upload(context, arguments)?,
        _ => {
            let path = text(connection, "script_path").unwrap_or(target.platform.default_script_path());
            Job::Run { scripts: scripts(context, arguments)?, path: path.to_owned() }
        }
    };
    transcript.note(&format!("Connecting over SSH: {}", discreetly(route(&target))));
    let mut updates =
        oxisol_ssh::start(target, job).map_err(|error| format!("The SSH client cannot start: {error}."))?;
    loop {
        match updates.recv().await.ok_or("The SSH client stopped.")? {
            Update::Retrying(reason) => transcript.note(&format!("Trying again: {}", discreetly(reason))),
            Update::Connected => transcript.note("Connected."),
            Update::Line(line) => transcript.output(line),
            Update::Finished(result) => {
                return result
                    .map_err(|error| Failure { summary: error.summary, particulars: discreetly(error.particulars) });
            }
        }
    }
}

fn route(target: &Target) -> String {
    let name = |host: &Host| format!("{}@{}, port {}", host.user, host.name, host.port);
    let bastion = target.bastion.as_ref().map(|bastion| format!(", through {}", name(bastion)));
    name(&target.host) + &bastion.unwrap_or_default()
}

fn upload(context: &Context, arguments: &Value) -> Result<Job, Failure> {
    let source = match arguments.get("content").and_then(Value::as_str) {
        Some(content) => Source::Content(content.into()),
        None => {
            let path = text(arguments, "source").ok_or("The source is empty.")?;
            match (path.strip_prefix("~/"), context.home()) {
                (Some(rest), Some(home)) => Source::Path(LocalPath::new(context, home.join(rest))),
                _ => Source::Path(LocalPath::new(context, path)),
            }
        }
    };
    let destination = text(arguments, "destination").ok_or("The destination is empty.")?;
    Ok(Job::Upload { source, destination: destination.into() })
}

/// The content of each script to run. Inline commands form one script.
fn scripts(context: &Context, arguments: &Value) -> Result<Vec<Vec<u8>>, Failure> {
    let commands = strings(arguments, "inline")?;
    if !commands.is_empty() {
        return Ok(vec![(commands.join("\n") + "\n").into()]);
    }
    let mut paths = strings(arguments, "script")?;
    paths.extend(strings(arguments, "scripts")?);
    let read = |path: &str| {
        std::fs::read(context.resolve(path)).map_err(|error| Failure {
            summary: format!("A script cannot be read: {error}."),
            particulars: format!("Script: {path}"),
        })
    };
    paths.into_iter().map(read).collect()
}

/// The value of an argument that is one string, or a list of them.
fn strings<'a>(arguments: &'a Value, name: &str) -> Result<Vec<&'a str>, String> {
    let Some(value) = arguments.get(name).filter(|value| !value.is_null()) else { return Ok(Vec::new()) };
    let mut strings = Vec::new();
    for item in value.elements().unwrap_or(std::slice::from_ref(value)) {
        match item.as_str() {
            None | Some("") => return Err(format!("There is a null or an empty string in {name}.")),
            Some(text) => strings.push(text),
        }
    }
    Ok(strings)
}

fn target(context: &Context, connection: &Value, transcript: &Transcript<'_>) -> Result<Target, Failure> {
    let owned = |name: &str| text(connection, name).map(str::to_owned);
    let host = Host {
        name: host_name(connection, "host").ok_or("The connection's host is empty.")?,
        port: port(connection, "port")?.unwrap_or(22),
        user: owned("user").unwrap_or_else(|| "root".into()),
        password: owned("password"),
        private_key: owned("private_key"),
        certificate: owned("certificate"),
        host_key: owned("host_key"),
    };
    let bastion = bastion(connection, &host)?;
    let platform =
        if text(connection, "target_platform") == Some("windows") { Platform::Windows } else { Platform::Unix };
    Ok(Target {
        host,
        bastion,
        proxy: proxy(connection, transcript)?,
        agent: agent(context, connection)?,
        platform,
        timeout: timeout(connection, transcript),
    })
}

/// What is not set for the bastion is taken from the host behind it, except for that host's own key.
fn bastion(connection: &Value, host: &Host) -> Result<Option<Host>, Failure> {
    let port = port(connection, "bastion_port")?.unwrap_or(host.port);
    let Some(name) = host_name(connection, "bastion_host") else { return Ok(None) };
    let owned = |name: &str| text(connection, name).map(str::to_owned);
    let private_key = owned("bastion_private_key").or_else(|| host.private_key.clone());
    let mut certificate = owned("bastion_certificate");
    // A certificate is valid for only one key.
    if certificate.is_none() && private_key == host.private_key {
        certificate = host.certificate.clone();
    }
    Ok(Some(Host {
        name,
        port,
        user: owned("bastion_user").unwrap_or_else(|| host.user.clone()),
        password: owned("bastion_password").or_else(|| host.password.clone()),
        private_key,
        certificate,
        host_key: owned("bastion_host_key"),
    }))
}

fn host_name(connection: &Value, name: &str) -> Option<String> {
    text(connection, name).map(|host| host.trim_start_matches('[').trim_end_matches(']').to_owned())
}

/// Zero counts as not set.
fn port(connection: &Value, name: &str) -> Result<Option<u16>, String> {
    let Some(number) = connection.get(name).and_then(Value::as_number) else { return Ok(None) };
    let port = number
        .to_string()
        .parse()
        .map_err(|_| format!("The connection's {name} must be a whole number up to 65535."))?;
    Ok(if port == 0 { None } else { Some(port) })
}

/// Terraform goes on with the default when it cannot read the duration, as with `timeout = 300`.
fn timeout(connection: &Value, transcript: &Transcript<'_>) -> Duration {
    let Some(text) = text(connection, "timeout") else { return DEFAULT_TIMEOUT };
    if let Ok(duration) = text.parse::<jiff::SignedDuration>()
        && let Ok(duration) = duration.try_into()
    {
        return duration;
    }
    transcript.note("The timeout is not a duration such as \"30s\", so it is taken to be 5 minutes.");
    DEFAULT_TIMEOUT
}

/// An agent that is running is used, unless the connection has `agent = false`.
fn agent(context: &Context, connection: &Value) -> Result<Option<Agent>, Failure> {
    let socket = context.variable_os("SSH_AUTH_SOCK").filter(|socket| !socket.is_empty());
    match (connection.get("agent").and_then(Value::as_bool), socket) {
        (Some(true), None) => Err("The connection has agent = true, but SSH_AUTH_SOCK is not set.".into()),
        (Some(false), _) | (None, None) => Ok(None),
        (_, Some(socket)) => {
            let identity = text(connection, "agent_identity").map(|name| LocalPath::new(context, name));
            Ok(Some(Agent { socket: context.resolve(socket), identity }))
        }
    }
}

fn proxy(connection: &Value, transcript: &Transcript<'_>) -> Result<Option<Proxy>, Failure> {
    let Some(host) = host_name(connection, "proxy_host") else { return Ok(None) };
    let scheme = text(connection, "proxy_scheme").unwrap_or("http");
    let password = text(connection, "proxy_user_password").unwrap_or_default();
    let credentials = text(connection, "proxy_user_name").map(|user| (user.to_owned(), password.to_owned()));
    // Terraform speaks plain HTTP under both schemes, so the proxies that configurations call "https" expect that.
    if scheme == "https" && credentials.is_some() {
        transcript.note("The proxy's password is sent unencrypted: as in Terraform, \"https\" does not turn on TLS.");
    }
    Ok(Some(Proxy {
        protocol: if scheme.starts_with("socks5") { ProxyProtocol::Socks5 } else { ProxyProtocol::Http },
        host,
        port: port(connection, "proxy_port")?.ok_or("The connection has a proxy_host, but no proxy_port.")?,
        credentials,
    }))
}
