//! From settings to a running server, and to its orderly end.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum_server::Handle;
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use futures::future::{join5, try_join};
use oxisol_context::Context;
use oxisol_worker::survey::Surveyor;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::sleep;

use crate::error::{Error, Result};
use crate::monitor::Log;
use crate::service::{assessments, users, vcs};
use crate::store::{Token, TokenKind, User, sql};
use crate::{App, KeySource, Settings, Tls, executor, http, jobs, outbox, panics};

/// Stored HCL is parsed with recursion. Only the pages in use cost memory.
const STACK_SIZE: usize = 64 << 20;
/// For requests that are under way when the server stops.
const LAST_REQUESTS: Duration = Duration::from_secs(20);
/// From a new connection to its first request's headers.
const FIRST_REQUEST: Duration = Duration::from_secs(15);
/// From one request to the next one's headers. Longer than load balancers keep a connection, so that they close it.
const IDLE: Duration = Duration::from_secs(75);

/// Room for SQLite's connections and for hashing passwords, beside sealing and reading what is large.
const BLOCKING_THREADS: usize = 32;

pub(crate) fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        // One may be busy with a large request.
        .worker_threads(std::thread::available_parallelism().map_or(2, |cores| cores.get().max(2)))
        .max_blocking_threads(BLOCKING_THREADS)
        .thread_stack_size(STACK_SIZE)
        .enable_all()
        .build()
        .map_err(Error::internal)?;
    let result = runtime.block_on(work);
    // A blocking call that hangs must not keep the process.
    runtime.shutdown_timeout(Duration::from_secs(1));
    result
}

/// Serves until SIGINT, SIGTERM or the context's interrupt, and then until its runs have ended or a second signal
/// comes. `tell` gets what the operator must see. It takes over the process's log, and its report of panics.
pub fn serve(
    context: &Context,
    settings: Settings,
    mut worker: oxisol_worker::Settings,
    tell: &mut dyn FnMut(&str),
) -> Result<()> {
    let _log = Log::start(settings.logs_requests);
    panics::log_them();
    let _lock = settings.storage.lock_folder(context)?;
    block_on(async {
        let (listener, bound) = bind(settings.listen)?;
        let mut tls = None;
        if let Some(files) = &settings.tls {
            tls = Some(load_tls(context, files).await?);
            worker.hidden.push(files.key.clone());
        }
        if let KeySource::File(file) = &settings.storage.key {
            worker.hidden.push(file.clone());
        }
        let confinement = executor::confinement(context, &worker);
        let app =
            App::open(context, settings, bound, confinement.clone().err(), Surveyor::new(context, &worker)).await?;
        crate::service::secrets::remember_earlier(&app).await?;
        jobs::end_copied_runs(&app).await?;
        tell(&confinement.unwrap_or_else(|refusal| refusal));
        // Before the server says that it is serving, since a signal may follow that at once.
        let signals = StopSignals::register()?;
        if let Some(link) = invite_first_administrator(&app).await? {
            tell(&format!("Create the administrator with this link, which works once:\n\n  {link}\n"));
        }
        tell(&format!("Oxisol is serving {} on {bound}.", app.url));

        let handle = Handle::new();
        let requests = listen(listener, tls, http::router(&app, http::all_routes()), handle.clone());
        tokio::try_join!(requests, work_until_stopped(&app, worker, signals, handle))?;
        app.db.close().await;
        Ok(())
    })
}

/// Gives the link that creates one, unless the server has an administrator.
async fn invite_first_administrator(app: &App) -> Result<Option<String>> {
    if app.db.count::<User>(sql!("WHERE is_administrator = 1")).await? > 0 {
        return Ok(None);
    }
    // On PostgreSQL, the links of replicas that start together all work, until one is used.
    if app.settings.storage.database.is_none() {
        app.db.delete_all::<Token>(sql!("WHERE kind = ? AND user_id IS NULL", TokenKind::Invitation)).await?;
    }
    users::invitation(&app.db, &app.url, None).await.map(Some)
}

/// Runs the server's own worker and its background loops, and in the end tells `listener` to shut down.
async fn work_until_stopped(
    app: &Arc<App>,
    worker: oxisol_worker::Settings,
    mut signals: StopSignals,
    listener: Handle<SocketAddr>,
) -> Result<()> {
    let two_signals = async {
        tokio::select! {
            () = signals.next() => {}
            () = app.context.interrupt().raised() => {}
        }
        app.stop.cancel();
        app.db.wakeups().wake_all();
        signals.next().await;
    };
    let drained = async {
        app.stop.cancelled().await;
        tracing::info!("stopping once the running jobs have ended; a second signal stops at once");
        sleep(app.settings.drain).await;
        Ok(())
    };
    let loops = join5(
        panics::restarting(|| jobs::watch_leases(app)),
        panics::restarting(|| jobs::keep_tidy(app)),
        panics::restarting(|| outbox::keep_delivering(app)),
        panics::restarting(|| assessments::keep_checking(app)),
        panics::restarting(|| vcs::polling::keep_polling(app)),
    );
    let patience = tokio::select! {
        ended = try_join(executor::run(app, worker), drained) => ended.map(|_| LAST_REQUESTS)?,
        () = two_signals => Duration::ZERO,
        _ = loops => Duration::ZERO,
    };
    app.db.wakeups().close();
    listener.graceful_shutdown(Some(patience));
    Ok(())
}

struct StopSignals {
    interrupt: Signal,
    terminate: Signal,
}

impl StopSignals {
    fn register() -> Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt()).map_err(Error::internal)?,
            terminate: signal(SignalKind::terminate()).map_err(Error::internal)?,
        })
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
        }
    }
}

pub(crate) fn bind(address: SocketAddr) -> Result<(TcpListener, SocketAddr)> {
    let bound = TcpListener::bind(address).and_then(|listener| {
        listener.set_nonblocking(true)?;
        listener.local_addr().map(|bound| (listener, bound))
    });
    bound.map_err(|error| Error::internal(format!("Cannot listen on {address}: {error}.")))
}

async fn load_tls(context: &Context, Tls { certificates, key }: &Tls) -> Result<RustlsConfig> {
    let failed =
        |error| Error::internal(format!("Cannot use {} and {}: {error}.", certificates.display(), key.display()));
    RustlsConfig::from_pem_file(context.resolve(certificates), context.resolve(key)).await.map_err(failed)
}

pub(crate) async fn listen(
    listener: TcpListener,
    tls: Option<RustlsConfig>,
    router: Router,
    handle: Handle<SocketAddr>,
) -> Result<()> {
    let mut server =
        axum_server::from_tcp(listener).map_err(Error::internal)?.handle(handle).first_request_timeout(FIRST_REQUEST);
    server.http_builder().http1().header_read_timeout(IDLE);
    server.http_builder().http2().keep_alive_interval(IDLE);
    let service = router.into_make_service_with_connect_info::<SocketAddr>();
    let served = match tls {
        Some(tls) => server.acceptor(RustlsAcceptor::new(tls).acceptor(NoDelayAcceptor::new())).serve(service).await,
        None => server.acceptor(NoDelayAcceptor::new()).serve(service).await,
    };
    served.map_err(Error::internal)
}
