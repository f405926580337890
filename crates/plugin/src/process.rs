//! One provider process, from its start to its end.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use futures::channel::oneshot;
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, StreamExt};
use oxisol_context::Context;
use oxisol_model::ProviderSource;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStdout, Command};
use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::connection::{CallError, Connection};
use crate::handshake::{Address, Endpoint, MAGIC_COOKIE};
use crate::output::{Output, logs_are_wanted};
use crate::tls::{Identity, seed_randomness};
use crate::wire::{Method, StdioData};
use crate::{platform, runtime};

const START_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a process may take to end by itself, once it was asked to or has dropped the connection.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);
/// A killed process runs no more, but freeing a large one's memory takes tens of milliseconds that nobody need wait for.
const KILL_TIMEOUT: Duration = Duration::from_millis(3);
/// How long to wait for lines that are due: a handshake that is no longer needed, or the last of the output.
const OUTPUT_TIMEOUT: Duration = Duration::from_millis(50);
const HANDSHAKE_BYTES: u64 = 8 << 10;

#[derive(Clone)]
pub(crate) enum Origin {
    Executable(PathBuf),
    /// Somebody else's process, which we never end.
    Running(Endpoint),
}

/// Ends the process when dropped.
pub(crate) struct Process {
    pub handle: Arc<ProcessHandle>,
}

/// What those who do not own a process may know of it.
pub(crate) struct ProcessHandle {
    /// Or why the process did not start.
    connection: Shared<BoxFuture<'static, Result<Connection, String>>>,
    /// How the process ended, and its last output.
    ending: Shared<BoxFuture<'static, String>>,
    release: Notify,
    has_ended: AtomicBool,
    /// A configured provider may have things to tidy up, so it is asked to end and not just killed.
    pub is_configured: AtomicBool,
    pub was_asked_for_schema: AtomicBool,
    pub start_time: OnceLock<Duration>,
}

impl Process {
    /// Returns at once.
    pub(crate) fn start(context: &Context, source: &ProviderSource, origin: &Origin) -> Self {
        let (connected, connection) = oneshot::channel();
        let (ended, ending) = oneshot::channel();
        let handle = Arc::new(ProcessHandle {
            connection: connection.map(|sent| sent.unwrap_or_else(|_| Err("It was stopped.".into()))).boxed().shared(),
            ending: ending.map(Result::unwrap_or_default).boxed().shared(),
            release: Notify::new(),
            has_ended: AtomicBool::new(false),
            is_configured: AtomicBool::new(false),
            was_asked_for_schema: AtomicBool::new(false),
            start_time: OnceLock::new(),
        });
        let context = context.clone();
        let source = source.clone();
        let origin = origin.clone();
        let supervised = handle.clone();
        runtime::spawn(async move {
            let ending = match origin {
                Origin::Executable(path) => supervise(&context, &source, &path, &supervised, connected).await,
                Origin::Running(endpoint) => {
                    let opened = Connection::open(&endpoint).await;
                    connected.send(opened.map_err(|why| format!("TF_REATTACH_PROVIDERS names it, but {why}."))).ok();
                    String::new()
                }
            };
            supervised.has_ended.store(true, Ordering::Relaxed);
            ended.send(ending).ok();
        });
        Self { handle }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.handle.release();
    }
}

impl ProcessHandle {
    pub(crate) async fn connection(&self) -> Result<Connection, String> {
        self.connection.clone().await
    }

    pub(crate) fn release(&self) {
        self.release.notify_one();
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.has_ended.load(Ordering::Relaxed)
    }

    pub(crate) async fn wait(&self) {
        self.ending.clone().await;
    }

    /// Sentences on why a call failed, with the last output if the process has ended.
    pub(crate) async fn explain(&self, error: CallError) -> String {
        match error {
            CallError::Unimplemented => "It does not support this operation; a newer version of it may.".into(),
            CallError::Refused(why) => format!("The call failed: {why}."),
            CallError::Disconnected(why) => {
                let ending = self.ending.clone();
                let ending = runtime::spawn(async { timeout(EXIT_TIMEOUT, ending).await }).finish().await;
                let ending = ending.ok().filter(|ending| !ending.is_empty());
                ending.unwrap_or_else(|| format!("The connection to it broke: {why}."))
            }
        }
    }
}

