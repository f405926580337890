//! The SSH client behind the `file` and `remote-exec` provisioners.
//!
//! Invariants:
//! - Each job has a thread and a runtime of its own, which exist only while it runs. Callers need no runtime.
//! - Only connecting is retried. A script runs at most once.
//! - A remote path reaches the remote shell as one quoted word.
//! - No type that holds a credential implements `Debug`, and no error repeats one.

mod authenticate;
mod connect;
mod host_key;
mod job;
mod local_path;
mod platform;
mod proxy;
mod scp;
mod script;

use std::path::PathBuf;
use std::time::Duration;

use tokio::sync::mpsc;

pub use self::local_path::LocalPath;
pub use self::platform::Platform;

/// A machine, and the way to it.
pub struct Target {
    pub host: Host,
    pub bastion: Option<Host>,
    /// Leads to the bastion, if there is one.
    pub proxy: Option<Proxy>,
    /// Used to log in to both machines, and forwarded to scripts.
    pub agent: Option<Agent>,
    pub platform: Platform,
    /// How long to keep trying to connect.
    pub timeout: Duration,
}

pub struct Host {
    /// A DNS name, or an IP address without brackets.
    pub name: String,
    pub port: u16,
    pub user: String,
    pub password: Option<String>,
    pub private_key: Option<String>,
    pub certificate: Option<String>,
    /// The host's key, or that of the authority that signed it. Without one, any host is trusted.
    pub host_key: Option<String>,
}

pub struct Proxy {
    pub protocol: ProxyProtocol,
    pub host: String,
    pub port: u16,
    /// A user and a password.
    pub credentials: Option<(String, String)>,
}

#[derive(Clone, Copy)]
pub enum ProxyProtocol {
    Http,
    Socks5,
}

pub struct Agent {
    /// An absolute path.
    pub socket: PathBuf,
    /// The key to offer first: the path of its file, or its comment.
    pub identity: Option<LocalPath>,
}

pub enum Job {
    /// Uploads and runs each script in turn, until one fails. `%RAND%` in `path` becomes a random number.
    Run {
        scripts: Vec<Vec<u8>>,
        path: String,
    },
    Upload {
        source: Source,
        destination: String,
    },
}

pub enum Source {
    Content(Vec<u8>),
    /// A file or a folder. With a trailing slash, what the folder holds.
    Path(LocalPath),
}

pub enum Update {
    /// An attempt to connect failed, for this reason, and another follows.
    Retrying(String),
    Connected,
    /// From a script.
    Line(String),
    /// Always the last.
    Finished(Result<(), Error>),
}

#[derive(Debug)]
pub struct Error {
    /// Holds nothing from the target or the job.
    pub summary: String,
    /// May name hosts, users and paths.
    pub particulars: String,
}

impl Error {
    fn new(summary: impl Into<String>, particulars: impl ToString) -> Self {
        Self { summary: summary.into(), particulars: particulars.to_string() }
    }
}

impl From<russh::Error> for Error {
    fn from(error: russh::Error) -> Self {
        Self::new("The SSH connection failed.", error)
    }
}

/// Starts a job. Dropping the receiver abandons it and hangs up.
pub fn start(target: Target, job: Job) -> std::io::Result<mpsc::Receiver<Update>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (updates, receiver) = mpsc::channel(64);
    std::thread::Builder::new().name("ssh".into()).spawn(move || {
        runtime.block_on(async {
            tokio::select! {
                result = job::perform(&target, job, &updates) => job::tell(&updates, Update::Finished(result)).await,
                () = updates.closed() => {}
            }
        });
    })?;
    Ok(receiver)
}
