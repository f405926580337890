pub(super) mod backup;
pub(super) mod move_data;
pub(super) mod restore;
pub(super) mod rotate_key;
mod sign_in;
mod storage;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::value_parser;
use ipnet::IpNet;
use oxisol_net::DenyList;
use oxisol_server::{Settings, Tls};
use oxisol_syntax::Diagnostic;

use self::sign_in::SignInFlags;
use self::storage::{StorageFlags, setting};
use crate::Result;
use crate::flags::worker::WorkerFlags;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Where to listen.
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:8800")]
    listen: SocketAddr,
    /// The address under which users reach the server. Needed behind a proxy, and for dynamic credentials.
    #[arg(long, value_name = "URL", value_parser = parse_url)]
    url: Option<String>,
    /// Serve HTTPS with this chain of certificates, in PEM.
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key.
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    #[command(flatten)]
    storage: StorageFlags,
    #[command(flatten)]
    sign_in: SignInFlags,
    /// The largest configuration, state or plan that is accepted.
    #[arg(long, value_name = "MIB", default_value_t = 256, value_parser = value_parser!(u16).range(1..=900))]
    upload_limit: u16,
    /// How long a plan or an apply may take.
    #[arg(long, value_name = "SECONDS", default_value_t = 7200, value_parser = value_parser!(u32).range(1..=86400))]
    run_time_limit: u32,
    /// How long a worker may be silent before its job is taken from it.
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = value_parser!(u32).range(1..=3600))]
    lease: u32,
    /// How long plan files and uploads are kept. States are kept for good.
    #[arg(long, value_name = "DAYS", default_value_t = 30, value_parser = value_parser!(u16).range(1..=36500))]
    retention: u16,
    /// How long to go on serving after a signal, for a load balancer to notice; 5 with PostgreSQL, and else 0.
    #[arg(long, value_name = "SECONDS")]
    drain: Option<u16>,
    /// How often a workspace with drift detection is checked.
    #[arg(long, value_name = "HOURS", default_value_t = 24, value_parser = value_parser!(u16).range(1..=8760))]
    drift_interval: u16,
    /// How often each repository is asked for new commits, beside what its webhook announces.
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = value_parser!(u32).range(1..=86400))]
    poll_interval: u32,
    /// Log no line for each request.
    #[arg(long)]
    no_request_log: bool,
    /// Let the server's own runs and its requests connect to this denied address or network. May be repeated.
    #[arg(long, value_name = "CIDR", value_parser = DenyList::parse_network)]
    allow_address: Vec<IpNet>,
    /// Deny this address or network too, beside link-local and the clouds' metadata addresses. May be repeated.
    #[arg(long, value_name = "CIDR", value_parser = DenyList::parse_network)]
    deny_address: Vec<IpNet>,
    #[command(flatten)]
    worker: WorkerFlags,
}

fn parse_url(text: &str) -> Result<String, &'static str> {
    let url = text.trim_end_matches('/');
    let host = url.strip_prefix("https://").or_else(|| url.strip_prefix("http://"));
    let is_host = host.is_some_and(|host| !host.is_empty() && !host.contains(['/', '?', '#', '@', ' ']));
    if is_host { Ok(url.into()) } else { Err("it is https://HOST or https://HOST:PORT, with no path") }
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let context = &ui.context;
    let storage = arguments.storage.resolve(context)?;
    let drain = arguments.drain.unwrap_or(if storage.database.is_some() { 5 } else { 0 });
    let settings = Settings {
        listen: arguments.listen,
        url: arguments.url,
        tls: arguments.tls_cert.zip(arguments.tls_key).map(|(certificates, key)| Tls { certificates, key }),
        storage,
        admin_token: setting(context, "OXISOL_ADMIN_TOKEN"),
        metrics_token: setting(context, "OXISOL_METRICS_TOKEN"),
        sign_in: arguments.sign_in.resolve(context),
        upload_limit: usize::from(arguments.upload_limit) << 20,
        run_time_limit: Duration::from_secs(arguments.run_time_limit.into()),
        lease: Duration::from_secs(arguments.lease.into()),
        retention: Duration::from_hours(u64::from(arguments.retention) * 24),
        drain: Duration::from_secs(drain.into()),
        logs_requests: !arguments.no_request_log,
        drift_interval: Duration::from_hours(arguments.drift_interval.into()),
        poll_interval: Duration::from_secs(arguments.poll_interval.into()),
        deny_list: DenyList::with_metadata(arguments.deny_address.clone(), arguments.allow_address),
    };
    let mut worker = arguments.worker.settings(&settings.storage.folder, settings.url.as_deref());
    if !arguments.deny_address.is_empty() && !worker.needs_sandbox() {
        let why = "-deny-address needs the sandbox, so it cannot be used with -no-sandbox or -executor=kubernetes.";
        return Err(cannot_run(why).into());
    }
    worker.deny_list = settings.deny_list.clone();
    crate::signals::watch_hang_up(ui.context.interrupt())?;
    let served = oxisol_server::serve(context, settings, worker, &mut |line| ui.line(line));
    served.map_err(cannot_run)?;
    Ok(ExitCode::SUCCESS)
}

fn cannot_run(why: impl ToString) -> Diagnostic {
    Diagnostic::error("The server cannot run", why.to_string())
}