/// Runs the process until it ends or is released, and says how it ended.
async fn supervise(
    context: &Context,
    source: &ProviderSource,
    path: &Path,
    handle: &ProcessHandle,
    connected: oneshot::Sender<Result<Connection, String>>,
) -> String {
    let uses_tls = context.variable_os("TF_DISABLE_PLUGIN_TLS").is_none_or(|value| value.is_empty());
    let launched = Instant::now();
    let mut child = match spawn(context, source, path, uses_tls) {
        Ok(child) => child,
        Err(why) => {
            connected.send(Err(format!("{} cannot be run: {why}.", path.display()))).ok();
            return String::new();
        }
    };
    let mut stdout = BufReader::new(child.stdout.take().expect("stdout is piped"));
    let stderr = child.stderr.take().expect("stderr is piped");
    let output = Arc::new(Output::new(source.short(), logs_are_wanted(context)));
    let reader = output.clone();
    let drained = tokio::spawn(async move { reader.drain(stderr).await });

    let opened = {
        let mut opening = std::pin::pin!(timeout(START_TIMEOUT, connect(context, &mut stdout, uses_tls)));
        tokio::select! {
            opened = &mut opening => opened.unwrap_or_else(|_| Err("it did not answer within a minute".into())),
            () = handle.release.notified() => {
                // A process that is killed between listening and saying where leaves its socket file behind.
                timeout(OUTPUT_TIMEOUT, opening).await.ok();
                child.kill().await.ok();
                return String::new();
            }
        }
    };
    let reader = output.clone();
    tokio::spawn(async move { reader.drain(stdout).await });

    let connection = match opened {
        Ok(connection) => connection,
        Err(why) => {
            let ending = describe_ending(&mut child, drained, &output).await;
            connected.send(Err(format!("{} was run, but {why}. {ending}", path.display()).trim_end().into())).ok();
            return ending;
        }
    };
    handle.start_time.get_or_init(|| launched.elapsed());
    tokio::spawn(drain_redirected_output(connection.clone(), output.clone()));
    connected.send(Ok(connection.clone())).ok();
    tokio::select! {
        _ = child.wait() => describe_ending(&mut child, drained, &output).await,
        () = handle.release.notified() => {
            shut_down(&mut child, &connection, handle).await;
            "It had already been shut down.".into()
        }
    }
}

/// Ends a process that is no longer needed.
async fn shut_down(child: &mut Child, connection: &Connection, handle: &ProcessHandle) {
    if handle.is_configured.load(Ordering::Relaxed) {
        // The process ends without answering.
        drop(connection.call::<(), ()>(Method::Shutdown, &()));
        timeout(EXIT_TIMEOUT, child.wait()).await.ok();
    }
    child.start_kill().ok();
    timeout(KILL_TIMEOUT, child.wait()).await.ok();
}

/// Gives the status and the last output of a process that has failed, and kills it if it still runs. `drained` ends
/// once its standard error has been read.
async fn describe_ending(child: &mut Child, drained: JoinHandle<()>, output: &Output) -> String {
    let status = timeout(OUTPUT_TIMEOUT, child.wait()).await.ok().and_then(Result::ok);
    child.kill().await.ok();
    // A process that the provider started may keep the pipe open.
    timeout(OUTPUT_TIMEOUT, drained).await.ok();
    let ending = status.map(|status| format!("Its process ended ({status}).")).unwrap_or_default();
    let tail = output.tail();
    if tail.is_empty() {
        return ending;
    }
    format!("{ending} The end of its output:\n\n{tail}").trim_start().into()
}

fn spawn(context: &Context, source: &ProviderSource, path: &Path, uses_tls: bool) -> Result<Child, String> {
    let mut command = Command::from(context.command(context.resolve(path)));
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    command.envs([MAGIC_COOKIE, ("PLUGIN_PROTOCOL_VERSIONS", "5,6")]);
    command.envs([("PLUGIN_MIN_PORT", "10000"), ("PLUGIN_MAX_PORT", "25000")]);
    if uses_tls {
        command.env("PLUGIN_CLIENT_CERT", Identity::get()?.certificate_pem());
    } else {
        command.env_remove("PLUGIN_CLIENT_CERT");
    }
    command.envs(tuning(context, source).into_iter().filter(|(name, _)| context.variable_os(name).is_none()));
    platform::tie_to_this_process(&mut command);
    command.spawn().map_err(|error| error.to_string())
}

/// By default a provider spends most of its time on logs that nobody reads, and on collecting their garbage.
fn tuning(context: &Context, source: &ProviderSource) -> Vec<(String, &'static str)> {
    let mut variables = vec![("GOGC".to_owned(), "400")];
    if !logs_are_wanted(context) {
        let own = format!("PROVIDER_{}", source.name.to_uppercase().replace('-', "_"));
        let loggers = ["SDK", "SDK_PROTO", "SDK_FRAMEWORK", "SDK_HELPER_SCHEMA", "SDK_MUX", &own];
        variables.extend(loggers.map(|logger| (format!("TF_LOG_{logger}"), "off")));
    }
    variables
}

async fn connect(context: &Context, stdout: &mut BufReader<ChildStdout>, uses_tls: bool) -> Result<Connection, String> {
    if uses_tls {
        seed_randomness().await;
    }
    let mut line = Vec::new();
    stdout.take(HANDSHAKE_BYTES).read_until(b'\n', &mut line).await.map_err(|error| error.to_string())?;
    if line.is_empty() {
        return Err("it gave no handshake".into());
    }
    let mut endpoint = Endpoint::parse(&String::from_utf8_lossy(&line))?;
    endpoint.address = endpoint.address.resolve(context);
    let opened = if uses_tls && endpoint.certificate.is_none() {
        Err("it offers no certificate to secure the connection with".into())
    } else {
        Connection::open(&endpoint).await
    };
    // Nobody else connects, and this way no manner of ending leaves the file behind.
    if let Address::Unix(path) = &endpoint.address {
        platform::remove_socket(path);
    }
    opened
}

/// After its handshake go-plugin sends what the provider prints to this stream, and blocks it if nobody reads.
async fn drain_redirected_output(connection: Connection, output: Arc<Output>) {
    let mut chunks = connection.stream::<(), StdioData>(Method::StreamStdio, &());
    while let Some(Ok(chunk)) = chunks.next().await {
        output.log(log::Level::Debug, String::from_utf8_lossy(&chunk.data).trim_end());
    }
}
